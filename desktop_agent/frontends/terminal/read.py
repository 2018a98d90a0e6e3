"""`desktop-agent read`. A file is parsed in a fork: starting the app would take far longer."""

import os
import pickle
import signal
import sys

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.text import inert
from desktop_agent.documents import readers, sources
from desktop_agent.memory.index import Index
from desktop_agent.memory.parse_jobs import read_in_process
from desktop_agent.system.paths import app_home, private_folder
from desktop_agent.system.platform import host


def read(source: str) -> int:
    source = sources.resolved(source)
    # The app also fetches pages, and transcribes recordings.
    parsed = not (sources.is_address(source) or readers.is_refused(sources.suffix_of(source)))
    if parsed and host.can_fork:
        return _show(*_in_a_fork(Index(private_folder(app_home()) / "cache"), source))
    return _through_the_app(source)


def _in_a_fork(index: Index, path: str) -> tuple[str, str]:
    """Parse in a child process, so that a native parser's crash or hang can be reported."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            with open(writing, "wb") as pipe:
                pickle.dump(_outcome(index, path), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as sent:
            outcome: tuple[str, str] | Problem = pickle.load(sent)
    except (EOFError, pickle.UnpicklingError):
        outcome = Problem(f"{sources.name_of(path)} cannot be read: its reader crashed or hung.")
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if isinstance(outcome, Problem):
        raise outcome
    return outcome


def _outcome(index: Index, path: str) -> tuple[str, str] | Problem:
    try:
        return read_in_process(index, path)
    except Exception as error:
        return as_problem(error)


def _through_the_app(source: str) -> int:
    from desktop_agent.frontends.terminal import console

    async def main() -> int:
        async with console.opened() as app:
            document = await app.read_document(source)
        return _show(document.text, document.unread)

    return console.run(main)


def _show(text: str, unread: str) -> int:
    if text := text.removesuffix("\n"):
        print(inert(text) if sys.stdout.isatty() else text)
    if unread:
        print(inert(unread), file=sys.stderr)
    return 0
