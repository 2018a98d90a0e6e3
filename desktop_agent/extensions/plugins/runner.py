"""Runs plugins with the access that they were given, and keeps their processes warm."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import InitVar, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.journal import Journal
from desktop_agent.core.undo import ChangeRecord, Recording
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.plugins.access import can_write
from desktop_agent.extensions.plugins.interpreter import Interpreter
from desktop_agent.extensions.plugins.process import PluginBroken, PluginProcess
from desktop_agent.extensions.plugins.store import Plugin
from desktop_agent.system.environment import (
    command_environment,
    own_environment,
    unconfined_environment,
)
from desktop_agent.system.platform import host
from desktop_agent.system.platform.base import Freezer
from desktop_agent.system.platform.sandbox import real_folders, within
from desktop_agent.system.sandbox import Confinement, Sandbox
from desktop_agent.system.sandbox.scan import scan_workspace
from desktop_agent.workspace.undo.served import RESTARTS, ServedCalls

IDLE = 120.0  # seconds
START_SECONDS = 20  # beyond the plugin's own timeout


@dataclass(frozen=True, slots=True)
class PluginJob:
    """A plugin, with the workspace and the access that it runs with."""

    plugin: Plugin
    workspace: Workspace
    access: frozenset[str] | None
    output: Callable[[str], None] = lambda _: None
    protect: tuple[Path, ...] = ()
    recording: Recording | None = None


@dataclass(slots=True)
class _Slot:
    """The reusable process of one plugin in one workspace."""

    changes: InitVar[ChangeRecord]
    served: ServedCalls = field(init=False)
    process: PluginProcess | None = None
    snapshot: object = None
    visible: list[Path] = field(default_factory=list)
    timer: asyncio.TimerHandle | None = None
    confinement: Confinement | None = None
    may_have_written: bool = False  # since the last quarantine
    freezer: Freezer | None = None

    def __post_init__(self, changes: ChangeRecord) -> None:
        self.served = ServedCalls(changes, self.stop)

    async def suspend(self) -> None:
        """Freeze the process, or else end it, so that it cannot write after its step."""
        frozen = False
        try:
            if self.process and self.confinement:
                writable = self.confinement.rules.write
                self.freezer = self.freezer or host.freezer(self.process.pid, writable)
                frozen = self.freezer is not None and await self.freezer.freeze()
        finally:
            await (self._quarantine(self.served.journal) if frozen else self.stop())

    async def stop(self) -> None:
        if self.timer:
            self.timer.cancel()
        if self.freezer:
            self.freezer.close()
        process, self.process, self.freezer = self.process, None, None
        journal = self.served.journal
        try:
            if process:
                async with self.served.exiting():
                    await process.close()
        finally:
            self.served.ended()
            await self._quarantine(journal)

    async def _quarantine(self, journal: Journal | None) -> None:
        may_have_written, self.may_have_written = self.may_have_written, False
        if may_have_written and self.confinement:
            await asyncio.to_thread(self.confinement.quarantine, journal)


class PluginRunner:
    """Starts, confines, reuses and stops plugin processes."""

    def __init__(self, sandbox: Sandbox, changes: ChangeRecord, python: Interpreter) -> None:
        self.python = python
        self.obstacle: str | None = None  # why there is no sandbox, once that has been asked
        self._sandbox = sandbox
        self._slots: dict[tuple[str, Workspace], _Slot] = {}
        self._changes = changes
        self._stopping: set[asyncio.Task[None]] = set()

    async def sandboxed(self) -> bool:
        if self.obstacle is None:
            self.obstacle = await asyncio.to_thread(self._sandbox.probe)
        return not self.obstacle

    def running(self, name: str) -> bool:
        return any(slot.process for (plugin, _), slot in self._slots.items() if plugin == name)

    async def ask(self, job: PluginJob, request: dict[str, Any]) -> Any:
        slot = self._slots.setdefault((job.plugin.name, job.workspace), _Slot(self._changes))
        async with slot.served.turn:
            if slot.timer:
                slot.timer.cancel()
            try:
                # Ours name the files that they write, which have been kept already.
                scan = job.plugin.author != "shipped"
                async with slot.served.call(job.recording, scan=scan) as uncopied:
                    job = replace(job, protect=(*job.protect, *uncopied))
                    return await self._ask(slot, job, request)
            except Problem as problem:
                if slot.served.hindered:
                    raise Problem(f"{problem} {RESTARTS}") from None
                raise
            finally:
                if slot.process:
                    slot.timer = asyncio.get_running_loop().call_later(
                        IDLE, self._stop_when_free, slot
                    )

    async def once(self, job: PluginJob, request: dict[str, Any] | None) -> Any:
        """Send one request to a new process, then end it. With none, only load the plugin."""
        async with self.started(job) as ask:
            return await ask(request)

    @asynccontextmanager
    async def started(self, job: PluginJob) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
        """Start a process that is not shared, and give the function that sends it requests."""
        argv, visible = await self.python.command(job.plugin)
        confinement = await self._confine(job, visible)
        slot = _Slot(self._changes)
        try:
            await self._start(slot, job, argv, confinement)
            yield partial(self._exchange, slot, job)
        finally:
            await slot.stop()

    def stop_plugin(self, name: str) -> None:
        """End a plugin's processes, once they have answered."""
        for (plugin, _), slot in self._slots.items():
            if plugin == name:
                self._stop_when_free(slot)

    async def close(self) -> None:
        await asyncio.gather(*(slot.stop() for slot in self._slots.values()), *self._stopping)

    async def _ask(self, slot: _Slot, job: PluginJob, request: dict[str, Any]) -> Any:
        try:
            if not await self._resume(slot, job):
                await slot.stop()
                argv, slot.visible = await self.python.command(job.plugin)
                slot.snapshot = await self._snapshot(job, slot.visible)
                confinement = await self._confine(job, slot.visible)
                recorded = can_write(job.plugin, not self.obstacle)
                await self._start(slot, job, argv, confinement, recorded=recorded)
            return await self._exchange(slot, job, request)
        finally:
            if "write" in (job.access or ()):
                await slot.suspend()

    async def _resume(self, slot: _Slot, job: PluginJob) -> bool:
        alive = slot.process and slot.process.alive and not slot.served.hindered
        if not alive or slot.snapshot != await self._snapshot(job, slot.visible):
            return False
        if slot.confinement and slot.confinement.watch:
            slot.confinement.watch.begin()
            slot.may_have_written = True
        return not slot.freezer or await slot.freezer.thaw()

    async def _snapshot(self, job: PluginJob, visible: list[Path]) -> object:
        """What must stay the same for a process to be reused.

        A sandbox guards only the files that were there when it started.
        """
        if {"read", "write"}.isdisjoint(job.access or ()) or not await self.sandboxed():
            return job.plugin.source
        return job.plugin.source, await asyncio.to_thread(
            _guarded_files, job, visible, self._sandbox.home
        )

    async def _start(
        self,
        slot: _Slot,
        job: PluginJob,
        argv: list[str],
        confinement: Confinement | None,
        *,
        recorded: bool = False,
    ) -> None:
        plugin = job.plugin
        slot.confinement, slot.may_have_written = (
            confinement,
            bool(confinement and confinement.watch),
        )
        argv = confinement(argv, Path("/tmp")) if confinement else argv
        if recorded:
            argv = await slot.served.wrap(argv, confinement.rules.write if confinement else None)
        env = await asyncio.to_thread(_environment, plugin, confinement)
        slot.process = await PluginProcess.start(plugin.name, argv, env)
        load = {"do": "load", "source": plugin.source, "file": str(plugin.path)}
        seconds = min(plugin.outline.manifest.timeout, 10) + START_SECONDS
        try:
            await slot.process.ask(load, seconds, job.output)
        except BaseException as error:
            await slot.stop()
            if type(error) is Problem:
                raise PluginBroken(f"The plugin {plugin.name} does not load: {error}") from None
            raise

    async def _exchange(self, slot: _Slot, job: PluginJob, request: dict[str, Any] | None) -> Any:
        assert slot.process
        try:
            seconds = job.plugin.outline.manifest.timeout
            return await slot.process.ask(request, seconds, job.output) if request else None
        except BaseException as error:
            if type(error) is not Problem:
                await slot.stop()
            raise

    async def _confine(self, job: PluginJob, visible: list[Path]) -> Confinement | None:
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

    def _stop_when_free(self, slot: _Slot) -> None:
        async def stop() -> None:
            async with slot.served.turn:
                await slot.stop()

        task = asyncio.create_task(stop())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)


def _environment(plugin: Plugin, confinement: Confinement | None) -> dict[str, str]:
    if plugin.author == "shipped":
        return own_environment()
    return command_environment() if confinement else unconfined_environment()


def _guarded_files(job: PluginJob, visible: list[Path], home: Path) -> object:
    """The guarded files with their times: one that is saved anew is no longer guarded."""
    found = scan_workspace(folders := real_folders(job.workspace), home)
    files = (*found.secrets, *found.run_later_targets(), *job.protect, *within(folders, visible))
    stamps = {}
    for path in (*files, *folders):
        with suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_ino, 0 if path in folders else status.st_ctime_ns
    return found, stamps
