"""Tells an observer what a stopped system call is about to do."""

import errno
import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress

from desktop_agent.core.journal import Observer
from desktop_agent.system.platform.linux.journal import calls, tracee
from desktop_agent.system.platform.linux.journal.program import WRITING
from desktop_agent.system.platform.linux.seccomp import numbers
from desktop_agent.system.platform.linux.seccomp.memory import Memory

assert sys.platform == "linux"

HIDDEN = "A program hid from the app which files it changed."
REMAPPED = "A program mounted folders or changed its root, so some of its changes may be missing."
TOO_DEEP = "Some files lay so deep in folders that their paths were too long to record."

_LONGEST_PATH = 4095  # bytes
_NO_FOLLOW, _NO_REPLACE, _EXCHANGE = 0x100, 1, 2
_EXCLUSIVE = os.O_CREAT | os.O_EXCL
# O_NOFOLLOW and the bit of O_TMPFILE, the first of which has another value on ARM.
_OPEN_NO_FOLLOW = {numbers.X86_64: 0o400000, numbers.I386: 0o400000}
_ARM_NO_FOLLOW, _UNNAMED = 0o100000, 0o20000000
_SIGNATURES = {abi: calls.by_number(abi) for abi in numbers.ABIS}


class SystemCall:
    """One call of one thread."""

    __slots__ = ("number", "over", "thread")

    def __init__(self, thread: int, number: int, over: bool = False) -> None:
        self.thread, self.number, self.over = thread, number, over

    def is_over(self) -> bool:
        if not self.over:
            self.over = tracee.system_call(self.thread) not in (None, self.number)
        return self.over


class Decoder:
    """Decodes the calls of one journal.

    `writable` are the only folders that a confined process can change; None if it is unconfined.
    """

    def __init__(self, writable: Sequence[str] | None) -> None:
        self.wanted_privilege = False
        self.paths = tracee.PathResolver(confined=writable is not None)
        self._memory = Memory()
        self._confined = writable is not None
        self._setting_up, self._set_up = False, writable is None  # its sandbox
        self._roots = ("/",) if writable is None else tuple(f"{folder}/" for folder in writable)

    def is_real(self, path: str) -> bool:
        """Whether the process has the same file under this name as the app has."""
        return f"{path}/".startswith(self._roots)

    def tell(self, observer: Observer, call: SystemCall, abi: int, values: Sequence[int]) -> None:
        """Raises `OSError` if the call is to fail."""
        if not self._set_up and self._is_setting_up(call.thread):
            return
        signature = _SIGNATURES[abi][call.number & (numbers.X32_BIT - 1)]
        try:
            effect, paths = self._decode(signature, call.thread, abi, values)
        except PermissionError:  # it has made itself undumpable, as key agents do
            if self._confined:
                raise OSError(errno.EPERM, HIDDEN) from None
            effect, paths = "hidden" * (signature.effect != "execute"), []
        except OSError as error:  # else a bad descriptor or address, which the kernel will report
            if error.errno == errno.ENAMETOOLONG and signature.effect != "execute":
                if self._confined:
                    raise
                observer.miss(TOO_DEEP)
            return
        if not all(map(self.is_real, paths)):
            return
        match effect:
            case "write":
                observer.write(paths[0], call)
            case "attributes":
                observer.change_attributes(paths[0], call)
            case "remove":
                observer.remove(paths[0], call)
            case "create":
                observer.create(paths[0], call)
            case "link":
                observer.link(paths[0], paths[1], call)
            case "move":
                observer.move(paths[0], paths[1], call)
            case "swap":
                observer.swap(paths[0], paths[1], call)
            case "execute":
                self.wanted_privilege |= gains_privilege(paths[0])
            case "remap" | "hidden":
                observer.miss(REMAPPED if effect == "remap" else HIDDEN)
        if effect in ("remove", "create", "move", "swap"):
            self.paths.folders.clear()

    def note_privilege(self, call: SystemCall, abi: int, values: Sequence[int]) -> None:
        """What remains of `tell` while nobody observes."""
        signature = _SIGNATURES[abi][call.number & (numbers.X32_BIT - 1)]
        if signature.effect == "execute":
            with suppress(OSError):
                _, (program,) = self._decode(signature, call.thread, abi, values)
                self.wanted_privilege |= gains_privilege(program)

    def _is_setting_up(self, thread: int) -> bool:
        """Whether this is one of the hundreds of calls in which bubblewrap builds its own root."""
        is_bubblewrap = False
        with suppress(OSError):
            is_bubblewrap = os.readlink(f"/proc/{thread}/exe").endswith("/bwrap")
        self._set_up = self._setting_up and not is_bubblewrap
        self._setting_up = is_bubblewrap
        return is_bubblewrap

    def _decode(
        self, signature: calls.Signature, thread: int, abi: int, values: Sequence[int]
    ) -> tuple[str, list[str]]:
        effect, follow = signature.effect, signature.follows
        flags = 0 if signature.flags is None else values[signature.flags]
        if effect == "open_how":  # its flags lie where a filter cannot look
            effect, flags = "open", int.from_bytes(self._memory.read(thread, flags, 8), "little")
        if effect == "open":
            if not flags & WRITING or flags & _UNNAMED:
                return "", []
            no_follow = flags & _OPEN_NO_FOLLOW.get(abi, _ARM_NO_FOLLOW)
            follow = not no_follow and flags & _EXCLUSIVE != _EXCLUSIVE
            effect = "write" if signature.paths else "hidden"
        elif effect == "attributes":
            follow = follow and not flags & _NO_FOLLOW
        elif effect == "move" and flags & _EXCHANGE:
            effect = "swap"
        paths = []
        for folder, name in signature.paths:
            number = tracee.CURRENT_FOLDER if folder is None else _signed(values[folder])
            address = 0 if name is None else values[name]
            text = self._memory.string(thread, address) if address else ""
            paths.append(path := self.paths.resolve(thread, number, text, follow))
            if _is_too_long(path) and not _is_too_long(text):
                raise OSError(errno.ENAMETOOLONG, TOO_DEEP)
        if effect == "link" and not self.is_real(paths[0]):  # a file that has no name yet
            paths[0] = paths[1]
        if effect == "move" and flags & _NO_REPLACE and os.path.lexists(paths[1]):
            return "", []
        return effect, paths


def _is_too_long(path: str) -> bool:
    return len(path) > _LONGEST_PATH // 4 and len(os.fsencode(path)) > _LONGEST_PATH


def _signed(value: int) -> int:
    return ((value & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000


def gains_privilege(program: str) -> bool:
    with suppress(OSError):
        if program == "/usr/bin/snap":  # every snap starts as a link to this
            return True
        if stat.S_ISREG((found := os.stat(program)).st_mode):
            return bool(
                (found.st_mode & stat.S_ISUID and found.st_uid != os.geteuid())
                or (found.st_mode & stat.S_ISGID and found.st_gid != os.getegid())
                or (os.geteuid() and "security.capability" in os.listxattr(program))
            )
    return False
