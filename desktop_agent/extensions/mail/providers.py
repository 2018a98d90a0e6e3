"""The common mail providers: their servers, and what each takes as a password."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from desktop_agent.core.resources import resource


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    domains: Sequence[str]
    advice: str
    imap: str = ""
    smtp: str = ""
    link: str = ""
    hosts: Sequence[str] = ()  # that it is also known by

    def serves(self, server: str) -> bool:
        own = (self.imap, self.smtp, *self.hosts)
        server = server.strip().lower()
        return bool(server) and any(server in (each, f"{each}:993", f"{each}:587") for each in own)


@cache
def providers() -> dict[str, Provider]:
    table = tomllib.loads(resource("mail/providers.toml").read_text("utf-8"))
    return {name: Provider(name, **facts) for name, facts in table.items()}


def by_address(address: str) -> Provider | None:
    domain = address.strip().lower().partition("@")[2]
    return next((each for each in providers().values() if domain in each.domains), None)


def by_server(server: str) -> Provider | None:
    return next((each for each in providers().values() if each.serves(server)), None)


def of_settings(settings: Mapping[str, str]) -> Provider | None:
    """By the IMAP server if there is one, since a company's own domain may be with a provider."""
    imap = settings.get("imap", "").strip()
    return by_server(imap) if imap else by_address(settings.get("address", ""))
