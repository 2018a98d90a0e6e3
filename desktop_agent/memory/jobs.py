"""The library's work in a child process: parse, count and index."""

import time
from collections.abc import Generator
from dataclasses import dataclass

from desktop_agent.core.errors import Problem
from desktop_agent.core.ports import Progress
from desktop_agent.memory import readers
from desktop_agent.memory.content import Content, Record, Section
from desktop_agent.memory.index import Index, Writer
from desktop_agent.memory.passages import passages
from desktop_agent.memory.sources import identity, name_of
from desktop_agent.system.tokens import count


@dataclass(frozen=True, slots=True)
class Job:
    id: int
    source: str
    file: readers.File
    text: str | None = None  # from a reader that the app plugged in


def store(index: Index, jobs: list[Job]) -> Generator[Progress, None, list[Record]]:
    records = []
    told = 0.0
    with index.connect() as db:
        writer = Writer(db)
        for job in jobs:
            steps = _store(writer, job)
            try:
                while True:
                    progress = next(steps)
                    if time.monotonic() - told > 0.1:
                        told = time.monotonic()
                        yield progress
            except StopIteration as stop:
                records.append(stop.value)
        writer.flush()
    return records


def _store(writer: Writer, job: Job) -> Generator[Progress, None, Record]:
    try:
        if job.text is None:
            content = yield from readers.read(job.file)
        else:
            content = Content([Section(job.text)])
    except OSError as error:  # not kept: another program may only be holding the file for now
        return Record(job.id, error=f"{job.file.name} cannot be read: {error.strerror}.")
    except Problem as problem:
        writer.begin(job.id, identity(job.source), 0)
        writer.end(record := Record(job.id, error=str(problem)))
        return record
    size = sum(len(section.text) for section in content.sections)
    writer.begin(job.id, identity(job.source), size)
    tokens = done = lines = 0
    title = name_of(job.source)
    for passage in passages(job.id, content, count):
        writer.add(passage, title)
        tokens += passage.tokens
        done += len(passage.text)
        lines = passage.line and passage.line + passage.text.count("\n")
        if passage.position % 200 == 199:
            yield Progress("Indexing", min(done, size), size)
    writer.end(record := Record(job.id, tokens, lines, content.unread))
    return record
