"""Runs a conversation's commands, and keeps those that go on in the background."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.masks import Mask, unmasked
from desktop_agent.system.environment import (
    command_environment,
    own_environment,
    unconfined_environment,
)
from desktop_agent.system.platform import host
from desktop_agent.system.platform.process_tree import ProcessTree, Wrap
from desktop_agent.workspace.output import CommandLog, LiveOutput, Show, page, prune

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
    folder_gone: bool = False  # it ended in one that is not there, so `folder` is where it began


@dataclass(frozen=True, slots=True)
class Job:
    """A command that goes on in the background."""

    number: int  # also the number of its log
    command: str
    started: float  # seconds since the epoch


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


@dataclass(slots=True)
class _Run:
    job: Job
    tree: ProcessTree
    log: CommandLog
    background: bool = False
    stopped: bool = False
    answered: float = 0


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
        self._runs: dict[int, _Run] = {}
        self._watchers: dict[int, asyncio.Task[None]] = {}
        self._closed = False

    @property
    def jobs(self) -> tuple[Job, ...]:
        return tuple(run.job for run in self._runs.values() if run.background)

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
    ) -> CommandResult:
        """Run exactly this text. Cancelling ends everything that it started.

        If it goes on as a job, `job_ended` is called in a thread when that is over. What it says
        goes into the log. `journal` is the address of the write journal to run it under.
        """
        script = _script(command)
        if not folder.is_dir():  # noqa: ASYNC240 (one stat)
            raise Problem(f"The folder {folder} does not exist.")
        env = await asyncio.to_thread(command_environment if wrap else unconfined_environment)
        env = {name: value for name, value in env.items() if passes_on(name)}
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
            )
        except BaseException:
            log.close()
            raise
        run = self._runs[log.number] = _Run(Job(log.number, command, time.time()), tree, log)
        watcher = self._watchers[log.number] = asyncio.create_task(self._watch(run, job_ended))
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
            self._changed()
        return CommandResult(
            code=tree.code if tree.returned.is_set() and not run.stopped else None,
            text=await asyncio.to_thread(log.excerpt),
            folder=tree.folder.resolve() if tree.folder and _usable(tree.folder) else folder,
            timed_out=timed_out,
            job=log.number if run.background else None,
            log=log.number,
            masked=log.excerpt,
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

    async def _wait_for(self, run: _Run, timeout: float, background: bool) -> bool:
        """Wait until the command is over or belongs in the background. True if it timed out."""
        tree, timeouts = run.tree, self._timeouts
        if background:
            await _within(timeouts.background, tree.ended)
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
            listening = await asyncio.to_thread(_listening_sockets, tree.pid)
            ports = {port: ports.get(port, now) for port in listening}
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

    async def _watch(self, run: _Run, job_ended: Callable[[], str] | None) -> None:
        try:
            await run.tree.ended.wait()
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


def _listening_sockets(parent: int | None) -> set[tuple[str, int]]:
    """The listening TCP sockets of a process's descendants. Blocking."""
    import psutil

    found: set[tuple[str, int]] = set()
    with suppress(psutil.Error):
        for process in psutil.Process(parent).children(recursive=True) if parent else ():
            with suppress(psutil.Error, OSError):
                found |= host.listening_sockets(process.pid)
    return found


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
