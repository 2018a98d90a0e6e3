"""Deletes a conversation, with all that was kept for it."""

import asyncio
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from desktop_agent.app.services import Services
from desktop_agent.core.errors import Problem
from desktop_agent.documents.pictures import sharp_copy
from desktop_agent.memory.entry import MemoryEntry, restore_entries
from desktop_agent.memory.index import Index, IndexLost, document_id
from desktop_agent.workspace import output


async def delete_conversation(services: Services, id: str, uploads: Path) -> None:
    """Its messages, command logs, pictures, uploads, parsed text and Undo go."""
    logs = await services.history.logs(id)
    if (await services.history.state(id)).schedule:
        await asyncio.to_thread(services.schedules.forget, id)
    media = await services.history.delete(id)
    await asyncio.to_thread(_remove_files, services, id, uploads, media, logs)
    remembered = restore_entries(await services.history.memory_entries())
    try:
        await asyncio.to_thread(_clear_cache, services.library.index, remembered)
    finally:
        await services.changes.forget(id)


def _remove_files(
    services: Services, id: str, uploads: Path, media: set[str], logs: set[int]
) -> None:
    with suppress(OSError):
        services.lock_file(id).unlink()
    shutil.rmtree(uploads, ignore_errors=True)
    output.erase(services.home / "logs", logs)
    own = services.home / "media"
    for path in map(Path, media):
        if own in path.parents:  # the others are the person's files
            with suppress(OSError):
                sharp_copy(path).unlink(missing_ok=True)
                path.unlink()
                if path.parent != own:
                    path.parent.rmdir()


def _clear_cache(index: Index, remembered: Sequence[MemoryEntry]) -> None:
    """Keep only what a conversation has in memory. The cache does not know who read the rest."""
    if any(index.folder.glob("index*")):
        with suppress(IndexLost):  # it was damaged, and is gone
            index.keep_only({source for entry in remembered for source in _sources(entry)})


def _sources(entry: MemoryEntry) -> Iterator[int]:
    if entry.kind == "folder":
        with suppress(OSError, Problem):
            yield from map(document_id, entry.scanner.scan().stamps)
    else:
        yield document_id(entry.source, entry.stamp if entry.kind == "page" else "")
