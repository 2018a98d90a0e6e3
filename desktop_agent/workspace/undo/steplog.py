"""A step's log: each change of one action in order, with the old bytes of small files.

It is only appended to, and a record is written before what it describes is done, so the log of a
process that was killed at any moment can be read back and finished.
"""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import Origin
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host
from desktop_agent.workspace.undo.versions import Version, alike, digest, look, same_attributes

FORMAT = 2
LINKED = ".link"  # ends the name of a kept file that is the very file that was removed
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Kind = Literal["content", "attributes", "move"]


class _Ticks:
    """The time in nanoseconds, never the same twice: Windows' clock stands still for 16 ms."""

    def __init__(self) -> None:
        self._last = 0

    def next(self) -> int:
        now = time.time_ns()
        self._last = self._last + 1 if 0 <= self._last - now < 10**9 else now
        return self._last


_ticks = _Ticks()


@dataclass(frozen=True, slots=True)
class Header:
    """Who made a step. It is the first record of its log."""

    id: str
    origin: Origin
    time: float
    job: bool = False  # it is a stretch of a background job
    format: int = FORMAT


@dataclass(slots=True, eq=False)
class Row:
    """One change of one path. Undo and Redo flip it between `before` and `after`."""

    number: int
    kind: Kind
    path: str
    moment: int  # orders rows across steps; a flip gives it a new one
    before: Version | None
    source: str = ""  # of a move, whose `before` and `after` are both the moved thing
    after: Version | None = None
    settled: bool = False  # `after` is known
    removing: list[int] | None = None  # while it is not: the inode and time of what is to go
    uncertain: bool = False  # someone else may have made the change
    in_place: bool = False  # it wrote into the file that was there
    undone: bool = False
    flipping: bool = False
    vacant: bool = False  # a flip has taken the live version away, and not yet put the other there

    @property
    def live(self) -> Version | None:
        """What should be on the disk."""
        return None if self.vacant else self.before if self.undone else self.after

    @property
    def saved(self) -> Version | None:
        """What a flip would put there."""
        return self.after if self.undone else self.before

    @property
    def trivial(self) -> bool:
        """Whether only a time has changed, which is never shown or asked about."""
        old, new = self.before, self.after
        if self.kind == "move" or not (old and new):
            return old is new and self.kind != "move"
        if (old.owner, old.group) != (new.owner, new.group):
            return False
        if self.kind == "attributes":
            return same_attributes(old, new)
        return alike(old, new) and bool(old.digest or not old.is_file)


