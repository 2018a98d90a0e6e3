"""Noticing changes on disk, so that the sidebar is current and the next request is quick."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import aclosing, suppress
from importlib import import_module

from desktop_agent.memory.held import Held, Scan

# Watches are a scarce resource of the system. Requests see changes in further folders anyway.
MAX_WATCHES = 2000


async def follow(
    helds: Collection[Held], moved: asyncio.Event, refresh: Callable[[], Awaitable[None]]
) -> None:
    """Call `refresh` whenever something that is held may have changed. `helds` is a live view."""
    watched: tuple[frozenset[str], frozenset[str]] | None = None
    task: asyncio.Task[None] | None = None
    try:
        await refresh()
        while True:
            moved.clear()
            wanted = await asyncio.to_thread(_places, list(helds))
            if wanted != watched or (task and task.done()):
                await _end(task)
                watched = wanted
                task = asyncio.create_task(_watch(*wanted, refresh)) if wanted[0] else None
            await moved.wait()
    finally:
        await _end(task)


def _places(helds: list[Held]) -> tuple[frozenset[str], frozenset[str]]:
    """The sources on disk, and the folders of which every entry matters."""
    inner: list[str] = []
    for held in helds:
        if (holding := held.holding) and isinstance(holding.version, Scan):
            inner += [held.source, *holding.version.folders]
    on_disk = frozenset(held.source for held in helds if held.kind != "page")
    return on_disk, frozenset(inner[:MAX_WATCHES])


async def _watch(
    sources: frozenset[str], folders: frozenset[str], refresh: Callable[[], Awaitable[None]]
) -> None:
    watchfiles = await asyncio.to_thread(import_module, "watchfiles")
    # Editors save by replacing a file, so it is the folder around it that is watched.
    around = {os.path.dirname(source) for source in sources}
    places = await asyncio.to_thread(lambda: list(filter(os.path.isdir, around | folders)))
    if not places:
        return
    changes = watchfiles.awatch(
        *places,
        watch_filter=lambda _, path: path in sources or os.path.dirname(path) in folders,
        step=200,
        rust_timeout=0,
        recursive=False,
        ignore_permission_denied=True,
    )
    with suppress(OSError, RuntimeError):  # out of watches, or a folder has just gone
        async with aclosing(changes):
            async for _ in changes:
                await refresh()


async def _end(task: asyncio.Task[None] | None) -> None:
    if task:
        task.cancel()
        await asyncio.wait([task])
