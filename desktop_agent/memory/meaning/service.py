"""Runs search by meaning for all conversations: the download, the indexing and the questions."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.protocols import Progress
from desktop_agent.memory.index import Index, IndexLost
from desktop_agent.memory.meaning import model
from desktop_agent.memory.records import Near
from desktop_agent.system.libraries import Libraries
from desktop_agent.system.worker import Worker

TOKENIZER = Libraries("meaning", "the search model's tokenizer")
INDEXING = "Indexing by meaning"
_VECTORS = "desktop_agent.memory.meaning.vectors"
_KEPT_ANSWERS = 8
_NEAREST = 16


class MeaningSearch:
    """While it is off, not ready or failing, it finds nothing, and words alone are searched."""

    def __init__(self, index: Index, models: Path) -> None:
        self.on = False
        self.progress: Progress | None = None
        self.error = ""
        self.listeners: list[Callable[[], None]] = []  # told when one of these three changes
        self._index = index
        self._folder = models / model.NAME
        self._worker = Worker("search model", idle=120, libraries=[TOKENIZER])
        self._queue: dict[object, tuple[int, ...]] = {}  # documents by owner; the last go first
        self._answers: dict[tuple[tuple[int, ...], str], Near] = {}
        self._task: asyncio.Task[None] | None = None

    @property
    def status(self) -> str:
        """A line on what it is doing or lacks; empty when it is off or up to date."""
        if self.error:
            return f"Only words are searched, as search by meaning failed. {self.error}"
        if not (progress := self.progress):
            return ""
        share = f" {100 * progress.done // progress.total}%" if progress.total else ""
        return f"{progress.text}…{share}"

    @property
    def is_behind(self) -> bool:
        """Whether it is on, but may not have seen every passage."""
        return self.on and bool(self._queue or self.error)

    def switch(self, on: bool) -> None:
        """Turn it on or off. Turning it on also tries again after a failure."""
        self.on, self.error = on, ""
        self._answers.clear()
        if on:
            self._start()
        elif self._task:
            self._task.cancel()
            self._task = None
        self._report(self.progress if on else None)

    def queue(self, owner: object, ids: tuple[int, ...]) -> None:
        """Have these documents indexed in the background, in place of the owner's earlier ones."""
        self._queue.pop(owner, None)
        if ids:
            self._queue[owner] = ids
            self._start()

    async def nearest(self, ids: tuple[int, ...], question: str) -> Near:
        """The nearest passages among those indexed so far."""
        if not (self.on and ids and question.strip()) or self.error:
            return ()
        # Each step of a turn asks again, and other passages each time would swell the prompt.
        if (key := (ids, question)) in self._answers:
            return self._answers[key]
        found: Near = ()
        if await asyncio.to_thread(self._is_installed):
            try:
                arguments = (self._index, self._folder, ids, question, self._trusted(ids))
                found = await self._worker.call(f"{_VECTORS}:nearest", *arguments)
            except IndexLost:
                raise
            except Problem as problem:
                self._fail(problem)
        self._answers = dict([*self._answers.items(), (key, found)][-_KEPT_ANSWERS:])
        return found

    async def wait(self) -> None:
        """Wait until all that is queued is indexed. Cancelling this does not stop the work."""
        while self._task and not self._task.done():
            await asyncio.wait([self._task])

    async def close(self) -> None:
        self.on = False
        if self._task:
            self._task.cancel()
        await self.wait()
        await self._worker.close()

    def _trusted(self, ids: tuple[int, ...]) -> int:
        """How many to find. The nearest of a small part must not crowd out what words find."""
        if ids in self._queue.values() and (progress := self.progress) and progress.total:
            return max(_NEAREST * progress.done // progress.total, 1)
        return _NEAREST

    def _is_installed(self) -> bool:
        return model.is_downloaded(self._folder) and TOKENIZER.folder().is_dir()

    def _start(self) -> None:
        if self.on and not self.error and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        try:
            if not await asyncio.to_thread(self._is_installed):
                await self._worker.call(
                    f"{model.__name__}:fetch", self._folder, report=self._report
                )
            while self._queue:
                await self._index_more(*next(reversed(self._queue.items())))
        except (Problem, OSError) as error:
            self._fail(as_problem(error))
        else:
            self._report(None)

    async def _index_more(self, owner: object, ids: tuple[int, ...]) -> None:
        done = total = 0
        with suppress(IndexLost):  # its owner reads the documents again, and queues them anew
            arguments = (self._index, self._folder, ids)
            done, total = await self._worker.call(f"{_VECTORS}:embed_more", *arguments)
        if done < total:
            self._report(Progress(INDEXING, done, total))
        else:
            self._answers.clear()
            if self._queue.get(owner) == ids:
                del self._queue[owner]

    def _fail(self, problem: Problem) -> None:
        self.error = str(problem)
        self._report(None)

    def _report(self, progress: Progress | None) -> None:
        self.progress = progress
        for listener in tuple(self.listeners):
            listener()
