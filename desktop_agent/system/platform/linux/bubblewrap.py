"""The sandbox backend of Linux."""

import errno
import os
import shutil
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.linux import git
from desktop_agent.system.platform.linux.seccomp import bpf
from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, MACHINES, NATIVE, X32_BIT
from desktop_agent.system.platform.loopback import Loopback
from desktop_agent.system.platform.sandbox import GIT_SETTINGS, Rules

MOST_MOUNTS = 2000  # bubblewrap takes 9,000 arguments

# bubblewrap reads its filter from a descriptor; bash picks one that the caller is not passing on.
_LAUNCH = 'exec {filter}<"$1" && exec "$2" --seccomp "$filter" "${@:3}"'
_SESSION = ("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "SSH_AUTH_SOCK")
_UNIX, _NEW_LISTENER = 1, 1 << 3
_NAMESPACES = (
    "Allow user namespaces: on Ubuntu 24.04 and later with an AppArmor profile for bwrap, "
    "elsewhere with the sysctl user.max_user_namespaces."
)


@cache
def program(name: str) -> str:
    """A system program. PATH is not searched, since it may lead into a workspace."""
    # First, the Debian package's copy of bwrap, which has an AppArmor profile: packaging/deb.
    folders = f"{sys.prefix}/libexec:/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
    return shutil.which(name, path=folders) or ""


def missing() -> str:
    if MACHINE not in MACHINES:
        return f"There is no sandbox for {MACHINE} processors."
    if not (program("bwrap") and program("bash")):
        return "The sandbox needs bubblewrap and bash to be installed."
    return ""


def advice() -> str:
    if program("bwrap"):
        return _NAMESPACES
    return "On Debian or Ubuntu: sudo apt-get install bubblewrap"


def support_files() -> dict[str, bytes]:
    filters = {"seccomp": system_call_filter(), "seccomp-watched": system_call_filter(watched=True)}
    return filters | {"git": git.script(program("bash"))}


def git_settings_place(support: Path) -> Path:
    return Path(git.FOLDER, GIT_SETTINGS)


def loopback(helper_env: dict[str, str]) -> Loopback | None:
    from desktop_agent.system.platform.linux.namespace import NetworkNamespace

    with suppress(OSError):
        return NetworkNamespace(program("bwrap"), program("nsenter"), helper_env)
    return None


def command(rules: Rules, argv: list[str], folder: Path) -> list[str]:
    own = ["--tmpfs", "/tmp", "--dir", str(Path.home())]
    if rules.git_folders:
        own += ["--setenv", git.VISIBLE, "\n".join(map(str, rules.git_folders))]
        own += ["--ro-bind", str(rules.support / "git"), f"{git.FOLDER}/git"]
        own += ["--setenv", "PATH", f"{git.FOLDER}:{rules.search_path}"]
    # With -p, this shell, which is not yet confined, reads no start-up file named by a variable.
    shell = [program("bash"), "--norc", "-pc", _LAUNCH, "sandbox", str(rules.support / "seccomp")]
    last = ["--remount-ro", "/", "--chdir", str(folder)]
    entry = rules.loopback.entry if rules.loopback else ()
    return [*entry, *shell, program("bwrap"), *options(rules, own), *last, "--", *argv]


def options(rules: Rules, temporary: Sequence[str]) -> list[str]:
    """bubblewrap's options for these rules. `temporary` mounts the file systems in memory."""
    if len(rules.protect) + len(rules.hide) > MOST_MOUNTS:
        raise Problem(f"The workspace has over {MOST_MOUNTS:,} files that the sandbox must guard.")
    words: list[object] = ["--unshare-all", "--unshare-user", "--die-with-parent"]
    words += ["--uid", os.getuid(), "--gid", os.getgid(), "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev", *temporary]
    words += ["--setenv", "TMPDIR", "/tmp", "--setenv", "XDG_CACHE_HOME", "/tmp/.cache"]
    for name in _SESSION:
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


def system_call_filter(*, watched: bool = False) -> bytes:
    """A seccomp program that closes the ways out which namespaces leave open.

    A Unix socket is reached by its path through any mount, so none may be made but a connected
    pair. io_uring could make one unseen; the keyring holds secrets; two ioctls type into a
    terminal. copy_file_range, which programs can do without, reads without a preview noticing.

    A `watched` process is under a second filter, whose listener stands in for each Unix socket.
    It can have no listener of its own, which could outlive that one and let the call through.
    """
    refuse, second = bpf.fail(errno.EPERM), bpf.load_argument(1)
    closed = (NATIVE[name] for name in ("io_uring_setup", "add_key", "request_key", "keyctl"))
    families = (socket.AF_INET, socket.AF_INET6, 16)  # 16 is netlink, which lists interfaces
    connected = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
    typing = (0x5412, 0x541C)  # TIOCSTI and TIOCLINUX
    rules = {
        "copy_file_range": bpf.fail(errno.ENOSYS),
        "socket": bpf.load_argument(0) + bpf.among(families, bpf.ALLOW) + refuse,
        "socketpair": second + bpf.mask(0xF) + bpf.among(connected, bpf.ALLOW) + refuse,
        "ioctl": second + bpf.among(typing, refuse) + bpf.ALLOW,
    }
    if watched:
        rules["socket"] = bpf.load_argument(0) + bpf.among((*families, _UNIX), bpf.ALLOW) + refuse
        rules["seccomp"] = second + bpf.when(_NEW_LISTENER, refuse, bpf.ANY_BIT) + bpf.ALLOW
    native = bpf.LOAD_NUMBER + bpf.when(X32_BIT, refuse, bpf.AT_LEAST) + bpf.among(closed, refuse)
    native += b"".join(bpf.when(NATIVE[name], rule) for name, rule in rules.items()) + bpf.ALLOW
    return bpf.LOAD_ABI + bpf.when(MACHINES[MACHINE][0], native) + bpf.KILL
