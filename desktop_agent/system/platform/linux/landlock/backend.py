"""The sandbox backend of a Linux on which bubblewrap cannot start."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

from desktop_agent.system.interpreter import standalone_command
from desktop_agent.system.platform.linux import bubblewrap, git
from desktop_agent.system.platform.linux.journal.listener import obstacle
from desktop_agent.system.platform.linux.landlock import guard, ruleset, sockets
from desktop_agent.system.platform.linux.landlock.program import program
from desktop_agent.system.platform.linux.programs import system_program
from desktop_agent.system.platform.loopback import Loopback
from desktop_agent.system.platform.posix.processes import ENDS_TOGETHER
from desktop_agent.system.platform.sandbox import GIT_SETTINGS, SESSION_VARIABLES, Rules

NAME = "Landlock"
STAGE: Final = "guarded"
HIDES_BY_MOUNTS = False
GUARDS_GIT = True
COPIES = SHARED_MEMORY = "/dev/shm"
_PROGRAMS = "programs"  # in `Rules.support`; first on the PATH


class SharedLoopback(Loopback):
    """This computer's own. Commands with one key can reach each other's servers."""

    def __init__(self) -> None:
        self.key = _random()

    def is_for_the_sandbox(self, port: int) -> bool:
        return sockets.has_no_other_server(self.key, port)


def missing() -> str:
    if ruleset.version() < ruleset.OLDEST_VERSION:
        return "This kernel has no Landlock, or one from before Linux 5.19."
    if why := obstacle():
        return f"Landlock needs a write journal. {why}"
    return "" if system_program("bash") else "The sandbox needs bash to be installed."


def advice() -> str:
    return "Check that /tmp and /dev/shm can be written to, and that /proc is mounted."


def upgrade() -> str:
    return f"bubblewrap has a fuller preview, but cannot start here.\n{bubblewrap.how_to_start()}"


def support_files(support: Path) -> dict[str, bytes]:
    return {
        "landlock": program(network=False),
        "landlock-network": program(network=True),
        f"{_PROGRAMS}/git": git.script(system_program("bash"), str(support / _PROGRAMS)),
    }


def git_settings_place(support: Path) -> Path:
    return support / GIT_SETTINGS


def loopback(helper_env: dict[str, str]) -> Loopback | None:
    return SharedLoopback()


def command(rules: Rules, argv: list[str], folder: Path) -> list[str]:
    own = new_temporary("/tmp")
    variables = {"TMPDIR": own, "XDG_CACHE_HOME": f"{own}/.cache"}
    variables["npm_config_cache"] = f"{own}/.cache/npm"
    if rules.git_folders:
        variables[git.VISIBLE] = "\n".join(map(str, rules.git_folders))
        variables["PATH"] = f"{rules.support / _PROGRAMS}:{rules.search_path}"
    options = {
        "temporary": [own],
        "shared": ["/tmp", SHARED_MEMORY],
        "filter": [str(rules.support / ("landlock-network" if rules.network else "landlock"))],
        "folder": [str(folder)],
    }
    return guarded(rules, options, variables, argv)


def guarded(
    rules: Rules,
    more: Mapping[str, Iterable[object]],
    variables: Mapping[str, str],
    argv: list[str],
) -> list[str]:
    """The command line of a guard with these rules, and `more` of its options."""
    settings = git_settings_place(rules.support)
    variables = {"GIT_CONFIG_GLOBAL": f"{settings}/config", ENDS_TOGETHER: "1", **variables}
    if not rules.network:  # or every npm script would seem to a preview to need the network
        variables["npm_config_update_notifier"] = "false"
    resolver = [os.path.realpath("/etc/resolv.conf")] * rules.network
    options: dict[str, Iterable[object]] = {
        "read": (*rules.read, *resolver),
        "write": rules.write,
        "protect": rules.protect,
        "hide": rules.hide,
        "holder": (f"{inode}:{path.name}" for path, inode in rules.holders.items()),
        "reveal": (*rules.reveal, settings, rules.support / _PROGRAMS),
        "immovable": rules.immovable,
        "key": [rules.loopback.key if isinstance(rules.loopback, SharedLoopback) else _random()],
        "proxy": [rules.proxy_port or -1],
        "unset": SESSION_VARIABLES,
        "set": map("=".join, variables.items()),
        **more,
    }
    words = (f"{name}={value}" for name, values in options.items() for value in values)
    return [*standalone_command(guard), *words, "--", *argv]


def new_temporary(parent: str) -> str:
    """A name for a folder that the guard removes at its end."""
    return f"{os.path.realpath(parent)}/desktop-agent-{_random()}"


def _random() -> str:
    return os.urandom(8).hex()
