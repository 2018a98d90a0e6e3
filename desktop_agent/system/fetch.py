"""Fetching from the web, bounded in size and time, and kept away from private addresses."""

import asyncio
import ipaddress
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from email.message import Message
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.system.platform import host

if TYPE_CHECKING:
    import ssl

    import httpx2

MAX_BYTES = 20_000_000
MAX_SECONDS = 30
MAX_REDIRECTS = 10
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; DesktopAgent)"}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True, slots=True)
class Response:
    address: str  # after redirects
    media_type: str  # "text/html"
    charset: str | None
    name: str  # that the server suggests for a file, with no folder in it; may be empty
    body: bytes = b""  # empty after a download


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet, as is any IPv4 address that it wraps."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        if inner := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


async def fetch(
    address: str, *, asked: bool, limit: int = MAX_BYTES, seconds: float = MAX_SECONDS
) -> Response:
    """Get an address. Only one that the person `asked` for may be private."""
    body = bytearray()

    async def keep(block: bytes) -> None:
        body.extend(block)

    answer = await _get(address, keep, asked, limit, seconds, None)
    return replace(answer, body=bytes(body))


async def download(
    address: str,
    path: Path,
    *,
    asked: bool,
    limit: int = MAX_BYTES,
    seconds: float = MAX_SECONDS,
    report: Report | None = None,
) -> Response:
    """Like `fetch`, into a file that appears only when it is complete."""
    draft = path.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with await asyncio.to_thread(draft.open, "xb") as stream:

            async def write(block: bytes) -> None:
                await asyncio.to_thread(stream.write, block)

            answer = await _get(address, write, asked, limit, seconds, report)
        await asyncio.to_thread(host.files.mark_as_downloaded, draft)
        await asyncio.to_thread(draft.replace, path)
    finally:
        draft.unlink(missing_ok=True)
    return answer


@cache
def _prepare() -> "ssl.SSLContext":
    """Do the slow imports, and load the certificates."""
    import anyio._backends._asyncio  # noqa: F401
    import httpcore2  # noqa: F401
    import httpx2

    return httpx2.create_ssl_context()


async def _get(
    address: str,
    write: Callable[[bytes], Awaitable[None]],
    asked: bool,
    limit: int,
    seconds: float,
    report: Report | None,
) -> Response:
    certificates = await asyncio.to_thread(_prepare)
    import httpx2

    # A proxy would resolve names itself, unchecked. Connections are pooled by IP address, so
    # one that is kept could serve another host without a check of its certificate.
    transport = httpx2.AsyncHTTPTransport(
        verify=certificates, limits=httpx2.Limits(max_keepalive_connections=0)
    )
    host = address
    try:
        url = httpx2.URL(address)
        host = url.host or address
        async with asyncio.timeout(seconds), transport:
            response, url = await _follow(transport, url, asked)
            async with aclosing(response):
                if not response.is_success:
                    status = f"{response.status_code} {response.reason_phrase}".strip()
                    raise Problem(f"{url.host} answered {status}.")
                await _copy(response, write, limit, report)
    except TimeoutError:
        raise Problem(f"{host} took more than {seconds:g} seconds.", fix=Fix.RETRY) from None
    except (httpx2.InvalidURL, UnicodeError, OverflowError):
        raise Problem(f"{address} is not a valid address, or redirects to none.") from None
    except httpx2.HTTPError as error:
        cause = str(error).rstrip(".") or "the connection broke"
        raise Problem(f"{host} could not be fetched: {cause}.", fix=Fix.RETRY) from None
    headers = Message()
    for name in ("content-type", "content-disposition"):
        headers[name] = response.headers.get(name, "")
    name = PurePosixPath((headers.get_filename() or url.path).replace("\\", "/")).name
    return Response(
        str(url), headers.get_content_type(), headers.get_content_charset(), name.strip(". ")
    )


async def _follow(
    transport: "httpx2.AsyncHTTPTransport", url: "httpx2.URL", private: bool
) -> tuple["httpx2.Response", "httpx2.URL"]:
    for _ in range(MAX_REDIRECTS + 1):
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise Problem(f"{url} is not an http or https address.")
        ips = await _resolve(url.raw_host.decode())
        if not private and not all(map(is_public, ips)):
            raise Problem(f"{url.host} is a private address, fetched only when you give it.")
        response, ip = await _send(transport, url, ips)
        private = private and not is_public(ip)  # the open web never leads back in
        if not response.has_redirect_location:
            return response, url
        await response.aclose()
        url = url.join(response.headers["location"])
    raise Problem(f"{url.host} redirects more than {MAX_REDIRECTS} times.")


async def _resolve(host: str) -> list[str]:
    try:
        found = await asyncio.to_thread(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise Problem(f"{host} was not found: check the address and the connection.") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def _send(
    transport: "httpx2.AsyncHTTPTransport", url: "httpx2.URL", ips: list[str]
) -> tuple["httpx2.Response", str]:
    """Connect to the very addresses that were checked: a second look-up could give others."""
    import httpx2

    ip, *others = ips
    request = httpx2.Request(
        "GET",
        url.copy_with(host=ip),
        headers={**_HEADERS, "Host": url.netloc.decode(), "Accept-Encoding": "gzip, deflate"},
        extensions={
            "sni_hostname": url.raw_host.decode(),
            "timeout": {"connect": 4 if others else None},
        },
    )
    try:
        response = await transport.handle_async_request(request)
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        if not others:
            raise
        return await _send(transport, url, others)
    response.request = request
    return response, ip


async def _copy(
    response: "httpx2.Response",
    write: Callable[[bytes], Awaitable[None]],
    limit: int,
    report: Report | None,
) -> None:
    declared = response.headers.get("content-length", "")
    total = int(declared) if declared.isdecimal() else 0
    too_large = Problem(f"The page is too large: the limit is {limit / 10**6:g} MB.")
    if total > limit:
        raise too_large
    size = told = 0
    async with aclosing(response.aiter_bytes()) as blocks:
        async for block in blocks:  # decompressed, a megabyte at most
            size += len(block)
            if max(size, response.num_bytes_downloaded) > limit:
                raise too_large
            await write(block)
            if report and size - told >= 250_000:
                told = size
                report(Progress("Downloading", response.num_bytes_downloaded, total))
