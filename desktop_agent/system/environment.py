"""The environment that child processes get."""

import os
import re
import sys
from collections.abc import Mapping, MutableMapping
from functools import cache

from desktop_agent.system.platform import host
from desktop_agent.system.secret_values import is_secret_variable

_LOADER = "LD_LIBRARY_PATH"
_BUNDLE = re.compile(r"_PYI_|_MEI|QT_(QPA_PLATFORM_)?PLUGIN_PATH$|QML2?_IMPORT_PATH$")
_OURS = re.compile(
    rf"{_BUNDLE.pattern}|{_LOADER}_ORIG$|QT_API$|PYSIDE|PYTHONHOME$"
    r"|__PYVENV_LAUNCHER__$|TIKTOKEN_CACHE_DIR$|APP(DIR|IMAGE)$|DESKTOP_AGENT_OPENER$"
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
_OF_THE_SHELL = ("PWD", "SHLVL", "_", "PS1", "PS2")
_profile_secrets: dict[str, str] = {}  # those that only the login shell has


def forget_bundle(env: MutableMapping[str, str]) -> None:
    """Undo what a frozen build's loader set, which would make other programs load our libraries."""
    for name in (_LOADER, *filter(_BUNDLE.match, env)):
        env.pop(name, None)
    if original := env.get(f"{_LOADER}_ORIG"):
        env[_LOADER] = original
    env["PATH"] = env.get("PATH", os.defpath).removeprefix(sys.prefix + os.pathsep)  # on Windows


def hide_keys_from_children() -> None:
    """Keep API keys only in `os.environ`, so that no child process inherits them."""
    for name in _wipe_keys():
        os.unsetenv(name)


def _wipe_keys() -> list[str]:
    """Blank the keys that this process started with, which /proc and `ps` show to others."""
    names = list(_secrets(os.environ))
    if names:  # most launches have none, and need not load ctypes
        host.wipe_variables(names)
    return names


def own_environment() -> dict[str, str]:
    """The environment of the app's helper processes: this one's, less any keys."""
    secrets = _secrets(os.environ)
    return {name: value for name, value in os.environ.items() if name not in secrets}


def withheld_variables() -> dict[str, str]:
    """The person's variables that commands do not get, since they hold secrets."""
    return _profile_secrets | _secrets(os.environ)


def withheld_notice(text: str) -> str:
    """A sentence on the withheld variables that a command or its output names; empty if none."""
    names = [name for name in withheld_variables() if re.search(rf"\b{re.escape(name)}\b", text)]
    listed = ", ".join(sorted(names))
    return listed and f"Commands do not get the user's secret variables, such as {listed}."


def _secrets(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _is_secret(name, value)}


@cache
def _is_secret(name: str, value: str) -> bool:
    return name != "XDG_ACTIVATION_TOKEN" and is_secret_variable(name, value)


@cache
def command_environment() -> dict[str, str]:
    """The environment of the person's programs: their terminal's, less any keys.

    The first call blocks. The result is shared, so do not change it.
    """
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
    login = host.login_environment(env)
    _profile_secrets.update(secrets := _secrets(login))
    left_out = (*secrets, *_OF_THE_SHELL)
    env |= {n: value for n, value in login.items() if n not in left_out and not _OURS.match(n)}
    path = [*env["PATH"].split(os.pathsep), *path]
    # A relative entry would let a file in the workspace pose as `ls`.
    env["PATH"] = os.pathsep.join(dict.fromkeys(filter(os.path.isabs, path)))
    return env | _UNATTENDED


def unconfined_environment(more: dict[str, str] | None = None) -> dict[str, str]:
    """`command_environment` for a program outside the sandbox, which may open apps. Blocking."""
    from desktop_agent.system.paths import app_home

    env = command_environment() | (more or {})
    return host.with_app_opener(env, app_home() / "openers", _for_person)


def _for_person(env: dict[str, str]) -> dict[str, str]:
    """A command's environment, with the pager, editor and colours that the person has."""
    ours = {name for name, value in _UNATTENDED.items() if env.get(name) == value}
    theirs = {name: os.environ[name] for name in ours if name in os.environ}
    return {name: value for name, value in env.items() if name not in ours} | theirs
