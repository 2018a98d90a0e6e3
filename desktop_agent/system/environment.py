"""The environment that child processes get."""

import os
import re
import subprocess
import sys
from collections.abc import MutableMapping
from contextlib import suppress
from functools import cache
from tempfile import TemporaryFile

_SECRET = re.compile(
    r"API_?KEY|_KEY$|(?<!XDG_ACTIVATION_)TOKEN$|_TOKEN_|SECRET|PASSWORD|PASSWD|CREDENTIALS", re.I
)
_LOADER = "LD_LIBRARY_PATH"
_BUNDLE = re.compile(r"_PYI_|_MEI|QT_(QPA_PLATFORM_)?PLUGIN_PATH$|QML2?_IMPORT_PATH$")
_OURS = re.compile(
    rf"{_BUNDLE.pattern}|{_LOADER}_ORIG$|QT_API$|PYSIDE|PYTHONHOME$"
    r"|__PYVENV_LAUNCHER__$|TIKTOKEN_CACHE_DIR$|APP(DIR|IMAGE)$"
    # These would make bash run, or read, something other than the text that was approved.
    r"|BASH_ENV$|BASH_FUNC_|BASHOPTS$|SHELLOPTS$|CDPATH$|POSIXLY_CORRECT$|OLDPWD$"
)
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER"), "cat"),
    # An editor that fails stops `git commit`; one that succeeds would accept text nobody saw.
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_MERGE_AUTOEDIT": "no",
    "GIT_OPTIONAL_LOCKS": "0",  # or `git status` rewrites the index
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}


def forget_bundle(env: MutableMapping[str, str]) -> None:
    """Undo what a frozen build's loader set, which would make other programs load our libraries."""
    for name in (_LOADER, *filter(_BUNDLE.match, env)):
        env.pop(name, None)
    if original := env.get(f"{_LOADER}_ORIG"):
        env[_LOADER] = original
    env["PATH"] = env.get("PATH", os.defpath).removeprefix(sys.prefix + os.pathsep)  # on Windows


def keep_keys() -> None:
    """Leave keys in `os.environ` alone, so that not even what a library starts inherits them."""
    for name in _wipe_keys():
        os.unsetenv(name)


def _wipe_keys() -> list[str]:
    """Blank the keys that this process started with, which /proc and `ps` show to others."""
    names = list(filter(_SECRET.search, os.environ))
    if names and sys.platform != "win32":
        import ctypes

        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_void_p
        for name in map(os.fsencode, names):
            if first := getenv(name):
                os.putenv(name, value := ctypes.string_at(first))  # which makes a copy elsewhere
                if getenv(name) != first:
                    ctypes.memset(first, 0, len(value))
    return names


def own_environment() -> dict[str, str]:
    """For our own helper processes: this process's variables, less any that hold a key."""
    return {name: value for name, value in os.environ.items() if not _SECRET.search(name)}


@cache
def command_environment() -> dict[str, str]:
    """For the person's programs: what their terminal would give, less keys. Blocking; shared."""
    _wipe_keys()
    env = own_environment()
    if getattr(sys, "frozen", False):
        forget_bundle(env)
    env = {name: value for name, value in env.items() if not _OURS.match(name)}
    path = env.get("PATH", os.defpath).split(os.pathsep)
    if env.get("VIRTUAL_ENV") == sys.prefix:
        del env["VIRTUAL_ENV"]
        path = [folder for folder in path if os.path.dirname(folder) != sys.prefix]
    env["PATH"] = os.pathsep.join(path)
    if sys.platform != "win32" and env.get("TERM", "dumb") in ("dumb", "linux"):
        path = [*_login_path(env), *path]  # no terminal started us, so no profile was read
    # A relative entry would let a file in the workspace pose as `ls`.
    env["PATH"] = os.pathsep.join(dict.fromkeys(filter(os.path.isabs, path)))
    return env | _UNATTENDED


def _login_path(env: dict[str, str]) -> list[str]:
    # A file, not a pipe: a daemon that a profile starts would hold a pipe open.
    with TemporaryFile() as output:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                [env.get("SHELL", "/bin/sh"), "-i", "-l", "-c", "echo; /usr/bin/env"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                env=env,
                timeout=5,
                start_new_session=True,
                check=False,
            )
        output.seek(0)
        found = re.findall(r"^PATH=(.*)", os.fsdecode(output.read()), re.MULTILINE)
    return found[-1].split(os.pathsep) if found else []
