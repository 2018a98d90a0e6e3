"""The memory of one conversation: the files, folders and pages that go with its requests."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qs, unquote

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.messages import Attachment
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import sources
from desktop_agent.documents.readers import PASSWORD_TRIES, Locked
from desktop_agent.memory import prompt
from desktop_agent.memory.entry import Kind, MemoryEntry, State, free_name, restore_entries
from desktop_agent.memory.index import IndexLost
from desktop_agent.memory.library import Library
from desktop_agent.memory.records import Near
from desktop_agent.memory.watching import watch_entries

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class EntrySummary:
    """A snapshot of one entry, as a front end shows it."""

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
    """The place that a citation points to."""

    source: str  # a path or an address
    page: int | None = None
    line: int | None = None  # of the text as it is read
    sheet: str = ""
    cell: str = ""  # "A12"
    words: str = ""  # that stand there
    skip: int = 0  # earlier places that have the same words

    @classmethod
    def at(cls, source: str, fragment: str) -> "Location":
        """The place that a link names after its #: page=3, sheet=Costs&cell=B4, line=9, text=…"""
        place = {key: value for key, (value, *_) in parse_qs(fragment).items()}
        numbers = {
            key: int(digits)
            for key, value in place.items()
            if (digits := value.partition("-")[0][:9]).isdecimal()
        }
        page, words = numbers.get("page", numbers.get("slide")), place.get("text", "")[:300]
        sheet, cell = place.get("sheet", ""), place.get("cell", "")
        return cls(source, page, numbers.get("line"), sheet, cell, words)


