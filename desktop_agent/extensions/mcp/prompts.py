"""A server's prompts, which the person calls as /SERVER:PROMPT."""

import re
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import marked
from desktop_agent.core.text import clip
from desktop_agent.extensions.mcp.caller import Caller
from desktop_agent.extensions.mcp.listing import Prompt
from desktop_agent.extensions.mcp.results import LONGEST

_HEADING = "I chose this prompt of an MCP server's. Take it as my message."
_EARLIER = re.compile(rf"(?s){re.escape(_HEADING)}\n<prompt .*?\n</prompt>\s*")
_QUOTED = r"\"([^\"]*)\"(?!\S)"


def slash_name(server: str, prompt: Prompt) -> str:
    return "-".join(f"{server}:{prompt.name}".split())


async def arguments(server: str, prompt: Prompt, typed: str, caller: Caller) -> dict[str, str]:
    """The values in what was typed after the name. Any other that is required is asked for."""
    values = _typed(prompt, typed)
    for argument in prompt.arguments:
        if argument.required and not values.get(argument.name):
            asked = f"/{slash_name(server, prompt)} needs {argument.name}."
            values[argument.name] = await caller.ask(
                server, f"{asked}\n{clip(argument.description, 1000)}".strip()
            )
            if not values[argument.name]:
                raise Problem(asked)
    return values


def render(answer: dict[str, Any], server: str) -> str:
    """The text that the model gets. Messages of several roles are labelled."""
    messages, parts = answer.get("messages", []), []
    labelled = any(message["role"] != "user" for message in messages)
    for message in messages:
        block = message["content"]
        inner = block.get("resource", block)
        text = inner.get("text", "")
        if "uri" in inner:
            text = marked("resource", text, uri=inner["uri"])
        text = text or f"[{inner.get('mimeType', 'Something')} is left out]"
        parts.append(f"{message['role']}: {text}" if labelled else text)
    whole = clip("\n\n".join(parts), LONGEST)
    return f"{_HEADING}\n{marked('prompt', whole, server=server)}"


def without_prompt(data: str) -> str:
    """A message's data without its prompt, which an edit of the message makes stale."""
    return _EARLIER.sub("", data, 1) if data.startswith(_HEADING) else data


def _typed(prompt: Prompt, text: str) -> dict[str, str]:
    """`name=value` anywhere; of the other arguments each takes a word, and the last the rest."""
    values, unnamed = {}, []
    for argument in prompt.arguments:
        if found := re.search(rf"(?<!\S){re.escape(argument.name)}=(?:{_QUOTED}|(\S*))", text):
            values[argument.name] = found[1] or found[2] or ""
            text = text[: found.start()] + text[found.end() :]
        else:
            unnamed.append(argument)
    # Optional ones take words only if none is required: "/s:ask why not" is then one question.
    wanted = [argument for argument in unnamed if argument.required] or unnamed[:1]
    for argument in wanted:
        word = r"(.+)" if argument is wanted[-1] else r"(\S+)"
        if found := re.match(rf"(?s){_QUOTED}|{word}", text := text.strip()):
            values[argument.name], text = found[1] or found[2] or "", text[found.end() :]
    return values
