"""Readies the mirror for each call of a trial, and notes where it cannot be like the real files."""

import errno
import os
import re
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.preview.caches import Caches
from desktop_agent.workspace.preview.calls import CURRENT_FOLDER, Call, Listener, Target
from desktop_agent.workspace.preview.lookup import Lookup, Place
from desktop_agent.workspace.preview.mirror import Entry, Mirror, reopened
from desktop_agent.workspace.preview.reach import Reach
from desktop_agent.workspace.preview.stage import Cause, Gap
from desktop_agent.workspace.preview.status import Status
from desktop_agent.workspace.preview.visibility import TEMPORARY, is_inert

_LARGEST_COPIED = 1_000_000  # to be read; a larger file is lent
_KEEP_ID = 0xFFFFFFFF
_MOUNT_TABLE = re.compile(r"/proc/(.+/)?mount(s|info)")
_INTERPRETER = re.compile(rb"#![ \t]*([^\s\0]+)")
# What lets a pattern of the shell's match a hidden name, or brings in patterns from elsewhere.
_HIDDEN_PATTERN = re.compile(
    r"dotglob|GLOBIGNORE|\b(source|eval)\b|(^|[\s;&|(])\.\s+[^\s;&|)]"
    r"""|(^|[\s/'"={,])\.[^\s/]*[*?[$]"""
)
_CALLERS_MISTAKES = (errno.ENOENT, errno.ESRCH, errno.ENAMETOOLONG, errno.EFAULT, errno.ENOTDIR)


