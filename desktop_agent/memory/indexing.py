"""Counting and indexing documents, in a child process."""

from desktop_agent.core.protocols import Progress
from desktop_agent.documents.parsing import Steps, with_limits
from desktop_agent.documents.readers import Locked
from desktop_agent.documents.sources import is_address, name_of
from desktop_agent.memory.index import Index, Writer, document_id
from desktop_agent.memory.parse_jobs import Job, content_of
from desktop_agent.memory.passages import passages
from desktop_agent.memory.records import Record
from desktop_agent.system.tokens import count


def prepare() -> None:
    """Load the tokenizer before the first document needs it."""
    count("")


def store(index: Index, jobs: list[Job]) -> Steps[list[Record]]:
    """Parse and index the jobs' documents, and return a record for each."""
    return with_limits(_store_all(index, jobs))


def _store_all(index: Index, jobs: list[Job]) -> Steps[list[Record]]:
    records = []
    with index.connect() as db:
        writer = Writer(db)
        for job in jobs:
            records.append((yield from _store(index, writer, job)))
        writer.flush()
    return records


def _store(index: Index, writer: Writer, job: Job) -> Steps[Record]:
    try:
        content = job.content or (yield from content_of(index, job))
    except OSError as error:  # not kept: another program may only be holding the file for now
        return Record(job.id, error=f"{job.file.name} cannot be read: {error.strerror}.")
    except Locked as locked:
        return Record(job.id, error=str(locked))
    size = content.size
    # A file's new version replaces the old. Conversations may hold different copies of a page.
    writer.begin(job.id, job.id if is_address(job.source) else document_id(job.source), size)
    tokens = done = lines = 0
    title = name_of(job.source)
    for passage in passages(job.id, content, count):
        writer.add(passage, title)
        tokens += passage.tokens
        done += len(passage.text)
        lines = passage.line + passage.text.count("\n") if content.verbatim else 0
        if passage.position % 200 == 199:
            yield Progress("Indexing", min(done, size), size)
    record = Record(job.id, tokens, lines, content.unread, content.error, content.provisional)
    writer.end(record)
    return record
