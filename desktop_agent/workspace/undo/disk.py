"""Flips rows on the real disk. What a flip displaces is kept, and checked as it is displaced."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from desktop_agent.system.platform import host
from desktop_agent.workspace.undo.closing import TIE
from desktop_agent.workspace.undo.keeping import Room, copy, keep, new_file
from desktop_agent.workspace.undo.steplog import Row, StepLog
from desktop_agent.workspace.undo.versions import (
    Version,
    alike,
    examine,
    look,
    open_plain,
)


class Overtaken(Exception):
    """Someone changed the path between the look at it and its flip. It is as they left it."""


class RealDisk:
    """A `Disk`. No path is reached through a symlink. Failures raise `OSError` or `Overtaken`."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._place = host.files.stable_paths()
        self._restored: dict[tuple[int, int], str] = {}  # a name of each file, by inode and time

    def at(self, path: str) -> tuple[Version | None, bool | None]:
        try:
            return examine(self._place(path), path)
        except OSError:
            return None, False

    def is_empty(self, path: str) -> bool:
        try:
            with host.files.scan(path) as entries:
                return next(entries, None) is None
        except OSError:
            return False

    def is_held(self, path: str) -> bool:
        return host.files.is_held(path)

    def flip(self, log: StepLog, row: Row, now: Version | None, *, forced: bool) -> None:
        """Put the saved version in place of `now`; with `forced`, even if that is open."""
        saved = row.saved
        if now and saved and (row.kind == "attributes" or row.trivial or now.is_folder):
            _set_attributes(self._place(row.path), saved)
            self.mark(log, row, now)
        elif now and now.is_folder:
            with self._folder_of(row.path):
                os.rmdir(self._place(row.path))
            self._place = host.files.stable_paths()
            self.mark(log, row, now)
        else:
            with self._folder_of(row.path, create=bool(saved)), self._flipping(log, row):
                if now and saved and not forced and needs_rewriting(row, now):
                    self._rewrite(log, row, now, saved)
                    _finish(log, row, None if _is_ours(now) else self.at(row.path)[0])
                else:
                    self._replace(log, row, now, forced)
                    _finish(log, row)

    def move(self, log: StepLog, row: Row, source: str, target: str) -> None:
        with self._folder_of(source), self._folder_of(target, create=True):
            old, new = self._place(source), self._place(target)
            respelled = source.casefold() == target.casefold()
            rename = host.files.change_case if respelled else host.files.rename_new
            try:
                rename(old, new)
            except FileExistsError:
                raise Overtaken from None
        if row.before and row.before.is_folder:
            self._place = host.files.stable_paths()
        log.write(("flipped", row.number, log.now()))

    def mark(self, log: StepLog, row: Row, now: Version | None) -> None:
        """Record a flip that displaced nothing, since `now` was there."""
        if row.kind == "content" and row.live and row.live.is_file and not row.live.kept:
            log.write(("live", row.number, now))  # its bytes are gone, so no flip can want them
        _finish(log, row)

    def vacate(self, log: StepLog, row: Row, now: Version, *, discard: bool) -> None:
        """Only take the live version away, to free its space. With `discard` it is not kept."""
        with self._folder_of(row.path), self._flipping(log, row):
            self._displace(log, row, now, discard=discard)

    def clear_up(self, log: StepLog, row: Row) -> None:
        """Remove the traces of a flip that was cut short, losing nothing."""
        with suppress(OSError):
            place = self._place(row.path)
            with suppress(OSError):
                _remove(_beside(place, log, row, "new"))
            if os.path.lexists(aside := _beside(place, log, row, "old")):
                if row.vacant and _is_kept(aside, row):
                    _remove(aside)
                else:
                    _put_back(aside, place)

    @contextmanager
    def _flipping(self, log: StepLog, row: Row) -> Iterator[None]:
        log.write(("flipping", row.number, True))
        try:
            yield
        except BaseException:
            self.clear_up(log, row)
            raise

    def _replace(self, log: StepLog, row: Row, now: Version | None, forced: bool) -> None:
        saved, draft = row.saved, _beside(self._place(row.path), log, row, "new")
        if saved:
            self._make(log, row.path, saved, draft)
        if now:
            self._displace(log, row, now, forced=forced)
        if saved:
            try:
                host.files.rename_new(draft, self._place(row.path))
            except FileExistsError:
                raise Overtaken from None
            if saved.is_folder:  # only now, since moving a folder needs the right to write to it
                _set_attributes(self._place(row.path), saved)
            elif saved.is_file:  # even its last name, when it went, had been one of several
                self._restored[saved.inode, saved.mtime] = row.path

    def _displace(
        self, log: StepLog, row: Row, now: Version, *, forced: bool = False, discard: bool = False
    ) -> None:
        """Rename it first: from then on nobody can open it, so the check that follows holds."""
        place = self._place(row.path)
        os.rename(place, aside := _beside(place, log, row, "old"))
        taken, has_writer = examine(aside, row.path)
        if not (taken and alike(taken, now) and taken.mtime == now.mtime):
            raise Overtaken
        if has_writer and not forced:
            raise Overtaken
        self._record_displaced(log, row, aside, taken, discard=discard, going=True)
        _remove(aside)

    def _record_displaced(
        self, log: StepLog, row: Row, place: str, found: Version, *, discard: bool, going: bool
    ) -> None:
        earlier = row.before if row.undone else row.after
        if row.vacant and earlier and not alike(earlier, found):
            # A flip that was cut short displaced that one, and it must stay within reach.
            number = log.add("content", row.path, None).number
            log.write(("after", number, earlier), ("flipped", number, log.now()))
        data = None
        if earlier and earlier.kept.startswith("@") and earlier.digest == found.digest:
            found = found._replace(kept=earlier.kept, size=earlier.size)
        elif not discard:
            kept = keep(log, self._room, place, row.path, found, going=going)
            found, data = kept.version or found, kept.data
        log.keep_bytes("vacated", row, found, data)

    def _rewrite(self, log: StepLog, row: Row, now: Version, saved: Version) -> None:
        """Write in place, which keeps the file's other names and its owner."""
        place = self._place(row.path)
        self._record_displaced(log, row, place, now, discard=False, going=False)
        if not alike(examine(place, row.path)[0], now):
            raise Overtaken
        if not os.access(place, os.W_OK):
            host.files.set_mode(place, now.mode | stat.S_IWUSR)
        with host.files.stable_file(row.path) as name, open(name, "wb") as file:
            _write(log, saved, file)
        _set_attributes(place, saved)

    def _make(self, log: StepLog, path: str, version: Version, draft: str) -> None:
        if version.is_folder:
            os.mkdir(draft, 0o700)
            return
        if stat.S_ISLNK(version.mode):
            os.symlink(version.digest, draft)
        elif not version.is_file:
            host.files.make_pipe(draft)
        elif not (version.links > 1 and self._link_to_twin(log, path, version, draft)):
            _extract(log, version, draft)
        _set_attributes(draft, version)

    def _link_to_twin(self, log: StepLog, path: str, version: Version, draft: str) -> bool:
        """Names that were hard links to one file become so again."""
        tie = os.path.join(log.folder, f"{TIE}{version.inode}")
        for twin in (self._restored.get((version.inode, version.mtime)), log.twins.get(path), tie):
            with suppress(OSError):
                found = examine(self._place(twin), twin)[0] if twin else None
                if twin and found and alike(found, version) and found.mtime == version.mtime:
                    os.link(self._place(twin), draft)
                    with suppress(FileNotFoundError):
                        os.unlink(tie)
                    return True
        return False

    @contextmanager
    def _folder_of(self, path: str, *, create: bool = False) -> Iterator[None]:
        """Make sure that a path's folder is there and can be written, for as long as it takes."""
        folder = os.path.dirname(path)
        try:
            place = os.path.dirname(self._place(path))
        except FileNotFoundError:
            if not create:
                raise
            with host.files.stable_path(Path(path), create=True):
                place = os.path.dirname(self._place(path))
        found = None if os.access(place, os.W_OK | os.X_OK) else look(self._place(folder))
        found = found if found and _is_ours(found) else None
        if found:
            host.files.set_mode(self._place(folder), found.mode | stat.S_IRWXU)
        try:
            yield
        finally:
            if found:
                host.files.set_mode(self._place(folder), found.mode)