@dataclass(eq=False)
class StepLog:
    """One step's folder in the store. Nothing is written until there is a first record.

    `opened` is called when it is opened for writing, and `full` before a second try on a full disk.
    """

    folder: Path
    header: Header
    opened: Callable[["StepLog"], None] = lambda log: None
    full: Callable[[], None] = lambda: None
    clock: int = 0  # added to the time, so that moments go on rising if the clock was set back
    rows: dict[int, Row] = field(default_factory=dict)
    # Of each folder that it worked in: the time that a flip would give it, and its present one.
    times: dict[str, list[int | None]] = field(default_factory=dict)
    twins: dict[str, str] = field(default_factory=dict)  # what each hard link was made from
    gaps: list[str] = field(default_factory=list)  # sentences on what it could not record
    size: int = 0
    written: bool = False  # by this process
    _file: BinaryIO | None = None
    _numbers: int = 0

    @classmethod
    def load(cls, folder: Path) -> "StepLog":
        """Read a log, less any record at its end that was cut short."""
        try:
            with open(folder / "log", "rb") as file:
                fields = json.loads(file.readline())
                log = cls(folder, Header(**fields | {"origin": origin_from(fields["origin"])}))
                if log.header.format > FORMAT:
                    raise Problem("That change was recorded by a newer Desktop Agent.")
                log.size = file.tell()
                while (line := file.readline()).endswith(b"\n"):
                    if line[:1] == b"[":
                        log._apply(*json.loads(line))
                        log.size = file.tell()
                    else:
                        file.seek(int(line), os.SEEK_CUR)
        except FileNotFoundError:
            raise Problem("That change can no longer be undone: it is no longer kept.") from None
        except (ValueError, LookupError, TypeError):
            raise Problem("That change can no longer be undone: its record is damaged.") from None
        return log

    @staticmethod
    def is_locked(folder: Path) -> bool:
        """Whether a process that is still alive is writing the log in this folder."""
        try:
            with open(folder / "log", "rb") as file:
                host.lock(file.fileno())
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False

    @property
    def started(self) -> bool:
        return self.size > 0

    @property
    def last_moment(self) -> int:
        return max((row.moment for row in self.rows.values()), default=0)

    def open(self) -> BinaryIO:
        """Lock the log for writing. Raises `BlockingIOError` if another process is writing it."""
        if not self._file:
            private_folder(self.folder)
            file = open(self.folder / "log", "ab", 0, opener=_private)  # noqa: SIM115
            try:
                host.lock(file.fileno())
                file.truncate(self.size)
                if not self.started:
                    self._append(file, f"{_encode(asdict(self.header))}\n".encode())
                self.opened(self)
            except BaseException:
                file.close()
                raise
            self._file, self.written = file, True
        return self._file

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def now(self) -> int:
        return _ticks.next() + self.clock

    def add(
        self,
        kind: Kind,
        path: str,
        before: Version | None,
        data: bytes | None = None,
        *,
        source: str = "",
        removing: list[int] | None = None,
        uncertain: bool = False,
    ) -> Row:
        """Add a row. `data` are the bytes of `before`, to keep in the log."""
        self.open()
        number = self._numbers + 1
        before, framed = self._framed(before, data)
        record = ("row", number, kind, path, self.now(), before, source, removing, uncertain)
        self.write(record, data=framed)
        return self.rows[number]

    def keep_bytes(self, record: str, row: Row, version: Version, data: bytes | None) -> None:
        """Write a record about a row and one of its versions, with that version's bytes."""
        kept, framed = self._framed(version, data)
        self.write((record, row.number, kept), data=framed)

    def write(self, *records: tuple[Any, ...], data: bytes = b"") -> None:
        text = "\n".join(map(_encode, records))
        self._append(self._file or self.open(), b"%s%s\n" % (data, text.encode()))
        for record in records:
            self._apply(*record)

    def new_file(self, suffix: str = "") -> str:
        """The path for a further kept file."""
        self.open()
        return os.path.join(self.folder, f"{os.urandom(6).hex()}{suffix}")

    def read(self, version: Version) -> bytes | None:
        """The bytes of a version that is kept in the log."""
        if not version.kept.startswith("@"):
            return None
        with open(self.folder / "log", "rb", buffering=0) as file:
            file.seek(int(version.kept[1:]))
            return file.read(version.size)

    def has(self, path: str, version: Version) -> bool:
        """Whether the bytes of this version of a path are kept, and undamaged."""
        if (data := self.read(version)) is not None:
            return digest(path, data) == version.digest
        found = look(os.path.join(self.folder, version.kept)) if version.kept else None
        if found and not version.kept.endswith(LINKED):
            return (found.size, found.mtime) == (version.size, version.mtime)
        return bool(found)

    def _framed(self, version: Version | None, data: bytes | None) -> tuple[Version | None, bytes]:
        if version is None or data is None:
            return version, b""
        self.open()
        head = b"%d\n" % len(data)
        place = f"@{self.size + len(head)}"
        return Version(version.mode, len(data), *version[2:10], place), head + data

    def _append(self, file: BinaryIO, data: bytes) -> None:
        for last_try in (False, True):
            try:
                written = file.write(data)
                while written < len(data):
                    written += file.write(data[written:])
                self.size += written
                return
            except OSError:
                with suppress(OSError):
                    file.truncate(self.size)
                if last_try:
                    raise
                self.full()

    def _apply(self, record: str, key: Any, *values: Any) -> None:
        if record == "row":
            kind, path, moment, before, source, removing, uncertain = values
            row = self.rows[key] = Row(key, kind, path, moment, _version(before), source)
            row.removing, row.uncertain, self._numbers = removing, uncertain, key
        elif record == "times":
            self.times = key
        elif record == "twin":
            self.twins[key] = values[0]
        elif record == "gap":
            self.gaps.append(key)
        elif record == "drop":
            del self.rows[key]
        else:
            _change(self.rows[key], record, values)


def origin_from(fields: dict[str, Any]) -> Origin:
    return replace(origin := Origin(**fields), folders=tuple(origin.folders))


def _change(row: Row, record: str, values: tuple[Any, ...]) -> None:
    match record:
        case "after":
            row.after, row.settled, row.removing = _version(values[0]), True, None
            old, new = row.before, row.after
            row.in_place = bool(old and new and old.is_file and old.inode == new.inode)
        case "uncertain":
            row.uncertain = values[0]
        case "reopen":
            row.settled, row.removing = False, values[0]
        case "flipping":
            row.flipping = values[0]
        case "vacated":
            _set_live(row, _version(values[0]))
            row.vacant = True
        case "live":
            _set_live(row, _version(values[0]))
        case "flipped":
            row.undone, row.moment = not row.undone, values[0]
            row.flipping = row.vacant = row.uncertain = False
        case _:
            raise ValueError(record)


def _set_live(row: Row, version: Version | None) -> None:
    if row.undone:
        row.before = version
    else:
        row.after = version


def _version(fields: Iterable[Any] | None) -> Version | None:
    return fields if fields is None or isinstance(fields, Version) else Version._make(fields)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
