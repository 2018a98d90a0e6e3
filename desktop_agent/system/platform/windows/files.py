"""File names, marks, access lists, and files that are open or only in the cloud."""

import ctypes
import os
import re
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from desktop_agent.system.platform.files import Files
from desktop_agent.system.platform.windows import access_lists, handles

assert sys.platform == "win32"

_FORBIDDEN = re.compile(r'[<>:"|?*\0-\x1f]|[. ]\Z|\A(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)', re.I)
_IN_THE_CLOUD = 0x400000 | stat.FILE_ATTRIBUTE_OFFLINE  # the first is RECALL_ON_DATA_ACCESS
_MARKS = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
_NAMED_FIELDS = (
    *(f"st_{kind}time{unit}" for kind in "amc" for unit in ("", "_ns")),
    *("st_file_attributes", "st_reparse_tag"),
)
_ZONE, _FROM_THE_INTERNET = "Zone.Identifier", b"[ZoneTransfer]\r\nZoneId=3\r\n"


class WindowsFiles(Files):
    mode_bits = 0o170666  # Python makes up the right to run from the ending of a name
    removes_read_only = False
    ignores_case = True
    draft_prefix = "~"  # with a dot, Wine and Samba would mark the file as hidden for good
    shifting_attributes = ("access",)

    def status(self, path: str | Path, *, follow: bool = False) -> os.stat_result:
        found = os.stat(path, follow_symlinks=follow)
        fields = {name: getattr(found, name) for name in _NAMED_FIELDS}
        with suppress(OSError):
            if stat.S_ISREG(found.st_mode):
                fields["st_ctime_ns"] = handles.change_time(str(path), follow=follow)
        return os.stat_result(found, fields)

    def change_times(self, folder: str) -> Mapping[str, int]:
        return handles.change_times(folder)

    def is_valid_name(self, name: str) -> bool:
        return len(name) <= 255 and not _FORBIDDEN.search(name)

    def is_link(self, status: os.stat_result) -> bool:
        junction = status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
        return junction or super().is_link(status)

    def is_remote(self, path: Path) -> bool:
        return str(path).startswith(("\\\\", "\\??\\"))

    def is_placeholder(self, status: os.stat_result) -> bool:
        return bool((status.st_file_attributes or 0) & _IN_THE_CLOUD)

    def is_held(self, path: str) -> bool:
        return handles.is_held(path)

    def remove(self, path: str) -> None:
        if not os.lstat(path).st_mode & stat.S_IWRITE:
            os.chmod(path, stat.S_IWRITE)
        os.unlink(path)

    def mark_as_downloaded(self, path: str | Path) -> None:
        _write_zone(str(path), _FROM_THE_INTERNET)

    def is_downloaded(self, path: str | Path) -> bool:
        return bool(re.search(rb"ZoneId=[34]", _zone(str(path))))

    def copy_attributes(self, source: Path, status: os.stat_result, draft: Path, file: int) -> None:
        self.set_attributes(str(draft), self.attributes(str(source)))
        super().copy_attributes(source, status, draft, file)

    def attributes(self, file: str | int) -> dict[str, bytes]:
        path = handles.path_of(file) if isinstance(file, int) else file
        try:
            status = os.fstat(file) if isinstance(file, int) else os.lstat(path)
        except OSError:
            return {}
        if not stat.S_ISREG(status.st_mode) or self.is_placeholder(status):
            return {}
        marks = status.st_file_attributes & _MARKS
        found = {"access": access_lists.read(path).encode(), _ZONE: _zone(path)}
        found["marks"] = b"%d" % marks if marks else b""
        return {name: value for name, value in found.items() if value}

    def set_attributes(self, path: str, attributes: Mapping[str, bytes]) -> None:
        _write_zone(path, attributes.get(_ZONE, b""))
        others = os.lstat(path).st_file_attributes & ~_MARKS
        ctypes.WinDLL("kernel32").SetFileAttributesW(path, others | int(attributes.get("marks", 0)))
        if (access := attributes.get("access", b"").decode()) not in ("", access_lists.read(path)):
            access_lists.write(path, access)


def _zone(path: str) -> bytes:
    """The stream that says where a file came from: the Mark of the Web."""
    with suppress(OSError), open(f"{os.path.abspath(path)}:{_ZONE}", "rb") as stream:
        return stream.read(4096)
    return b""


def _write_zone(path: str, data: bytes) -> None:
    stream = Path(f"{os.path.abspath(path)}:{_ZONE}")
    with suppress(OSError):  # only NTFS and ReFS have streams
        if data:
            stream.write_bytes(data)
        else:
            stream.unlink()
