"""Fetching an embedded model. Runs in a worker."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.models.runtime.catalogue import CatalogueEntry
from desktop_agent.system.downloads import DownloadRefused, download

_COMPANIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")


def install(entry: CatalogueEntry, hub: str, other: CatalogueEntry) -> Iterator[Progress]:
    """Leave the model at its path, whole or not at all. If it is refused, suggest `other`."""
    source = entry.path.parent / "source"
    source.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(source.with_name("lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        yield Progress(f"Waiting for another download of {entry.title}")
        lock.acquire()
    try:
        if not entry.installed:
            yield from _fetch(entry, f"{hub}/{entry.repository}/resolve/{entry.revision}", source)
            shutil.rmtree(source)
    except DownloadRefused as refusal:
        raise Problem(
            f"The download of {entry.title} was refused (HTTP {refusal.status}); "
            f"try {other.title} ({other.name}) instead.",
            fix=Fix.MODEL,
        ) from None
    finally:
        lock.release()


def _fetch(entry: CatalogueEntry, address: str, source: Path) -> Iterator[Progress]:
    weights = source / Path(entry.file).name
    # Converted weights take up to about half as much again, until the download is deleted.
    spare = entry.size * 6 // 10 if entry.quantize else 0
    yield from download(f"{address}/{entry.file}", weights, entry.title, entry.sha256, spare)
    if entry.quantize:
        from desktop_agent.models.runtime.convert import convert

        for name in _COMPANIONS:
            list(download(f"{address}/{name}", source / name, entry.title))
        converted = source / "converted.gguf"
        for done, total in convert(weights, converted, entry.quantize):
            yield Progress(f"Preparing {entry.title}", done, total)
        weights = converted
    weights.replace(entry.path)
