"""The embedding model: IBM's Granite Embedding 97M Multilingual R2, under Apache 2.0."""

import os
from collections.abc import Iterator
from pathlib import Path

from desktop_agent.core.protocols import Progress

# With another model, raise the number in `index.FILE_NAME`.
NAME = "granite-embedding-97m-multilingual-r2"
MEGABYTES = 220
_TITLE = "the search model"
_REVISION = "d0638e6c9b1f30388df3fd3187951b547c422883"
_SHA256 = {
    "config.json": "de948b0bdc6f356afad7a84b276d8dd7e7fe10fb9add1bb5e610621c28e41ebc",
    "tokenizer.json": "4f2842d568e2724370aec203652a42ac783c7937f8347a1a2cc7506d71f1582f",
    "model.safetensors": "f3ea88b230492811046145513710e76b4cc8c2ad49e8708da0e7247e548903be",
}


def is_downloaded(folder: Path) -> bool:
    return all((folder / name).exists() for name in _SHA256)


def fetch(folder: Path) -> Iterator[Progress]:
    """Download those of its files that are missing. For a child process."""
    if is_downloaded(folder):
        return
    from filelock import FileLock

    from desktop_agent.system.downloads import DownloadRefused, download

    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    source = f"{hub}/ibm-granite/{NAME}/resolve"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        for name, sha256 in _SHA256.items():
            try:
                yield from download(f"{source}/{_REVISION}/{name}", folder / name, _TITLE, sha256)
            except DownloadRefused:  # a mirror may hold the newest revision alone
                yield from download(f"{source}/main/{name}", folder / name, _TITLE, sha256)
