"""`desktop-agent ask`: one turn, for people and for scripts."""

import asyncio
import shlex
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from desktop_agent.app.app import App
from desktop_agent.app.approvals import unattended
from desktop_agent.app.chat import LONGEST_MESSAGE, Chat
from desktop_agent.core.actions import Action, Approval, Decision, Question
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import (
    ApprovalClosed,
    ApprovalNeeded,
    Done,
    Event,
    Failed,
    MessageAdded,
    MessageChanged,
    QuestionAsked,
    Started,
    StateChanged,
    TextDelta,
)
from desktop_agent.core.messages import Message, marked
from desktop_agent.core.text import counted, headline, inert, visible
from desktop_agent.frontends.terminal import console, json_output
from desktop_agent.system.platform import host
from desktop_agent.system.text import decode

PATIENCE = 3  # seconds before a pipe that stays open is named as the cause of the wait


def run(
    text: str,
    workspace: Path | None,
    model: str,
    effort: str,
    files: Sequence[str],
    resume: bool | str,
    project: str | None,
    agent: str,
    steps: int,
    continuous: bool,
    yes: bool,
    as_json: bool,
) -> int:
    async def main(piped: str) -> int:
        async with console.opened() as app:
            chat = await conversation_for(app, workspace, model, resume, project, agent)
            chat.set_effort(effort)
            warming = asyncio.create_task(chat.warm(commands=False))
            replies = ReplyPrinter(chat.stop)
            approver = Approver(chat, yes)
            events = EventPrinter(chat, approver, replies.print)
            mute = chat.conversation.subscribe(events if as_json else replies)
            if not as_json:
                chat.conversation.subscribe(console.ProgressPrinter())
                where = f" --workspace {shlex.quote(str(workspace))}" if workspace else ""
                undo = f"desktop-agent undo --request{where}"
                chat.conversation.subscribe(console.RequestPrinter(chat, undo))
            chat.conversation.subscribe(approver)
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


async def conversation_for(
    app: App,
    workspace: Path | None,
    model: str,
    resume: bool | str,
    project: str | None,
    agent: str,
) -> Chat:
    """A new conversation; or with `resume` the workspace's last, or the one with that id."""
    console.check_home(app)
    profile = app.profiles.get(agent) if agent else None
    if resume is False:
        console.check_model(app, model or (profile.model if profile else ""))
        if project is None:
            chat = app.new_chat(console.workspace_for(app, workspace), model)
        elif workspace:
            raise Problem("A project has its own folders: leave --workspace out.")
        else:
            chat = app.new_project_chat(app.projects.named(project), model)
    else:
        chat = await app.open_chat(await _resumed(app, workspace, resume))
    if profile:
        await chat.set_agent(profile.name)
    chat.set_model(model or chat.model)
    return chat


async def _resumed(app: App, workspace: Path | None, id: bool | str) -> str:
    listed = await app.conversations()
    if id is True:
        folder = console.workspace_for(app, workspace)
        if not (last := next((c for c in listed if c.workspace == str(folder) and c.begun), None)):
            raise Problem(f"There is no conversation in {folder} to continue.")
        return last.id
    if not (found := next((c for c in listed if c.id == id), None)):
        raise Problem(f"There is no conversation with the id “{id}”.")
    if workspace and found.workspace != str(console.workspace_for(app, workspace)):
        raise Problem(f"That conversation works in {found.workspace}: leave --workspace out.")
    return found.id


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
                self.print(text, "")
            case MessageChanged(message) if message.role == "assistant":
                if self._open:
                    self.print("")
                elif message.text and message.state != "running":
                    self.print(message.text)
                self._open = False
            case MessageAdded(message) if message.role == "notice":
                answers = self._started and _answers_command(message)
                (self.print if answers else console.say)(message.text)

    def print(self, text: str, end: str = "\n") -> None:
        try:
            print(inert(text), end=end, flush=True)  # a pipe may end at a terminal too
        except OSError as error:
            self.error = error
            console.close_stdout()
            asyncio.get_running_loop().call_soon(self._stop)


class EventPrinter:
    """Prints each event as JSON. `done` also has all that a script needs of the turn."""

    def __init__(self, chat: Chat, approver: "Approver", write: Callable[[str], None]) -> None:
        self._chat = chat
        self._approver = approver
        self._write = write
        self._text = ""

    def __call__(self, event: Event) -> None:
        more: dict[str, object] = {}
        match event:
            case Started():
                self._text = ""
            case MessageChanged(message) if message.role == "assistant" and not message.calls:
                self._text = message.text
            case MessageAdded(message) if _answers_command(message):
                self._text = message.text
            case Done():
                more = {
                    "text": self._text,
                    "conversation": self._chat.id,
                    "cost": self._chat.meter.turn_cost,
                    "blocked": self._approver.blocked,
                }
        self._write(json_output.event_json(event, **more))


def _answers_command(message: Message) -> bool:
    return message.role == "notice" and not (message.model or message.card)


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
    """Answers by `--yes`, else asks at the terminal, else rejects.

    `keyboard_free` is awaited before it asks.
    """

    def __init__(
        self,
        chat: Chat,
        yes: bool,
        keyboard_free: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0),
    ) -> None:
        self._keyboard_free = keyboard_free
        self._chat = chat
        self.blocked: list[str] = []  # the commands and other actions that were rejected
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
            what = headline(visible(_name(approval.actions[0])))
            console.say(f"Rejected, since there is no terminal to ask for approval in: {what}")
            self._decide(approval, unattended.rejection())

    async def _question(self, question: Question) -> None:
        from desktop_agent.frontends.terminal.questions import Questions

        await self._keyboard_free()
        self._chat.answer(question.id, await Questions(self._chat).answer(question))

    async def _ask(self, approval: Approval) -> None:
        from desktop_agent.frontends.terminal.questions import Questions

        await self._keyboard_free()
        self._decide(approval, await Questions(self._chat).approve(approval))

    def _decide(self, approval: Approval, decision: Decision) -> None:
        if not decision.approved:
            self.blocked += map(_name, approval.actions)
        self._chat.decide(approval.id, decision)


def _name(action: Action) -> str:
    return action.command.text if action.command else action.title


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
