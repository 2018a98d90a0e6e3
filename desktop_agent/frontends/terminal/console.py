"""What the terminal's commands share: the app's lifetime, and showing a turn as it goes."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from threading import Thread

from desktop_agent.app import undo_wording
from desktop_agent.app.app import App
from desktop_agent.app.approvals import wording
from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import (
    Done,
    Event,
    Failed,
    MessageAdded,
    MessageChanged,
    Output,
    RequestChanged,
    RequestRemoved,
    Retrying,
    Working,
)
from desktop_agent.core.messages import Message
from desktop_agent.core.text import inert, visible
from desktop_agent.core.undo import RequestCard
from desktop_agent.system.paths import app_home, default_workspace

GRACE = 3  # seconds in which a second Ctrl+C does not cut the saving short


def run(main: Callable[[], Awaitable[int]]) -> int:
    """Run a command. Ctrl+C, or being told to end, stops its children and saves."""

    async def guarded() -> int:
        task, asked = asyncio.current_task(), 0.0

        def end(*_: object) -> None:
            nonlocal asked
            assert task
            if not asked:
                asked = time.monotonic()
                task.get_loop().call_soon_threadsafe(task.cancel)
            elif time.monotonic() > asked + GRACE:
                raise KeyboardInterrupt

        with ExitStack() as restoring:
            for name in ("SIGINT", "SIGTERM", "SIGHUP"):
                number = getattr(signal, name, None)  # not every system has each
                if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    restoring.callback(signal.signal, number, signal.signal(number, end))
            return await main()

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


@asynccontextmanager
async def opened(*, attended: bool = False) -> AsyncIterator[App]:
    try:
        app = App(attended=attended)
    except OSError as error:
        raise _no_home(error.strerror) from None
    app.subscribe(lambda event: say(event.sentence) if isinstance(event, Failed) else None)
    try:
        yield app
    finally:
        await app.close()


def check_home(app: App) -> None:
    """Raise if the app's home cannot be written, for commands that must save."""
    if not os.access(app.home, os.W_OK):
        raise _no_home("it is read-only")


def _no_home(cause: str | None) -> Problem:
    return Problem(
        f"Data cannot be kept in {app_home()} ({cause}): set DESKTOP_AGENT_HOME to another folder."
    )


def check_model(app: App, given: str) -> None:
    if not (given or app.settings.now.model):
        raise Problem("No model is chosen yet: pass --model, such as --model local/small.")


def workspace_for(app: App, given: Path | None) -> Path:
    try:
        return app.checked_folder(given or default_workspace(app.home, Path.cwd()))
    except FileNotFoundError:
        raise Problem("The current folder no longer exists.") from None


async def lines() -> AsyncIterator[str]:
    """The lines of stdin, read by a thread that Ctrl+C need not wait for."""

    def read(line: Future[str]) -> None:
        try:
            line.set_result(stdin.readline())
        except OSError as error:
            line.set_exception(error)

    # Python ends in an error if a thread is reading sys.stdin itself at that moment.
    stdin = os.fdopen(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False)
    while True:
        line = Future[str]()
        line.set_running_or_notify_cancel()
        Thread(target=read, args=[line], daemon=True).start()
        if not (text := await asyncio.wrap_future(line)):
            return
        yield text.removesuffix("\n")


def close_stdout() -> None:
    """Drop stdout after a failed write, which Python would retry and report at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*lines: str, end: str = "\n") -> None:
    """Tell the person something that is not the result."""
    with suppress(OSError):
        print(*map(inert, lines), sep="\n", end=end, file=sys.stderr, flush=True)


class ProgressPrinter:
    """Shows all of a turn but the reply, on stderr."""

    def __init__(self) -> None:
        self._live: dict[str, str] = {}  # running calls, and the end of their output so far
        self._open: set[str] = set()  # calls that have yet to end
        self._working = ""

    def __call__(self, event: Event) -> None:
        match event:
            case MessageAdded(message) if message.role == "tool":
                self._open.add(message.id)
            case MessageChanged(message) if message.card and message.id in self._open:
                self._card(message)
            case MessageAdded(message) if message.role == "summary":
                say("Earlier messages were summarised." if message.text else "Context cleared.")
            case Output(id, text):
                self._live[id] = text[-1:]
                say(text, end="")
            case Retrying(cause, seconds):
                say(f"{cause} Trying again in {seconds:.0f} s.")
            case Working(progress) if progress:
                share = f" {progress.done * 10 // progress.total * 10}%" if progress.total else "…"
                if (line := progress.text + share) != self._working:
                    self._working = line
                    say(line)

    def _card(self, message: Message) -> None:
        card = message.card
        assert card
        if message.state == "waiting":
            return
        if message.id not in self._live:
            self._live[message.id] = ""
            say(visible(f"$ {card.command}" if card.command else card.title))
        if message.state != "running":
            self._open.remove(message.id)
            ending = self._live.pop(message.id)
            if ending not in ("", "\n"):
                say("")
            if not (ending and card.command) and message.state == "failed" and card.output:
                say(card.output.rstrip())
            say(*wording.outcome(message))


class RequestPrinter:
    """Shows at the end of a turn the card of each request that has changed more files."""

    def __init__(self, chat: Chat, undo_command: str) -> None:
        self._hint = f"To take it back: {undo_command}"
        self._steps = {card.id: card.step_ids for card in chat.requests}
        self._due: dict[str, RequestCard] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case RequestChanged(card) if card.step_ids != self._steps.get(card.id):
                self._due[card.id] = card
            case RequestRemoved(id):
                self._due.pop(id, None)
            case Done() if self._due:
                for card in self._due.values():
                    self._steps[card.id] = card.step_ids
                    say("", *undo_wording.card(card))
                self._due.clear()
                say(self._hint)
