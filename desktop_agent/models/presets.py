"""What is known about model servers beforehand."""

import ipaddress
import os
import re
import tomllib
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import urlsplit

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.resources import resource

DEFAULT_API = "chat"
ENVIRONMENT = ""  # the server that OPENAI_BASE_URL names; its models have no prefix


@dataclass(frozen=True, slots=True)
class Preset:
    """A server's address, API and quirks. The known ones are in resources/models/providers.toml."""

    name: str
    title: str
    address: str
    api: str = DEFAULT_API  # its provider: a key of `providers.PROVIDERS`
    sdk: str = ""  # its maker's SDK, which then sends the requests for replies
    address_variable: str = ""  # moves it, as it does for its maker's own clients
    local: bool = False  # runs on the person's own hardware, at no cost
    key_variable: str = ""
    key_page: str = ""  # where a person gets a key
    key_header: str = ""  # a second header that must hold the key
    key_check: str = ""  # a path or address that needs the key, where the list of models does not
    headers: dict[str, str] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)  # joins each request
    extra_for: dict[str, Any] = field(default_factory=dict)  # the same, by the model's maker
    foreign_call: dict[str, Any] = field(default_factory=dict)  # joins calls that others made
    effort: str = "reasoning_effort"  # the field that holds the reasoning effort
    required: list[str] = field(default_factory=list)  # fields that are optional elsewhere
    listing: str = "models"  # the path of its list of models
    probe: Literal["none", "listing", "llamacpp", "lmstudio", "ollama"] = "listing"
    owner: str = ""  # the `owned_by` that gives this kind of server away
    prices: str = ""  # its id in genai-prices
    chat: str = ""  # a pattern that the names of its chat models match
    suggested: list[str] = field(default_factory=list)  # listed first

    @property
    def needs_key(self) -> bool:
        return bool(self.key_variable)


PRESETS = {
    name: Preset(name, **fields)
    for name, fields in tomllib.loads(resource("models/providers.toml").read_text("utf-8")).items()
}


def default_preset(name: str) -> Preset:
    """A known preset, at the address that its variable gives, if that is set."""
    preset = PRESETS[name]
    if not (given := os.environ.get(preset.address_variable, "").strip(" \t\"'")):
        return preset
    return replace(preset, address=_completed(given, preset))


def preset_for(server: str, address: str) -> Preset:
    """The preset of this name, moved to `address`, or a plain one for an unknown server."""
    address = address.strip().rstrip("/")
    if not (known := PRESETS.get(server)):
        # Under another name, a known server still needs what makes it cache.
        extra_for = next((p.extra_for for p in PRESETS.values() if p.address == address), {})
        host = host_of(address)
        return Preset(server, server or host, address, extra_for=extra_for)
    if address in ("", known.address):
        return known if address else default_preset(server)
    # A key for some other address must not go to the maker's to be checked.
    key_check = "" if "://" in known.key_check else known.key_check
    address = _with_version(address) if known.address_variable else address
    return replace(known, address=address, key_check=key_check)


def _completed(given: str, preset: Preset) -> str:
    """Complete an address as Ollama does: ":8000", "0.0.0.0" and "box" will all do."""
    if "://" not in given:
        own, (host, slash, path) = urlsplit(preset.address), given.partition("/")
        host = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
        port = "" if re.search(r":\d+$", host) or not own.port else f":{own.port}"
        given = f"{own.scheme}://{'127.0.0.1' * host.startswith(':')}{host}{port}{slash}{path}"
    # To a server these mean every interface. Not every system can connect to them.
    given = given.replace("://0.0.0.0", "://127.0.0.1").replace("://[::]", "://[::1]")
    return _with_version(given.rstrip("/"))


def _with_version(address: str) -> str:
    return f"{address.removesuffix('/v1')}/v1"


def host_of(address: str) -> str:
    """Check a server's address, and return its host and port."""
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not address.isprintable() or " " in address:
        example = PRESETS["llamacpp"].address
        raise Problem(f"A server's address must look like {example}.", fix=Fix.SETTINGS)
    return parts.netloc.rpartition("@")[2]


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return number.is_loopback or number.is_unspecified