def needs_rewriting(row: Row, now: Version) -> bool:
    """Whether a flip must write into the file that is there, since a new one would not do."""
    had_other_names = bool(row.before and row.before.links > 1)
    return row.in_place and ((had_other_names and now.links > 1) or not _is_ours(now))


def _is_ours(version: Version) -> bool:
    """Whether we have an owner's rights over it."""
    return not hasattr(os, "geteuid") or os.geteuid() in (0, version.owner)


def _finish(log: StepLog, row: Row, arrived: Version | None = None) -> None:
    """Record the flip. A large file that is now back in its place needs no copy in the store.

    `arrived` is what is there, if it could not be given its old time.
    """
    back = row.saved
    log.write(("flipped", row.number, log.now()))
    if back and back.kept and not back.kept.startswith("@") and not row.trivial:
        log.write(("live", row.number, arrived or back._replace(kept="")))
        with suppress(OSError):
            os.unlink(log.folder / back.kept)


def _beside(place: str, log: StepLog, row: Row, ending: str) -> str:
    """The name of a flip's draft or displaced file. It never varies, so a crash's is found."""
    name = f"{host.files.draft_prefix}undo-{log.header.id[:12]}-{row.number}.{ending}"
    return os.path.join(os.path.dirname(place), name)


def _extract(log: StepLog, version: Version, draft: str) -> None:
    if not version.kept.startswith("@"):
        kept = os.path.join(log.folder, version.kept)
        try:
            if version.mode & stat.S_IWUSR or host.files.removes_read_only:
                os.link(kept, draft)  # it takes no room; the store's name goes after the flip
                return
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise
        if host.files.clone(kept, draft):
            return
    with new_file(draft) as file:
        _write(log, version, file)


