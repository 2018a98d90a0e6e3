"""The memory of one conversation: the files, folders and pages that go with its requests."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qs, unquote

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.messages import Attachment
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import sources
from desktop_agent.memory import prompt
from desktop_agent.memory.entry import Kind, MemoryEntry, State
from desktop_agent.memory.index import Lost
from desktop_agent.memory.library import Library
from desktop_agent.memory.watching import follow

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class EntrySummary:
    source: str
    name: str
    kind: Kind
    pinned: bool
    tokens: int
    state: State  # "changed" lasts until the model has had the new version
    mode: Literal["whole", "searched"]
    note: str
    progress: Progress | None


@dataclass(frozen=True, slots=True)
class Location:
    source: str  # a path or an address
    page: int | None = None
    line: int | None = None


class Memory:
    def __init__(
        self,
        library: Library,
        saved: Any,
        changed: Callable[[], None],
        limit: Callable[[], int],
        line_numbers: Callable[[], bool],
    ) -> None:
        self._library = library
        self._changed = changed
        self._limit = limit
        self._line_numbers = line_numbers
        self._budget = prompt.MAX_WHOLE_TOTAL
        self._held = {held.source: held for held in _restored(saved)}
        self._turn = asyncio.Lock()  # a refresh must not drop a version that is being sent
        self._moved = asyncio.Event()  # what there is to watch may have changed

    @property
    def entries(self) -> tuple[EntrySummary, ...]:
        whole = self._whole()
        return tuple(_entry(held, held in whole) for held in self._held.values())

    def state(self) -> list[dict[str, Any]]:
        fields = ("source", "name", "kind", "pinned", "stamp")
        return [{key: getattr(held, key) for key in fields} for held in self._held.values()]

    def adopt(self, saved: Any) -> None:
        """Take on what another front end has made of this conversation's memory."""
        stored = {held.source: held for held in _restored(saved)}
        for source in self._held.keys() - stored.keys():
            self.remove(source)
        for source, held in stored.items():
            self._held.setdefault(source, held).pinned = held.pinned
        self._changed()

    async def add(
        self, source: str | Path, *, pinned: bool = False, asked: bool = True
    ) -> list[EntrySummary]:
        """Read a source into memory, and return the entries that had to make room for it."""
        source = sources.resolved(source)
        held = self._held.get(source)
        if is_new := held is None:
            kind: Kind = "page" if sources.is_address(source) else "file"
            held = MemoryEntry(source, self._free_name(source), kind)
        assert held
        held.pinned |= pinned
        held.stamp = ""
        self._held.pop(source, None)
        self._held[source] = held
        self._changed()
        try:
            await self._update(held, asked=asked)
        except asyncio.CancelledError:
            if is_new and self._held.get(source) is held:
                self.remove(source)
            raise
        if self._held.get(source) is not held:
            return []
        if held.error:
            if is_new:
                self.remove(source)
            raise Problem(held.error)
        return self._evict(held)

    def remove(self, source: str) -> None:
        """`source` may also be the entry's name."""
        held = self._held.pop(self._find(source).source)
        if held.task:
            held.task.cancel()
        self._moved.set()
        self._changed()

    def pin(self, source: str, pinned: bool) -> None:
        self._find(source).pinned = pinned
        self._changed()

    def clear(self) -> None:
        for source in list(self._held):
            self.remove(source)

    def covers(self, path: Path | str) -> bool:
        real = Path(os.path.realpath(path))
        return str(real) in self._held or any(
            held.kind == "folder" and real.is_relative_to(held.source)
            for held in self._held.values()
        )

    def fit(self, budget: int) -> None:
        """Say what the next request can spare, so that `entries` tells whole from searched."""
        if budget != self._budget:
            before = self._whole()
            self._budget = budget
            if self._whole() != before:
                self._changed()

    async def refresh(self) -> None:
        """Wait for what is being read, then read again whatever differs on disk."""
        async with self._turn:
            await self._refresh()

    async def watch(self) -> None:
        """Keep the entries current until cancelled."""
        await follow(self._held.values(), self._moved, self.refresh)

    async def attachments(self, question: str, budget: int) -> list[Attachment]:
        self.fit(budget)
        if not self._held:
            return []
        index, numbered = self._library.index, self._line_numbers()
        result = await self._current(
            lambda helds: prompt.attachments(helds, index, question, budget, numbered)
        )
        for held in self._held.values():
            if held.state == "changed":
                held.state = "ready"
                self._changed()
        return result

    async def view(self, source: str) -> str:
        """What the model gets of an entry, apart from the passages that a question brings up."""
        source = self._find(source).source
        index, budget, numbered = self._library.index, self._budget, self._line_numbers()

        def shown(helds: list[MemoryEntry]) -> str:
            sent = prompt.attachments(helds, index, "", budget, numbered)
            own = "\n\n".join(a.text for a in sent if a.key.partition(":")[2] == source)
            return own or "".join(prompt.status(held) for held in helds if held.source == source)

        return await self._current(shown)

    async def search(self, query: str, budget: int) -> str:
        if not self._held:
            return "Memory is empty."
        index = self._library.index
        found = await self._current(lambda helds: prompt.found(helds, index, query, budget))
        return found or "No passage in memory matches. Try other words."

    def locate(self, url: str) -> Location | None:
        """Where a citation points, if that is in memory."""
        scheme, _, rest = url.partition(":")
        target, _, fragment = rest.partition("#")
        if scheme.lower() != "memory":
            return None
        name = unquote(target)
        numbers = {
            key: int(digits)
            for key, (value, *_) in parse_qs(fragment).items()
            if (digits := value.partition("-")[0][:9]).isdecimal()
        }
        for held in self._held.values():
            if source := held.find(name):
                return Location(source, numbers.get("page"), numbers.get("line"))
        return None

    def _find(self, source: str) -> MemoryEntry:
        named = {held.name: held for held in self._held.values()}
        held = self._held.get(source) or named.get(source)
        if not (held := held or self._held.get(sources.resolved(source))):
            raise Problem(f"{source} is not in memory.")
        return held

    def _free_name(self, source: str) -> str:
        taken = {held.name for held in self._held.values()}
        name = sources.name_of(source)
        if name in taken and not sources.is_address(source):
            name = f"{name} ({sources.name_of(os.path.dirname(source))})"
        choices = (f"{name} ({n})" if n > 1 else name for n in count(1))
        return next(choice for choice in choices if choice not in taken)

    def _whole(self) -> set[MemoryEntry]:
        return prompt.choose_whole(list(self._held.values()), self._budget, self._line_numbers())

    def _evict(self, newest: MemoryEntry) -> list[EntrySummary]:
        # One that is still being read may yet be refused, so it pushes nothing out.
        loose = [
            held
            for held in self._held.values()
            if not held.pinned and held.kind != "folder" and held.state != "reading"
        ]
        excess = loose[: max(0, len(loose) - self._limit())]
        leaving = {held.source for held in excess if held is not newest}
        evicted = [entry for entry in self.entries if entry.source in leaving] if leaving else []
        for entry in evicted:
            self.remove(entry.source)
        return evicted

    async def _current(self, use: Callable[[list[MemoryEntry]], T]) -> T:
        """Use what is on disk now, in a thread, on copies that no reading changes meanwhile."""

        async def attempt() -> T:
            async with self._turn:
                await self._refresh()
                return await asyncio.to_thread(use, list(map(copy, self._held.values())))

        try:
            return await attempt()
        except Lost:
            for held in self._held.values():
                held.holding = None
            return await attempt()

    async def _refresh(self) -> None:
        await self._settle()
        helds = list(self._held.values())
        stale = await asyncio.to_thread(lambda: [h for h in helds if not h.is_current()])
        await asyncio.gather(*map(self._update, stale))
        await self._settle()

    async def _settle(self) -> None:
        while tasks := [h.task for h in self._held.values() if h.task and not h.task.done()]:
            await asyncio.wait(tasks)

    async def _update(self, held: MemoryEntry, *, asked: bool = False) -> None:
        """Read in a task of its own, which outlives a stopped request but not a removal."""
        if held.task and not held.task.done():
            await asyncio.wait([held.task])
        if self._held.get(held.source) is held:
            if not held.task or held.task.done():
                held.task = asyncio.create_task(self._read(held, asked))
            await asyncio.wait([held.task])

    async def _read(self, held: MemoryEntry, asked: bool) -> None:
        def report(progress: Progress) -> None:
            held.progress = progress
            self._changed()

        before = (held.state, held.error, held.holding, held.progress)
        try:
            try:
                holding = await held.read(self._library, report, asked)
            except Lost:
                held.holding = None
                holding = await held.read(self._library, report, asked)
        except Exception as error:
            held.state = "missing" if isinstance(error, sources.Missing) else "failed"
            held.holding, held.error = None, str(as_problem(error))
        else:
            if held.state == "reading":
                held.state = "ready"
            elif held.error or (held.holding and held.holding.version != holding.version):
                held.state = "changed"
            held.holding, held.error = holding, ""
        if (held.state, held.error, held.holding, held.progress) != before:
            held.progress = None
            self._moved.set()
            self._changed()


def _entry(held: MemoryEntry, whole: bool) -> EntrySummary:
    tokens, note = (held.holding.tokens, held.holding.note) if held.holding else (0, held.error)
    mode: Literal["whole", "searched"] = "whole" if whole else "searched"
    return EntrySummary(
        held.source,
        held.name,
        held.kind,
        held.pinned,
        tokens,
        held.state,
        mode,
        note,
        held.progress,
    )


def _restored(saved: Any) -> list[MemoryEntry]:
    """The state may come from a file that someone edited: skip what makes no sense."""
    helds = []
    for item in saved if isinstance(saved, list) else []:
        with suppress(KeyError, TypeError):
            source = item["source"]
            if sources.is_address(str(source)) or (os.path.isabs(source) and "\0" not in source):
                kind: Kind = "folder" if item["kind"] == "folder" else "file"
                kind = "page" if sources.is_address(source) else kind
                name, stamp = sources.printable(str(item["name"])), str(item["stamp"])
                helds.append(MemoryEntry(source, name, kind, bool(item["pinned"]), stamp))
    return helds
