"""A folder for the front of PATH, with a script in the place of each app that is installed."""

import hashlib
import os
import shlex
import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from desktop_agent.system.apps import APPS
from desktop_agent.system.interpreter import standalone_command
from desktop_agent.system.platform.linux.opener import request

_SCRIPT = """#!/bin/sh
{ask} {program} "$@"
code=$?
[ $code = {declined} ] && exec {program} "$@"
exit $code
"""


def shim_folder(parent: Path, path: str) -> Path | None:
    """The shims for the apps on this PATH, if there are any. Blocking; raises `OSError`."""
    if not (scripts := _scripts(path, tuple(map(_last_changed, path.split(os.pathsep))))):
        return None
    # Named by its content, so that processes can share it and none ever changes.
    folder = parent / hashlib.sha256(ascii(scripts).encode()).hexdigest()[:16]
    if not folder.is_dir():
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=parent) as draft:
            for name, script in scripts.items():
                Path(draft, name).touch(0o700)
                Path(draft, name).write_bytes(os.fsencode(script))
            with suppress(OSError):  # another has been faster
                os.rename(draft, folder)
    return folder


@lru_cache(8)
def _scripts(path: str, _times: tuple[int, ...]) -> dict[str, str]:
    ask = shlex.join(standalone_command(request))
    return {
        name: _SCRIPT.format(ask=ask, program=shlex.quote(program), declined=request.DECLINED)
        for name in APPS
        if (program := shutil.which(name, path=path))
    }


def _last_changed(folder: str) -> int:
    with suppress(OSError):
        return os.stat(folder).st_mtime_ns
    return 0
