"""Runs a conversation's commands, and keeps those that go on in the background."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.masks import Mask, unmasked
from desktop_agent.core.text import headline
from desktop_agent.core.variables import Variable, VariableChanges
from desktop_agent.system.environment import (
    command_environment,
    own_environment,
    unconfined_environment,
)
from desktop_agent.system.platform import host
from desktop_agent.system.platform.process_tree import ProcessTree, Wrap
from desktop_agent.workspace.output import CommandLog, LiveOutput, Show, page, prune
from desktop_agent.workspace.servers import Servers, listening_sockets, named_ports

LONGEST_COMMAND = 8 << 20  # bytes


@dataclass(frozen=True, slots=True)
class CommandResult:
    """How a command ended, or that it goes on as a job."""

    code: int | None  # None when it was stopped, or is still running
    text: str  # the head and tail of stdout and stderr, with notes in square brackets
    folder: Path  # the working folder afterwards
    timed_out: bool
    job: int | None  # set when something is still running
    log: int
    masked: Callable[[Mask], str]  # gives `text` for a model; blocking
    changed_variables: Callable[[], VariableChanges | None]  # blocking
    folder_gone: bool = False  # it ended in one that is not there, so `folder` is where it began


@dataclass(frozen=True, slots=True)
class Job:
    """A command that goes on in the background."""

    number: int  # also the number of its log
    command: str
    started: float  # seconds since the epoch
    confined: bool = False
    ports: tuple[int, ...] = ()  # that it listens on; if it is confined, within the sandbox

    def __str__(self) -> str:
        facts = ["confined"] * self.confined + [f"port {port}" for port in self.ports]
        return f"{self.number}: {headline(self.command, 200)}" + f" ({', '.join(facts)})" * bool(
            facts
        )


@dataclass(frozen=True, slots=True)
class Timeouts:
    """How many seconds the shell waits for each thing."""

    poll: float = 0.5  # between checks of a running command
    stragglers: float = 0.25  # for what outlasts the script, before that counts as a job
    background: float = 1  # for a background command to fail at once
    server: float = 3  # of listening on one port
    silence: float = 5  # of waiting for input without having asked
    question: float = 120  # of waiting for an answer
    stop: float = 5
    ports: float = 10  # at most, between looks at what a job listens on


@dataclass(slots=True)
class _Run:
    job: Job
    tree: ProcessTree
    log: CommandLog
    background: bool = False
    stopped: bool = False
    answered: float = 0
    port_watcher: asyncio.Task[None] | None = None


class Shell:
    """Runs one conversation's commands. `changed` is called whenever `jobs` has changed."""

    def __init__(
        self,
        logs: Path,
        changed: Callable[[], None] = lambda: None,
        timeouts: Timeouts = Timeouts(),
        logged: Callable[[int], None] = lambda _: None,  # gets the number of each new log
    ) -> None:
        self._logged = logged
        self._logs = logs
        self._changed = changed
        self._timeouts = timeouts
        self._launcher = host.launcher(own_environment())
        self.servers = Servers()
        self._runs: dict[int, _Run] = {}
        self._watchers: dict[int, asyncio.Task[None]] = {}
        self._closed = False

    @property
    def jobs(self) -> tuple[Job, ...]:
        return tuple(run.job for run in self._runs.values() if run.background)

    def job(self, number: int | None) -> Job | None:
        return next((job for job in self.jobs if job.number == number), None)

    async def warm(self) -> None:
        """Do ahead what would slow the first command down."""
        await asyncio.to_thread(unconfined_environment)
        if not self._closed:
            self._launcher.warm()

    async def run(
        self,
        command: str,
        folder: Path,
        *,
        wrap: Wrap | None = None,
        timeout: float = 600,
        background: bool = False,
        interactive: bool = True,
        output: Show = lambda text, error: None,
        job_ended: Callable[[], str] | None = None,
        journal: str = "",
        passes_on: Callable[[str], bool] = lambda variable: True,
        more_env: Mapping[str, str] = {},
        variables: Sequence[Variable] = (),
        tell: Callable[[str], None] = lambda sentence: None,
    ) -> CommandResult:
        """Run exactly this text. Cancelling ends everything that it started.

        If it goes on as a job, `job_ended` is called in a thread when that is over. What it says
        goes into the log, and `tell` hears how it ended. `journal` is the address of the write
        journal to run it under. `variables` are set by the shell itself, so within its sandbox.
        """
        script = _script(command)
        if not folder.is_dir():  # noqa: ASYNC240 (one stat)
            raise Problem(f"The folder {folder} does not exist.")
        env = await asyncio.to_thread(command_environment if wrap else unconfined_environment)
        env = {name: value for name, value in env.items() if passes_on(name)} | dict(more_env)
        if not wrap:
            await self.reachable(command)
        log, live = CommandLog(self._logs), LiveOutput(output)
        self._logged(log.number)

        def sink(data: bytes, error: bool) -> None:
            log.add(data)
            live.add(data, error)

        try:
            tree = self._launcher.start(
                script,
                folder,
                env,
                sink,
                wrap=wrap,
                interactive=interactive and not background,
                journal=journal,
                prelude=host.shell.restoring(variables).encode(),
            )
        except BaseException:
            log.close()
            raise
        job = Job(log.number, command, time.time(), confined=bool(wrap))
        run = self._runs[log.number] = _Run(job, tree, log)
        watcher = asyncio.create_task(self._watch(run, job_ended, tell))
        self._watchers[log.number] = watcher
        watcher.add_done_callback(lambda _: self._watchers.pop(log.number))
        try:
            timed_out = await self._wait_for(run, timeout, background)
        except BaseException:
            await self._end(run)
            raise
        finally:
            live.close()
        if not (tree.ended.is_set() or run.stopped):
            run.background = True
            run.port_watcher = asyncio.create_task(self._watch_ports(run))
            self._changed()
        return CommandResult(
            code=tree.code if tree.returned.is_set() and not run.stopped else None,
            text=await asyncio.to_thread(log.excerpt),
            folder=tree.folder.resolve() if tree.folder and _usable(tree.folder) else folder,
            timed_out=timed_out,
            job=log.number if run.background else None,
            log=log.number,
            masked=log.excerpt,
            changed_variables=tree.changed_variables,
            folder_gone=bool(tree.folder and not _usable(tree.folder)),
        )

    def ended(self, job: int) -> Awaitable[object]:
        """Done when the job is over, and its `job_ended` has been called."""
        return asyncio.shield(self._watchers[job]) if job in self._watchers else asyncio.sleep(0)

    @property
    def wants_input(self) -> bool:
        """Whether a foreground command waits for the person to type, or has just asked them to."""
        runs = (run for run in self._runs.values() if not run.background)
        return any(run.tree.waiting() or run.log.ends_in_prompt for run in runs)

    def answer(self, text: str) -> bool:
        """Type a line into the latest foreground command. False when there is none to answer."""
        for run in reversed(self._runs.values()):
            if not run.background and run.tree.answer(text):
                run.answered = time.monotonic()
                return True
        return False

    async def stop(self, number: int) -> None:
        if number not in self._runs:
            raise Problem(f"Job {number} is not running.")
        await self._end(self._runs[number])

    async def addresses(self, number: int) -> list[str]:
        """Where a browser finds a job's servers. A confined one's are let out from now on."""
        if not (run := self._runs.get(number)):
            raise Problem(f"Job {number} is not running.")
        await self._look_at_ports(run)
        if not run.job.ports:
            raise Problem(f"Job {number} listens on no port.")
        return [f"http://localhost:{await self._forward(run, port)}/" for port in run.job.ports]

    async def reachable(self, text: str) -> str:
        """Let out the confined servers whose addresses a text gives. Returns it with new ports."""
        runs = [run for run in self._runs.values() if run.background and run.job.confined]
        for run in runs if runs and (named := named_ports(text)) else ():
            await self._look_at_ports(run)
            for port in named.intersection(run.job.ports):
                text = text.replace(f":{port}", f":{await self._forward(run, port)}")
        return text

    def page(
        self,
        log: int,
        start_line: int = 1,
        lines: int = 200,
        column: int = 1,
        mask: Mask = unmasked,
    ) -> str:
        """Read lines of a log. Blocking. A negative `start_line` counts from the end."""
        if run := self._runs.get(log):
            run.log.save()
        return page(self._logs, log, start_line, lines, column, mask)

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*map(self._end, list(self._runs.values())))
        await asyncio.gather(*self._watchers.values(), return_exceptions=True)
        await self._launcher.close()
        await asyncio.to_thread(self.servers.close)

    async def _wait_for(self, run: _Run, timeout: float, background: bool) -> bool:
        """Wait until the command is over or belongs in the background. True if it timed out."""
        tree, timeouts = run.tree, self._timeouts
        if background:
            if not await _within(timeouts.background, tree.ended):
                await self._look_at_ports(run)
            return False
        deadline = time.monotonic() + timeout
        ports: dict[tuple[str, int], float] = {}
        waiting_since: float | None = None
        while not await _within(min(timeouts.poll, deadline - time.monotonic()), tree.returned):
            now = time.monotonic()
            if now >= deadline:
                await self._end(run)
                run.log.note(f"Ended at its time limit of {timeout:g} seconds.")
                return True
            ports = {port: ports.get(port, now) for port in await self._look_at_ports(run)}
            for (_, port), since in ports.items():
                if now - since >= timeouts.server:
                    run.log.note(f"Listening on port {port}, so it goes on in the background.")
                    return False
            waiting_since = (waiting_since or now) if tree.waiting() and not ports else None
            silence = now - max(waiting_since or now, run.log.last_output, run.answered)
            allowed = timeouts.question if run.log.asks else timeouts.silence
            if silence >= allowed:
                tree.end_input()
                run.log.note("No input came, so its input was closed.")
        await _within(timeouts.stop if tree.gone else timeouts.stragglers, tree.ended)
        return False

    async def _look_at_ports(self, run: _Run) -> set[tuple[str, int]]:
        sockets = await asyncio.to_thread(listening_sockets, run.tree.pid)
        if (ports := tuple(sorted({port for _, port in sockets}))) != run.job.ports:
            run.job = replace(run.job, ports=ports)
            if run.background:
                self._changed()
        return sockets

    async def _watch_ports(self, run: _Run) -> None:
        pause = self._timeouts.poll
        while True:
            await asyncio.sleep(pause := min(pause * 1.5, self._timeouts.ports))
            await self._look_at_ports(run)

    async def _forward(self, run: _Run, port: int) -> int:
        if not run.job.confined or run.tree.ended.is_set():
            return port
        return await asyncio.to_thread(self.servers.forward, run.job.number, port)

    async def _watch(
        self, run: _Run, job_ended: Callable[[], str] | None, tell: Callable[[str], None]
    ) -> None:
        try:
            await run.tree.ended.wait()
            if run.port_watcher:
                run.port_watcher.cancel()
                await asyncio.to_thread(self.servers.withdraw, run.job.number)
            if run.background and not self._closed:
                how = "was stopped" if run.stopped else f"ended with exit code {run.tree.code}"
                tell(f"Background job {run.job.number} {how}. Its output is log {run.job.number}.")
            if run.background and not run.stopped:
                run.log.note(f"The job has ended; its command's exit code was {run.tree.code}.")
            if run.background and job_ended and (told := await asyncio.to_thread(job_ended)):
                run.log.note(told)
        finally:
            run.log.close()
            self._forget(run)
        old = [number for number in run.log.older if number not in self._runs]
        await asyncio.to_thread(prune, self._logs, old)

    async def _end(self, run: _Run) -> None:
        run.stopped = True
        run.tree.stop()
        if not await _within(self._timeouts.stop, run.tree.ended):
            run.log.note("Some of its processes could not be ended; they may belong to root.")
            run.tree.ended.set()
        self._forget(run)

    def _forget(self, run: _Run) -> None:
        if self._runs.pop(run.job.number, None) and run.background:
            self._changed()


def _script(command: str) -> bytes:
    try:
        script = command.encode()
    except UnicodeEncodeError:
        raise Problem("The command holds a character that is not valid Unicode.") from None
    if b"\0" in script:
        raise Problem("A command cannot hold a NUL character.")
    if len(script) > LONGEST_COMMAND:
        raise Problem(f"A command can be at most {LONGEST_COMMAND >> 20} MiB long.")
    return script


def _usable(folder: Path) -> bool:
    # A sandbox has folders of its own, and a script can delete the one that it is in.
    with suppress(OSError):
        return folder.is_absolute() and folder.is_dir()
    return False


async def _within(seconds: float, event: asyncio.Event) -> bool:
    if not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()
