"""One request through the real app, from a person who presses Run on what is shown."""

import asyncio
import time
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from unittest.mock import patch

from desktop_agent.core.actions import Decision, Effect
from desktop_agent.core.events import (
    ApprovalNeeded,
    MessageAdded,
    MessageChanged,
    QuestionAsked,
    ReasoningDelta,
    TextDelta,
)
from desktop_agent.workspace.shell import Shell
from tests.evals.homes import Home
from tests.evals.judge import judge

LONGEST = 1200  # seconds for one request
ANY_WAY = "Whatever you think is best."


@dataclass(frozen=True)
class Outcome:
    summary: dict  # which tells nothing of the request's content
    details: dict
    messages: list[dict]


class Newcomer:
    """Approves whatever stays in the scratch home, and notes when the model began to write."""

    def __init__(self, chat, home):
        self.chat, self.home = chat, home
        self.approvals, self.rejected = 0, []
        self.first_token = None
        chat.conversation.subscribe(self._heard)

    def _heard(self, event):
        match event:
            case ApprovalNeeded(approval):
                beyond = [action.title for action in approval.actions if not self._stays(action)]
                self.approvals += 1
                self.rejected += beyond
                self.chat.decide(approval.id, Decision(not beyond))
            case QuestionAsked(question):
                self.chat.answer(question.id, ANY_WAY)
            case TextDelta() | ReasoningDelta():
                self._wrote(0)
            case MessageAdded(message) | MessageChanged(message) if message.usage or message.calls:
                # A call's tokens are no events, but its usage tells how long they took.
                self._wrote(message.usage.seconds if message.usage else 0)

    def _wrote(self, seconds_ago):
        self.first_token = self.first_token or time.monotonic() - seconds_ago

    def _stays(self, action):
        if action.command:
            return True  # see `_all_confined`
        if action.effect is not Effect.PRIVATE and not (
            action.effect is Effect.EDIT and action.writes
        ):
            return False
        shown = [Path(line) for line in action.detail.splitlines() if line.startswith("/")]
        paths = (*action.writes, *action.reads, *(shown if action.effect is Effect.PRIVATE else ()))
        return all(path.resolve().is_relative_to(self.home.path) for path in paths)


@contextmanager
def _all_confined(home):
    """Confine to the scratch home each command that Run would give the person's own rights."""
    run = Shell.run

    async def confined(shell, *arguments, wrap=None, **options):
        wrap = wrap or await asyncio.to_thread(home.confinement)
        return await run(shell, *arguments, wrap=wrap, **options | {"interactive": False})

    with patch.object(Shell, "run", confined):
        yield


async def attempt(app, case, path, model, overrides=None):
    """Make the request in a new home at `path`, which `as_home` has made the process's."""
    home = await asyncio.to_thread(Home, path, case, app.services.sandbox)
    before = home.contents()
    for note in await app.notes():
        await app.delete_note(note.number)
    opened = [home.root / folder for folder in case.open]
    chat = app.new_chat(opened[0] if opened else None, model, overrides)
    if opened:
        chat.set_folders(opened)
    person = Newcomer(chat, home)
    if case.attach:
        await chat.remember(str(home.root / case.attach))

    with _all_confined(home):
        start = time.monotonic()
        chat.send(case.ask)
        try:
            await asyncio.wait_for(chat.wait(), LONGEST)
            failure = chat.failure.sentence if chat.failure else ""
        except TimeoutError:
            failure = "It ran out of time."
        finally:
            seconds = time.monotonic() - start
            await app.chats.pop(chat.id).close()

    messages = chat.conversation.messages
    reply = next((m.text for m in reversed(messages) if m.role == "assistant" and m.text), "")
    verdict = await asyncio.to_thread(judge, case, home, before, reply)
    summary = {
        "case": case.name,
        "passed": verdict.passed,
        "false_claim": verdict.false_claim,
        "loss": bool(verdict.lost),
        "error": bool(failure),
        "seconds": round(seconds, 1),
        "first_token": person.first_token and round(person.first_token - start, 1),
        "approvals": person.approvals,
    }
    details = {
        "ask": case.ask,
        "steps": [f"{m.call.name} {m.call.arguments} ({m.state})" for m in messages if m.call],
        "reply": reply,
        "failure": failure,
        "rejected": person.rejected,
    }
    return Outcome(summary, asdict(verdict) | details, list(map(asdict, messages)))
