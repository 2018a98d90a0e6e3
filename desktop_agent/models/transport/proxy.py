"""Which proxy leads to a server, and which certificates are trusted."""

import ipaddress
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

from desktop_agent.core.errors import Problem
from desktop_agent.models.presets import host_of, is_loopback


@dataclass(frozen=True, slots=True)
class ProxyAndTls:
    proxy: str | None
    tls: ssl.SSLContext


def proxy_and_tls(address: str) -> ProxyAndTls:
    """Read both from the environment. Blocks.

    Left to read the environment itself, aiohttp would also send logins from ~/.netrc.
    """
    proxy = _proxy(address)
    # Loading certificates takes time, and an empty context trusts nobody.
    plain = all(hop.startswith("http:") for hop in (address, proxy) if hop)
    return ProxyAndTls(proxy, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else _certificates())


@cache
def _certificates() -> ssl.SSLContext:
    """Load the system's certificates, in a way that works in a frozen build too."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError:
        file = os.environ.get("SSL_CERT_FILE", "this system")
        raise Problem(f"The certificates in {file} cannot be read.") from None


def _proxy(address: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    host, parts, proxies = host_of(address), urlsplit(address), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(address) or proxy_bypass(host):
        return None
    for entry in proxies.get("no", "").split(","):  # urllib knows no ranges, nor bare IPv6
        with suppress(ValueError):
            network = ipaddress.ip_network(entry.strip(), strict=False)
            if ipaddress.ip_address(parts.hostname or "") in network:
                return None
    if proxy.lower().startswith("socks") and "://" in proxy:
        raise Problem(f"A SOCKS proxy cannot be used; set {parts.scheme}_proxy to an HTTP one.")
    return proxy if "://" in proxy else f"http://{proxy}"
