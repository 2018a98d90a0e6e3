"""Blocking work that must not be left half done."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def to_the_end(
    work: Callable[..., T], *arguments: object, cancelled: Callable[[], object] = lambda: None
) -> T:
    """Run in a thread. Cancelling calls `cancelled`, and still waits for the work to end."""
    future = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        cancelled()
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()  # the cancellation is what the caller hears of
        raise
