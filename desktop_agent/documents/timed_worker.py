"""A worker whose calls have a time limit, and which can be closed in the middle of one."""

import asyncio
from typing import Any

from desktop_agent.system.worker import Worker


class TimedWorker:
    def __init__(self, name: str, *, idle: float, seconds: float) -> None:
        self._worker = Worker(name, idle)
        self._seconds = seconds
        self._turn = asyncio.Lock()  # so that waiting does not count against the limit
        self._limit: asyncio.Timeout | None = None
        self._closed = False

    async def call(self, function: str, *args: object) -> Any:
        """Raises `TimeoutError` past the limit, and once it is closed."""
        async with self._turn:
            if self._closed:
                raise TimeoutError
            try:
                async with asyncio.timeout(self._seconds) as self._limit:
                    return await self._worker.call(function, *args)
            finally:
                self._limit = None

    async def rest(self) -> None:
        """End the process once it is free. The next call starts another."""
        async with self._turn:
            await self._worker.close()

    async def close(self) -> None:
        self._closed = True
        if self._limit and not self._limit.expired():
            self._limit.reschedule(0)
        await self.rest()
