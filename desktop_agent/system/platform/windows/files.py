"""File names and the read-only mark."""

import os
import re
import stat

from desktop_agent.system.platform.files import Files

_FORBIDDEN = re.compile(r'[<>:"|?*\0-\x1f]|[. ]\Z|\A(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)', re.I)


class WindowsFiles(Files):
    mode_bits = 0o170666  # Python makes up the right to run from the ending of a name
    removes_read_only = False

    def is_valid_name(self, name: str) -> bool:
        return len(name) <= 255 and not _FORBIDDEN.search(name)

    def remove(self, path: str) -> None:
        if not os.lstat(path).st_mode & stat.S_IWRITE:
            os.chmod(path, stat.S_IWRITE)
        os.unlink(path)
