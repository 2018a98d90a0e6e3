"""The one way to a model server, under the rules on keys, proxies and redirects."""

import asyncio
import io
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.models.presets import Preset, host_of, is_loopback
from desktop_agent.models.transport.errors import cut_short
from desktop_agent.models.transport.proxy import ProxyAndTls

if TYPE_CHECKING:
    from aiohttp import ClientResponse

# Waking for each event of a steady stream costs ten times as much CPU as reading it, so a reply
# that is neither short nor a flood is left to gather for a moment between reads.
_FEW_READS = 64
_FLOOD = 16_000  # bytes in one read
_PAUSE = 0.04  # seconds
_DEFAULT_HEADERS = {
    "user-agent": "desktop-agent",
    "accept": "application/json",
    "content-type": "application/json",
}


@dataclass(frozen=True, slots=True)
class Response:
    """A server's answer, whose body is yet to be read."""

    status: int
    headers: Mapping[str, str]
    body: AsyncIterator[bytes]


class Http:
    """A session with one server. It adds the key and the person's headers to each request."""

    def __init__(
        self, preset: Preset, key: str, headers: Mapping[str, str], network: ProxyAndTls
    ) -> None:
        import aiohttp

        self.local = preset.local or (is_loopback(preset.address) and not preset.needs_key)
        self._title = preset.title
        self._host = host_of(preset.address)
        self._headers = _own_headers(preset, key, headers)
        self._proxy = network.proxy
        # llama.cpp hangs up unannounced after a stream, just as the next request goes out.
        reuse: dict[str, Any] = {"force_close": True} if self.local else {"keepalive_timeout": 60}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=network.tls, limit=0, **reuse),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def send(
        self,
        url: str,
        data: bytes,
        headers: Mapping[str, str] = _DEFAULT_HEADERS,
        silence: float | None = None,
    ) -> "ClientResponse":
        """Post the data, or with none get the page. Headers have lower-case names."""
        import aiohttp

        return await self._session.request(
            "POST" if data else "GET",
            url,
            data=io.BytesIO(data) if data else None,
            headers={**headers, **self._headers},  # a session's own would also go to the proxy
            proxy=self._proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=15, sock_read=silence),
        )

    @asynccontextmanager
    async def request(self, url: str, body: dict[str, Any] | None) -> AsyncIterator[Response]:
        """Post JSON, or with none get the page."""
        response = await self.send(url, to_json(body) if body else b"")
        async with response, aclosing(reads(response)) as pieces:
            yield Response(response.status, response.headers, pieces)

    async def aclose(self) -> None:
        await self._session.close()

    @contextmanager
    def as_problems(self, begun: bool = False) -> Iterator[None]:
        """Turn a failure of the network into a `Problem`."""
        # Causes are dropped: they carry the request, and with it the key, into logs.
        import aiohttp

        try:
            yield
        except aiohttp.ClientConnectorCertificateError:
            sentence = f"The certificate of {self._host} is not trusted."
            raise Problem(sentence, fix=Fix.SETTINGS) from None
        except aiohttp.ClientConnectorSSLError:
            sentence = f"No secure connection to {self._host} could be made; does it use https?"
            raise Problem(sentence, fix=Fix.RETRY, retry_after=0) from None
        except aiohttp.ClientHttpProxyError as error:
            sentence = f"The proxy did not connect to {self._host} (HTTP {error.status})."
            raise Problem(sentence, fix=Fix.RETRY, retry_after=0) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, ValueError):
            raise (cut_short(self._title) if begun else self._unreachable()) from None
        except TimeoutError:
            sentence = f"{self._title} has stopped answering."
            raise Problem(sentence, fix=Fix.RETRY, retry_after=0) from None

    def _unreachable(self) -> Problem:
        where = "" if self._host in self._title else f" at {self._host}"
        route = " by proxy" * bool(self._proxy)
        hint = "is it running?" if self.local else "check the network."
        sentence = f"{self._title} cannot be reached{where}{route}; {hint}"
        return Problem(sentence, fix=Fix.RETRY, retry_after=0)


def to_json(body: dict[str, Any]) -> bytes:
    # A file name that is not UTF-8 leaves halves of characters in text.
    return json.dumps(body, ensure_ascii=False).encode(errors="replace")


async def reads(response: "ClientResponse") -> AsyncGenerator[bytes, None]:
    """A response's body, as it arrives."""
    count = 0
    while read := await response.content.readany():
        yield read
        count += 1
        transport = response.connection and response.connection.transport
        if count > _FEW_READS and len(read) < _FLOOD and transport and transport.is_reading():
            transport.pause_reading()
            await asyncio.sleep(_PAUSE)
            transport.resume_reading()


def _own_headers(preset: Preset, key: str, extra: Mapping[str, str]) -> dict[str, str]:
    if not (key.isascii() and key.isprintable()):
        raise Problem("The API key holds characters that no key has.", fix=Fix.SETTINGS)
    headers = dict(preset.headers)
    if key and not urlsplit(preset.address).username:  # a login in the address takes its place
        headers["authorization"] = f"Bearer {key}"
    if key and preset.key_header:
        headers[preset.key_header] = key
    return headers | {name.lower(): value for name, value in extra.items()}
