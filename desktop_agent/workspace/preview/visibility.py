"""What a trial may see of the real files."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from desktop_agent.system.platform.sandbox import Rules, within

# The trial's $TMPDIR. What is left there is not listed, as it would bury the changes that matter.
TEMPORARY = "/tmp/.desktop-agent-preview"
# Libraries read these as they start, and do the same to files either way.
_PROBES = ("/sys/fs/", "/sys/devices/system/", "/sys/kernel/", "/dev/tty")
# Not drives of the person's, and there can be hundreds.
_SYSTEM_MOUNTS = ("squashfs", "overlay", "nsfs", "autofs")
_REMOTE_MOUNTS = ("nfs", "cifs", "smb", "fuse.")


class Visibility:
    """Hides the app's folder, the running system's, and what is hidden at the top of a home.

    A workspace folder that lies in one of the last two is shown, since the person chose it.
    """

    def __init__(self, workspace: Sequence[Path], app: Path, secrets: Sequence[Path] = ()) -> None:
        self.home = os.path.realpath(Path.home())
        self._closed = tuple(f"{path}/" for path in (os.path.realpath(app), *secrets))
        self._chosen = [f"{folder}/" for folder in (*workspace, "/run/media")]
        homes = f"{re.escape(self.home.rstrip('/'))}|/root|(/var)?/home/[^/]+"
        self._barrier = re.compile(rf"(/proc|/sys|/dev|/run|({homes})/\.[^/]+)/")

    def hides(self, path: str) -> bool:
        path += "/"
        if path.startswith(self._closed):
            return True
        barrier = self._barrier.match(path)
        return barrier is not None and not any(
            folder.startswith(barrier[0]) and (path.startswith(folder) or folder.startswith(path))
            for folder in self._chosen
        )

    def drives(self) -> list[Path]:
        """The visible folders on which another file system is mounted."""
        found = set()
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            _, escaped, kind, *_ = map(os.fsdecode, line.split(b" "))
            path = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped)
            if path == "/" or kind in _SYSTEM_MOUNTS or self.hides(path):
                continue
            if kind.startswith(_REMOTE_MOUNTS) or os.path.isdir(path):  # a server may not answer
                found.add(Path(path))
        return sorted(found)


def only_programs(rules: Rules, workspace: Sequence[Path]) -> Rules:
    """The rules of a trial: what a confined command may read, less the workspace."""
    shared = tuple(path for path in rules.read if not within(workspace, [path]))
    hidden = tuple(path for path in within(shared, rules.hide) if not within(workspace, [path]))
    return replace(rules, read=shared, write=(), protect=(), hide=hidden)


def is_inert(path: str) -> bool:
    """Whether a process does the same to files with this hidden path as without it."""
    return path.startswith(_PROBES)
