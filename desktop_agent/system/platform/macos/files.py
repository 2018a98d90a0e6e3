"""File clones on APFS."""

import os
import sys
from pathlib import Path

from desktop_agent.system.platform.posix import files

assert sys.platform == "darwin"

_NO_FOLLOW = 1


class MacFiles(files.PosixFiles):
    ignores_case = True

    def clone(self, source: str | Path, target: str | Path) -> bool:
        import ctypes

        return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), _NO_FOLLOW)
