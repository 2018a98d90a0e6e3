"""Large downloads that resume and are checked. They block, so run them in a `Worker`."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.core.text import size_text

_BLOCK = 1 << 20
_REPORT_EVERY = 0.1  # seconds


class DownloadRefused(Problem):
    """The server will not hand the file out, however often it is asked."""

    def __init__(self, sentence: str, status: int = 0) -> None:  # pickle gives only the sentence
        super().__init__(sentence)
        self.status = status


def download(
    url: str, target: Path, title: str, sha256: str = "", spare: int = 0
) -> Iterator[Progress]:
    """Fetch `url` to `target`, which appears only when it is whole, leaving `spare` bytes free."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _client(url) as client:
            head = _checked(client.head(url), title)
            size = int(head.headers.get("content-length", 0))
            part = _part_file(target, f"{head.headers.get('etag')} {size}")
            _need_room(part, size + spare, title)
            if not size or part.stat().st_size < size:
                yield from _paced(_transfer(client, url, part, size, title))
    except (httpx2.HTTPError, httpx2.InvalidURL):
        sentence = f"{title} could not be downloaded from {urlsplit(url).hostname}"
        raise Problem(f"{sentence}; check the network and try again.", fix=Fix.RETRY) from None
    yield from _paced(_verify(part, size, sha256 or _published_hash(head), title))
    part.replace(target)


def _client(url: str) -> httpx2.Client:
    return httpx2.Client(
        follow_redirects=True,
        timeout=httpx2.Timeout(120, connect=15),
        headers={"accept-encoding": "identity"},  # so that sizes and ranges count the file's bytes
        trust_env=urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"),
    )


def _checked(response: httpx2.Response, title: str) -> httpx2.Response:
    if response.is_client_error and response.status_code not in (408, 429):
        status = response.status_code
        raise DownloadRefused(f"The download of {title} was refused (HTTP {status}).", status)
    if not response.is_success:
        sentence = (
            f"The server of {title} is failing (HTTP {response.status_code}); try again later."
        )
        raise Problem(sentence, fix=Fix.RETRY)
    return response


def _part_file(target: Path, version: str) -> Path:
    """Named for the file's version, so that bytes of two versions are never joined."""
    part = target.with_name(
        f"{target.name}.{hashlib.sha256(version.encode()).hexdigest()[:8]}.part"
    )
    for other in target.parent.glob("*.part"):
        if other != part and other.name.rsplit(".", 2)[0] == target.name:
            other.unlink()
    part.touch()
    return part


def _need_room(part: Path, size: int, title: str) -> None:
    needed, free = size - part.stat().st_size, shutil.disk_usage(part.parent).free
    if needed > free:
        sizes = f"{needed / 1e9:.1f} GB of disk space, and {free / 1e9:.1f} GB is free"
        raise Problem(f"{title} needs {sizes}.", fix=Fix.RETRY)


def _transfer(
    client: httpx2.Client, url: str, part: Path, size: int, title: str
) -> Iterator[Progress]:
    amount = f" ({size_text(size)})" if size >= 10**6 else ""
    have = part.stat().st_size if size else 0
    with client.stream("GET", url, headers={"range": f"bytes={have}-"} if have else {}) as response:
        resumed = _checked(response, title).status_code == httpx2.codes.PARTIAL_CONTENT
        with part.open("ab" if resumed else "wb") as file:
            for block in response.iter_bytes():
                file.write(block)
                yield Progress(f"Downloading {title}{amount}", file.tell(), size)
            file.flush()
            os.fsync(file.fileno())


def _published_hash(head: httpx2.Response) -> str:
    """Hugging Face gives the SHA-256 of a large file as it redirects to it."""
    tags = (response.headers.get("x-linked-etag", "") for response in (*head.history, head))
    found = re.search(r"\b[0-9a-f]{64}\b", " ".join(tags))
    return found[0] if found else ""


def _verify(part: Path, size: int, sha256: str, title: str) -> Iterator[Progress]:
    digest = hashlib.sha256()
    with part.open("rb") as file:
        while sha256 and (block := file.read(_BLOCK)):
            digest.update(block)
            yield Progress(f"Checking {title}", file.tell(), size)
    if (sha256 and digest.hexdigest() != sha256) or (size and part.stat().st_size != size):
        part.unlink()
        raise Problem(f"The download of {title} arrived damaged; try again.", fix=Fix.RETRY)


def _paced(steps: Iterator[Progress]) -> Iterator[Progress]:
    due = 0.0
    for step in steps:
        if (now := time.monotonic()) >= due or step.done == step.total:
            due = now + _REPORT_EVERY
            yield step