class Supervisor:
    """Serves the calls of one trial, from the start of its plan."""

    def __init__(
        self,
        listener: Listener,
        mirror: Mirror,
        lookup: Lookup,
        reach: Reach,
        caches: Caches,
        *,
        lend: Callable[[str, os.stat_result], int],
        shell: int,
        commands: Sequence[str],
        covered: Sequence[Path],
        room: Callable[[], int],
        in_time: Callable[[], bool],
    ) -> None:
        """`shell` is the plan's process, and `room` gives the bytes that may still be used.

        `lend` opens a real file in a way that the trial cannot turn into writing.
        """
        self.mirror = mirror
        self.reach = reach
        self._gap: Gap | None = None
        self._caches = caches
        self._listener = listener
        self._lookup = lookup
        self._open_real = lend
        self._shell = _command_line(shell)
        self._matches_hidden = any(map(_HIDDEN_PATTERN.search, commands))
        self._covered = tuple(f"{path}/" for path in covered)
        self._room = room
        self._in_time = in_time
        self._lent: dict[tuple[int, int], os.stat_result] = {}  # the blank for each real file
        self._renamed: os.stat_result | None = None  # the source of the rename being served
        self._is_read_only = cache(lambda path: bool(os.statvfs(path).f_flag & os.ST_RDONLY))

    @property
    def gap(self) -> Gap | None:
        """The first. Ask once the plan has ended."""
        if not self._gap and (cache := self._caches.missed()):
            return Gap("hidden", cache)
        return self._gap

    def serve(self, call: Call) -> None:
        if call.kind == "signal":
            self.reach.signal(call)
        elif call.kind != "connect":
            self._serve_paths(call)
        elif service := self.reach.connect(call):
            self.note("system", f"the service at {service}")

    def _serve_paths(self, call: Call) -> None:
        answered, self._renamed = False, None
        try:
            if call.kind == "groups" and set(os.getgroups()) - {os.getgid()}:
                self.note("system", "which groups you are in")
            for target in call.targets:
                if answered := self._prepare(call, target):
                    break
        except OSError as error:
            if error.errno not in _CALLERS_MISTAKES:
                self.note("unreadable", call.targets[0].name)
        if not answered:
            self._listener.resume(call)

    def note(self, cause: Cause, subject: str) -> None:
        self._gap = self._gap or Gap(cause, subject)

    def _prepare(self, call: Call, target: Target, depth: int = 0) -> bool:
        """Ready one path of a call. True if the call has been answered."""
        if not call.changes and call.kind != "run" and self._lookup.is_shared(target.name):
            return False
        place = self._lookup.follow(call.pid, target)
        try:
            if place.withheld:
                self._withheld(call, place.path)
                return False
            if self._diverted(call, place, target):
                return True
            if not place.entry:
                self._caches.saw(call.kind, place.path, missing=bool(place.missing))
            if not self._is_mirrored(place):
                if not target.name and call.kind in ("stat", "statx"):
                    return self._stat_lent(call, place)
                self._outside_mirror(call, place, target)
            elif call.changes and (call.kind != "make" or place.missing):
                self._check_change(call, place)
            if place.missing:
                self._check_temporary(call, place)
                return False
            if call.kind == "rename":
                self._note_rename(call, place, target)
            if call.kind == "run":
                self.reach.started(target.name or place.path)
            answered = place.entry is not None and self._use(call, place, place.entry, target)
            if call.kind == "run" and depth < 4 and (interpreter := _interpreter(place)):
                return self._prepare(call, Target(CURRENT_FOLDER, interpreter, True), depth + 1)
            return answered
        finally:
            os.close(place.descriptor)

    def _diverted(self, call: Call, place: Place, target: Target) -> bool:
        """Whether the call has been answered for where it leads. Mounts leave no such place."""
        return False

    def _is_mirrored(self, place: Place) -> bool:
        return place.found.st_dev in self.mirror.devices and place.missing[:5] != "proc/"

    def _note_rename(self, call: Call, place: Place, target: Target) -> None:
        if target is call.targets[0]:
            self._renamed = place.found
        elif self._renamed:
            self.mirror.note_replacement(place.found, self._renamed)

    def _use(self, call: Call, place: Place, entry: Entry, target: Target) -> bool:
        if call.kind in ("stat", "statx"):
            return self._stat(call, place.found, entry)
        if call.kind == "space":
            self.note("system", "the space on a drive")
        elif call.kind == "xattr":
            _copy_attributes(entry, place.descriptor)
        elif stat.S_ISDIR(place.found.st_mode):
            self._use_folder(call, place, entry, target)
        elif call.kind in ("open", "run", "truncate"):
            return self._open(call, place, entry)
        return False

    def _use_folder(self, call: Call, place: Place, entry: Entry, target: Target) -> None:
        replaced = call.kind == "rename" and target is call.targets[1]
        if replaced or call.kind in ("list", "remove"):
            withheld = self.mirror.fetch_all(place.descriptor, entry, self._in_time)
            if withheld and not self._is_visible_pattern(call, withheld):
                self.note("hidden", os.path.join(entry.path, min(withheld)))
            elif entry.path == TEMPORARY:
                self.note("system", "your temporary files")
            elif entry.real and not os.access(entry.path, os.R_OK):
                self.note("unreadable", entry.path)
        elif call.kind == "open" and call.flags & os.O_DIRECTORY and not call.flags & os.O_PATH:
            # Some kernels list only the names that a folder had when it was opened.
            self.mirror.fetch_all(place.descriptor, entry, self._in_time)

    def _open(self, call: Call, place: Place, entry: Entry) -> bool:
        flags = {"open": call.flags, "run": os.O_RDONLY, "truncate": os.O_WRONLY}[call.kind]
        reads, writes = flags & os.O_ACCMODE != os.O_WRONLY, flags & (os.O_ACCMODE | os.O_TRUNC)
        rights = os.R_OK * reads | os.W_OK * bool(writes)
        refused = flags & os.O_EXCL and flags & os.O_CREAT
        if refused or flags & (os.O_PATH | os.O_DIRECTORY) or stat.S_ISLNK(entry.mode):
            return False
        if not entry.real or not os.access(reopened(place.descriptor), rights):
            return False
        if not stat.S_ISREG(entry.mode):
            self.note("unreadable", entry.path)
            return False
        entry.read |= reads and call.kind == "open" and not flags & os.O_TRUNC
        if flags & os.O_TRUNC or not entry.real.st_size:
            entry.blank = False
        elif entry.blank and (entry.is_secret or entry.written):
            if reads:
                self.note("secret" if entry.is_secret else "large", entry.path)
        elif entry.blank:
            large = entry.real.st_size > _LARGEST_COPIED
            if large and call.kind == "open" and not writes and self._lend(call, place, entry):
                return True
            only_adds = large and flags & os.O_APPEND and not reads
            if not only_adds and entry.real.st_size < self._room():
                self.mirror.fill(place.descriptor, entry)
            elif reads:
                self.note("large", entry.path)
        entry.written |= bool(writes)
        return False

    def _lend(self, call: Call, place: Place, entry: Entry) -> bool:
        assert entry.real
        with suppress(OSError), open(self._open_real(entry.path, entry.real), "rb") as file:
            self._lent[entry.real.st_dev, entry.real.st_ino] = place.found
            self._listener.answer_open(call, file.fileno())
            return True
        return False

    def _stat_lent(self, call: Call, place: Place) -> bool:
        blank = self._lent.get((place.found.st_dev, place.found.st_ino))
        entry = blank and self.mirror.entry(blank)
        return bool(blank and entry and self._stat(call, blank, entry))

    def _stat(self, call: Call, found: os.stat_result, entry: Entry) -> bool:
        """Answer with what a copy cannot have of the real file: its owner, its age, its blocks."""
        if not (real := entry.real):
            return False
        same = found.st_mtime_ns == real.st_mtime_ns
        is_folder = stat.S_ISDIR(found.st_mode)
        # Filling a folder moves its ctime, and tar takes that for a change while it reads.
        changed = found.st_mtime_ns if is_folder else found.st_ctime_ns
        status = Status(
            found,
            real,
            entry.mode_of(found),
            # 1 tells `find` not to count on it, when subfolders have come or gone.
            links=(real.st_nlink if same else 1)
            if is_folder
            else found.st_nlink + real.st_nlink - 1,
            size=real.st_size if is_folder else found.st_size,
            blocks=real.st_blocks if same or is_folder else found.st_blocks,
            accessed=found.st_atime_ns,
            changed=real.st_ctime_ns if same and found.st_mode == entry.mode else changed,
            origin=entry.path,
        )
        self._listener.answer_stat(call, status)
        return True

    def _check_change(self, call: Call, place: Place) -> None:
        """Note a change that the mirror would judge otherwise than the real file system."""
        entry, parent, user = place.entry, place.parent, os.getuid()
        if call.kind == "chown":
            owner, group = (value & _KEEP_ID for value in call.values[:2])
            like = entry.real if entry and entry.real else place.found
            if owner not in (_KEEP_ID, like.st_uid) or group not in (_KEEP_ID, like.st_gid):
                self.note("owner", place.path)
        if not entry or not entry.real:
            return
        folder = entry if stat.S_ISDIR(entry.mode) else parent
        if folder and folder.real and self._is_read_only(folder.path):
            self.note("fixed", place.path)
        if user not in (0, entry.real.st_uid) and not place.missing:
            shared = parent and parent.real and parent.real.st_mode & stat.S_ISVTX
            if call.kind in ("set", "link") or (call.kind in ("remove", "rename") and shared):
                self.note("owner", entry.path)

    def _check_temporary(self, call: Call, place: Place) -> None:
        """Note a search of the trial's empty $TMPDIR for what the real one has."""
        makes = call.kind == "make" or (call.kind == "open" and bool(call.flags & os.O_CREAT))
        if place.entry and place.entry.path == TEMPORARY and not makes:
            real = os.path.join(command_environment().get("TMPDIR", "/tmp"), place.missing)
            if os.path.lexists(real):
                self.note("hidden", real)

    def _withheld(self, call: Call, path: str) -> None:
        differs = call.changes or os.path.lexists(path)
        if differs and not is_inert(path):
            self.note("hidden", path)

    def _outside_mirror(self, call: Call, place: Place, target: Target) -> None:
        """Note what the system's folders, which are shared or the sandbox's own, cannot do."""
        path = place.path
        if call.kind == "list" and path in ("/proc", "/dev"):
            self.note("system", "other processes and devices")
        elif not target.name or not path.startswith("/"):
            return
        elif path.startswith("/proc/"):
            if _MOUNT_TABLE.fullmatch(path) and not _reads_mounts_to_start(path):
                self.note("system", "what is mounted")
            elif path.split("/")[2].isdecimal():
                self.note("system", "other processes")
        elif path.startswith("/dev/"):
            if place.missing and os.path.lexists(path):
                self.note("hidden", path)
        elif f"{path}/".startswith(self._covered):
            self.note("secret", path)
        elif call.changes and (call.kind != "make" or place.missing) and "__pycache__" not in path:
            writable = (os.access(one, os.W_OK) for one in (path, os.path.dirname(path)))
            if any(writable):
                self.note("fixed", path)

    def _is_visible_pattern(self, call: Call, withheld: list[str]) -> bool:
        """Whether the plan's shell lists a folder for a pattern that no withheld name can match."""
        if call.kind != "list" or self._matches_hidden:
            return False
        return all(name[0] == "." for name in withheld) and _command_line(call.pid) == self._shell


def _command_line(pid: int) -> bytes:
    return Path(f"/proc/{pid}/cmdline").read_bytes()


def _interpreter(place: Place) -> str:
    """The program that a script names, which the kernel opens with no call of its own."""
    if stat.S_ISREG(place.found.st_mode):
        with suppress(PermissionError), open(reopened(place.descriptor), "rb", 0) as file:
            if named := _INTERPRETER.match(file.read(256)):
                return os.fsdecode(named[1])
    return ""


def _copy_attributes(entry: Entry, descriptor: int) -> None:
    try:
        names = os.listxattr(entry.path, follow_symlinks=False)
    except OSError:  # its drive has none
        return
    for name in () if entry.is_secret else names:
        if name.startswith("user."):
            value = os.getxattr(entry.path, name, follow_symlinks=False)
            with suppress(FileExistsError):
                os.setxattr(reopened(descriptor), name, value, os.XATTR_CREATE)


def _reads_mounts_to_start(path: str) -> bool:
    """Where the kernel has SELinux, `ls`, `mv` and many more look for its mount."""
    return path == "/proc/mounts" and b"selinuxfs" in Path("/proc/filesystems").read_bytes()
