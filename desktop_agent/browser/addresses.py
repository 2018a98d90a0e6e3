"""What is taken from a web address: its site, its endpoint, and a form that is fit to show."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from desktop_agent.core.errors import Problem

Endpoint = tuple[str, int]

_PORTS = {"http": 80, "https": 443}
_PASSWORD = re.compile(r"(?i)([?&#][\w.%\[\]-]*(?:pass|pwd|pw\b|otp|cvv)[\w.%\[\]-]*=)[^&#]+")
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")


def endpoint_of(address: str) -> Endpoint | None:
    """The host and port of an http or https address, as the browser would spell the host."""
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in _PORTS and parts.hostname and not re.search(r"[\\\s%]", parts.netloc):
            return parts.hostname.encode("idna").decode(), parts.port or _PORTS[parts.scheme]
    return None


def site_of(address: str) -> str:
    """What a permission covers: one host, with or without www. It is empty for other schemes."""
    if not (endpoint := endpoint_of(address)):
        return ""
    host, port = endpoint
    host = f"[{host}]" if ":" in host else host.removeprefix("www.")
    return host if port in _PORTS.values() else f"{host}:{port}"


def checked(address: str) -> str:
    """An address that the browser may open. With no scheme, it is https."""
    address = address.strip()
    if not re.match(r"[a-zA-Z][\w+-]*:(?!\d+(/|$))|/", address):
        address = f"https://{address}"
    if not endpoint_of(address):
        raise Problem(f"{address} is not an http or https address. Files are read by read_file.")
    return address


def shown(address: str) -> str:
    """Without any password that a form has put into it."""
    return _PASSWORD.sub(r"\1…", _LOGIN.sub("", address))
