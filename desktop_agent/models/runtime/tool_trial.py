"""Finds out by a real call whether a model can call tools. Its template's word proves nothing."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.history import parse_arguments
from desktop_agent.core.messages import Message
from desktop_agent.core.model import Finish, Model, Reasoning, Request, ToolSpec

_PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_TRIAL = Request(
    "You are an assistant on the user's computer.",
    (Message("user", "Read the file notes.txt."),),
    (ToolSpec("read_file", "Read a file.", _PATH),),
    limit=80,
)


async def calls_tools(model: Model, record: Path) -> bool:
    """Try it, unless the file `record` has the verdict of an earlier trial."""
    with suppress(OSError, KeyError):
        return {"yes": True, "no": False}[await asyncio.to_thread(record.read_text)]
    verdict = await _try(model)
    with suppress(OSError):
        await asyncio.to_thread(record.write_text, "yes" if verdict else "no")
    return verdict


async def _try(model: Model) -> bool:
    reasoned = False
    try:
        async with aclosing(model.stream(_TRIAL)) as parts:
            async for part in parts:
                reasoned = reasoned or isinstance(part, Reasoning)
                if isinstance(part, Finish):
                    made = [(call.name, *parse_arguments(call)) for call in part.calls[:1]]
                    # One that is still thinking is of a generation that has tools.
                    return made == [("read_file", "path")] or (reasoned and part.cut)
    except Problem as problem:
        if problem.retry_after is not None:  # which says nothing about the model
            raise
    return False
