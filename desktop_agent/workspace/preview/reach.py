"""Notes where a trial reaches past files: the programs it starts, services, other processes."""

import ctypes
import errno
import os
import re
from collections.abc import Callable
from contextlib import suppress

from desktop_agent.workspace.preview.calls import Call, Listener

# The C library asks these who the users and groups are, and does without them.
_LOOKUPS = re.compile(r"(/var)?/run/(nscd|systemd/userdb)/|/var/lib/sss/pipes/|/dev/log$")
_MOST = 200


class Reach:
    def __init__(self, listener: Listener, is_own: Callable[[int, int], bool]) -> None:
        """`is_own` takes a caller and a process that it names: whether that is of the trial."""
        self._is_own = is_own
        self.programs: dict[str, None] = {}
        self.beyond: dict[str, None] = {}  # as in `Explanation`
        self._listener = listener

    def started(self, path: str) -> None:
        if len(self.programs) < _MOST:
            self.programs[os.path.basename(path)] = None

    def connect(self, call: Call) -> str:
        """Answer a `connect`. Returns the socket of the service that it was for, if any."""
        path = None
        with suppress(OSError):
            path = self._listener.socket_path(call)
        if path is None:  # the stage learns of those that find no network
            self._listener.resume(call)
            return ""
        self._listener.refuse(call, errno.ENOENT)
        if _LOOKUPS.match(path):
            return ""
        if len(self.beyond) < _MOST:
            self.beyond[f"talks to a service ({path})"] = None
        return path

    def signal(self, call: Call) -> None:
        """Let a `kill` go on, which cannot leave the trial, and note one that was meant to."""
        target, number = (ctypes.c_int(value).value for value in call.values[:2])
        with suppress(OSError):
            own = self._is_own(call.pid, abs(target))
            if number and (target == -1 or (target and not own and _can_signal(abs(target)))):
                self.beyond["signals other programs"] = None
        self._listener.resume(call)


def _can_signal(pid: int) -> bool:
    with open(f"/proc/{pid}/cmdline", "rb") as arguments:  # the kernel's own threads have none
        return bool(arguments.read(1)) and os.getuid() in (0, os.fstat(arguments.fileno()).st_uid)
