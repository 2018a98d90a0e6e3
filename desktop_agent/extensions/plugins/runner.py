"""Runs plugins with the access that they were given, and keeps their processes warm."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.plugins.interpreter import Python
from desktop_agent.extensions.plugins.process import Broken, Process
from desktop_agent.extensions.plugins.store import Plugin
from desktop_agent.system.environment import command_environment, own_environment
from desktop_agent.system.platform import host
from desktop_agent.system.platform.base import Freezer
from desktop_agent.system.platform.sandbox import real_folders, within
from desktop_agent.system.sandbox import Confinement, Sandbox
from desktop_agent.system.sandbox.scan import survey

IDLE = 120.0  # seconds
START_SECONDS = 20  # beyond the plugin's own timeout


@dataclass(frozen=True, slots=True)
class Job:
    plugin: Plugin
    workspace: Workspace
    access: frozenset[str] | None
    output: Callable[[str], None] = lambda _: None
    protect: tuple[Path, ...] = ()


@dataclass(slots=True)
class _Seat:
    """The place of one plugin's process in one workspace."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    process: Process | None = None
    made_for: object = None
    visible: list[Path] = field(default_factory=list)
    timer: asyncio.TimerHandle | None = None
    confinement: Confinement | None = None
    armed: bool = False  # it has been able to write since its confinement was last disarmed
    freezer: Freezer | None = None

    async def hold(self) -> None:
        """Keep a writer from writing after its checkpoint has closed: frozen, or else ended."""
        frozen = False
        try:
            if self.process and self.confinement:
                writable = self.confinement.rules.write
                self.freezer = self.freezer or host.freezer(self.process.pid, writable)
                frozen = self.freezer is not None and await self.freezer.freeze()
        finally:
            await (self._disarm() if frozen else self.vacate())

    async def vacate(self) -> None:
        if self.timer:
            self.timer.cancel()
        if self.freezer:
            self.freezer.close()
        process, self.process, self.freezer = self.process, None, None
        try:
            if process:
                await process.close()
        finally:
            await self._disarm()

    async def _disarm(self) -> None:
        armed, self.armed = self.armed, False
        if armed and self.confinement:
            await asyncio.to_thread(self.confinement.quarantine)


