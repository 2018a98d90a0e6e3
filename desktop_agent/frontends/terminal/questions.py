"""Asks the person at a terminal to approve, with the explanation and the preview."""

import asyncio
import sys
from functools import partial
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output

from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.choices import approving, open_choices
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.text import lower_first, visible
from desktop_agent.frontends.terminal.console import say
from desktop_agent.system.platform import host

_SPELLED = {"yes": "y", "no": "n", "edit": "e", "finish": "f"}


def prompt_session(**options: Any) -> PromptSession[str]:
    session = PromptSession[str](**options)
    if host.has_signals:  # a signal tells of a new size, so waiting need not wake up
        session.app.terminal_size_polling_interval = None
    return session


class Questions:
    """Prompts on the terminal itself, since piped input is never an answer."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._input = create_input(always_prefer_tty=True)
        self._output = create_output(sys.stderr)

    async def line(self, prompt: str, default: str = "", *, secret: bool = False) -> str:
        with self._input.raw_mode():  # what was typed before the question does not answer it
            self._input.read_keys()
        clear_typeahead(self._input)
        session = prompt_session(input=self._input, output=self._output)
        try:
            return await session.prompt_async(
                prompt, default=default, is_password=secret, handle_sigint=False
            )
        except (KeyboardInterrupt, EOFError):
            self._chat.stop()
            raise asyncio.CancelledError from None

    async def answer(self, question: Question) -> str:
        if question.secret:
            say("", question.text)
            return await self.line("Password: ", secret=True)
        choices = {str(number): choice for number, choice in enumerate(question.choices, 1)}
        say("", question.text, *(f"  {number}. {choice}" for number, choice in choices.items()))
        typed = (await self.line("Answer: ")).strip()
        return choices.get(typed, typed)

    async def approve(self, approval: Approval) -> Decision:
        say("", *filter(None, (approval.note, *map(wording.action, approval.running))))
        say(*(choice.terms for choice in open_choices(approval) if not choice.always))
        while True:
            editable = bool(approval.commands) or len(approval.actions) > 1
            more = {choice.key: lower_first(choice.label) for choice in open_choices(approval)}
            keys = ["y [comment]: yes", "n [comment]: no", *["e: edit"] * editable]
            keys += (f"{key}: {label}" for key, label in more.items())
            key, comment = await self._choose(f"Approve? ({', '.join(keys)}) ", approval)
            if (key := _SPELLED.get(key, key)) in ("y", *more):
                return approving(approval, [key], comment)
            if key == "n":
                return Decision(False, comment)
            if key == "e" and editable:
                if not (edited := await self._edit()) or not edited.running:
                    return Decision(False)
                approval = edited
                say(*map(wording.action, approval.running))
            elif comment:  # a sentence, which says what to do instead
                return Decision(False, f"{key} {comment}")

    async def _edit(self) -> Approval | None:
        """Let the person edit or skip each step. Returns the plan, once it is explained again."""
        chat, changed = self._chat, asyncio.Event()
        if not (plan := chat.approval):
            return None
        say("An empty line skips that step.")
        for at, action in enumerate(plan.actions):
            if not action.command:
                keep = await self.line(f"{visible(action.title)}: ", "keep" * plan.runs(at))
                chat.edit_command(plan.id, at, skipped=not keep)
                continue
            text = await self.line("$ ", action.command.text if plan.runs(at) else "")
            chat.edit_command(plan.id, at, text=text or None, skipped=not text)
        unsubscribe = chat.conversation.subscribe(lambda _: changed.set())
        try:
            while chat.approval and not chat.approval.explained:
                changed.clear()
                await changed.wait()
        finally:
            unsubscribe()
        return chat.approval

    async def _choose(self, prompt: str, approval: Approval) -> tuple[str, str]:
        reviewing = asyncio.create_task(self._review(approval))
        try:
            await asyncio.wait([reviewing], timeout=0.3)  # a quick preview belongs above the prompt
            key, _, comment = (await self.line(prompt)).strip().partition(" ")
        finally:
            reviewing.cancel()
        return key.lower(), comment.strip()

    async def _review(self, approval: Approval) -> None:
        async for lines in self._chat.review.lines(approval):
            await run_in_terminal(partial(say, *lines))
