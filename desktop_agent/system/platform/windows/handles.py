"""What only a handle tells of a file: when it last changed, and whether a program holds it."""

import ctypes
import msvcrt
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = wintypes.HANDLE
_INVALID = wintypes.HANDLE(-1).value
_LIST, _READ_ATTRIBUTES, _DELETE = 0x1, 0x80, 0x10000
_SHARE_ALL, _EXISTING = 7, 3
_FOLDERS_TOO, _NO_FOLLOW, _NO_DOWNLOAD = 0x2000000, 0x200000, 0x100000
_BASIC_INFO, _FOLDER_INFO = 0, 10
_SHARING_VIOLATION = 32
_ENTRY = struct.Struct("<I28xq20xI40x")  # FILE_ID_BOTH_DIR_INFO: next, ChangeTime, length of name
_EPOCH = 116_444_736_000_000_000


@contextmanager
def _opened(path: str, access: int, *, follow: bool = False) -> Iterator[wintypes.HANDLE]:
    flags = _FOLDERS_TOO | _NO_DOWNLOAD | _NO_FOLLOW * (not follow)
    handle = _kernel.CreateFileW(path, access, _SHARE_ALL, None, _EXISTING, flags, None)
    if handle == _INVALID:
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        yield wintypes.HANDLE(handle)
    finally:
        _kernel.CloseHandle(wintypes.HANDLE(handle))


def change_time(path: str, *, follow: bool) -> int:
    """In nanoseconds; 0 if the drive keeps none. Raises `OSError`."""
    times = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO
    with _opened(path, _READ_ATTRIBUTES, follow=follow) as handle:
        _kernel.GetFileInformationByHandleEx(handle, _BASIC_INFO, times, ctypes.sizeof(times))
    return int(max(times[3] - _EPOCH, 0) * 100)


def change_times(folder: str) -> dict[str, int]:
    """Of all that is in a folder, by name, without opening any of it. Raises `OSError`."""
    found, buffer = {}, (ctypes.c_int64 * 8192)()
    with _opened(folder, _LIST, follow=True) as handle:
        ask = _kernel.GetFileInformationByHandleEx
        while ask(handle, _FOLDER_INFO, buffer, ctypes.sizeof(buffer)):
            data, at, step = bytes(buffer), 0, 1
            while step:
                step, changed, length = _ENTRY.unpack_from(data, at)
                name = data[at + _ENTRY.size : at + _ENTRY.size + length]
                found[name.decode("utf-16-le", "surrogatepass")] = changed
                at += step
    return found


def is_held(path: str) -> bool:
    try:
        with _opened(path, _DELETE):
            return False
    except OSError as error:
        return error.winerror == _SHARING_VIOLATION


def path_of(file: int) -> str:
    name, handle = ctypes.create_unicode_buffer(1 << 15), msvcrt.get_osfhandle(file)
    _kernel.GetFinalPathNameByHandleW(wintypes.HANDLE(handle), name, len(name), 0)
    return name.value
