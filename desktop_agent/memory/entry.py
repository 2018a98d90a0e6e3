"""A file, folder or page in memory, and how it is kept up to date."""

import asyncio
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.documents import sources
from desktop_agent.memory import folders
from desktop_agent.memory.folder_scan import MAX_FOLDER_BYTES, Scan, Scanner
from desktop_agent.memory.index import document_id
from desktop_agent.memory.library import Library
from desktop_agent.memory.records import Record

Kind = Literal["file", "folder", "page"]
State = Literal["reading", "ready", "changed", "missing", "failed"]


@dataclass(frozen=True, slots=True)
class EntryContent:
    """What was read of a source."""

    version: str | Scan  # a stamp, or a folder's scan
    records: dict[str, Record]  # by source
    tokens: int
    note: str
    names: list[str] = field(default_factory=list)  # in a folder


@dataclass(eq=False, slots=True)
class MemoryEntry:
    """A source in memory, with its state and what was last read of it."""

    source: str
    name: str
    kind: Kind
    pinned: bool = False
    stamp: str = ""  # of a page, to find it in the cache after a restart
    state: State = "reading"
    error: str = ""
    locked: bool = False  # the error is that it needs a password
    progress: Progress | None = None
    content: EntryContent | None = None
    last_version: str | Scan | None = (
        None  # the version last read; a failure stands until it changes
    )
    task: asyncio.Task[None] | None = None
    scanner: Scanner = field(init=False)

    def __post_init__(self) -> None:
        self.scanner = Scanner(self.source)

    @property
    def record(self) -> Record | None:
        return self.content.records.get(self.source) if self.content else None

    def documents(self) -> Iterator[tuple[str, Record]]:
        """Yield the documents that can be searched, each with its source."""
        records = self.content.records if self.content else {}
        return ((source, record) for source, record in records.items() if not record.error)

    def name_of(self, source: str) -> str:
        inner = folders.relative(source, self.source)
        return f"{self.name}/{inner}" if inner else self.name

    def find(self, name: str) -> str | None:
        """Find the source that a citation means by its name or, as models also write, its path."""
        if name in (self.name, self.source):
            return self.source
        if not (self.content and isinstance(self.content.version, Scan)):
            return None
        name = name.removeprefix(f"{self.source}/")
        paths = dict(zip(self.content.names, self.content.version.stamps, strict=True))
        return paths.get(name.removeprefix(f"{self.name}/")) or paths.get(name)

    def is_current(self) -> bool:
        """Whether the version last read is the one on disk. Blocks."""
        if self.content is None and self.state != "failed":
            return False
        try:
            return self.kind == "page" or self._stat()[1] == self.last_version
        except Problem:
            return False

    async def read(self, library: Library, report: Report, asked: bool) -> EntryContent:
        """Read the source as it is now. `asked` says that the person gave the address."""
        if self.kind == "page":
            known = document_id(self.source, self.stamp)
            record = await library.cached_record(known) if self.stamp else None
            if not record:
                self.stamp, record = await library.load_page(self.source, report, asked=asked)
            return EntryContent(self.stamp, {self.source: record}, record.tokens, record.unread)
        self.last_version = None  # in case it cannot even be looked at
        status, version = await asyncio.to_thread(self._stat)
        self.last_version = version
        if isinstance(version, str):
            record = await library.load_file(self.source, status, report)
            return EntryContent(version, {self.source: record}, record.tokens, record.unread)
        self.kind = "folder"
        kept, due = await asyncio.to_thread(self._compare, version)
        records = await library.load_files(due, report)
        return await asyncio.to_thread(self._folder_content, version, kept | records)

    def _stat(self) -> tuple[os.stat_result, str | Scan]:
        status = sources.stat_source(self.source)
        # Whoever can write beside a memory file must not get to choose what else is read.
        if os.path.realpath(self.source) != self.source:
            raise Problem(f"{self.name} has been replaced by a link to somewhere else.")
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_folder and (self.kind == "folder" or self.state == "reading"):
            return status, self.scanner.scan()
        if is_folder or self.kind == "folder":
            raise Problem(f"{self.name} is no longer a {self.kind}.")
        return status, sources.stamp_of(status)

    def _compare(self, scan: Scan) -> tuple[dict[str, Record], dict[str, str]]:
        """Return the records that are still valid, and the stamps of the files to read."""
        kept = {}
        if self.content and isinstance(before := self.content.version, Scan):
            records = self.content.records.items()
            kept = {p: record for p, record in records if before.stamps[p] == scan.stamps.get(p)}
        return kept, {p: stamp for p, stamp in scan.stamps.items() if stamp and p not in kept}

    def _folder_content(self, scan: Scan, found: dict[str, Record]) -> EntryContent:
        records = {path: found[path] for path in scan.stamps if path in found}
        troubles = [
            record.error or f"{sources.name_of(path)}: {record.unread}"
            for path, record in records.items()
            if record.error or record.unread
        ]
        notes = troubles[:2]
        if len(troubles) > 2:
            notes.append(f"{len(troubles) - 2:,} more files are unread, or may be misread.")
        if scan.excess:
            limit = MAX_FOLDER_BYTES // 10**6
            notes.append(f"{scan.excess:,} files are not searched: they go past {limit:,} MB.")
        if scan.in_cloud:
            notes.append(f"{scan.in_cloud:,} files are not searched: they are only in the cloud.")
        if others := len(scan.stamps) - len(records) - scan.excess - scan.in_cloud:
            notes.append(f"Only listed, as pictures or other formats not read: {others:,}.")
        names = [folders.relative(path, self.source) for path in scan.stamps]
        tokens = sum(record.tokens for record in records.values())
        return EntryContent(scan, records, tokens, " ".join(notes), names)


def free_name(source: str, taken: Collection[str]) -> str:
    """A name for an entry that no other has."""
    name = sources.name_of(source)
    if name in taken and not sources.is_address(source):
        name = f"{name} ({sources.name_of(os.path.dirname(source))})"
    choices = (f"{name} ({n})" if n > 1 else name for n in count(1))
    return next(choice for choice in choices if choice not in taken)


def pinned_entries(paths: Iterable[str]) -> tuple[dict[str, Any], ...]:
    """Files and folders as pinned entries, in their saved form. Each is read when it is needed."""
    entries: dict[str, dict[str, Any]] = {}
    for path in paths:
        name, kind = free_name(path, entries), "folder" if os.path.isdir(path) else "file"
        entries[name] = {"source": path, "name": name, "kind": kind, "pinned": True, "stamp": ""}
    return tuple(entries.values())


def restore_entries(saved: Any) -> list[MemoryEntry]:
    """Rebuild saved entries. Someone may have edited the file: skip what makes no sense."""
    entries = []
    for item in saved if isinstance(saved, list | tuple) else []:
        with suppress(KeyError, TypeError):
            source = item["source"]
            if sources.is_address(str(source)) or (os.path.isabs(source) and "\0" not in source):
                kind: Kind = "folder" if item["kind"] == "folder" else "file"
                kind = "page" if sources.is_address(source) else kind
                name, stamp = sources.printable(str(item["name"])), str(item["stamp"])
                entries.append(MemoryEntry(source, name, kind, bool(item["pinned"]), stamp))
    return entries
