"""The sandbox backend of a Linux that has user namespaces."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Final

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.linux import git
from desktop_agent.system.platform.linux.programs import system_program
from desktop_agent.system.platform.linux.seccomp.confined import system_call_filter
from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, MACHINES
from desktop_agent.system.platform.loopback import Loopback
from desktop_agent.system.platform.sandbox import GIT_SETTINGS, SESSION_VARIABLES, Rules

NAME = "bubblewrap"
COPIES = "/dev/shm"
STAGE: Final = "mounted"
HIDES_BY_MOUNTS = GUARDS_GIT = True
MOST_MOUNTS = 2000  # bubblewrap takes 9,000 arguments

# bubblewrap reads its filter from a descriptor; bash picks one that the caller is not passing on.
_LAUNCH = 'exec {filter}<"$1" && exec "$2" --seccomp "$filter" "${@:3}"'
_PROGRAMS = "/.confined"  # first on the PATH
# Each setting that can forbid user namespaces: the value that does, and what to do about it.
_SWITCHES = {
    "kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor refuses it user namespaces. Install Desktop Agent's .deb, which has a profile, "
        "or allow them to bwrap, whoever starts it: echo 'abi <abi/4.0>, profile bwrap "
        "/usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && "
        "sudo apparmor_parser -r /etc/apparmor.d/bwrap",
    ),
    "kernel/unprivileged_userns_clone": (
        "0",
        "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    "user/max_user_namespaces": (
        "0",
        "Allow user namespaces: sudo sysctl user.max_user_namespaces=10000",
    ),
}


def missing() -> str:
    if MACHINE not in MACHINES:
        return f"There is no sandbox for {MACHINE} processors."
    if not (system_program("bwrap") and system_program("bash")):
        return "The sandbox needs bubblewrap and bash to be installed."
    return ""


@cache
def starts() -> bool:
    """Whether it is installed, and may make namespaces. Blocks the first time."""
    if missing():
        return False
    everything = ["--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc"]
    argv, quiet = [system_program("bwrap"), *everything, "/bin/sh", "-c", ":"], subprocess.DEVNULL
    with suppress(OSError, subprocess.TimeoutExpired):
        return not subprocess.call(argv, stdin=quiet, stderr=quiet, env={}, timeout=20)
    return False


def advice() -> str:
    if MACHINE not in MACHINES:
        return ""
    if starts():
        return "Install nsenter if it is missing; on Debian or Ubuntu it is in util-linux."
    landlock = "Or use Linux 5.19 or later, with landlock in the boot option lsm=."
    return f"{how_to_start()}\n{landlock}"


def upgrade() -> str:
    return ""


def how_to_start(settings: Path = Path("/proc/sys")) -> str:
    """Every step that this computer needs before bubblewrap can start, one to a line."""
    steps = []
    if lacking := [name for name in ("bwrap", "bash") if not system_program(name)]:
        packages = " ".join(lacking).replace("bwrap", "bubblewrap")
        steps.append(
            f"Install what is missing; on Debian or Ubuntu: sudo apt-get install {packages}"
        )
    for name, (closed, remedy) in _SWITCHES.items():
        with suppress(OSError):
            if (settings / name).read_text().strip() == closed:
                steps.append(remedy)
    return "\n".join(steps) or "Allow user namespaces, which a container or a policy may forbid."


def support_files(support: Path) -> dict[str, bytes]:
    filters = {"seccomp": system_call_filter(), "seccomp-watched": system_call_filter(watched=True)}
    return filters | {"git": git.script(system_program("bash"), _PROGRAMS)}


def git_settings_place(support: Path) -> Path:
    return Path(_PROGRAMS, GIT_SETTINGS)


def loopback(helper_env: dict[str, str]) -> Loopback | None:
    from desktop_agent.system.platform.linux.namespace import NetworkNamespace

    with suppress(OSError):
        return NetworkNamespace(system_program("bwrap"), system_program("nsenter"), helper_env)
    return None


def command(rules: Rules, argv: list[str], folder: Path) -> list[str]:
    own = ["--tmpfs", "/tmp", "--dir", str(Path.home())]
    if rules.git_folders:
        own += ["--setenv", git.VISIBLE, "\n".join(map(str, rules.git_folders))]
        own += ["--ro-bind", str(rules.support / "git"), f"{_PROGRAMS}/git"]
        own += ["--setenv", "PATH", f"{_PROGRAMS}:{rules.search_path}"]
    # With -p, this shell, which is not yet confined, reads no start-up file named by a variable.
    shell = [
        system_program("bash"),
        "--norc",
        "-pc",
        _LAUNCH,
        "sandbox",
        str(rules.support / "seccomp"),
    ]
    last = ["--remount-ro", "/", "--chdir", str(folder)]
    entry = rules.loopback.entry if rules.loopback else ()
    return [*entry, *shell, system_program("bwrap"), *options(rules, own), *last, "--", *argv]


def options(rules: Rules, temporary: Sequence[str]) -> list[str]:
    """bubblewrap's options for these rules. `temporary` mounts the file systems in memory."""
    if len(rules.protect) + len(rules.hide) > MOST_MOUNTS:
        raise Problem(f"The workspace has over {MOST_MOUNTS:,} files that the sandbox must guard.")
    words: list[object] = ["--unshare-all", "--unshare-user", "--die-with-parent"]
    words += ["--uid", os.getuid(), "--gid", os.getgid(), "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev", *temporary]
    words += ["--setenv", "TMPDIR", "/tmp", "--setenv", "XDG_CACHE_HOME", "/tmp/.cache"]
    for name in SESSION_VARIABLES:
        words += ["--unsetenv", name]
    if rules.network:
        resolver = os.path.realpath("/etc/resolv.conf")
        words += ["--share-net", "--ro-bind-try", resolver, resolver]
    else:  # or every npm script would seem to a preview to need the network
        words += ["--setenv", "npm_config_update_notifier", "false"]
    if rules.loopback:
        words += ["--share-net", "--setenv", "npm_config_cache", "/tmp/.cache/npm"]
    settings = git_settings_place(rules.support)
    words += ["--ro-bind", rules.support / GIT_SETTINGS, settings]
    words += ["--setenv", "GIT_CONFIG_GLOBAL", settings / "config"]
    for path in rules.read:
        if len(path.parts) == 2 and path.is_symlink() and "usr" in path.readlink().parts:
            words += ["--symlink", path.readlink(), path]
        else:
            words += ["--ro-bind", path, path]
    for path in rules.write:
        words += ["--bind", path, path]
    for path in rules.immovable:
        words += ["--bind", path, path]
    for path in rules.protect:
        words += ["--ro-bind", path, path]
    emptied = [path for path in rules.hide if path.is_dir()]
    for path in rules.hide:
        # A device cannot be opened through a plain bind, so reading fails instead of misleading.
        words += ["--tmpfs", path] if path in emptied else ["--ro-bind", os.devnull, path]
    for path in rules.reveal:
        words += ["--ro-bind", path, path]
    for path in emptied:
        words += ["--remount-ro", path]
    return [str(word) for word in words]
