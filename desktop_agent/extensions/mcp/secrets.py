"""Takes secrets out of a definition, puts them back for a launch, and hides them in output."""

import json
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.source import Vault

HIDDEN = "[secret]"
SHORTEST = 6  # hiding anything shorter would garble ordinary words and numbers

_NAME = (
    r"(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|pat|auth(?:orization)?|bearer|credentials?"
    r"|cookie|session|dsn|webhook|sig(?:nature)?)(?![a-z])"
)
_SECRET_NAME = re.compile(rf"{_NAME}(?!.*(?:path|file|dir)$)", re.I)
_SCHEME = r"(?:(?:bearer|basic|token) +)?+"
_WHOLE = re.compile(rf"\A{_SCHEME}(?!(?:true|false)\Z|--)(.+)", re.I | re.S)
_NAMED = re.compile(
    r"://[^/\s:@]*:([^/\s]+)@"  # a password in an address
    rf"|{_NAME}\"?(?:=|: |:(?=\"|bearer ))\s*\"?{_SCHEME}([^\s&;\"]+)",
    re.I,
)
# Not after @ or a colon, where a commit or a digest stands, nor in the name of a site.
_RANDOM = re.compile(
    r"(?<![\w@:.-])(?<!://)(?=[\w-]*?(?:(?=[a-z]{0,40}\d)(?=\d{0,40}[a-z])[a-z\d]{16}|-[\da-f]{12}\b))"
    r"([\w-]{20,}+(?:\.[\w-]+)*=*)",
    re.I,
)
_PATH = re.compile(r"[/~.]|[A-Za-z]:[\\/]")
_REFERENCE = re.compile(r"\$\{(?:(\w+):(?!-))?([\w.-]+)(?::-([^}]*))?\}")


def extract(definition: ServerConfig) -> tuple[ServerConfig, dict[str, str]]:
    """The config with `${keyring:ID}` for each secret, and the secrets by keyring address."""
    found: dict[str, str] = {}

    def check(_: str, text: str) -> str:
        for match in _REFERENCE.finditer(text):
            if match[1] not in (None, "env") or match[2].startswith("workspace"):
                raise Problem(f"Put the value itself in place of {match[0]} for {definition.name}.")
        return text

    def keep(secret: str) -> str:
        found[id := new_id()] = secret
        return f"${{keyring:{id}}}"

    stored = _replaced(definition.mapped(check), keep)
    return stored, {_address(stored, id): secret for id, secret in found.items()}


def addresses(definition: ServerConfig) -> list[str]:
    ids = re.findall(r"\$\{keyring:(\w+)\}", str(definition.entry()))
    return [_address(definition, id) for id in ids]


def shown(definition: ServerConfig) -> str:
    """The server's command or address, with secrets masked."""
    masked = _replaced(definition, lambda _: HIDDEN)
    return re.sub(r"\$\{keyring:\w+\}", HIDDEN, " ".join(masked.command) or masked.url)


async def resolve(definition: ServerConfig, vault: Vault) -> tuple[ServerConfig, set[str]]:
    """The config with every reference filled in, and all the secrets that it then holds."""
    kept = {address: await vault.get(address) for address in addresses(definition)}
    secrets = set(filter(None, kept.values()))

    def value(match: re.Match[str]) -> str:
        kind, name, default = match.groups()
        if kind == "keyring":
            if secret := kept.get(_address(definition, name)):
                return secret
            raise Problem(f"The keyring has no secret for {definition.name}: add the server again.")
        given = str(Path.home()) if name == "userHome" else os.environ.get(name, default)
        if given is None:
            raise Problem(f"The server {definition.name} needs {match[0]}, which is not set.")
        if _SECRET_NAME.search(name):
            secrets.add(given)
        return given

    resolved = definition.mapped(lambda _, text: _REFERENCE.sub(value, text))

    def note(secret: str) -> str:
        secrets.add(secret)
        return HIDDEN

    _replaced(resolved, note)  # those that were written into the file by hand
    return resolved, secrets


def hide(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST:
            escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
            text = text.replace(secret, HIDDEN).replace(escaped, HIDDEN)
    return text


def hide_within(value: Any, secrets: Collection[str]) -> Any:
    """Mask the secrets in every string of a JSON value."""
    if isinstance(value, dict):
        return {key: hide_within(part, secrets) for key, part in value.items()}
    if isinstance(value, list):
        return [hide_within(part, secrets) for part in value]
    return hide(value, secrets) if isinstance(value, str) else value


def _address(definition: ServerConfig, id: str) -> str:
    """A secret's keyring address.

    It names the server and its destination, so a reference that is copied elsewhere finds nothing.
    """
    return f"mcp:{definition.name}:{definition.destination}:{id}"


def _replaced(definition: ServerConfig, stand_in: Callable[[str], str]) -> ServerConfig:
    def swap(match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        secret, text = match.string[start:end], match.string
        if _REFERENCE.search(secret):
            return match[0]
        return text[match.start() : start] + stand_in(secret) + text[end : match.end()]

    def change(name: str, text: str) -> str:
        if _SECRET_NAME.search(name):
            return _WHOLE.sub(swap, text)
        return text if _PATH.match(text) else _RANDOM.sub(swap, _NAMED.sub(swap, text))

    return definition.mapped(change)
