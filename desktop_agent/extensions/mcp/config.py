"""The `mcpServers` JSON, as people paste it and as it is stored."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host

LARGEST = 5_000_000  # characters; other programs keep much else in the same file
LARGEST_LOOSE = 100_000  # with comments or trailing commas, which are slow to parse
MOST_SERVERS = 100
TIMEOUT = 120  # seconds

_ADDRESS_KEYS = ("url", "serverUrl", "httpUrl")
_OAUTH_KEYS = ("clientId", "clientSecret", "issuer", "scopes", "callbackPort")
_FENCE = re.compile(r"\A```\w*|```\Z")
_FRAGMENT = re.compile(r'(?:\s*//.*\n)*\s*"')


@dataclass(frozen=True)
class ServerConfig:
    """How to reach one server: `command` with `env`, or `url` with `headers`."""

    name: str
    command: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    oauth: dict[str, str] = field(default_factory=dict)  # for an app that is registered by hand
    sse: bool = False
    timeout: float = TIMEOUT
    disabled: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """A digest that tells this server from another of the same name."""
        identity = (self.name, self.command, self.env, self.cwd, self.url, self.headers)
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def destination(self) -> str:
        """The program that it runs, or the site that it connects to."""
        address = urlsplit(self.url)
        site = f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
        return self.command[0] if self.command else site

    @property
    def signs_in(self) -> bool:
        """Whether OAuth is used, should the server ask for it."""
        has_key = any(name.lower() == "authorization" for name in self.headers)
        return bool(self.url) and not has_key and "@" not in urlsplit(self.url).netloc

    def mapped(self, change: Callable[[str, str], str]) -> "ServerConfig":
        """A copy with each text changed by a function of its name or flag, and the text."""
        flags = ("", *(word if re.fullmatch(r"-[\w-]+", word) else "" for word in self.command))
        return replace(
            self,
            command=tuple(map(change, flags, self.command)),
            env={name: change(name, value) for name, value in self.env.items()},
            cwd=change("", self.cwd),
            url=change("", self.url),
            headers={name: change(name, value) for name, value in self.headers.items()},
            oauth={name: change(name, value) for name, value in self.oauth.items()},
        )

    def entry(self) -> dict[str, Any]:
        entry = {
            "type": "sse" if self.sse else _looks_sse(self.url) and "http",
            "command": self.command and self.command[0],
            "args": list(self.command[1:]),
            "env": self.env,
            "cwd": self.cwd,
            "url": self.url,
            "headers": self.headers,
            "oauth": self.oauth,
            "timeout": self.timeout != TIMEOUT and self.timeout,
            "disabled": self.disabled,
        }
        return {key: value for key, value in entry.items() if value}


def entries(text: str) -> dict[str, Any]:
    """Each server's entry, by name, from a whole file or any part of one that names them."""
    if len(text) > LARGEST:
        raise Problem(f"The JSON is longer than {LARGEST:,} characters.")
    text = _FENCE.sub("", text.lstrip("\ufeff").strip()).strip()
    found = _parse(f"{{{text}\n}}" if _FRAGMENT.match(text) else text or "{}")
    for key in ("mcp", "mcpServers", "servers", "context_servers"):
        if isinstance(found, dict) and key in found and not _is_entry(found[key]):
            found = found[key]
    if not isinstance(found, dict) or _is_entry(found):
        raise Problem('The JSON must name each server, as in {"mcpServers": {"NAME": {…}}}.')
    if len(found) > MOST_SERVERS:
        raise Problem(f"The JSON has more than {MOST_SERVERS} servers.")
    return found


