"""Parsing a file through the index's cache. Runs in a child process."""

from dataclasses import dataclass

from desktop_agent.core.errors import Problem
from desktop_agent.documents import readers, sources
from desktop_agent.documents.content import Content
from desktop_agent.documents.parsing import Steps, parse_file, with_limits
from desktop_agent.memory.index import Index, IndexLost, document_id


@dataclass(frozen=True, slots=True)
class Job:
    """One version of a source, to be parsed or indexed."""

    id: int
    source: str
    file: readers.File
    content: Content | None = None  # if the file is already parsed


def job_for(path: str, stamp: str) -> Job:
    file = readers.File(path, sources.name_of(path), sources.suffix_of(path))
    return Job(document_id(path, stamp), path, file)


def parse(index: Index, job: Job) -> Steps[Content]:
    return with_limits(content_of(index, job))


def read_in_process(index: Index, path: str) -> tuple[str, str]:
    """Return a file's text and what is unread of it, with no worker and no indexing."""
    job = job_for(path, sources.stamp_of(sources.stat_file(path)))
    try:
        return _read_cached(index, job)
    except IndexLost:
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
        index.store_parsed(job.id, document_id(job.source), content)
    return "".join(section.labelled_text for section in content.sections), content.unread


def content_of(index: Index, job: Job) -> Steps[Content]:
    if not readers.is_plain(job.file.suffix) and (kept := index.parsed(job.id)):
        return kept
    return (yield from parse_file(job.file))
