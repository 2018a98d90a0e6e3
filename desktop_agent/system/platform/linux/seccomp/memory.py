"""Reads and writes the memory of a stopped thread."""

import ctypes
import os

_LONGEST_PATH = 4096


class _Span(ctypes.Structure):
    _fields_ = (("start", ctypes.c_void_p), ("size", ctypes.c_size_t))


class Memory:
    """Other processes' memory. For one thread at a time."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(_LONGEST_PATH + 1)
        self._view = memoryview(self._buffer)
        self._theirs = _Span()
        ours = _Span(ctypes.addressof(self._buffer), _LONGEST_PATH)
        one = ctypes.c_ulong(1)
        self._spans = (ctypes.byref(ours), one, ctypes.byref(self._theirs), one, ctypes.c_ulong(0))
        libc = ctypes.PyDLL(None, use_errno=True)
        self._read, self._write = libc.process_vm_readv, libc.process_vm_writev

    def read(self, thread: int, address: int, size: int) -> bytes:
        """Up to `size` bytes; fewer where the memory ends."""
        self._theirs.start, self._theirs.size = address, size
        if (count := self._read(thread, *self._spans)) < 0:
            raise OSError(code := ctypes.get_errno(), os.strerror(code))
        return self._view[:count].tobytes()

    def write(self, thread: int, address: int, data: bytes) -> None:
        ctypes.memmove(self._buffer, data, min(len(data), _LONGEST_PATH))
        self._theirs.start, self._theirs.size = address, len(data)
        if self._write(thread, *self._spans) < 0:
            raise OSError(code := ctypes.get_errno(), os.strerror(code))

    def string(self, thread: int, address: int) -> str:
        text, end, _ = self.read(thread, address, 256).partition(b"\0")
        if not end:
            text = self.read(thread, address, _LONGEST_PATH).partition(b"\0")[0]
        return text.decode("utf-8", "surrogateescape") if text.isascii() else os.fsdecode(text)
