"""From what a person typed to a message: flags, `@` files and completion."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path

from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message, marked
from desktop_agent.core.protocols import Report
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip
from desktop_agent.documents.sources import is_address
from desktop_agent.memory.folders import relative, walk
from desktop_agent.memory.library import Library
from desktop_agent.system.paths import is_secret

SCANNED = 20_000  # characters; what is longer was pasted, so only its ends can hold flags
MOST_FILES = 20_000  # looked at for one completion

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_FLAG = re.compile(r"(?<!\S)--([rw])[ \t]+(?:\[([^\]\n]+)\]|\"([^\"\n]+)\"|'([^'\n]+)'|(\S+))")
_OUTPUTS = re.compile(r"\A--o(?!\S)|^--o$", re.MULTILINE)
_MENTION = re.compile(r"(?<!\S)@(?:\"([^\"\n]+)\"|(\S+))")
_ADDRESS = re.compile(r"https?://[^\s<>\"`\]]+", re.IGNORECASE)
_PUNCTUATION = ".,;:!?)'"


async def message(
    text: str,
    data: str,
    conversation: Conversation,
    library: Library,
    remember: Callable[[str], Awaitable[None]],
    report: Report,
) -> Message:
    """A message with the text as typed, and what its flags ask for as its data."""
    parts = [data]
    typed = clip(text, SCANNED)
    prose, root = _CODE.sub(" ", typed), conversation.workspace.root
    if "--" in prose or "@" in prose:
        sources, mentioned = await asyncio.to_thread(_named, prose, root)
        for source in sources:
            document = await library.read(source, report)
            name = source if is_address(source) else document.name
            parts.append(marked("file", document.for_model, name=name))
        for path in mentioned:
            await remember(str(path))
    if _OUTPUTS.search(prose):
        parts.append(outputs(_last_commands(conversation.messages)))
        text = _OUTPUTS.sub("", text, 1).strip() or prompt("fix")
    note_addresses(typed, conversation)
    return Message("user", text, data="\n\n".join(filter(None, parts)))


def note_addresses(typed: str, conversation: Conversation) -> None:
    """Note the web addresses in a text of the person's, which may then be fetched unasked."""
    found = _ADDRESS.findall(typed)
    if given := [a.rstrip(marks).rstrip("/") for a in found for marks in ("", _PUNCTUATION)]:
        known = conversation.state.addresses
        conversation.state.addresses = tuple(dict.fromkeys((*known, *given)))[-1000:]


def has_flags(text: str) -> bool:
    return bool(_FLAG.search(_CODE.sub(" ", clip(text, SCANNED))))


def outputs(messages: Sequence[Message]) -> str:
    """What these calls gave, as the model had it: their cards show secrets unmasked."""
    return "\n\n".join(
        marked("output", message.text, of=clip(card.command or card.title, 500), status=card.status)
        for message in messages
        if (card := message.card)
    )


async def completions(
    before: str, commands: Callable[[], Mapping[str, str]], root: Path
) -> tuple[int, list[tuple[str, str]]]:
    """For the text before the cursor: how much of it to replace, and each choice with a hint."""
    if before.startswith("/") and "\n" not in before:
        named = ((f"/{name}", about) for name, about in commands().items())
        return len(before), sorted(
            pair for pair in named if pair[0].lower().startswith(before.lower())
        )
    if match := re.search(r"(?<!\S)@(\S*)\Z", before[-300:]):
        names = await asyncio.to_thread(_files_like, match[1], root)
        return len(match[0]), [(f'@"{name}"' if " " in name else f"@{name}", "") for name in names]
    return 0, []


def _named(prose: str, root: Path) -> tuple[list[str], list[Path]]:
    """What the flags name, and the workspace files that are mentioned with `@`."""
    sources = []
    for match in _FLAG.finditer(prose):
        kind, bracketed, *others = match.groups()
        name = (bracketed or next(filter(None, others))).strip()
        # Amid other words it may be some program's flag, so it counts only if it plainly fits.
        meant = bracketed or not prose[: match.start()].rpartition("\n")[2].strip()
        if kind == "w" and (meant or is_address(name)):
            address = name if bracketed else name.rstrip(".,;:!?")
            sources.append(address if is_address(address) else f"https://{address}")
        elif kind == "r":
            path = _existing(name, root)
            if meant or (path and os.path.isfile(path) and not is_secret(path)):
                sources.append(str(path or root / os.path.expanduser(name)))
    paths = (_existing(quoted or bare, root) for quoted, bare in _MENTION.findall(prose))
    mentioned = [p for p in paths if p and root in p.parents and not is_secret(p)]
    return list(dict.fromkeys(sources)), list(dict.fromkeys(mentioned))


def _existing(name: str, root: Path) -> Path | None:
    for spelling in (name, name.rstrip(_PUNCTUATION)):
        if spelling and os.path.exists(path := root / os.path.expanduser(spelling)):
            return path.resolve()
    return None


def _last_commands(messages: Sequence[Message]) -> list[Message]:
    """Those of the last turn that ran any."""

    def ran(message: Message) -> bool:
        return bool(message.card and message.card.command and message.state != "rejected")

    end = max((at for at, message in enumerate(messages) if ran(message)), default=-1)
    if end < 0:
        raise Problem("No command has run yet, so there is no output to send.")
    turn = takewhile(lambda message: message.role != "user", messages[end::-1])
    return list(filter(ran, turn))[4::-1]


def _files_like(part: str, root: Path) -> list[str]:
    if not root.is_dir():
        return []
    part = part.lstrip('"').casefold()
    names = (relative(entry.path, str(root)) for entry in islice(walk(root), MOST_FILES))
    found = list(islice((name for name in names if part in name.casefold()), 200))
    return sorted(found, key=lambda n: not n.rpartition("/")[2].casefold().startswith(part))[:30]
