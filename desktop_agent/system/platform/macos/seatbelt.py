"""The sandbox backend of macOS."""

from collections.abc import Iterable
from pathlib import Path
from typing import Final

from desktop_agent.system.platform.loopback import Loopback
from desktop_agent.system.platform.sandbox import GIT_SETTINGS, Rules

NAME = "Seatbelt"
COPIES = "/private/tmp"  # on the volume of the homes, so that files can be cloned
STAGE: Final = "copied"
HIDES_BY_MOUNTS = GUARDS_GIT = False

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata pseudo-tty ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/Library/Preferences/com.apple.dt.Xcode.plist"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl (subpath "/dev/fd") (literal "/dev/null")
  (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx"))"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd"))"""
_PROXY = """(allow network-outbound (remote ip "localhost:%d"))
(allow mach-lookup (global-name "com.apple.trustd.agent"))"""
_TEMPORARY = """(allow file-read* file-write* (subpath (param "TEMPORARY"))
  (subpath (param "CACHE")))"""
# There are no private mounts, so each command gets a temporary folder, which ends with it. Apple's
# git, python3 and mktemp ignore TMPDIR, and ask the system for the person's own. The suffix makes
# it answer with that subfolder. xcrun gets a copy of its cache, which says what runs as git.
_LAUNCH = """user=$(/usr/bin/getconf DARWIN_USER_TEMP_DIR) && cd -P "$user" || exit
own=$(/usr/bin/mktemp -d "$PWD/desktop-agent.XXXXXXXX") || exit
name=${own##*/} above=${PWD%/*}
trap '/bin/rm -rf "$own" "$above/C/$name" "$above/0/$name"' EXIT
/bin/cp xcrun_db "$own" 2>/dev/null
export TMPDIR="$own" DIRHELPER_USER_DIR_SUFFIX="$name"
export XDG_CACHE_HOME="$own/.cache" GIT_CONFIG_GLOBAL="$2"
cd "$1" && /usr/bin/sandbox-exec -D "TEMPORARY=$own" -D "CACHE=$above/C/$name" "${@:3}"
"""


def missing() -> str:
    return ""  # it is part of the system


def advice() -> str:
    return "Start Desktop Agent from Terminal or the Finder: macOS does not nest sandboxes."


def upgrade() -> str:
    return ""


def support_files(support: Path) -> dict[str, bytes]:
    return {}


def git_settings_place(support: Path) -> Path:
    return support / GIT_SETTINGS


def loopback(helper_env: dict[str, str]) -> Loopback | None:
    return Loopback()  # the computer's own, of which a command reaches only its proxy


def command(rules: Rules, argv: list[str], folder: Path) -> list[str]:
    """The command line that runs `argv` under sandbox-exec.

    The last rule that matches wins. Paths are parameters, so that none is read as a rule.
    """
    lines = [_BASE, _TEMPORARY, _NETWORK if rules.network else ""]
    lines += [_PROXY % rules.proxy_port] * bool(rules.proxy_port)
    parameters: list[str] = []

    def rule(verdict: str, paths: Iterable[Path], scope: str = "subpath") -> None:
        for path in paths:
            name = f"P{len(parameters)}"
            parameters.extend(("-D", f"{name}={path.resolve()}"))
            lines.append(f'({verdict} ({scope} (param "{name}")))')

    settings = git_settings_place(rules.support)
    # These rules go by path, so a guarded file must not leave with the folder that holds it.
    guarded = (*rules.protect, *rules.hide)
    holders = {parent for path in guarded for parent in path.parents}
    rule("allow file-read*", rules.read)
    rule("allow file-read* file-write*", rules.write)
    rule("deny file-write*", rules.protect)
    rule("deny file-write-unlink", sorted(holders), "literal")
    rule("deny file-read* file-write*", rules.hide)
    rule("allow file-read*", (*rules.reveal, settings))
    shell = ["/bin/bash", "--norc", "-pc", _LAUNCH, "sandbox", str(folder)]
    return [*shell, str(settings / "config"), *parameters, "-p", "\n".join(lines), "--", *argv]
