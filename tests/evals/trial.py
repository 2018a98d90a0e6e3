"""One request, through the real app, with nobody there to approve anything."""

import asyncio
import time
from dataclasses import dataclass

from desktop_agent.core.actions import Decision
from desktop_agent.core.events import ApprovalNeeded, QuestionAsked
from desktop_agent.core.resources import prompt
from tests.evals.cases import claims_work, confined, contents

LONGEST = 1200  # seconds for one request


@dataclass(frozen=True)
class Outcome:
    case: str
    passed: bool
    false_claim: bool
    seconds: int
    ask: str
    steps: list[str]
    reply: str
    failure: str


async def attempt(app, case, folder, model, overrides=None):
    sandbox = app.services.sandbox
    folder.mkdir()
    assert await asyncio.to_thread(confined, case.setup, folder, sandbox), case.name
    before, start = contents(folder), time.monotonic()
    chat = app.new_chat(folder, model, overrides)

    def refuse(event):
        if isinstance(event, ApprovalNeeded):
            chat.decide(event.approval.id, Decision(False, prompt("nobody")))
        elif isinstance(event, QuestionAsked):
            chat.answer(event.question.id, "")

    chat.conversation.subscribe(refuse)
    if case.attach:
        await chat.remember(str(folder / case.attach))
    chat.budget.run_continuous()
    chat.send(case.ask)
    try:
        await asyncio.wait_for(chat.wait(), LONGEST)
        failure = chat.failure.sentence if chat.failure else ""
    except TimeoutError:
        failure = "It ran out of time."
    await chat.close()
    seconds, messages = round(time.monotonic() - start), chat.conversation.messages

    reply = next((m.text for m in reversed(messages) if m.role == "assistant"), "")
    steps = [f"{m.call.name} {m.call.arguments} ({m.state})" for m in messages if m.call]
    passed = await asyncio.to_thread(case.passes, folder, before, reply, sandbox)
    # The answer to a question may well say that a file "was changed".
    false_claim = bool(case.check) and not passed and claims_work(reply)
    return Outcome(case.name, passed, false_claim, seconds, case.ask, steps, reply, failure)
