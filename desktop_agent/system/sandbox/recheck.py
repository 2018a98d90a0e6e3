"""Checks from inside a new sandbox that its mounts cover the secrets.

Mounts are made by path, some time after the scan, and a confined job can move a secret's folder
in between. It cannot move the secret itself, and a mount goes with its folder. So a secret is
hidden for good once it is seen covered in the very folder in which it was found.
"""

from collections.abc import Mapping
from pathlib import Path

MOVING = "Something is moving folders in the workspace, so its secrets could not be hidden."
# With -p, `command` ignores the PATH, which may lead into the workspace.
_SCRIPT = f"""
covered() (
    inode=${{1%%:*}} name=./${{1##*/}} path=${{1#*:}}
    cd -P "${{path%/*}}" && set -- $(command -p ls -di .) && [ "$1" = "$inode" ] || exit
    [ -c "$name" ] || {{ [ -d "$name" ] && all=$(command -p ls -Aq "$name") && [ -z "$all" ]; }}
)
while [ "$1" != -- ]; do
    covered "$1" 2>/dev/null </dev/null || {{ echo "{MOVING} Nothing was run." >&2; exit 126; }}
    shift
done
shift
exec "$@"
"""


def rechecked(argv: list[str], holders: Mapping[Path, int]) -> list[str]:
    """A command that runs `argv` only if each secret is covered, in the folder with that inode."""
    secrets = (f"{inode}:{path}" for path, inode in holders.items())
    return ["/bin/sh", "-c", _SCRIPT, "sandbox", *secrets, "--", *argv]
