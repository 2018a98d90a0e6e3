"""Draws the pages, slides and sheets of files. The other modules here run only in its worker."""

import asyncio
from typing import Any

from desktop_agent.core.documents import Cell, Found, Outline
from desktop_agent.core.errors import Problem
from desktop_agent.system.worker import Worker

MOST_SECONDS = 90


class Pages:
    """Pages count from 1, and pictures are PNG. Each call raises `Problem` for a bad file."""

    def __init__(self) -> None:
        self._worker = Worker("page viewer", idle=45)
        self._turn = asyncio.Lock()  # so that waiting does not count against the limit
        self._holds_files = False

    async def outline(self, path: str) -> Outline:
        outline: Outline = await self._run("call", path, "outline")
        return outline

    async def picture(self, path: str, page: int, width: int, sheet: str = "") -> bytes:
        """In a workbook `page` is the first row."""
        return bytes(await self._run("call", path, "png", page, width, sheet))

    async def chart(self, path: str, sheet: str, number: int, width: int) -> bytes:
        return bytes(await self._run("call", path, "chart", sheet, number, width))

    async def text(self, path: str, page: int, sheet: str = "") -> str:
        return str(await self._run("call", path, "text", page, sheet))

    async def rows(self, path: str, sheet: str, numbers: range) -> list[dict[int, Cell]]:
        return list(await self._run("call", path, "rows", sheet, numbers))

    async def find(self, path: str, words: str, after: int = 0, skip: int = 0) -> Found | None:
        found: Found | None = await self._run("call", path, "find", words, after, skip)
        return found

    async def find_cell(
        self, path: str, words: str, sheet: str, cell: str
    ) -> tuple[str, str] | None:
        """The sheet and address of the next cell after this one that holds the words."""
        found: tuple[str, str] | None = await self._run(
            "call", path, "find_cell", words, sheet, cell
        )
        return found

    async def let_go(self) -> None:
        """Close the files that were kept open for the next page."""
        if self._holds_files:
            await self._run("let_go")

    async def close(self) -> None:
        await self._worker.close()
        async with self._turn:  # a call under way may have been starting or ending the worker
            await self._worker.close()

    async def _run(self, function: str, *args: object) -> Any:
        self._holds_files = function == "call"
        try:
            async with self._turn, asyncio.timeout(MOST_SECONDS):
                return await self._worker.call(f"{__name__}.rendering:{function}", *args)
        except TimeoutError:
            raise Problem("This file takes too long to draw.") from None
