"""What a plugin declares in its PEP 723 block."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any, TypeVar

from desktop_agent.core.errors import Problem

T = TypeVar("T")

ACCESS = {
    "read": "reads the workspace",
    "write": "reads and changes the workspace",
    "network": "uses the network",
}
LONGEST_TIMEOUT = 3600

_KINDS = {str: "text in quotes", bool: "true or false", list: "a list", dict: "a table"}
_BLOCK = re.compile(r"^# /// script\r?\n((?:#(?: .*|\r)?\n)*?)# ///\r?$", re.MULTILINE)
# A name, extras, versions and a marker. An address or a flag could bring code from anywhere.
_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.\-\[\], <>=!~*+()]*(;[\w .<>=!~'\"()-]+)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Setting:
    """A value that a plugin asks the person for."""

    name: str
    label: str
    default: str = ""
    required: bool = False  # until it is given, the plugin offers no tools
    secret: bool = False
    sent_to: tuple[str, ...] = ()  # the settings whose change makes this secret be forgotten


@dataclass(frozen=True, slots=True)
class Manifest:
    """A plugin's declared access, dependencies, settings and limits."""

    version: str = ""
    description: str = ""
    access: frozenset[str] | None = None  # None: not declared
    dependencies: tuple[str, ...] = ()
    settings: tuple[Setting, ...] = ()
    timeout: float = 60  # seconds for one call


def read_manifest(source: str) -> Manifest:
    block = _BLOCK.search(source)
    try:
        script = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])) if block else {}
    except tomllib.TOMLDecodeError as error:
        raise Problem(f"The script block is not valid TOML: {error}.") from None
    ours: dict[str, Any] = _get(_get(script, "tool", {}), "desktop-agent", {})
    if unknown := ours.keys() - {"version", "description", "access", "settings", "timeout"}:
        raise Problem(f"[tool.desktop-agent] has no key named {min(unknown)}.")
    access = _words(ours, "access")
    if unknown := set(access) - ACCESS.keys():
        raise Problem(f"There is no access named {min(unknown)}; use {', '.join(ACCESS)}.")
    dependencies = _words(script, "dependencies")
    for dependency in dependencies:
        if not _REQUIREMENT.fullmatch(dependency) or dependency.endswith((".whl", ".gz", ".zip")):
            raise Problem(f"The dependency {dependency!r} is not a package's name and version.")
    timeout = ours.get("timeout", 60)
    if not isinstance(timeout, int | float) or not 1 <= timeout <= LONGEST_TIMEOUT:
        raise Problem(f"The timeout must be from 1 to {LONGEST_TIMEOUT} seconds.")
    settings: dict[str, Any] = _get(ours, "settings", {})
    return Manifest(
        _get(ours, "version", ""),
        _get(ours, "description", ""),
        frozenset(access) if "access" in ours else None,
        dependencies,
        tuple(_setting(name, _get(settings, name, {})) for name in settings),
        timeout,
    )


def _setting(name: str, table: dict[str, Any]) -> Setting:
    return Setting(
        name,
        _get(table, "label", name),
        _get(table, "default", ""),
        _get(table, "required", False),
        _get(table, "secret", False),
        _words(table, "sent-to"),
    )


def _get(table: dict[str, Any], key: str, default: T) -> T:
    value: T = table.get(key, default)
    if type(value) is not type(default):
        raise Problem(f"In the script block, {key} must be {_KINDS[type(default)]}.")
    return value


def _words(table: dict[str, Any], key: str) -> tuple[str, ...]:
    return tuple(map(str, _get(table, key, list[object]())))
