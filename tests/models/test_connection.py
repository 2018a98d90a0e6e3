import gzip
import os
import ssl
from contextlib import aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from desktop_agent.core.errors import Problem
from desktop_agent.models.presets import Preset
from desktop_agent.models.transport.connection import connect
from desktop_agent.models.transport.proxy import proxy_and_tls

EVENT = 'data: {"text": "é"}\n\n'.encode()


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def serving(**response):
    async def answer(request):
        return web.Response(**response)

    return RawTestServer(answer)


async def events(address):
    async with aclosing(await connect(Preset("it", "It", str(address)), "key")) as connection:
        return [event async for batch in connection.events("x", {"model": "m"}) for event in batch]


@pytest.mark.parametrize(
    "response",
    [
        {"body": gzip.compress(EVENT), "headers": {"content-encoding": "gzip"}},
        {"body": b"\xef\xbb\xbf" + EVENT},
        {"body": EVENT[:-1], "content_type": "application/json"},
    ],
)
async def test_a_stream_is_read_however_it_is_dressed(response):
    async with serving(**response) as server:
        assert await events(server.make_url("/v1")) == [{"text": "é"}]


@pytest.mark.parametrize(
    ("page", "scheme", "words"),
    [
        ('{"error": "Unexpected endpoint"}', "http", "refused the request: Unexpected endpoint"),
        ("<html>\n\nSign in", "http", "does not answer like a model server"),
        ("", "https", "No secure connection"),
    ],
)
async def test_a_wrong_address_is_not_taken_for_a_cut_reply(page, scheme, words):
    async with serving(text=page) as server:
        with pytest.raises(Problem, match=words):
            await events(server.make_url("/v1").with_scheme(scheme))


async def test_another_host_is_reached_through_the_proxy(monkeypatch):
    async with serving(body=EVENT) as proxy, serving(status=407) as refusing:
        monkeypatch.setenv("http_proxy", f"{proxy.host}:{proxy.port}")
        monkeypatch.setenv("HTTPS_PROXY", f"http://{refusing.host}:{refusing.port}")
        assert await events("http://models.invalid/v1")
        with pytest.raises(Problem, match=r"The proxy did not connect .*407"):
            await events("https://models.invalid/v1")


@pytest.mark.parametrize("host", ["localhost:1", "[::1]", "a.corp:1", "192.0.2.7", "[2001:db8::1]"])
def test_loopback_and_what_no_proxy_names_go_direct(host, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks5://proxy.invalid")
    monkeypatch.setenv("no_proxy", ".corp, 192.0.2.0/24,2001:db8::1")
    assert proxy_and_tls(f"http://{host}/v1").proxy is None
    with pytest.raises(Problem, match="SOCKS"):
        proxy_and_tls("http://models.invalid/v1")


def test_a_secure_proxy_is_checked_like_a_secure_server(monkeypatch):
    monkeypatch.setenv("http_proxy", "https://proxy.invalid")
    tls = proxy_and_tls("http://models.invalid/v1").tls
    assert tls is proxy_and_tls("https://models.invalid/v1").tls
    assert tls.verify_mode == ssl.CERT_REQUIRED
