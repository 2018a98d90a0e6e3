"""Counts the files that some commits changed.

git does the reading, since objects can be packed. It runs in an empty repository of our own that
borrows only the objects, so it sees no setting, hook or attribute of the real one.
"""

import os
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from desktop_agent.system.platform import host

# PATH is not searched, since it may lead into a workspace.
_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/run/current-system/sw/bin")
_LIST = "diff-tree --stdin -r --root -M100% --name-only --no-commit-id -z"
_SECONDS = 3


def count_files(
    repository: Path, commits: Sequence[str], loose: Iterable[tuple[str, bytes | None]]
) -> int:
    """0 if it cannot be told. `loose` are paths and bytes of objects that only a trial has made."""
    git = next(filter(os.path.isfile, (f"{folder}/git" for folder in _FOLDERS)), None)
    if not git:
        return 0
    with suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as name:
        own = Path(name)
        (own / "refs").mkdir()
        (own / "objects/info").mkdir(parents=True)
        (own / "objects/info/alternates").write_bytes(os.fsencode(repository / "objects"))
        (own / "HEAD").write_text("ref: refs/heads/main\n")
        for path, data in loose:
            if data and _lists_files(data):
                target = own.joinpath("objects", *path.split("/")[-2:])
                target.parent.mkdir(exist_ok=True)
                target.write_bytes(data)
        listed = subprocess.run(
            [git, "--bare", *_LIST.split()],
            input="".join(f"{commit}\n" for commit in commits).encode(),
            capture_output=True,
            cwd=own,
            env={"GIT_DIR": name, "GIT_CONFIG_NOSYSTEM": "1"},
            timeout=_SECONDS,
            check=True,
            creationflags=host.creation_flags,
        )
        return len(set(listed.stdout.split(b"\0")) - {b""})
    return 0


def _lists_files(loose: bytes) -> bool:
    try:
        return zlib.decompressobj().decompress(loose, 7).startswith((b"commit ", b"tree "))
    except zlib.error:
        return False
