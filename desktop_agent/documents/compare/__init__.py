"""Compares two versions of a document by meaning. The other modules run only in its worker."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import replace

from desktop_agent.core.documents import LARGEST_COMPARED, TOO_LARGE, DocumentDiff, Versions
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Change
from desktop_agent.documents.timed_worker import TimedWorker

MOST_SECONDS = 30  # for one document
_REMEMBERED = 24


class Comparer:
    def __init__(self) -> None:
        self._worker = TimedWorker("comparison", idle=20, seconds=MOST_SECONDS)
        self._known: dict[tuple[str, bytes], DocumentDiff] = {}

    async def compared(self, changes: Sequence[Change]) -> tuple[Change, ...]:
        """These changes, with a `document` in place of any `versions`. It raises no `Problem`."""
        return tuple(
            [
                replace(c, versions=None, document=await self._compare(c.path, c.versions))
                if c.versions
                else c
                for c in changes
            ]
        )

    async def close(self) -> None:
        await self._worker.close()

    async def _compare(self, path: str, versions: Versions) -> DocumentDiff:
        if versions.missing:
            return DocumentDiff(problem=versions.missing)
        if max(len(versions.before or b""), len(versions.after or b"")) > LARGEST_COMPARED:
            return DocumentDiff(problem=TOO_LARGE)
        key = path.rpartition("/")[2], await asyncio.to_thread(_digest, versions)
        if key not in self._known:
            try:
                diff = await self._worker.call(f"{__name__}.documents:compare", key[0], versions)
            except TimeoutError:
                return DocumentDiff(problem="It takes too long to compare.")
            except Problem as problem:
                return DocumentDiff(problem=str(problem))
            self._known = dict([*self._known.items(), (key, diff)][-_REMEMBERED:])
        return self._known[key]


def _digest(versions: Versions) -> bytes:
    sides = versions.before, versions.after
    return b"".join(b"-" if data is None else hashlib.sha256(data).digest() for data in sides)
