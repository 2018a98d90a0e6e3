"""Parsing a file through the index's cache. Runs in a child process."""

from dataclasses import dataclass

from desktop_agent.core.errors import Problem
from desktop_agent.documents import readers, sources
from desktop_agent.documents.content import Content
from desktop_agent.documents.parsing import Steps, guarded, parse_file
from desktop_agent.memory.index import Index, Lost, document_id


@dataclass(frozen=True, slots=True)
class Job:
    id: int
    source: str
    file: readers.File
    content: Content | None = None  # if the file is already parsed


def job_for(path: str, stamp: str) -> Job:
    file = readers.File(path, sources.name_of(path), sources.suffix_of(path))
    return Job(document_id(path, stamp), path, file)


def parse(index: Index, job: Job) -> Steps[Content]:
    return guarded(content_of(index, job))


def read_in_process(index: Index, path: str) -> tuple[str, str]:
    """The text of a file, and what is unread. It is indexed only when memory needs it."""
    job = job_for(path, sources.stamp_of(sources.examine_file(path)))
    try:
        return _read_cached(index, job)
    except Lost:
        return _read_cached(index, job)


def _read_cached(index: Index, job: Job) -> tuple[str, str]:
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
        index.keep(job.id, document_id(job.source), content)
    return "".join(section.shown for section in content.sections), content.unread


def content_of(index: Index, job: Job) -> Steps[Content]:
    if not readers.is_plain(job.file.suffix) and (kept := index.kept(job.id)):
        return kept
    return (yield from parse_file(job.file))
