"""A whole agent as one JSON file. Loading one grants nothing and runs nothing."""

import asyncio
import base64
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message, Usage, new_id
from desktop_agent.core.state import FIELDS
from desktop_agent.core.tasks import Task, check
from desktop_agent.documents.sources import is_address
from desktop_agent.storage.records import to_json
from desktop_agent.storage.settings import ABOUT
from desktop_agent.storage.settings_file import checked
from desktop_agent.system.files import write_atomically
from desktop_agent.system.paths import private_folder

DEFAULT_NAME = "agent.json"
FORMAT, VERSION = "desktop-agent", 1
LARGEST = 500_000_000  # bytes

_HEAD = f'{{"format":"{FORMAT}","version":{VERSION},'.encode()


@dataclass(frozen=True)
class SavedMemory:
    source: str  # relative if it lies in the workspace, so that the two can move together
    pinned: bool = False


@dataclass(frozen=True)
class SavedAgent:
    """The file's content. It has each field of the state that is declared as saved."""

    format: str
    version: int
    title: str = ""
    model: str = ""
    agent: str = ""
    goal: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    messages: tuple[Message, ...] = ()
    images: dict[str, str] = field(default_factory=dict)  # file name: base64
    memory: tuple[SavedMemory, ...] = ()
    tasks: tuple[Task, ...] = ()
    data: dict[str, Any] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    conversation: str = ""  # in the history that it was saved from

    def repeats(self, messages: Sequence[Message]) -> bool:
        """Whether it holds just these messages. Its pictures have other names."""
        return len(messages) == len(self.messages) and all(
            theirs == replace(ours, images=ours.images and theirs.images, briefing=theirs.briefing)
            for ours, theirs in zip(self.messages, messages, strict=True)
        )


async def save(chat: Chat, path: Path) -> None:
    conversation, settings = chat.conversation, chat.services.settings.now
    name = conversation.workspace.name
    memory = tuple(
        SavedMemory(e.source if e.kind == "page" else name(Path(e.source)), e.pinned)
        for e in chat.memory.entries
    )
    fields = chat.state.select(lambda field: field.saved)
    fields.update(model=chat.model, memory=memory)
    saved = SavedAgent(
        FORMAT,
        VERSION,
        settings={name: getattr(settings, name) for name, about in ABOUT.items() if about.portable},
        messages=tuple(conversation.messages),
        conversation=chat.id,
        **fields,
    )
    await asyncio.to_thread(_write, saved, path)


async def read(path: Path) -> SavedAgent:
    return await asyncio.to_thread(_read, path)


async def load(chat: Chat, saved: SavedAgent, *, settings: bool = True) -> list[str]:
    """Load it on a new branch, and return what the person should know."""
    conversation, services = chat.conversation, chat.services
    portable = {
        n: checked(n, v) for n, v in saved.settings.items() if n in ABOUT and ABOUT[n].portable
    }
    messages = None
    if not await asyncio.to_thread(saved.repeats, conversation.messages):
        messages = await asyncio.to_thread(_adopted, saved, services.home / "media")
    check({task.number: task for task in saved.tasks})
    sources, unread = await _permitted(chat, saved.memory)

    if settings:
        services.settings.change(**portable)
    if messages is not None:
        conversation.replace(messages)
    fields = {name: getattr(saved, name) for name, field in FIELDS.items() if field.saved}
    conversation.update(fields | _vetted(chat, saved))
    chat.memory.clear()
    for source, pinned in sources.items():
        try:
            await chat.memory.add(source, pinned=pinned, asked=False)
        except Problem as problem:
            unread.append(str(problem))
    other = [f"It was saved on {saved.model}."] if saved.model not in ("", chat.model) else []
    return [*other, *unread]


def _vetted(chat: Chat, saved: SavedAgent) -> dict[str, Any]:
    """The fields that a file cannot set as it likes.

    It must not send a conversation to a server, or fetch a model, of its own choosing.
    """
    services, state = chat.services, chat.state
    embedded = [entry.name for entry in services.models.entries() if entry.installed]
    same_server = saved.model.partition("/")[0] == chat.model.partition("/")[0] != "local"
    known_agent = saved.agent in (profile.name for profile in services.profiles.all())
    afresh = {"model": "", "conversation": "", "amendments": (), "steps": (), "undone": ()}
    unpinned = (asdict(task) | afresh for task in saved.tasks)
    return {
        "model": saved.model if saved.model in embedded or same_server else state.model,
        "agent": saved.agent if known_agent else state.agent,
        "tasks": tuple(map(Task.restored, unpinned)),
        "memory": state.memory,  # its files are read one by one, once they are permitted
    }


