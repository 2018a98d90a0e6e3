"""Tool use for models without native tool calls.

One request, held to a JSON schema, picks a tool or "chat". Another, with no tools in sight, words
the answer. Each has a prefix of its own that stays the same, so the server's cache keeps both.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from itertools import takewhile

from desktop_agent.core.history import alternating
from desktop_agent.core.model import Finish, Model, Part, Request, Text
from desktop_agent.models.constrained import answers, steps

_LONGEST_ANSWER = 1024  # tokens; a weak model that goes on for longer is repeating itself


class Constrained:
    """Wraps a model to give it tool calls: three steps a message at most, or it goes in circles."""

    def __init__(self, model: Model) -> None:
        self.info = model.info
        self._model = model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        turn = takewhile(lambda message: message.role != "user", reversed(request.messages))
        results = [message for message in turn if message.role == "tool"][::-1]
        acting = request.tools and not request.schema
        if acting and (step := await steps.next_step(self._model, request, results)):
            yield step
            return
        if results and (report := answers.report(results)):
            yield Text(report)
            yield Finish()
            return
        messages = alternating(list(answers.plain_history(request.messages)))
        limit = request.limit or _LONGEST_ANSWER
        said = []
        answer = self._model.stream(replace(request, messages=messages, tools=(), limit=limit))
        async with aclosing(answer):
            async for part in answer:
                if isinstance(part, Text):
                    said.append(part.text)
                ending = acting and isinstance(part, Finish)
                if ending and (note := answers.correction("".join(said), results)):
                    yield Text(f"\n\n*{note}*")
                elif ending and (link := answers.citation("".join(said), request.messages[-1])):
                    yield Text("" if link in "".join(said) else f"\n\nSee {link}.")
                yield part
