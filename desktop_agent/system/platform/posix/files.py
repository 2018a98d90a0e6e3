"""File owners and permissions."""

import os
import stat
import sys
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.files import Files

assert sys.platform != "win32"


class PosixFiles(Files):
    def set_owner(self, path: str, owner: int, group: int) -> None:
        os.chown(path, owner, group, follow_symlinks=False)

    def copy_attributes(self, source: Path, status: os.stat_result, draft: Path, file: int) -> None:
        try:
            os.chown(file, status.st_uid, status.st_gid)
        except PermissionError:
            raise Problem(f"{source.name} cannot be edited without changing its owner.") from None
        self._copy_extended_attributes(source, file)
        os.chmod(file, stat.S_IMODE(status.st_mode))

    def make_pipe(self, path: str) -> None:
        os.mkfifo(path)

    def is_executable(self, path: Path) -> bool:
        return os.access(path, os.X_OK)

    def _copy_extended_attributes(self, source: Path, file: int) -> None:
        """Each system has its own calls for these."""
