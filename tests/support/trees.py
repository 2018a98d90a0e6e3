"""Making and comparing folders of files."""

import os
import stat
import subprocess
from pathlib import Path

from tests.support.systems import skip_on_windows


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def picture(folder):
    """Everything about a tree that Undo must restore."""
    found = {}
    for path in (folder, *folder.rglob("*")) if folder.exists() else ():
        about = path.lstat()
        content = None
        if stat.S_ISLNK(about.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(about.st_mode):
            content = path.read_bytes()
        name = Path(path).relative_to(folder).as_posix()
        found[name] = (about.st_mode, content, about.st_mtime_ns)
    return found


def bash(command, folder):
    skip_on_windows("its commands are written for bash")
    return subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, check=False)


def listed(changes):
    return {(change.kind, change.path) for change in changes}
