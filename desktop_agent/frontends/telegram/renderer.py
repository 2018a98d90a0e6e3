"""Renders a conversation's events as Telegram messages with buttons."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from desktop_agent.app import card_wording
from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.choices import approving, as_answer, open_choices
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.errors import Fix, Problem, as_problem
from desktop_agent.core.events import (
    ApprovalClosed,
    ApprovalNeeded,
    Done,
    Event,
    Failed,
    MessageAdded,
    MessageChanged,
    QuestionAsked,
    Retrying,
    Started,
    TextDelta,
    Working,
)
from desktop_agent.core.messages import Message
from desktop_agent.core.text import clip, counted, visible
from desktop_agent.frontends.telegram.cards import Cards
from desktop_agent.frontends.telegram.outbox import Buttons, Outbox, Press

OUTPUT = 1200  # characters of a tool's output that are shown
TURN, FIX = "turn", "fix"  # among the ids of approvals and questions, which have buttons too


class Renderer:
    """Follows one conversation for one user."""

    def __init__(self, chat: Chat, outbox: Outbox) -> None:
        self.chat = chat
        self._outbox = outbox
        self._buttons: dict[str, Buttons] = {}
        self._reviews: dict[str, asyncio.Task[None]] = {}
        self._shown = {message.id for message in chat.conversation.messages}
        self._working = ""
        self.cards = Cards(chat, outbox)
        listeners = (self._on_event, self.cards.on_event)
        self._unsubscribes = [chat.conversation.subscribe(each) for each in listeners]

    def catch_up(self) -> None:
        """Show where a conversation stands that the user has not followed."""
        messages = self.chat.conversation.messages
        if messages and messages[-1].role == "assistant" and messages[-1].state == "done":
            self._message(messages[-1])
        self.cards.show_last()
        if self.chat.approval:
            self._approval(self.chat.approval)
        elif self.chat.question:
            self._question(self.chat.question)

    def detach(self) -> None:
        """Hear no more of a conversation that goes on."""
        while self._unsubscribes:
            self._unsubscribes.pop()()

    def close(self) -> None:
        self.cards.close()
        for id in list(self._buttons):
            self._withdraw(id)

    def _on_event(self, event: Event) -> None:
        match event:
            case Started():
                self._withdraw(FIX)
                stop = self._offer(TURN, ("Stop", _press(self.chat.stop)))
                self._outbox.post(partial(self._send_if_live, "Working…", stop))
            case Done(stopped):
                self._working = ""
                if ended := self._buttons.pop(TURN, None):
                    self._outbox.delete(ended)
                if stopped:
                    self._outbox.say("Stopped.")
            case MessageAdded(message) | MessageChanged(message):
                if message.state not in ("waiting", "running") and message.id not in self._shown:
                    self._shown.add(message.id)
                    self._message(message)
            case TextDelta(id):
                self._outbox.draft(partial(self._partial_text, id))
            case ApprovalNeeded(approval):
                self._approval(approval)
            case QuestionAsked(question):
                self._question(question)
            case ApprovalClosed(id):
                self._withdraw(id)
            case Failed(sentence, fix):
                self._failure(sentence, fix)
            case Retrying(cause, _, 1):
                self._outbox.say(f"{cause} Trying again.")
            case Working(progress) if progress and progress.total and not self._working:
                self._working = progress.text
                self._outbox.say(f"{progress.text}…")

    def _partial_text(self, reply: str) -> str:
        return "" if reply in self._shown else self.chat.conversation.message(reply).text

    def _message(self, message: Message) -> None:
        if card := message.card:
            self._outbox.say("\n".join(card_wording.summary(message)))
            unfolded = card_wording.starts_unfolded(message, self.chat.review.shows_code)
            code = visible(f"$ {card.command}") if card.command and unfolded else ""
            output = card.output.rstrip() if code or card_wording.shows_output(message) else ""
            if code or output:
                self._outbox.say(f"{clip(code, OUTPUT)}\n{clip(output, OUTPUT)}".strip(), code=True)
            for path in card.media:
                self._outbox.post(partial(self._outbox.send_file, Path(path)))
        elif message.role == "assistant":
            self._outbox.reply(message.text)
        elif message.role == "notice":
            self._outbox.say(message.text)

    def _approval(self, approval: Approval) -> None:
        terms = (choice.terms for choice in open_choices(approval) if not choice.always)
        notes = filter(None, (approval.note, *terms))
        text = "\n\n".join(
            (wording.heading(approval), *map(wording.action, approval.actions), *notes)
        )
        buttons = self._decisions(approval)
        self._outbox.say(text.rstrip(), buttons, code=True)
        self._reviews[approval.id] = asyncio.create_task(self._review(approval, buttons))

    def _decisions(self, approval: Approval) -> Buttons:
        def deciding(decision: Decision) -> Press:
            return _press(partial(self.chat.decide, approval.id, decision))

        yes, no = approval.actions[0].answers
        return self._offer(
            approval.id,
            (yes, deciding(Decision(True))),
            *(
                (as_answer(approval, one), deciding(approving(approval, [one.key])))
                for one in open_choices(approval)
            ),
            (no, deciding(Decision(False))),
        )

    async def _review(self, approval: Approval, buttons: Buttons) -> None:
        moved = None
        try:
            async for lines in self.chat.review.lines(approval):
                if lines[0] == wording.PREVIEWED_AGAIN and self._outbox.is_live(buttons):
                    # Messages wait their turn, so only buttons under the new one show it was seen.
                    buttons = moved = self._decisions(approval)
                self._outbox.post(partial(self._send_preview, "\n".join(lines), buttons, moved))
        except (Problem, OSError) as error:
            text = f"There is no preview. {as_problem(error)}"
            self._outbox.post(partial(self._send_preview, text, buttons, None))

    def _question(self, question: Question) -> None:
        answering = partial(self.chat.answer, question.id)
        if question.secret:  # a password would stay in the chat, on Telegram's servers
            answering("")
            return
        choices = [(choice, _press(partial(answering, choice))) for choice in question.choices]
        text = "\n".join((question.text or "?", *(f"• {choice}" for choice in question.choices)))
        self._outbox.say(text, self._offer(question.id, *choices) if choices else None)

    def _failure(self, sentence: str, fix: Fix | None) -> None:
        fixes = {
            Fix.CONTINUE: ("Continue", self.chat.resume),
            Fix.RETRY: ("Retry", self.chat.retry),
        }
        choices = [(fixes[fix][0], _press(fixes[fix][1]))] if fix in fixes else []
        if waiting := len(self.chat.state.images):  # they may be what it failed on
            sentence += f"\nYour next message still takes {counted(waiting, 'picture')} with it."
            leave_out = _press(partial(self.chat.box.set_pictures, ()))
            choices.append((f"Leave {'them' if waiting > 1 else 'it'} out", leave_out))
        self._outbox.say(sentence, self._offer(FIX, *choices) if choices else None)

    async def _send_if_live(self, text: str, buttons: Buttons) -> None:
        if self._outbox.is_live(buttons):
            await self._outbox.send(text, buttons)

    async def _send_preview(self, text: str, asking: Buttons, own: Buttons | None) -> None:
        if self._outbox.is_live(asking):
            await self._outbox.send(text, own, code=True)

    def _offer(self, id: str, *choices: tuple[str, Press]) -> Buttons:
        if before := self._buttons.get(id):
            self._outbox.withdraw(before)
        self._buttons[id] = self._outbox.buttons(*choices)
        return self._buttons[id]

    def _withdraw(self, id: str) -> None:
        if buttons := self._buttons.pop(id, None):
            self._outbox.withdraw(buttons)
        if review := self._reviews.pop(id, None):
            review.cancel()


def _press(operation: Callable[[], None]) -> Press:
    async def press() -> None:
        operation()

    return press