class Memory:
    """Keeps a conversation's entries current, and builds what the model gets of them."""

    def __init__(
        self,
        library: Library,
        saved: Any,
        changed: Callable[[], None],
        limit: Callable[[], int],
        line_numbers: Callable[[], bool],
        ask_password: Callable[[str], Awaitable[str]] | None = None,
    ) -> None:
        self._ask_password = ask_password
        self._library = library
        self._changed = changed
        self._limit = limit
        self._line_numbers = line_numbers
        self._budget = prompt.MAX_WHOLE_TOTAL
        self._entries = {entry.source: entry for entry in restore_entries(saved)}
        self._lock = asyncio.Lock()  # a refresh must not drop a version that is being sent
        self._token = object()  # stands for it in a queue that may outlast it
        self._queued: tuple[int, ...] = ()  # the documents last given to search by meaning
        self._sources_changed = asyncio.Event()  # what there is to watch may have changed

    @property
    def entries(self) -> tuple[EntrySummary, ...]:
        whole = self._sent_whole()
        return tuple(_summary(entry, entry in whole) for entry in self._entries.values())

    def state(self) -> list[dict[str, Any]]:
        """Return the entries in the form in which they are saved."""
        fields = ("source", "name", "kind", "pinned", "stamp")
        return [{key: getattr(entry, key) for key in fields} for entry in self._entries.values()]

    def adopt(self, saved: Any) -> None:
        """Take on what another front end has made of this conversation's memory."""
        stored = {entry.source: entry for entry in restore_entries(saved)}
        for source in self._entries.keys() - stored.keys():
            self.remove(source)
        for source, entry in stored.items():
            self._entries.setdefault(source, entry).pinned = entry.pinned
        self._changed()

    async def add(
        self,
        source: str | Path,
        *,
        pinned: bool = False,
        asked: bool = True,
        writing: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
    ) -> list[EntrySummary]:
        """Read a source into memory, and return the entries that had to make room for it.

        `writing` is held while the list changes, but not during the reading, which can be long.
        """
        real = sources.resolved(source)
        return await self.unlocking(real, lambda: self._add(real, pinned, asked, writing))

    async def unlocking(self, path: str | Path, read: Callable[[], Awaitable[T]]) -> T:
        """Read a file, and if it is locked, ask the person for its password and read it again."""
        for tries in range(PASSWORD_TRIES):
            try:
                return await read()
            except Locked as locked:
                ask = None if sources.is_address(str(path)) else self._ask_password
                if not (password := ask and await ask(locked.question(again=tries > 0))):
                    raise
                self._library.passwords[str(path)] = password
        return await read()

    async def _add(
        self,
        source: str,
        pinned: bool,
        asked: bool,
        writing: Callable[[], AbstractAsyncContextManager[None]],
    ) -> list[EntrySummary]:
        new = None
        try:
            async with writing():
                if not (entry := self._entries.pop(source, None)):
                    kind: Kind = "page" if sources.is_address(source) else "file"
                    name = free_name(source, {each.name for each in self._entries.values()})
                    entry = new = MemoryEntry(source, name, kind)
                entry.pinned |= pinned
                entry.stamp = ""
                self._entries[source] = entry
                self._changed()
                reading = asyncio.create_task(self._update(entry, asked=asked))
            await reading
            async with writing():
                if self._entries.get(source) is not entry:
                    return []
                if entry.error:
                    if new:
                        self.remove(source)
                    raise Locked(entry.name) if entry.locked else Problem(entry.error)
                return self._evict(entry)
        except asyncio.CancelledError:
            if new and not new.content and self._entries.get(source) is new:  # once read, it stays
                self.remove(source)
            raise

    def remove(self, source: str) -> None:
        """Remove an entry, given by its source or its name."""
        entry = self._entries.pop(self._find(source).source)
        if entry.task:
            entry.task.cancel()
        self._queue_for_meaning()
        self._sources_changed.set()
        self._changed()

    def pin(self, source: str, pinned: bool) -> None:
        self._find(source).pinned = pinned
        self._changed()

    def clear(self) -> None:
        for source in list(self._entries):
            self.remove(source)

    def covers(self, path: Path | str) -> bool:
        """Whether a path is in memory, or lies in a folder that is."""
        real = Path(os.path.realpath(path))
        return str(real) in self._entries or any(
            entry.kind == "folder" and real.is_relative_to(entry.source)
            for entry in self._entries.values()
        )

    def fit(self, budget: int) -> None:
        """Set the tokens that the next request can spare, which decides what is sent whole."""
        if budget != self._budget:
            before = self._sent_whole()
            self._budget = budget
            if self._sent_whole() != before:
                self._queue_for_meaning()
                self._changed()

    async def refresh(self) -> None:
        """Wait for what is being read, then read again whatever differs on disk."""
        async with self._lock:
            await self._refresh()

    async def watch(self) -> None:
        """Keep the entries current until cancelled."""
        await watch_entries(self._entries.values(), self._sources_changed, self.refresh)

    async def attachments(self, question: str, budget: int) -> list[Attachment]:
        """Build what goes with a request for this question, within `budget` tokens."""
        self.fit(budget)
        if not self._entries:
            return []
        index, numbered = self._library.index, self._line_numbers()
        result = await self._with_current_entries(
            lambda entries, near: prompt.attachments(
                entries, index, question, budget, numbered, near
            ),
            question,
        )
        for entry in self._entries.values():
            if entry.state == "changed":
                entry.state = "ready"
                self._changed()
        return result

    async def view(self, source: str) -> str:
        """Return what the model gets of an entry, less the passages that a question brings up."""
        source = self._find(source).source
        index, budget, numbered = self._library.index, self._budget, self._line_numbers()

        def shown(entries: list[MemoryEntry], _: Near) -> str:
            sent = prompt.attachments(entries, index, "", budget, numbered)
            own = "\n\n".join(a.text for a in sent if a.key.partition(":")[2] == source)
            return own or "".join(
                prompt.status_line(entry) for entry in entries if entry.source == source
            )

        return await self._with_current_entries(shown)

    async def search(self, query: str, budget: int) -> str:
        """Return the passages that best match, as text for the model."""
        if not self._entries:
            return "Memory is empty."
        index = self._library.index
        found = await self._with_current_entries(
            lambda entries, near: prompt.best_passages(entries, index, query, budget, near), query
        )
        found = found or "No passage in memory matches. Try other words."
        if self._library.meaning.is_behind:
            found += "\nSearch by meaning has not covered all of memory: try synonyms too."
        return found

    def locate(self, url: str) -> Location | None:
        """Find where a citation points, if that is in memory."""
        scheme, _, rest = url.partition(":")
        target, _, fragment = rest.partition("#")
        if scheme.lower() != "memory":
            return None
        name = unquote(target)
        for entry in self._entries.values():
            if source := entry.find(name):
                return Location.at(source, fragment)
        return None

    def _find(self, source: str) -> MemoryEntry:
        named = {entry.name: entry for entry in self._entries.values()}
        entry = self._entries.get(source) or named.get(source)
        if not (entry := entry or self._entries.get(sources.resolved(source))):
            raise Problem(f"{source} is not in memory.")
        return entry

    def _sent_whole(self) -> set[MemoryEntry]:
        return prompt.choose_whole(list(self._entries.values()), self._budget, self._line_numbers())

    def searched_documents(self) -> tuple[int, ...]:
        """The documents that are not sent whole."""
        whole = self._sent_whole()
        entries = (entry for entry in self._entries.values() if entry not in whole)
        return tuple(record.id for entry in entries for _, record in entry.documents())

    def _queue_for_meaning(self) -> None:
        if (ids := self.searched_documents()) != self._queued:
            self._queued = ids
            self._library.meaning.queue(self._token, ids)

    def _evict(self, newest: MemoryEntry) -> list[EntrySummary]:
        """Remove the oldest unpinned files past the limit, and return them."""
        # One that is still being read may yet be refused, so it pushes nothing out.
        evictable = [
            entry
            for entry in self._entries.values()
            if not entry.pinned and entry.kind != "folder" and entry.state != "reading"
        ]
        excess = evictable[: max(0, len(evictable) - self._limit())]
        leaving = {entry.source for entry in excess if entry is not newest}
        evicted = (
            [summary for summary in self.entries if summary.source in leaving] if leaving else []
        )
        for summary in evicted:
            self.remove(summary.source)
        return evicted

    async def _with_current_entries(
        self, use: Callable[[list[MemoryEntry], Near], T], question: str = ""
    ) -> T:
        """Refresh, then call `use` in a thread, with copies that no reading changes.

        It also gets the passages that are nearest in meaning to `question`.
        """

        async def attempt() -> T:
            async with self._lock:
                await self._refresh()
                entries = list(map(copy, self._entries.values()))
                near = await self._library.meaning.nearest(self.searched_documents(), question)
                return await asyncio.to_thread(use, entries, near)

        try:
            return await attempt()
        except IndexLost:
            for entry in self._entries.values():
                entry.content = None
            self._queued = ()
            return await attempt()

    async def _refresh(self) -> None:
        await self._wait_for_reads()
        entries = list(self._entries.values())
        stale = await asyncio.to_thread(lambda: [e for e in entries if not e.is_current()])
        await asyncio.gather(*map(self._update, stale))
        await self._wait_for_reads()

    async def _wait_for_reads(self) -> None:
        while tasks := [e.task for e in self._entries.values() if e.task and not e.task.done()]:
            await asyncio.wait(tasks)

    async def _update(self, entry: MemoryEntry, *, asked: bool = False) -> None:
        """Read in a task of its own, which outlives a stopped request but not a removal."""
        if entry.task and not entry.task.done():
            await asyncio.wait([entry.task])
        if self._entries.get(entry.source) is entry:
            if not entry.task or entry.task.done():
                entry.task = asyncio.create_task(self._read(entry, asked))
            await asyncio.wait([entry.task])

    async def _read(self, entry: MemoryEntry, asked: bool) -> None:
        def report(progress: Progress) -> None:
            entry.progress = progress
            self._changed()

        before = (entry.state, entry.error, entry.content, entry.progress)
        try:
            try:
                content = await entry.read(self._library, report, asked)
            except IndexLost:
                entry.content = None
                content = await entry.read(self._library, report, asked)
        except Exception as error:
            entry.state = "missing" if isinstance(error, sources.SourceMissing) else "failed"
            entry.locked = isinstance(error, Locked)
            entry.content, entry.error = None, str(as_problem(error))
        else:
            if entry.state == "reading":
                entry.state = "ready"
            elif entry.error or (entry.content and entry.content.version != content.version):
                entry.state = "changed"
            entry.content, entry.error = content, ""
        if (entry.state, entry.error, entry.content, entry.progress) != before:
            entry.progress = None
            self._queue_for_meaning()
            self._sources_changed.set()
            self._changed()


def _summary(entry: MemoryEntry, whole: bool) -> EntrySummary:
    tokens, note = (entry.content.tokens, entry.content.note) if entry.content else (0, entry.error)
    mode: Literal["whole", "searched"] = "whole" if whole else "searched"
    return EntrySummary(
        entry.source,
        entry.name,
        entry.kind,
        entry.pinned,
        tokens,
        entry.state,
        mode,
        note,
        entry.progress,
    )
