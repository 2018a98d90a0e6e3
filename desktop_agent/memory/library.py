"""Reads files and pages in child processes, and never parses the same version twice."""

import asyncio
import hashlib
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.documents import readers, sources
from desktop_agent.documents.content import Content, Section
from desktop_agent.memory.index import CAPACITY, Index, IndexLost, document_id
from desktop_agent.memory.meaning.service import MeaningSearch
from desktop_agent.memory.parse_jobs import Job, job_for
from desktop_agent.memory.records import Document, Record
from desktop_agent.system.worker import Worker

Reader = Callable[[Path, Report | None], Awaitable[str]]
Renderer = Callable[[str, bool], Awaitable[str]]  # an address's HTML, once its scripts have run

MAX_PAGE_BYTES = 50_000_000
_INDEXING = "desktop_agent.memory.indexing"
_QUICK_BYTES = 3_000_000  # indexed in a third of a second
_BATCH = 250


async def _no_browser(address: str, asked: bool) -> str:
    raise Problem("No browser is used here.")


class Library:
    """The app's reader and cache of documents, which all conversations share."""

    def __init__(
        self,
        folder: Path,
        capacity: int = CAPACITY,
        models: Path | None = None,
        render: Renderer = _no_browser,
    ) -> None:
        self.index = Index(folder, capacity)
        self.meaning = MeaningSearch(self.index, models or folder)
        self._render = render
        self._readers: dict[str, Reader] = {}
        self._text_worker = Worker("text reader")
        self._document_worker = Worker("document reader", idle=20)
        self._table_worker = Worker("table reader")
        self.passwords: dict[str, str] = {}  # by path, as the person gave them; never stored
        self._unlocked: set[int] = set()  # documents whose text must not stay in the cache
        self._preparing: asyncio.Task[None] | None = None
        self._closed = False
        self._stored = capacity  # since the cache was pruned; the first write prunes it

    def register_reader(self, suffixes: Sequence[str], reader: Reader) -> None:
        """Have files with these suffixes (".mp3") turned into text by the app."""
        self._readers |= dict.fromkeys(suffixes, reader)

    async def read(
        self,
        source: str | Path,
        report: Report | None = None,
        *,
        asked: bool = True,
        figures: bool = True,
    ) -> Document:
        """Return the text of a file or page. `asked` says that the person gave the address.

        Without `figures`, pictures that stand beside text may be only named.
        """
        source = await asyncio.to_thread(sources.resolved, source)
        try:
            return await self._read(source, report, asked, figures)
        except IndexLost:
            return await self._read(source, report, asked, figures)

    async def read_details(self, path: Path) -> tuple[str, str]:
        """Return a file's text with its formulas and tracked changes, and what is unread."""
        job = (await self._job(path)).with_details()
        read: tuple[str, str] = await self._document_worker.call(
            f"{Job.__module__}:read_text", self.index, job
        )
        return read

    async def picture_text(self, path: str | Path, report: Report | None = None) -> str:
        """Recognise the text in a picture, on this computer. Nothing of it is kept."""
        real = await asyncio.to_thread(os.path.realpath, path)
        function = "desktop_agent.documents.parsing:picture_text"
        return str(await self._document_worker.call(function, real, report=report))

    async def query(self, path: Path, sql: str, report: Report | None = None) -> str:
        """Run a SELECT on a spreadsheet or CSV file. With no `sql`, describe its tables."""
        job, function = await self._job(path), "desktop_agent.documents.tables.query:query"
        return str(await self._table_worker.call(function, job.file, job.id, sql, report=report))

    async def agenda(self, path: Path, first: date, last: date) -> str:
        """List what a calendar file has on these days."""
        job, function = await self._job(path), "desktop_agent.documents.parsing:agenda"
        return str(await self._document_worker.call(function, job.file, first, last))

    async def load_file(
        self, path: str, status: os.stat_result, report: Report | None, *, figures: bool = True
    ) -> Record:
        """Index a file, unless this version is in the index already."""
        job = job_for(path, sources.stamp_of(status), self.passwords.get(path, ""), figures=figures)
        record = await self.cached_record(job.id)
        if record and not (record.provisional and figures):
            return _unless_refused(record)
        file = job.file
        if reader := self._readers.get(file.suffix):
            job = replace(job, content=Content([Section(await reader(Path(path), report))]))
        else:
            readers.check(file, status.st_size)
        if not readers.is_plain(file.suffix) and not job.content:
            job = await self._parsed(job, report)
        if record:
            await asyncio.to_thread(self.index.forget, [job.id])
        if file.password:
            self._unlocked.add(job.id)
        return _unless_refused(await self._store_one(job, status.st_size, report))

    async def load_page(
        self, address: str, report: Report | None, *, asked: bool
    ) -> tuple[str, Record]:
        """Fetch an address. The stamp finds this version again without the network."""
        import tempfile

        from desktop_agent.system.fetch import download

        with tempfile.TemporaryDirectory(prefix="desktop-agent-") as scratch:
            path = await asyncio.to_thread(Path(scratch, "page").resolve)
            answer = await download(address, path, asked=asked, limit=MAX_PAGE_BYTES, report=report)
            stamp = await asyncio.to_thread(lambda: _digest(path.read_bytes()))
            if record := await self.cached_record(document_id(address, stamp)):
                return stamp, _unless_refused(record)
            suffix = readers.suffix_for(answer.media_type, answer.name)
            name = sources.name_of(address)
            file = readers.File(str(path), name, suffix, answer.charset, address)
            job = await self._parsed(Job(document_id(address, stamp), address, file), report)
            if job.content and job.content.needs_scripts:
                # What scripts draw changes while the page's own bytes do not.
                content = await self._rendered(job, job.content, report, asked)
                stamp = _digest((content.text + content.unread).encode())
                job = replace(job, id=document_id(address, stamp), content=content)
            record = await self.cached_record(job.id) or await self._store_one(job, 0, report)
        return stamp, _unless_refused(record)

    async def load_files(self, stamps: Mapping[str, str], report: Report) -> dict[str, Record]:
        """Index many files, given by path with their stamps. A refusal is in its record."""

        def split_cached() -> tuple[dict[str, Record], list[Job]]:
            jobs = [job_for(path, stamp, figures=False) for path, stamp in stamps.items()]
            known = self.index.records([job.id for job in jobs])
            records = {job.source: known[job.id] for job in jobs if job.id in known}
            return records, [job for job in jobs if job.id not in known]

        records, jobs = await asyncio.to_thread(split_cached)
        done = 0
        while done < len(jobs):
            report(Progress("Reading files", done, len(jobs)))
            # Text goes in batches; a document goes alone, so that a crash names its cause.
            batch = [jobs[done]]
            for job in jobs[done + 1 : done + _BATCH]:
                if not (
                    readers.is_plain(job.file.suffix) and readers.is_plain(batch[0].file.suffix)
                ):
                    break
                batch.append(job)
            try:
                stored = await self._store(self._document_worker, batch, None)
            except IndexLost:
                raise
            except Problem as problem:
                if len(batch) > 1:
                    raise
                stored = [Record(batch[0].id, error=f"{batch[0].file.name}: {problem}")]
            records |= {job.source: record for job, record in zip(batch, stored, strict=True)}
            done += len(batch)
        return records

    async def cached_record(self, document: int) -> Record | None:
        return (await asyncio.to_thread(self.index.records, [document])).get(document)

    async def close(self) -> None:
        self._closed = True
        if self._preparing:
            self._preparing.cancel()
            await asyncio.wait([self._preparing])
        await self.meaning.close()
        await self._text_worker.close()
        await self._document_worker.close()
        await self._table_worker.close()
        if self._unlocked:
            with suppress(Problem):
                await asyncio.to_thread(self.index.forget, self._unlocked, traceless=True)

    async def _job(self, path: Path) -> Job:
        status = await asyncio.to_thread(sources.stat_file, name := str(path))
        return job_for(name, sources.stamp_of(status), self.passwords.get(name, ""))

    async def _read(
        self, source: str, report: Report | None, asked: bool, figures: bool
    ) -> Document:
        if sources.is_address(source):
            _, record = await self.load_page(source, report, asked=asked)
        else:
            status = await asyncio.to_thread(sources.stat_file, source)
            record = await self.load_file(source, status, report, figures=figures)
        text = await asyncio.to_thread(self.index.text, record.id)
        return Document(source, sources.name_of(source), text, record.tokens, record.unread)

    async def _rendered(
        self, job: Job, plain: Content, report: Report | None, asked: bool
    ) -> Content:
        """A page as a browser shows it; or else as it is without scripts, saying why."""
        try:
            html = await self._render(job.source, asked)
        except Problem as problem:
            why = f"Parts that scripts draw are unread. {problem} {plain.unread}"
            return replace(plain, unread=why.strip())
        await asyncio.to_thread(Path(job.file.path).write_text, html, "utf-8-sig", "replace")
        drawn = replace(job, file=replace(job.file, charset="utf-8"), content=None)
        return (await self._parsed(drawn, report)).content or plain

    async def _parsed(self, job: Job, report: Report | None) -> Job:
        """Parse a job's file in one child process, while the other loads the tokenizer."""
        if not self._preparing or self._preparing.done():
            # In a task of its own: to cancel it with the parse would end that child too.
            self._preparing = asyncio.create_task(self._prepare())
        content = await self._document_worker.call(
            f"{Job.__module__}:parse", self.index, job, report=report
        )
        return replace(job, content=content)

    async def _store_one(self, job: Job, file_size: int, report: Report | None) -> Record:
        size = job.content.size if job.content else file_size
        worker = self._text_worker if size <= _QUICK_BYTES else self._document_worker
        return (await self._store(worker, [job], report))[0]

    async def _prepare(self) -> None:
        with suppress(Problem, OSError):  # the call that needs the child reports it
            await self._text_worker.call(f"{_INDEXING}:prepare")

    async def _store(self, worker: Worker, jobs: list[Job], report: Report | None) -> list[Record]:
        if self._closed:  # the rest of a folder must not start a child again
            raise Problem("The app is closing.")
        records: list[Record] = await worker.call(
            f"{_INDEXING}:store", self.index, jobs, report=report
        )
        self._stored += sum(4 * record.tokens for record in records)
        if self._stored >= self.index.capacity // 20:
            self._stored = 0
            await asyncio.to_thread(self.index.prune)
        return records


def _unless_refused(record: Record) -> Record:
    if record.error:
        raise Problem(record.error)
    return record


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
