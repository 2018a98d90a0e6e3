"""Opens real files for a trial to read, in a way that cannot be turned into writing."""

import os
import subprocess
from contextlib import ExitStack
from functools import cached_property


class Lender(ExitStack):
    """Opens files through a read-only mount of the disk, which is made when it is first needed.

    An ordinary read-only descriptor would not do: its holder could change the file's mode, or
    open it again through /proc. The mount is in a namespace that the trial cannot see.
    """

    def __init__(self, bwrap: str) -> None:
        super().__init__()
        self._bwrap = bwrap

    def open(self, path: str, expected: os.stat_result) -> int:
        descriptor = os.open(self._root + path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        read_only = os.fstatvfs(descriptor).f_flag & os.ST_RDONLY
        if not read_only or not os.path.samestat(os.fstat(descriptor), expected):
            os.close(descriptor)
            raise FileNotFoundError(path)
        return descriptor

    @cached_property
    def _root(self) -> str:
        view = [self._bwrap, "--unshare-user", "--ro-bind", "/", "/"]
        holder = subprocess.Popen(
            [*view, "/bin/sh", "-c", "echo $$; read -r _"],  # it ends when its input does
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
        )
        self.enter_context(holder)
        assert holder.stdout
        return f"/proc/{int(holder.stdout.readline() or 0)}/root"  # there is no process 0
