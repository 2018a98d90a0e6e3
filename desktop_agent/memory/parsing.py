"""Parsing one file, in a child process that may be lost to it."""

import faulthandler
import os
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.memory import readers, sources
from desktop_agent.memory.content import Content
from desktop_agent.memory.index import Index, Lost
from desktop_agent.system.files import steady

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


def job_for(path: str, stamp: str) -> Job:
    file = readers.File(path, sources.name_of(path), sources.suffix_of(path))
    return Job(sources.identity(path, stamp), path, file)


def parse(index: Index, job: Job) -> Steps[Content]:
    return guarded(content_of(index, job))


def read_here(index: Index, path: str) -> tuple[str, str]:
    """The text of a file, and what is unread. It is indexed only when memory needs it."""
    job = job_for(path, sources.stamp_of(sources.examine_file(path)))
    try:
        return _read_here(index, job)
    except Lost:
        return _read_here(index, job)


def _read_here(index: Index, job: Job) -> tuple[str, str]:
    cached = not readers.is_plain(job.file.suffix)
    if cached and (record := index.records([job.id]).get(job.id)) and not record.error:
        return index.text(job.id), record.unread
    steps = parse(index, job)
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        content: Content = stop.value
    if content.error:
        raise Problem(content.error)
    if cached:
        index.keep(job.id, sources.identity(job.source), content)
    return "".join(section.shown for section in content.sections), content.unread


def content_of(index: Index, job: Job) -> Steps[Content]:
    file = job.file
    if not readers.is_plain(file.suffix) and (kept := index.kept(job.id)):
        return kept
    try:
        with steady(file.path) as path:
            content = yield from readers.read(replace(file, path=path))
    except Problem as problem:
        return Content([], error=str(problem))
    # Seconds may have passed since the path was checked.
    if os.path.realpath(file.path) != file.path:
        return Content([], error=f"{file.name} has been replaced by a link to somewhere else.")
    return content


def guarded(steps: Steps[T]) -> Steps[T]:
    """End the process if a parser runs away, and report rarely: each report costs a redraw."""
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
