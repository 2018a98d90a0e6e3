"""Parsing a file through the index's cache. Runs in a child process."""

import os
from dataclasses import dataclass, replace

from desktop_agent.core.errors import Problem
from desktop_agent.documents import readers, sources
from desktop_agent.documents.content import Content
from desktop_agent.documents.parsing import Steps, parse_file, with_limits
from desktop_agent.documents.picture_text import PictureText
from desktop_agent.memory.index import Index, IndexLost, document_id

_THIS_RUN = os.urandom(8).hex()  # so that no later run finds a locked file's text in the cache


@dataclass(frozen=True, slots=True)
class Job:
    """One version of a source, to be parsed or indexed."""

    id: int
    source: str
    file: readers.File
    content: Content | None = None  # if the file is already parsed

    def with_details(self) -> "Job":
        return replace(self, file=replace(self.file, details=True))


def job_for(path: str, stamp: str, password: str = "", *, figures: bool = True) -> Job:
    """Without `figures`, pictures that stand beside text are only named."""
    name, suffix = sources.name_of(path), sources.suffix_of(path)
    file = readers.File(path, name, suffix, password=password, pictures=PictureText(figures))
    return Job(document_id(path, stamp + _THIS_RUN * bool(password)), path, file)


def parse(index: Index, job: Job) -> Steps[Content]:
    return with_limits(content_of(index, job))


def read_text(index: Index, job: Job) -> Steps[tuple[str, str]]:
    """Return a file's text and what is unread of it, with no indexing."""
    try:
        return (yield from _read_text(index, job))
    except IndexLost:
        return (yield from _read_text(index, job))


def _read_text(index: Index, job: Job) -> Steps[tuple[str, str]]:
    cached = _is_cached(job.file)
    record = index.records([job.id]).get(job.id) if cached else None
    if record and not (record.error or record.provisional):
        return index.text(job.id), record.unread
    content = yield from parse(index, job)
    if content.error:
        raise Problem(content.error)
    if cached and not (content.provisional or record):
        index.store_parsed(job.id, document_id(job.source), content)
    return content.text, content.unread


def content_of(index: Index, job: Job) -> Steps[Content]:
    if _is_cached(job.file) and (kept := index.parsed(job.id)):
        return kept
    return (yield from parse_file(job.file))


def _is_cached(file: readers.File) -> bool:
    return not (readers.is_plain(file.suffix) or file.details or file.password)
