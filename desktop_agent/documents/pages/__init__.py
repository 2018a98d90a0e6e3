"""Draws the pages, slides and sheets of files. The other modules here run only in its worker."""

from collections.abc import Mapping
from typing import Any

from desktop_agent.core.documents import Cell, Found, Outline
from desktop_agent.core.errors import Problem
from desktop_agent.documents.timed_worker import TimedWorker

MOST_SECONDS = 90


class Pages:
    """Pages count from 1, and pictures are PNG. Each call raises `Problem` for a bad file."""

    def __init__(self, passwords: Mapping[str, str]) -> None:
        self._passwords = passwords  # of PDFs, by path
        self._worker = TimedWorker("page viewer", idle=45, seconds=MOST_SECONDS)

    async def outline(self, path: str) -> Outline:
        outline: Outline = await self._ask(path, "outline")
        return outline

    async def picture(self, path: str, page: int, width: int, sheet: str = "") -> bytes:
        """In a workbook `page` is the first row."""
        return bytes(await self._ask(path, "png", page, width, sheet))

    async def chart(self, path: str, sheet: str, number: int, width: int) -> bytes:
        return bytes(await self._ask(path, "chart", sheet, number, width))

    async def text(self, path: str, page: int, sheet: str = "") -> str:
        return str(await self._ask(path, "text", page, sheet))

    async def rows(self, path: str, sheet: str, numbers: range) -> list[dict[int, Cell]]:
        return list(await self._ask(path, "rows", sheet, numbers))

    async def find(self, path: str, words: str, after: int = 0, skip: int = 0) -> Found | None:
        found: Found | None = await self._ask(path, "find", words, after, skip)
        return found

    async def find_cell(
        self, path: str, words: str, sheet: str, cell: str
    ) -> tuple[str, str] | None:
        """The sheet and address of the next cell after this one that holds the words."""
        found: tuple[str, str] | None = await self._ask(path, "find_cell", words, sheet, cell)
        return found

    async def let_go(self) -> None:
        """Close the files that were kept open for the next page, and free their memory."""
        await self._worker.rest()

    async def close(self) -> None:
        await self._worker.close()

    async def _ask(self, path: str, method: str, *args: object) -> Any:
        function, password = f"{__name__}.rendering:call", self._passwords.get(path, "")
        try:
            return await self._worker.call(function, path, password, method, *args)
        except TimeoutError:
            raise Problem("This file takes too long to draw.") from None