def _write(log: StepLog, version: Version, file: BinaryIO) -> None:
    if (data := log.read(version)) is not None:
        file.write(data)
    else:
        with open(open_plain(os.path.join(log.folder, version.kept)), "rb") as kept:
            copy(kept.fileno(), file)


def _is_kept(aside: str, row: Row) -> bool:
    return alike(examine(aside, row.path)[0], row.before if row.undone else row.after)


def _remove(path: str) -> None:
    (os.rmdir if (found := look(path)) and found.is_folder else host.files.remove)(path)


def _put_back(aside: str, place: str) -> None:
    try:
        host.files.rename_new(aside, place)
    except FileExistsError:
        host.files.rename_new(aside, f"{place}.{os.urandom(3).hex()}.recovered")


def _set_attributes(path: str, wanted: Version) -> None:
    found = os.lstat(path)
    is_link = stat.S_ISLNK(found.st_mode)
    if (found.st_uid, found.st_gid) != (wanted.owner, wanted.group):
        with suppress(OSError):  # only root may give a file away
            host.files.set_owner(path, wanted.owner, wanted.group)
    if not is_link:
        attributes = {name: v.encode("latin-1") for name, v in (wanted.attributes or {}).items()}
        if attributes != host.files.attributes(path):
            host.files.set_mode(path, found.st_mode | stat.S_IWUSR)
            host.files.set_attributes(path, attributes)
        if os.lstat(path).st_mode != wanted.mode:
            host.files.set_mode(path, wanted.mode)
    follows = os.utime not in os.supports_follow_symlinks
    if not (is_link and follows):
        with suppress(PermissionError):  # a shared folder, such as /tmp
            os.utime(path, ns=(found.st_atime_ns, wanted.mtime), follow_symlinks=follows)
