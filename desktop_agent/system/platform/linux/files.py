"""Stable names through /proc/self/fd, extended attributes, and reflinks."""

import ctypes
import errno
import fcntl
import os
import signal
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from desktop_agent.system.platform.posix import files

assert sys.platform == "linux"

_DESCRIPTORS = "/proc/self/fd/"
_FICLONE = 0x40049409
_HERE, _NO_REPLACE = -100, 1
_LABEL = "security.selinux"  # which the system gives each new file by itself
_HARMLESS_SIGNAL = int(signal.SIGURG)
_LIBC = ctypes.PyDLL(None, use_errno=True)  # it keeps the interpreter's lock: a lease must be brief
_NETWORK_FILE_SYSTEMS = (0x6969, 0xFF534D42, 0xFE534D42)  # NFS, CIFS and SMB2


class LinuxFiles(files.PosixFiles):
    @contextmanager
    def stable_path(self, path: Path, *, create: bool = False) -> Iterator[Path]:
        try:
            folder = _open_folder(str(path.parent), create=create)
            try:
                yield Path(f"{_DESCRIPTORS}{folder}", path.name)
            finally:
                os.close(folder)
        except OSError as error:
            error.filename = error.filename and str(path)
            raise

    def stable_paths(self) -> Callable[[str], str]:
        return _OpenFolders()

    @contextmanager
    def stable_file(self, path: str | Path) -> Iterator[str]:
        with self.stable_path(Path(path)) as place:
            file = os.open(place, os.O_PATH | os.O_NOFOLLOW)
            try:
                if not stat.S_ISREG(os.fstat(file).st_mode):
                    raise OSError(errno.ELOOP, "It is no longer a plain file", path)
                yield f"{_DESCRIPTORS}{file}"
            finally:
                os.close(file)

    @contextmanager
    def scan(self, folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
        with ExitStack() as afterwards:
            afterwards.callback(os.close, found := _open_folder(folder))
            afterwards.callback(os.close, readable := os.open(".", os.O_RDONLY, dir_fd=found))
            yield afterwards.enter_context(os.scandir(readable))

    def hold(self, name: str, folder: int) -> int:
        return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)

    def held_path(self, descriptor: int) -> str:
        return f"{_DESCRIPTORS}{descriptor}"  # and no further, if that is a link

    def display_name(self, name: str) -> str:
        return os.path.basename(name) if name.startswith(_DESCRIPTORS) else name

    def set_mode(self, path: str, mode: int) -> None:
        file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            os.chmod(f"{_DESCRIPTORS}{file}", stat.S_IMODE(mode))
        finally:
            os.close(file)

    def clone(self, source: str | Path, target: str | Path) -> bool:
        with ExitStack() as afterwards:
            # A link or a pipe may just have taken the source's place.
            old = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            afterwards.callback(os.close, old)
            new = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            afterwards.callback(os.close, new)
            with suppress(OSError):
                fcntl.ioctl(new, _FICLONE, old)
                return True
        os.unlink(target)
        return False

    def rename_new(self, source: str, target: str) -> None:
        names = (_HERE, os.fsencode(source), _HERE, os.fsencode(target))
        if hasattr(_LIBC, "renameat2") and not _LIBC.renameat2(*names, _NO_REPLACE):
            return
        super().rename_new(source, target)  # it fails again, or the file system lacks the flag

    def is_at(self, file: int, path: str) -> bool:
        return os.readlink(f"{_DESCRIPTORS}{file}").casefold().startswith(path.casefold())

    def has_writer(self, file: int) -> bool | None:
        # A read lease is refused while there is a writer. One that comes in the instant that we
        # hold it sends us a signal, which by default would be one that ends the app.
        _LIBC.fcntl(file, fcntl.F_SETSIG, _HARMLESS_SIGNAL)
        if _LIBC.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK):
            refused = ctypes.get_errno() == errno.EAGAIN
            return True if refused and _grants_leases(file) else None
        _LIBC.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return False

    def attributes(self, file: str | int) -> dict[str, bytes]:
        follow = isinstance(file, int)
        try:
            names = os.listxattr(file, follow_symlinks=follow)
            return {n: os.getxattr(file, n, follow_symlinks=follow) for n in names if n != _LABEL}
        except OSError:  # a file system without attributes, or a file that we may not read
            return {}

    def set_attributes(self, path: str, attributes: Mapping[str, bytes]) -> None:
        for name in self.attributes(path).keys() | attributes.keys():
            with suppress(OSError):  # one that only the system may set
                if name in attributes:
                    os.setxattr(path, name, attributes[name], follow_symlinks=False)
                else:
                    os.removexattr(path, name, follow_symlinks=False)

    def _copy_extended_attributes(self, source: Path, file: int) -> None:
        names: list[str] = []
        with suppress(OSError):  # a file system without attributes
            names = os.listxattr(source, follow_symlinks=False)
        for name in names:
            with suppress(PermissionError):  # labels that only the system may set
                os.setxattr(file, name, os.getxattr(source, name, follow_symlinks=False))


def _grants_leases(file: int) -> bool:
    """False on a network drive, which refuses them also when there is no writer."""
    status = (ctypes.c_long * 32)()
    _LIBC.fstatfs(file, status)
    return status[0] & 0xFFFFFFFF not in _NETWORK_FILE_SYSTEMS


class _OpenFolders:
    """Gives stable names, keeping the most recently used folders open."""

    def __init__(self) -> None:
        self._folders: dict[str, int] = {}

    def __call__(self, path: str) -> str:
        folder, name = os.path.split(path)
        opened = self._folders.pop(folder, None)
        self._folders[folder] = opened = _open_folder(folder) if opened is None else opened
        if len(self._folders) > 33:
            os.close(self._folders.pop(next(iter(self._folders))))
        return f"{_DESCRIPTORS}{opened}/{name}"

    def __del__(self) -> None:
        for folder in self._folders.values():
            os.close(folder)


def _open_folder(path: str, *, create: bool = False) -> int:
    """Open a folder one step at a time, following no link."""
    folder = os.open("/", os.O_PATH)
    for name in filter(None, path.split("/")):
        try:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            inner = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
        finally:
            os.close(folder)
        folder = inner
    return folder
