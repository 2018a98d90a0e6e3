"""The library's work in a child process: parse, count and index."""

import faulthandler
import os
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from desktop_agent.core.errors import Problem
from desktop_agent.core.ports import Progress
from desktop_agent.memory import readers
from desktop_agent.memory.content import Content, Record
from desktop_agent.memory.index import Index, Writer
from desktop_agent.memory.passages import passages
from desktop_agent.memory.sources import identity, is_address, name_of
from desktop_agent.system.files import steady
from desktop_agent.system.tokens import count

MAX_MEMORY_BYTES = 4 << 30
MAX_SILENT_SECONDS = 180

T = TypeVar("T")
Steps = Generator[Progress, None, T]


@dataclass(frozen=True, slots=True)
class Job:
    id: int
    source: str
    file: readers.File
    content: Content | None = None  # if the file is already parsed


def prepare() -> None:
    count("")


def parse(file: readers.File) -> Steps[Content]:
    return _guarded(_parse(file))


def store(index: Index, jobs: list[Job]) -> Steps[list[Record]]:
    return _guarded(_store_all(index, jobs))


def _store_all(index: Index, jobs: list[Job]) -> Steps[list[Record]]:
    records = []
    with index.connect() as db:
        writer = Writer(db)
        for job in jobs:
            records.append((yield from _store(writer, job)))
        writer.flush()
    return records


def _guarded(steps: Steps[T]) -> Steps[T]:
    """End the child if a parser runs away, and report rarely: each report costs a redraw."""
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    due = 0.0
    try:
        while True:
            faulthandler.dump_traceback_later(MAX_SILENT_SECONDS, exit=True)
            progress = next(steps)
            while time.monotonic() < due:
                progress = next(steps)
            due = time.monotonic() + 0.1
            yield progress
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        faulthandler.cancel_dump_traceback_later()


def _parse(file: readers.File) -> Steps[Content]:
    try:
        with steady(file.path) as path:
            content = yield from readers.read(replace(file, path=path))
    except Problem as problem:
        return Content([], error=str(problem))
    # Seconds may have passed since the path was checked.
    if os.path.realpath(file.path) != file.path:
        return Content([], error=f"{file.name} has been replaced by a link to somewhere else.")
    return content


def _store(writer: Writer, job: Job) -> Steps[Record]:
    try:
        content = job.content or (yield from _parse(job.file))
    except OSError as error:  # not kept: another program may only be holding the file for now
        return Record(job.id, error=f"{job.file.name} cannot be read: {error.strerror}.")
    size = content.size
    # A file's new version replaces the old. Conversations may hold different copies of a page.
    writer.begin(job.id, job.id if is_address(job.source) else identity(job.source), size)
    tokens = done = lines = 0
    title = name_of(job.source)
    for passage in passages(job.id, content, count):
        writer.add(passage, title)
        tokens += passage.tokens
        done += len(passage.text)
        lines = passage.line and passage.line + passage.text.count("\n")
        if passage.position % 200 == 199:
            yield Progress("Indexing", min(done, size), size)
    writer.end(record := Record(job.id, tokens, lines, content.unread, content.error))
    return record
