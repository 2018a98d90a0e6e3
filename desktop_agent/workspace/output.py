"""What a command prints: a capped log on disk, an excerpt for the model, a live feed."""

import asyncio
import codecs
import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Lock

from desktop_agent.core.errors import Problem
from desktop_agent.core.masks import CONTEXT, Mask, unmasked
from desktop_agent.system.paths import private_folder
from desktop_agent.system.text import decode

Show = Callable[[str, bool], None]  # text, and whether it is stderr

LOG_HEAD, LOG_TAIL = 16 << 20, 256 << 10  # bytes
KEPT_LOGS, KEPT_BYTES = 100, 64 << 20
EXCERPT_HEAD, EXCERPT_TAIL = 4000, 8000  # bytes
PAGE = 16_000  # characters
LIVE_BYTES, LIVE_SECONDS = 8192, 0.05

_CONTROLS = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)
_LOG_NAME = re.compile(r"\d+\.log")
_LAST_WIDE = re.compile(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z")  # a character that may be cut
_REST_OF_WIDE = re.compile(rb"\A[\x80-\xbf]{1,3}")
_CURSOR_MOVE = re.compile(rb"\x1b\[[\d;]*H")


def plain(data: bytes | bytearray) -> str:
    """Output as a terminal would leave it: no colours, and a progress bar's last state."""
    lines = _CONTROLS.sub("", _decoded(bytes(data))).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _decoded(data: bytes) -> str:
    """Lines of UTF-8 as they are, and the others as a file of them would be read. Blocking."""
    if _is_utf8(data):
        return data.decode()
    lines = data.split(b"\n")
    others = [line for line in lines if line.isascii() or not _is_utf8(line)]
    try:
        guess = decode(b"\n".join(others))
    except Problem:  # binary
        return data.decode(errors="replace")
    if len(others) == len(lines):
        return guess.text
    return "\n".join(
        line.decode("utf-8" if _is_utf8(line) else guess.encoding, "replace") for line in lines
    )


def _is_utf8(data: bytes) -> bool:
    return len(data.decode(errors="ignore").encode()) == len(data)


def _part(data: bytes, start: int, end: int, mask: Mask) -> str:
    """`data[start:end]` as plain text, masked also where a secret lies across one of its ends."""
    before, after = data[max(start - CONTEXT, 0) : start], data[end : end + CONTEXT]
    beside = (_CONTROLS.sub("", side.decode(errors="ignore")) for side in (before, after))
    return mask(plain(data[start:end]), *beside)


class CommandLog:
    """One command's output. Creating one blocks; `add` may be called from any thread."""

    def __init__(self, folder: Path) -> None:
        names = os.listdir(private_folder(folder))
        older = sorted(int(name[:-4]) for name in names if _LOG_NAME.fullmatch(name))
        for number in count(max(older, default=0) + 1):
            with suppress(FileExistsError):
                self._file = (folder / f"{number}.log").open("xb", buffering=0)
                break
        self.number = number
        self.older = older
        self.last_output = time.monotonic()
        self._lock = Lock()
        self._head, self._tail = b"", bytearray()
        self._size = self._lines = 0

    def add(self, data: bytes) -> None:
        with self._lock:
            if self._size < LOG_HEAD:
                with suppress(OSError, ValueError):  # a full disk must not stall the command
                    self._file.write(data[: LOG_HEAD - self._size])
            self._head += data[: EXCERPT_HEAD + CONTEXT - len(self._head)]
            self._tail += data
            del self._tail[:-LOG_TAIL]
            self._size += len(data)
            self._lines += data.count(b"\n")
            self.last_output = time.monotonic()

    def note(self, sentence: str) -> None:
        start = "" if not self._tail or self._tail.endswith(b"\n") else "\n"
        self.add(f"{start}[{sentence}]\n".encode())

    @property
    def asks(self) -> bool:
        """Whether the output ends like a question, and is not a full-screen program's."""
        with self._lock:
            end = bytes(self._tail[-4000:])
        unfinished = end[-1:] not in (b"", b"\n") or end.rstrip().endswith((b":", b"?", b"]", b")"))
        return unfinished and not _CURSOR_MOVE.search(end)

    @property
    def ends_in_prompt(self) -> bool:
        """Whether the last line is an open one such as "Password: ". Progress dots are none."""
        with self._lock:
            return bytes(self._tail[-20:]).rstrip(b" ").endswith((b":", b"?"))

    def excerpt(self, mask: Mask = unmasked) -> str:
        """The start and the end of the output, masked across the cuts. Blocking."""
        with self._lock:
            start, end, size, lines = self._head, bytes(self._tail), self._size, self._lines
        if size <= EXCERPT_HEAD + EXCERPT_TAIL:
            return mask(plain(end))
        head, tail = start[:EXCERPT_HEAD], end[-EXCERPT_TAIL:]
        head = head.rpartition(b"\n")[0] or _LAST_WIDE.sub(b"", head)
        tail = tail.partition(b"\n")[2] or _REST_OF_WIDE.sub(b"", tail)
        first, last = head.count(b"\n") + 2, lines - tail.count(b"\n")
        cut = f"{size - len(head) - len(tail):,} bytes"
        cut += f" (lines {first} to {last})" if first <= last else ""
        kept = _part(start, 0, len(head), mask), _part(end, len(end) - len(tail), len(end), mask)
        return f"\n[… {cut} left out; see log {self.number} …]\n".join(kept)

    def save(self) -> None:
        """Put the latest output on disk, after the capped start."""
        with self._lock, suppress(OSError, ValueError):
            if (beyond := self._size - LOG_HEAD) > 0:
                self._file.seek(LOG_HEAD)
                if beyond > LOG_TAIL:
                    self._file.write(f"\n[… {beyond - LOG_TAIL:,} bytes not kept …]\n".encode())
                self._file.write(self._tail[-beyond:])

    def close(self) -> None:
        self.save()
        with self._lock:
            self._file.close()


def prune(folder: Path, numbers: list[int]) -> None:
    """Delete all but the latest of these logs."""
    size = 0
    for age, number in enumerate(reversed(numbers), 1):
        with suppress(OSError):
            path = folder / f"{number}.log"
            size += path.stat().st_size
            if age >= KEPT_LOGS or size > KEPT_BYTES:
                path.unlink()


def erase(folder: Path, numbers: Iterable[int]) -> None:
    """Delete these logs. The latest of all is only emptied, so that no number is used twice."""
    latest = max((int(p.stem) for p in folder.glob("*") if _LOG_NAME.fullmatch(p.name)), default=0)
    for number in numbers:
        with suppress(OSError):
            (path := folder / f"{number}.log").unlink()
            if number == latest:
                path.touch()


def page(
    folder: Path, number: int, start: int, lines: int, column: int = 1, mask: Mask = unmasked
) -> str:
    """Lines of a log, counted from 1; a negative start counts from the end. Columns are bytes."""
    try:
        data = (folder / f"{number}.log").read_bytes()
    except FileNotFoundError:
        raise Problem(f"There is no log {number}; only the latest logs are kept.") from None
    if not data:
        return f"[Log {number} is empty.]"
    total = data.count(b"\n") + (not data.endswith(b"\n"))
    start = max(total + start + 1 if start < 0 else start, 1)
    if start > total:
        raise Problem(f"Log {number} has only {total} lines.")
    at, skip = 0, start - 1
    while at + PAGE < len(data) and (passed := data.count(b"\n", at, at + PAGE)) < skip:
        at, skip = at + PAGE, skip - passed
    for _ in range(skip):
        at = data.index(b"\n", at) + 1
    if column > 1:
        if data.find(b"\n", at, at + column - 1) >= 0 or at + column > len(data):
            raise Problem(f"Line {start} of log {number} ends before column {column}.")
        at += column - 1
    *whole, rest = data[at : at + PAGE].split(b"\n")
    if rest and at + PAGE >= len(data):
        whole.append(rest)
    if not whole:
        rest = _LAST_WIDE.sub(b"", rest)
        more = f"Use start_line={start} and column={max(column, 1) + len(rest)} for more."
        text = _part(data, at, at + len(rest), mask)
        return f"{text}\n[Part of line {start} of {total} in log {number}. {more}]"
    shown = whole[: max(lines, 1)]
    text = _part(data, at, at + len(b"\n".join(shown)), mask)
    return f"{text}\n[Lines {start} to {start + len(shown) - 1} of {total} in log {number}.]"


class LiveOutput:
    """Passes output from any thread to the event loop, in few and bounded pieces."""

    def __init__(self, show: Show) -> None:
        self._show: Show | None = show
        self._loop = asyncio.get_running_loop()
        self._lock = Lock()
        self._waiting: dict[bool, bytes] = {}
        self._skipped: set[bool] = set()
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]

    def add(self, data: bytes, error: bool) -> None:
        with self._lock:
            if not self._show:
                return
            if not self._waiting:
                self._loop.call_soon_threadsafe(self._loop.call_later, LIVE_SECONDS, self._flush)
            data = self._waiting.get(error, b"") + data
            if len(data) > LIVE_BYTES:
                self._skipped.add(error)
            self._waiting[error] = data[-LIVE_BYTES:]

    def close(self) -> None:
        self._flush()
        with self._lock:
            self._show = None

    def _flush(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
            skipped, self._skipped = self._skipped, set()
        for error, data in waiting.items():
            text = _CONTROLS.sub("", self._decoders[error].decode(data)).replace("\r\n", "\n")
            if error in skipped:
                text = "\n[…]\n" + (text.partition("\n")[2] or text)
            if text and self._show:
                self._show(text, error)
