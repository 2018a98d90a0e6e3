"""Where a confined command's connection may go, and by way of which of the person's proxies."""

import ipaddress
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from desktop_agent.core.errors import Problem
from desktop_agent.system.fetch import is_public

CONNECT_SECONDS = 15
# A name that only some proxy can look up is left to it, unless it is plainly not on the internet.
_PUBLIC_NAME = re.compile(
    r"([\w-]+\.)+(?!(local(host|domain)?|internal|lan|home|corp|arpa)\.?$)[a-z][\w-]+\.?", re.ASCII
)


class PrivateAddress(Problem):
    """A host is not on the open internet."""


def checked_addresses(host: str, *, by_proxy: bool) -> list[str]:
    """The addresses of a host, if all are public. `by_proxy`, there may be none."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        if by_proxy and _PUBLIC_NAME.fullmatch(host):
            return []
        raise Problem(f"{host} was not found.") from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not all(map(is_outside, addresses)):
        raise PrivateAddress(f"{host} is a private address, which no confined command can reach.")
    return addresses


def is_private(host: str) -> bool:
    try:
        checked_addresses(host, by_proxy=True)
    except Problem as problem:
        return isinstance(problem, PrivateAddress)
    return False


def is_outside(address: str) -> bool:
    """Whether it is public, and neither this computer's own nor on its IPv6 network."""
    if not is_public(address):
        return False
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    family, bits = (socket.AF_INET, 32) if ip.version == 4 else (socket.AF_INET6, 64)
    # Connecting a datagram socket sends nothing. It only picks the address to send from.
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((str(ip), 9))
        return ip not in ipaddress.ip_network((probe.getsockname()[0], bits), strict=False)
    return True


def connect(hosts: list[str], port: int) -> socket.socket:
    """Connect to the first that answers."""
    for host in hosts[:-1]:
        with suppress(OSError):
            return socket.create_connection((host, port), CONNECT_SECONDS / 4)
    return socket.create_connection((hosts[-1], port), CONNECT_SECONDS)


def own_proxy(env: Mapping[str, str], scheme: str, host: str, port: int) -> SplitResult | None:
    """The proxy that the person's variables name for this host."""

    def setting(name: str) -> str:
        return env.get(f"{name}_proxy", env.get(f"{name.upper()}_PROXY", ""))

    proxy = setting(scheme) or setting("all")
    if not proxy or any(_covers(entry, host, port) for entry in setting("no").lower().split(",")):
        return None
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if parts.scheme != "http" or not parts.hostname:
        raise Problem(f"A confined command can use only an http:// proxy as {scheme}_proxy.")
    return parts


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of no_proxy stands for this host."""
    entry = entry.strip()
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    domain = entry.lstrip("*.").removesuffix(f":{port}")
    return entry == "*" or bool(domain and f".{host}".endswith(f".{domain}"))