async def _permitted(
    chat: Chat, memory: tuple[SavedMemory, ...]
) -> tuple[dict[str, bool], list[str]]:
    """The sources to read, once the person has agreed to those that a tool would ask about."""
    from desktop_agent.tools.context import holds_secrets  # which would slow importing `Agent`

    workspace, home = chat.conversation.workspace, chat.services.home

    def real(source: str) -> str:
        return source if is_address(source) else os.path.realpath(workspace.root / source)

    sources = await asyncio.to_thread(
        lambda: {real(item.source): item.pinned for item in memory if "\0" not in item.source}
    )
    secret = [s for s in sources if holds_secrets(Path(s)) or Path(s).is_relative_to(home)]
    doubtful = [s for s in sources if s in secret or is_address(s) or not workspace.holds(Path(s))]
    if not doubtful:
        return sources, []
    if await chat.gate.consents(
        "Read the saved agent's files into memory",
        "\n".join(doubtful),
        caution="They lie outside the workspace, or may hold keys or passwords.",
        personal=bool(secret),
    ):
        return sources, []
    allowed = {source: pinned for source, pinned in sources.items() if source not in doubtful}
    return allowed, [f"Left out of memory: {', '.join(doubtful)}."]


def is_taken(path: Path) -> bool:
    """Whether something is there. An empty file, as `tempfile` makes, does not count."""
    return path.exists() and not (path.is_file() and path.stat().st_size == 0)


def _write(saved: SavedAgent, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_taken(path) and not _begins_as_ours(path):
        try:
            _read(path)
        except Problem:
            raise Problem(f"{path} exists and is not a saved agent. Pick another name.") from None
    pictures = {Path(image) for message in saved.messages for image in message.images}
    names = {str(p): f"{n}{p.suffix}" for n, p in enumerate(pictures) if p.is_file()}
    images = {name: base64.b64encode(Path(p).read_bytes()).decode() for p, name in names.items()}
    messages = tuple(  # a briefing holds the text of memory files, which are saved by name alone
        replace(m, images=tuple(names[p] for p in m.images if p in names), briefing=None)
        for m in saved.messages
    )
    write_atomically(path, to_json(replace(saved, messages=messages, images=images)).encode())


def _begins_as_ours(path: Path) -> bool:
    """A quick check, which spares reading a long conversation back at each save."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEAD)) == _HEAD


def _read(path: Path) -> SavedAgent:
    from pydantic import TypeAdapter, ValidationError

    if not path.exists():
        raise Problem(f"{path} does not exist.")
    if not path.is_file() or path.stat().st_size > LARGEST:
        raise Problem(f"{path} is not a file of at most {LARGEST // 10**6} MB.")
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Problem(f"{path.name} is not valid JSON: {error}.") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise Problem(f"{path.name} is not a saved agent.")
    if record.get("version") != VERSION:
        raise Problem(f"{path.name} was saved by a newer Desktop Agent. Please update this one.")
    try:
        return TypeAdapter(SavedAgent).validate_python(record)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise Problem(f"{path.name} is damaged at {where}: {fault['msg']}.") from None


def _adopted(saved: SavedAgent, media: Path) -> list[Message]:
    """The saved messages with new ids, and no file or step of the saver's choosing."""
    pictures = {}
    for name, encoded in saved.images.items():
        pictures[name] = (
            private_folder(media) / f"{new_id()}{'.png' if name.endswith('.png') else '.jpg'}"
        )
        try:
            write_atomically(pictures[name], base64.b64decode(encoded))
        except ValueError:
            raise Problem(f"The saved picture {name} is damaged.") from None
    ids = {message.id: new_id() for message in saved.messages}
    return [
        replace(
            message,
            id=ids[message.id],
            covers=ids.get(message.covers, ""),
            briefing=None,
            state="interrupted" if message.state in ("waiting", "running") else message.state,
            images=tuple(str(pictures[name]) for name in message.images if name in pictures),
            card=message.card and replace(message.card, checkpoints=(), media=(), exchange=""),
        )
        for message in saved.messages
    ]