class Runner:
    def __init__(self, sandbox: Sandbox, python: Python) -> None:
        self.python = python
        self.obstacle: str | None = None  # why there is no sandbox, once that has been asked
        self._sandbox = sandbox
        self._seats: dict[tuple[str, Workspace], _Seat] = defaultdict(_Seat)
        self._retiring: set[asyncio.Task[None]] = set()

    async def sandboxed(self) -> bool:
        if self.obstacle is None:
            self.obstacle = await asyncio.to_thread(self._sandbox.probe)
        return not self.obstacle

    def running(self, name: str) -> bool:
        return any(seat.process for (seated, _), seat in self._seats.items() if seated == name)

    async def ask(self, job: Job, request: dict[str, Any]) -> Any:
        seat = self._seats[job.plugin.name, job.workspace]
        async with seat.turn:
            if seat.timer:
                seat.timer.cancel()
            try:
                return await self._ask(seat, job, request)
            finally:
                if seat.process:
                    seat.timer = asyncio.get_running_loop().call_later(IDLE, self._retire, seat)

    async def once(self, job: Job, request: dict[str, Any] | None) -> Any:
        """Ask a process that ends with its answer. With no request, only load the plugin."""
        async with self.started(job) as ask:
            return await ask(request)

    @asynccontextmanager
    async def started(self, job: Job) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
        """A process of its own, and the function that asks it."""
        argv, visible = await self.python.command(job.plugin)
        confinement = await self._confine(job, visible)
        seat = _Seat()
        try:
            await self._start(seat, job, argv, confinement)
            yield partial(self._exchange, seat, job)
        finally:
            await seat.vacate()

    def dismiss(self, name: str) -> None:
        """End a plugin's processes, once they have answered."""
        for (seated, _), seat in self._seats.items():
            if seated == name:
                self._retire(seat)

    async def close(self) -> None:
        await asyncio.gather(*(seat.vacate() for seat in self._seats.values()), *self._retiring)

    async def _ask(self, seat: _Seat, job: Job, request: dict[str, Any]) -> Any:
        try:
            if not await self._resume(seat, job):
                await seat.vacate()
                argv, seat.visible = await self.python.command(job.plugin)
                seat.made_for = await self._view(job, seat.visible)
                await self._start(seat, job, argv, await self._confine(job, seat.visible))
            return await self._exchange(seat, job, request)
        finally:
            if "write" in (job.access or ()):
                await seat.hold()

    async def _resume(self, seat: _Seat, job: Job) -> bool:
        alive = seat.process and seat.process.alive
        if not alive or seat.made_for != await self._view(job, seat.visible):
            return False
        if seat.confinement and seat.confinement.watch:
            seat.confinement.watch.begin()
            seat.armed = True
        return not seat.freezer or await seat.freezer.thaw()

    async def _view(self, job: Job, visible: list[Path]) -> object:
        """What a process is made for. A sandbox guards only the files that were there by then."""
        if {"read", "write"}.isdisjoint(job.access or ()) or not await self.sandboxed():
            return job.plugin.source
        return job.plugin.source, await asyncio.to_thread(
            _guarded, job, visible, self._sandbox.home
        )

    async def _start(
        self, seat: _Seat, job: Job, argv: list[str], confinement: Confinement | None
    ) -> None:
        plugin = job.plugin
        environment = own_environment if plugin.author == "shipped" else command_environment
        seat.confinement, seat.armed = confinement, bool(confinement and confinement.watch)
        argv = confinement(argv, Path("/tmp")) if confinement else argv
        seat.process = await Process.start(plugin.name, argv, await asyncio.to_thread(environment))
        load = {"do": "load", "source": plugin.source, "file": str(plugin.path)}
        seconds = min(plugin.outline.manifest.timeout, 10) + START_SECONDS
        try:
            await seat.process.ask(load, seconds, job.output)
        except BaseException as error:
            await seat.vacate()
            if type(error) is Problem:
                raise Broken(f"The plugin {plugin.name} does not load: {error}") from None
            raise

    async def _exchange(self, seat: _Seat, job: Job, request: dict[str, Any] | None) -> Any:
        assert seat.process
        try:
            seconds = job.plugin.outline.manifest.timeout
            return await seat.process.ask(request, seconds, job.output) if request else None
        except BaseException as error:
            if type(error) is not Problem:
                await seat.vacate()
            raise

    async def _confine(self, job: Job, visible: list[Path]) -> Confinement | None:
        access, sandbox = job.access, self._sandbox
        if access is None or not await self.sandboxed():
            return None
        network = "network" in access
        if access.isdisjoint(("read", "write")):
            rules = await asyncio.to_thread(sandbox.rules, read=visible, network=network)
            return Confinement(rules)
        return await asyncio.to_thread(
            sandbox.confine,
            job.workspace,
            protect=(*job.protect, *visible),
            read_only="write" not in access,
            read=visible,
            network=network,
        )

    def _retire(self, seat: _Seat) -> None:
        async def retire() -> None:
            async with seat.turn:
                await seat.vacate()

        task = asyncio.create_task(retire())
        self._retiring.add(task)
        task.add_done_callback(self._retiring.discard)


def _guarded(job: Job, visible: list[Path], home: Path) -> object:
    """With their times, since a file that is saved anew slips out from under its cover."""
    found = survey(folders := real_folders(job.workspace), home)
    files = (*found.secrets, *found.run_later_targets(), *job.protect, *within(folders, visible))
    stamps = {}
    for path in (*files, *folders):
        with suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_ino, 0 if path in folders else status.st_ctime_ns
    return found, stamps
