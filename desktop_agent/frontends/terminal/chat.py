"""`desktop-agent chat`: a conversation in the terminal."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings

from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Event, Failed
from desktop_agent.core.text import counted, dollars, visible
from desktop_agent.frontends.terminal import console
from desktop_agent.frontends.terminal.ask import (
    Approver,
    MemoryNotes,
    ReplyPrinter,
    conversation_for,
)
from desktop_agent.frontends.terminal.markdown import MarkdownReplies
from desktop_agent.frontends.terminal.questions import prompt_session
from desktop_agent.frontends.terminal.turn_keys import TurnKeys

LEAVE = ("/quit", "/exit")


def run(
    workspace: Path | None,
    model: str,
    effort: str,
    resume: bool | str,
    project: str | None,
    agent: str,
) -> int:
    attended, failures = sys.stdin.isatty(), list[Failed]()

    def failed(event: Event) -> None:
        if isinstance(event, Failed):
            failures.append(event)
            console.say(event.sentence)

    async def main() -> int:
        async with console.opened(attended=attended) as app:
            chat = await conversation_for(app, workspace, model, resume, project, agent)
            chat.set_effort(effort)
            chat.expect_message()
            warming = asyncio.create_task(chat.warm())
            plain = ReplyPrinter(chat.stop)
            markdown = MarkdownReplies()
            replies = markdown if sys.stdout.isatty() else plain
            turn_keys = TurnKeys(chat, markdown.show_typed)
            others = (
                console.ProgressPrinter(),
                console.RequestPrinter(chat, "/undo. To see the diff: /changes"),
                MemoryNotes(chat),
                Approver(chat, yes=False, keyboard_free=turn_keys.line_ended),
                failed,
            )
            for listener in (replies, *others):
                chat.conversation.subscribe(listener)
            await (_converse(app, chat, turn_keys) if attended else _follow_script(chat, plain))
            await warming
            return int(bool(failures) and not attended)

    return console.run(main)


async def _follow_script(chat: Chat, replies: ReplyPrinter) -> None:
    """Send each line of piped input as a message."""
    async for line in console.lines():
        if line.strip() in LEAVE:
            return
        chat.send(line)
        await chat.wait()
        if replies.error:
            raise replies.error


async def _converse(app: App, chat: Chat, turn_keys: TurnKeys) -> None:
    typed = InMemoryHistory(await app.recently_typed())
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda press: press.current_buffer.insert_text("\n"))
    session = prompt_session(history=typed, completer=_Completer(chat), key_bindings=keys)
    console.say(
        f"{chat.model} in {chat.conversation.workspace.root}. /help lists commands; Ctrl+D leaves."
    )
    if count := len(chat.conversation.messages):
        title = chat.state.title
        console.say(f"Going on with “{title}”, after {counted(count, 'message')}.")
    while True:
        draft, budget = chat.state.draft, chat.budget
        steps = "continuous" if budget.continuous else f"{budget.left} steps" * bool(budget.left)
        cost = chat.meter.spent.cost
        state = ", ".join(filter(None, (steps, dollars(cost) * bool(cost))))
        try:
            text = await session.prompt_async("\n› ", default=draft, rprompt=state)
        except KeyboardInterrupt:
            text = ""
        except EOFError:
            return
        if text.strip() in LEAVE:
            return
        if text.strip() and (warning := chat.warning(text)):
            console.say(warning)
        try:
            chat.send(text)
        except Problem as problem:
            console.say(str(problem))
        chat.box.set_draft("")
        if ahead := await turn_keys.attend():
            chat.box.set_draft(f"{chat.state.draft}\n\n{ahead}".strip())


class _Completer(Completer):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        with suppress(Problem):
            length, choices = await self._chat.completions(document.text_before_cursor)
            for text, hint in choices:
                yield Completion(text, -length, visible(text), hint)
