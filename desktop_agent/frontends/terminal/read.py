"""`desktop-agent read`. A file is parsed in a fork: starting the app would take far longer."""

import os
import pickle
import signal
import sys
from pathlib import Path
from typing import BinaryIO

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.protocols import Progress
from desktop_agent.core.text import inert
from desktop_agent.documents import readers, sources
from desktop_agent.memory.index import Index
from desktop_agent.memory.parse_jobs import Job, job_for, read_text
from desktop_agent.system.paths import app_home, private_folder
from desktop_agent.system.platform import host


def read(source: str, formulas: bool = False) -> int:
    source = sources.resolved(source)
    password = ""
    for tries in range(readers.PASSWORD_TRIES):
        try:
            return _show(*_read(source, password, formulas))
        except readers.Locked as locked:
            if not (sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            from getpass import getpass

            if not (password := getpass(f"{inert(locked.question(again=tries > 0))} ")):
                raise
    return _show(*_read(source, password, formulas))


def _read(source: str, password: str, details: bool) -> tuple[str, str]:
    # The app also fetches pages, and transcribes recordings.
    parsed = not (sources.is_address(source) or readers.is_refused(sources.suffix_of(source)))
    if not (parsed and host.can_fork):
        return _through_the_app(source, password, details and parsed)
    job = job_for(source, sources.stamp_of(sources.stat_file(source)), password)
    index = Index(private_folder(app_home()) / "cache")
    return _in_a_fork(index, job.with_details() if details else job)


def _in_a_fork(index: Index, job: Job) -> tuple[str, str]:
    """Parse in a child process, so that a native parser's crash or hang can be reported."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            with open(writing, "wb") as pipe:
                pickle.dump(_outcome(index, job, pipe), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as sent:
            outcome = _await_outcome(sent)
    except (EOFError, pickle.UnpicklingError):
        outcome = Problem(f"{job.file.name} cannot be read: its reader crashed or hung.")
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if isinstance(outcome, Problem):
        raise outcome
    return outcome


def _outcome(index: Index, job: Job, pipe: BinaryIO) -> tuple[str, str] | Problem:
    steps = read_text(index, job)
    try:
        while True:
            pickle.dump(next(steps), pipe)
            pipe.flush()
    except StopIteration as stop:
        result: tuple[str, str] = stop.value
        return result
    except Exception as error:
        return as_problem(error)


def _await_outcome(pipe: BinaryIO) -> tuple[str, str] | Problem:
    """Take what the child sends. Of its progress, only a download is slow enough to tell."""
    told = ""
    while isinstance(sent := pickle.load(pipe), Progress):
        if sent.text.startswith("Installing") and sent.text != told:
            print(f"{(told := sent.text)}…", file=sys.stderr)
    outcome: tuple[str, str] | Problem = sent
    return outcome


def _through_the_app(source: str, password: str, details: bool) -> tuple[str, str]:
    from desktop_agent.frontends.terminal import console

    read = []

    async def main() -> int:
        async with console.opened() as app:
            app.give_password(source, password)
            if details:
                read.append(await app.read_details(Path(source)))
            else:
                document = await app.read_document(source)
                read.append((document.text, document.unread))
        return 0

    if status := console.run(main):
        raise SystemExit(status)
    return read[0]


def _show(text: str, unread: str) -> int:
    if text := text.removesuffix("\n"):
        print(inert(text) if sys.stdout.isatty() else text)
    if unread:
        print(inert(unread), file=sys.stderr)
    return 0
