"""What is known about model servers beforehand."""

import ipaddress
import tomllib
from dataclasses import dataclass, field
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
    local: bool = False  # runs on the person's own hardware, at no cost
    key_variable: str = ""
    key_page: str = ""  # where a person gets a key
    key_header: str = ""  # a second header that must hold the key
    key_check: str = ""  # a path or address that needs the key, where the list of models does not
    headers: dict[str, str] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)  # joins each request
    extra_for: dict[str, Any] = field(default_factory=dict)  # the same, by the model's maker
    foreign_call: dict[str, Any] = field(default_factory=dict)  # joins calls that others made
    schema_options: dict[str, Any] = field(default_factory=dict)  # joins the schema of an answer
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
