"""Works out the news: what a request must append to bring the model up to date."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import unified_diff

from desktop_agent.core.messages import Attachment, Message, marked
from desktop_agent.core.model import ToolSpec

WORTH_A_DIFF = 2000  # characters; a shorter text is told whole, which is easier to read


class News:
    """Compares attachments with what the model has been told of them."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}  # as of the last comparison, by version

    async def since(
        self, told: Iterable[Attachment], now: Sequence[Attachment]
    ) -> tuple[Attachment, ...]:
        """What is new, has changed or has gone."""
        known = {each.key: each for each in told if not each.event}
        earlier, self._texts = self._texts, {}
        news = []
        for attachment in now:
            version = hashlib.sha256(attachment.text.encode(errors="replace")).hexdigest()[:16]
            self._texts[version] = attachment.text
            old, new = known.pop(attachment.key, None), replace(attachment, version=version)
            if not old or not old.gone:
                news += [] if old and old.version == version else [new]
            elif old.version != version:
                text = await asyncio.to_thread(_update, earlier.get(old.version, ""), new.text)
                news.append(replace(new, text=text, tokens=None))
        news += (
            Attachment(key, marked("news", old.gone)) for key, old in known.items() if old.gone
        )
        return tuple(news)


def changed_facts(first: Mapping[str, str], now: Mapping[str, str]) -> Iterator[Attachment]:
    """The facts that differ from those in the system prompt."""
    for name, value in now.items():
        if value != first.get(name, value):
            text = marked("news", f"The {name} is now {value}.", about=name)
            yield Attachment(f"fact:{name}", text, gone=f"The {name} is {first[name]} again.")


def further_tools(listed: Sequence[ToolSpec], now: Iterable[ToolSpec]) -> Iterator[Attachment]:
    """The tools that the request's own list lacks, or describes as they no longer are."""
    for tool in now:
        if tool not in listed:
            schema = json.dumps(tool.parameters, ensure_ascii=False, separators=(",", ":"))
            text = marked("tool", f"{tool.description}\n{schema}", name=tool.name)
            gone = f"The <tool> tag for {tool.name} no longer holds."
            yield Attachment(f"tool:{tool.name}", text, gone=gone)


def untold(attachments: Iterable[Attachment], messages: Iterable[Message]) -> list[Attachment]:
    """The attachments, less the events that a request on this branch has told."""
    told = {each.key for m in messages if m.briefing for each in m.briefing.news if each.event}
    return [each for each in attachments if each.key not in told]


def _update(old: str, new: str) -> str:
    """A new version of a marked text: whole, or as a diff if that is much shorter."""
    (was, *before), (tag, *after) = old.split("\n"), new.split("\n")
    if was == tag and len(new) > WORTH_A_DIFF:
        diff = "\n".join(list(unified_diff(before, after, n=2, lineterm=""))[2:])
        if len(diff) < len(new) // 2:
            return marked("changes", diff, to=tag.strip("<>"), note="A diff. The rest is the same.")
    return f"{marked('news', 'What follows replaces its earlier version.')}\n{new}"
