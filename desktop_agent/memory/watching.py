"""Noticing changes on disk, so that the sidebar is current and the next request is quick."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from desktop_agent.memory.entry import MemoryEntry
from desktop_agent.memory.folder_scan import Scan

# Watches are scarce, and setting them up holds the GIL. Requests see all changes regardless.
MAX_WATCHES = 300


async def watch_entries(
    entries: Collection[MemoryEntry],
    sources_changed: asyncio.Event,
    refresh: Callable[[], Awaitable[None]],
) -> None:
    """Call `refresh` whenever an entry may have changed on disk. `entries` is a live view."""
    watched: tuple[frozenset[str], frozenset[str]] | None = None
    task: asyncio.Task[None] | None = None
    try:
        await refresh()
        while True:
            sources_changed.clear()
            wanted = await asyncio.to_thread(_paths_to_watch, list(entries))
            if wanted != watched:
                await _end(task)
                watched = wanted
                task = asyncio.create_task(_watch(*wanted, refresh)) if wanted[0] else None
            await sources_changed.wait()
    finally:
        await _end(task)


def _paths_to_watch(entries: list[MemoryEntry]) -> tuple[frozenset[str], frozenset[str]]:
    """The sources on disk, and the folders of which every entry matters."""
    inner: list[str] = []
    for entry in entries:
        if (content := entry.content) and isinstance(content.version, Scan):
            inner += content.version.folders
    on_disk = frozenset(entry.source for entry in entries if entry.kind != "page")
    return on_disk, frozenset(inner[:MAX_WATCHES])


async def _watch(
    sources: frozenset[str], folders: frozenset[str], refresh: Callable[[], Awaitable[None]]
) -> None:
    loop = asyncio.get_running_loop()
    changed = asyncio.Event()
    stop = threading.Event()

    def listen() -> None:
        from watchfiles import watch

        # Editors save by replacing a file, so it is the folder around it that is watched.
        around = {os.path.dirname(source) for source in sources}
        changes = watch(
            *filter(os.path.isdir, around | folders),
            watch_filter=lambda _, path: path in sources or os.path.dirname(path) in folders,
            step=100,
            stop_event=stop,
            rust_timeout=0,
            recursive=False,
            ignore_permission_denied=True,
        )
        with suppress(OSError, RuntimeError):  # out of watches, or a folder has just gone
            for _ in changes:
                loop.call_soon_threadsafe(changed.set)

    # Not `awatch`: it sets up its watches on the event loop, and its thread outlives a cancel.
    thread = threading.Thread(target=listen, name="memory watcher", daemon=True)
    thread.start()
    try:
        while await changed.wait():
            changed.clear()
            start = time.monotonic()
            await refresh()
            # A log that keeps growing must not keep a core busy.
            await asyncio.sleep(min(30, 4 * (time.monotonic() - start)))
    finally:
        stop.set()
        await asyncio.to_thread(thread.join)


async def _end(task: asyncio.Task[None] | None) -> None:
    if task:
        task.cancel()
        await asyncio.wait([task])
