"""Fetching an embedded model. Runs in a worker."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.models.runtime.catalogue import CatalogueEntry
from desktop_agent.system.downloads import DownloadRefused, download

_COMPANIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")


def install(entry: CatalogueEntry, address: str, other: CatalogueEntry) -> Iterator[Progress]:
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
            yield from _fetch(entry, address, source)
            shutil.rmtree(source)
    except DownloadRefused as refusal:
        raise Problem(
            f"The download of {entry.title} was refused (HTTP {refusal.status}); "
            f"try {other.title} ({other.name}) instead.",
            fix=Fix.MODEL,
        ) from None
    finally:
        lock.release()


def install_vision(entry: CatalogueEntry, address: str) -> Iterator[Progress]:
    """Leave the model's vision file beside it."""
    ((file, sha256),) = entry.vision.items()
    with FileLock(entry.path.with_name("lock")):
        title = f"the vision file of {entry.title}"
        yield from download(f"{address}/{file}", entry.vision_path, title, sha256)


def _fetch(entry: CatalogueEntry, address: str, source: Path) -> Iterator[Progress]:
    weights = [source / Path(file).name for file in entry.files]
    before = 0
    for target, (file, sha256) in zip(weights, entry.files.items(), strict=True):
        # Converted weights take three to six tenths as much again, until the download is deleted.
        spare = entry.size * (3 if entry.quantize == "Q4_0" else 6) // 10 if entry.quantize else 0
        for step in download(f"{address}/{file}", target, entry.title, sha256, spare):
            yield replace(step, done=before + step.done, total=entry.size) if weights[1:] else step
        before += target.stat().st_size
    if not entry.quantize:
        weights[0].replace(entry.path)
        return
    from desktop_agent.models.runtime.convert import convert

    for name in (*_COMPANIONS, *entry.companions):
        list(download(f"{address}/{name}", source / name, entry.title))
    converted = source / "converted.gguf"
    for done, total in convert(weights, converted, entry.quantize):
        yield Progress(f"Preparing {entry.title}", done, total)
    converted.replace(entry.path)
