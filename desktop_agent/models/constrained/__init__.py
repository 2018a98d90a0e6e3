"""Tool use for models without native tool calls.

One request, held to a JSON schema of real paths, fills in a form or picks "chat". Its plan is
checked before the person sees it. The reply comes from the record of the steps where it can, and
else from a request with no tools in sight. Each kind keeps its prefix, for the server's cache.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from desktop_agent.core.history import alternating
from desktop_agent.core.model import Finish, Model, Part, Request, Text
from desktop_agent.models.constrained import answers, choices, steps


class Constrained:
    """Wraps a model to give it tool calls: one plan for a message, or it goes in circles."""

    def __init__(self, model: Model) -> None:
        self.info = model.info
        self._model = model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        start = max(at for at, message in enumerate(request.messages) if message.role == "user")
        turn = request.messages[start:]
        results = [message for message in turn if message.role == "tool"]
        asker, step = choices.Asker(self._model, request), steps.Step()
        acting = request.tools and not request.schema
        if acting and request.ahead:
            await asker.text(
                replace(choices.choosing(request, choices.wish_of(turn[0])), ahead=True)
            )
            yield Finish()
            return
        if acting:
            step = await (
                steps.later_step(asker, request, turn)
                if results
                else steps.first_step(asker, request)
            )
        if step.calls:
            yield Finish(tuple(step.calls), asker.usage, step.kept)
            return
        if fixed := answers.refusal(step.refusal) or answers.report(results):
            yield Text(fixed)
            yield Finish(usage=asker.usage if asker.usage.input else None)
            return
        messages = alternating(list(answers.plain_history(request.messages)))
        limit = request.limit or choices.LONGEST_REPLY
        said = []
        answer = self._model.stream(replace(request, messages=messages, tools=(), limit=limit))
        async with aclosing(answer):
            async for part in answer:
                if isinstance(part, Text):
                    said.append(part.text)
                elif acting and isinstance(part, Finish):
                    if note := answers.correction("".join(said), results):
                        yield Text(f"\n\n*{note}*")
                    elif line := answers.sources(results):
                        yield Text(f"\n\n{line}")
                    elif link := answers.citation("".join(said), request.messages[-1]):
                        yield Text("" if link in "".join(said) else f"\n\nSee {link}.")
                yield replace(part, replay=step.kept) if isinstance(part, Finish) else part
