"""Parsing one file, in a child process, since a parser may crash or hang."""

import faulthandler
import os
import time
from collections.abc import Generator
from dataclasses import replace
from datetime import date
from typing import TypeVar

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import readers
from desktop_agent.documents.content import Content
from desktop_agent.documents.sources import name_of, stat_file
from desktop_agent.system.platform import host

MAX_MEMORY_BYTES = 4 << 30
MAX_SILENT_SECONDS = 180

T = TypeVar("T")
Steps = Generator[Progress, None, T]


def parse_file(file: readers.File) -> Steps[Content]:
    """Read a file. What is wrong with it becomes the content's `error`."""
    try:
        with host.files.stable_file(file.path) as path:
            content = yield from readers.read(replace(file, path=path))
    except readers.Locked:
        raise  # it is not to be cached, since a password mends it
    except Problem as problem:
        return Content([], error=str(problem))
    # Seconds may have passed since the path was checked.
    if os.path.realpath(file.path) != file.path:
        return Content([], error=f"{file.name} has been replaced by a link to somewhere else.")
    return content


def picture_text(path: str) -> Steps[str]:
    """The text that is recognised in a picture file."""
    stat_file(path)
    content = yield from with_limits(parse_file(readers.File(path, name_of(path), ".png")))
    if content.error:
        raise Problem(content.error)
    return content.text


def agenda(file: readers.File, first: date, last: date) -> Steps[str]:
    """What a calendar file has on these days."""
    from desktop_agent.documents.readers import calendar

    return with_limits(calendar.agenda(file, first, last))


def with_limits(steps: Steps[T]) -> Steps[T]:
    """Run a parser under limits of memory and time, and pass on ten reports a second at most."""
    host.limit_memory(MAX_MEMORY_BYTES)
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
