"""Puts a thread under Landlock, and takes its privileges."""

import os
import stat
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress

from desktop_agent.system.platform.linux.seccomp.native import system_call

assert sys.platform == "linux"

OLDEST_VERSION = 2  # of Linux 5.19. Before it, no file could move to another folder.

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_FOLDER
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SIGNALS = 2  # from version 6
_ASK_VERSION, _BENEATH = 1, 1
_OVERRIDE_MODES = 1 << 1  # CAP_DAC_OVERRIDE
_NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 38, 0x20080522


def version() -> int:
    """The kernel's version of Landlock; 0 if it has none, or has it switched off."""
    try:
        return system_call("landlock_create_ruleset", 0, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict(read: Iterable[str], write: Iterable[str]) -> None:
    """From now on, only these paths and what is below them can be opened or changed."""
    known = version()
    everything = (1 << 14) - 1 | _TRUNCATE * (known >= 3)
    handled = struct.pack("3Q", everything, 0, _SIGNALS * (known >= 6))
    ruleset = system_call("landlock_create_ruleset", handled, len(handled), 0)
    for paths, rights in ((read, _READ), (write, everything)):
        for path in paths:
            with suppress(FileNotFoundError, PermissionError):
                _allow(ruleset, path, rights)
    system_call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    system_call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def drop_capabilities(*, keep_file_access: bool) -> None:
    """Under `restrict`, not even root gets them back by starting a program."""
    kept = _OVERRIDE_MODES * (keep_file_access and not os.geteuid())
    sets = struct.pack("6I", kept, kept, 0, 0, 0, 0)
    system_call("capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), sets)


def _allow(ruleset: int, path: str, rights: int) -> None:
    opened = os.open(path, os.O_PATH)
    try:
        if not stat.S_ISDIR(os.fstat(opened).st_mode):
            rights &= _OF_A_FILE
        system_call("landlock_add_rule", ruleset, _BENEATH, struct.pack("=Qi", rights, opened), 0)
    finally:
        os.close(opened)
