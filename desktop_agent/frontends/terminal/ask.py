"""`desktop-agent ask`: one turn, for people and for scripts."""

import asyncio
import shlex
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from desktop_agent.app.app import App
from desktop_agent.app.approvals import unattended
from desktop_agent.app.chat import LONGEST_MESSAGE, Chat
from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import (
    ApprovalClosed,
    ApprovalNeeded,
    Event,
    Failed,
    MessageAdded,
    MessageChanged,
    QuestionAsked,
    Started,
    StateChanged,
    TextDelta,
)
from desktop_agent.core.messages import marked
from desktop_agent.core.text import counted, headline, inert, visible
from desktop_agent.frontends.terminal import console, json_output
from desktop_agent.system.platform import host
from desktop_agent.system.text import decode

PATIENCE = 3  # seconds before a pipe that stays open is named as the cause of the wait


def run(
    text: str,
    workspace: Path | None,
    model: str,
    files: Sequence[str],
    resume: bool,
    steps: int,
    continuous: bool,
    yes: bool,
    as_json: bool,
) -> int:
    async def main(piped: str) -> int:
        async with console.opened() as app:
            chat = await conversation_for(app, workspace, model, resume)
            warming = asyncio.create_task(chat.warm(commands=False))
            replies = ReplyPrinter(chat.stop)
            mute = chat.conversation.subscribe(replies.as_json if as_json else replies)
            if not as_json:
                chat.conversation.subscribe(console.ProgressPrinter())
                where = f" --workspace {shlex.quote(str(workspace))}" if workspace else ""
                undo = f"desktop-agent undo --request{where}"
                chat.conversation.subscribe(console.RequestPrinter(chat, undo))
            chat.conversation.subscribe(Approver(chat, yes))
            chat.conversation.subscribe(MemoryNotes(chat))
            for file in files:
                await chat.remember(file)
            chat.budget.grant(steps)
            if continuous:
                chat.budget.run_continuous()
            await warming
            if warning := chat.warning(text + piped):
                console.say(warning)
            earlier = set(chat.conversation.tasks)
            if not replies.error:
                chat.send(text, piped)
                await chat.wait()
            mute()  # so that `done` is the last event
            if replies.error:
                raise replies.error
            failed = sum(task.state == "failed" for task in {*chat.conversation.tasks} - earlier)
            if chat.failure:
                console.say(chat.failure.sentence)
            elif failed:
                console.say(f"{counted(failed, 'task')} failed.")
            if chat.stopped:
                raise asyncio.CancelledError
            return int(bool(chat.failure or failed))

    try:
        if not text.strip():
            raise Problem("There is nothing to ask: the text is empty.")
        return console.run(partial(main, _piped()))
    except Problem as problem:
        if as_json:  # a failure outside the turn is an event too
            print(json_output.event_json(Failed(str(problem), problem.fix)), flush=True)
        raise


async def conversation_for(app: App, workspace: Path | None, model: str, resume: bool) -> Chat:
    console.check_home(app)
    folder = console.workspace_for(app, workspace)
    if not resume:
        console.check_model(app, model)
        return app.new_chat(folder, model)
    listed = await app.conversations()
    last = next((c for c in listed if c.workspace == str(folder) and c.begun), None)
    if last is None:
        raise Problem(f"There is no conversation in {folder} to continue.")
    chat = await app.open_chat(last.id)
    chat.set_model(model or chat.model)
    return chat


class ReplyPrinter:
    """Prints replies: streamed to a terminal, and to a pipe only once they are final."""

    def __init__(self, stop: Callable[[], None]) -> None:
        self.error: OSError | None = None  # the pipe's reader has gone, or the disk is full
        self._stop = stop
        self._live = sys.stdout.isatty()
        self._open = False
        self._started = False

    def __call__(self, event: Event) -> None:
        match event:
            case Started():
                self._started = True
            case TextDelta(_, text) if self._live:
                self._open = True
                self._print(text, "")
            case MessageChanged(message) if message.role == "assistant":
                if self._open:
                    self._print("")
                elif message.text and message.state != "running":
                    self._print(message.text)
                self._open = False
            case MessageAdded(message) if message.role == "notice":
                answers_command = self._started and not (message.model or message.card)
                (self._print if answers_command else console.say)(message.text)

    def as_json(self, event: Event) -> None:
        self._print(json_output.event_json(event))

    def _print(self, text: str, end: str = "\n") -> None:
        try:
            print(inert(text), end=end, flush=True)  # a pipe may end at a terminal too
        except OSError as error:
            self.error = error
            console.close_stdout()
            asyncio.get_running_loop().call_soon(self._stop)


class MemoryNotes:
    """Reports, once each, the files in memory that are unread or only guessed at."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._said: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        if event == StateChanged("memory"):
            for entry in self._chat.memory.entries:
                # A failure to read is raised to whoever asked for the file.
                if entry.state not in ("reading", "failed", "missing"):
                    if entry.note and entry.note != self._said.get(entry.source):
                        console.say(visible(f"{entry.name}: {entry.note}"))
                    self._said[entry.source] = entry.note


class Approver:
    """Answers by `--yes`, else asks at the terminal, else rejects."""

    def __init__(self, chat: Chat, yes: bool) -> None:
        self._chat = chat
        self._yes = yes
        self._asking: asyncio.Task[None] | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, ApprovalClosed) and self._asking:
            self._asking.cancel()
        if isinstance(event, QuestionAsked):
            if _at_terminal() and not (self._yes and event.question.plan):
                self._asking = asyncio.create_task(self._question(event.question))
            else:
                self._chat.answer(event.question.id, unattended.answer(event.question))
        if not isinstance(event, ApprovalNeeded):
            return
        approval = event.approval
        if unattended.approved_in_advance(approval, yes=self._yes):
            self._chat.decide(approval.id, Decision(True))
        elif _at_terminal():
            self._asking = asyncio.create_task(self._ask(approval))
        else:
            first = approval.actions[0]
            what = headline(visible(first.command.text if first.command else first.title))
            console.say(f"Rejected, since there is no terminal to ask for approval in: {what}")
            self._chat.decide(approval.id, unattended.rejection())

    async def _question(self, question: Question) -> None:
        from desktop_agent.frontends.terminal.questions import Questions

        self._chat.answer(question.id, await Questions(self._chat).answer(question))

    async def _ask(self, approval: Approval) -> None:
        from desktop_agent.frontends.terminal.questions import Questions

        self._chat.decide(approval.id, await Questions(self._chat).approve(approval))


def _at_terminal() -> bool:
    return sys.stderr.isatty() and (host.prompts_without_stdin or sys.stdin.isatty())


def _piped() -> str:
    if sys.stdin.isatty():
        return ""
    hint = threading.Timer(PATIENCE, console.say, ["Reading piped input until it ends…"])
    hint.start()
    try:
        data = sys.stdin.buffer.read(LONGEST_MESSAGE + 1)
    except OSError:  # nohup leaves one that cannot be read
        return ""
    finally:
        hint.cancel()
    if len(data) > LONGEST_MESSAGE:
        raise Problem(f"Piped input can have {LONGEST_MESSAGE // 10**6} MB. Pass it with --file.")
    if not data.strip():
        return ""
    decoded = decode(data, "The piped input")
    if not decoded.doubt:
        return marked("input", decoded.text)
    console.say(visible(f"The piped input: {decoded.doubt}"))
    return marked("input", decoded.text, note=decoded.doubt)