def parse_entry(name: str, entry: Any) -> ServerConfig:
    if not (name.strip() and name.isprintable() and len(name) <= 100):
        raise Problem("A server's name must be one line of at most 100 characters.")
    if not _is_entry(entry):
        raise Problem(f'The server {name} needs a "command" or a "url".')

    def part(key: str, kind: Any, usual: Any, wording: str) -> Any:
        value = usual if entry.get(key) is None else entry[key]
        if not isinstance(value, kind):
            raise Problem(f'"{key}" of the server {name} must be {wording}.')
        return value

    def text(value: object) -> str:
        if not isinstance(value, str | int | float) or re.search("[\0\ud800-\udfff]", str(value)):
            raise Problem(f"The server {name} has an argument or a value that is not text.")
        return value if isinstance(value, str) else json.dumps(value)

    def table(key: str) -> dict[str, str]:
        return {text(k): text(v) for k, v in part(key, dict, {}, "an object").items()}

    timeout = part("timeout", int | float, TIMEOUT, "a number of seconds")
    timeout = timeout / 1000 if timeout >= 5000 else timeout  # some programs count milliseconds
    if not 0 < timeout < 5000:
        raise Problem(f'"timeout" of the server {name} must be above 0 and below 5000 seconds.')
    disabled = part("disabled", bool, entry.get("enabled") is False, "true or false")
    common = ServerConfig(name, timeout=timeout, disabled=disabled)
    try:
        if program := text(part("command", str, "", "text")).strip():
            arguments = [text(word) for word in part("args", list, [], "a list")]
            whole_line = not arguments and host.shell.is_posix and not os.path.exists(program)
            command = tuple(shlex.split(program)) if whole_line else (program, *arguments)
            return replace(
                common, command=command, env=table("env"), cwd=text(entry.get("cwd") or "")
            )
        url = text(next(filter(None, map(entry.get, _ADDRESS_KEYS)))).strip()
        if not url.startswith("${") and urlsplit(url).scheme not in ("http", "https"):
            raise Problem(f"The address of the server {name} must start with http:// or https://.")
    except ValueError:
        raise Problem(f"The command or address of the server {name} is malformed.") from None
    kind = entry.get("type") or entry.get("transport")
    sse = kind == "sse" if kind else _looks_sse(url)
    given = entry["oauth"] if isinstance(entry.get("oauth"), dict) else {}
    oauth = {
        key: " ".join(map(text, value)) if isinstance(value, list) else text(value)
        for key in _OAUTH_KEYS
        if (value := given.get(key))
    }
    if not re.fullmatch(r"\d{1,5}", port := oauth.get("callbackPort", "1")) or int(port) > 65535:
        raise Problem(f'"callbackPort" of the server {name} must be from 1 to 65535.')
    return replace(common, url=url, headers=table("headers"), oauth=oauth, sse=sse)


def name_for(url: str) -> str:
    """A name for a server of which only the address is given: notion for mcp.notion.com."""
    site = re.sub(r"\A\w+://(?:[^/]*@)?", "", url).partition("/")[0].partition("?")[0]
    labels = [label for label in site.split(".")[:-1] if label not in ("mcp", "api", "www")]
    return labels[0] if labels and not labels[0].isdigit() else site.replace(":", "-")


def _looks_sse(url: str) -> bool:
    """Guess the SSE transport from the address, which is all that many READMEs give."""
    return url.partition("?")[0].rstrip("/").endswith("/sse")


def _is_entry(value: object) -> bool:
    return isinstance(value, dict) and any(
        isinstance(value.get(key), str) and value[key].strip()
        for key in ("command", *_ADDRESS_KEYS)
    )


def _parse(text: str) -> Any:
    try:
        try:
            return json.loads(text)
        except ValueError:
            if len(text) > LARGEST_LOOSE:
                raise
            import json5

            return json5.loads(text)
    except RecursionError:
        raise Problem("The JSON is nested too deeply.") from None
    except ValueError as error:
        # json5 gives the place only inside a sentence of its own.
        place = re.search(r"(?s)(?:<string>:|line )(\d+) .*column (\d+)", str(error))
        where = f": it goes wrong at line {place[1]}, column {place[2]}" if place else ""
        raise Problem(f"That is not valid JSON{where}.") from None
