import gzip
import socket
import time

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.system import fetch as module
from desktop_agent.system.fetch import download, fetch, is_public
from tests.support.documents import site


def endless():
    while True:
        yield b"x" * 65536


def dripping():
    while True:
        yield b"x"
        time.sleep(0.02)


PAGES = {
    "/": (200, {"Content-Type": "text/HTML; charset=Shift_JIS"}, b"hello"),
    "/moved": (302, {"Location": "/"}, b""),
    "/circle": (302, {"Location": "/circle"}, b""),
    "/to-file": (302, {"Location": "file:///nothing"}, b""),
    "/endless": (200, {}, endless),
    "/dripping": (200, {}, dripping),
    "/declared": (200, {"Content-Length": str(10**12)}, b""),
    "/cut": (200, {"Content-Length": "100"}, b"half"),
    "/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(5_000_000))),
    "/garbled": (200, {"Content-Encoding": "gzip"}, b"not gzip"),
    "/named": (200, {"Content-Disposition": 'attachment; filename="../../a.txt"'}, b"text"),
}


@pytest.fixture
def server():
    with site(PAGES) as running:
        yield running


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1%eth0",
        "fc00::1",
        "fec0::1",
        "ff02::1",
        "::ffff:127.0.0.1",
        "::10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_private_addresses_are_known(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_public_addresses_are_known(address):
    assert is_public(address)


async def test_an_address_that_the_person_gave_may_be_private(server):
    answer = await fetch(f"{server[0]}/moved", asked=True)
    assert (answer.body, answer.media_type, answer.charset) == (b"hello", "text/html", "shift_jis")
    assert answer.address == f"{server[0]}/"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_an_unasked_fetch_never_reaches_a_private_address(server, host):
    with pytest.raises(Problem, match="private address"):
        await fetch(server[0].replace("127.0.0.1", host), asked=False)
    assert not server[1]


@pytest.mark.parametrize("asked", [True, False])
async def test_a_public_page_cannot_redirect_to_a_private_one(server, monkeypatch, asked):
    with site({"/": (302, {"Location": server[0]}, b"")}) as (outside, visits):
        # The first server counts as public: loopback is private only once it has answered.
        verdicts = iter([True])
        monkeypatch.setattr(module, "is_public", lambda _: next(verdicts, False))
        with pytest.raises(Problem, match="private address"):
            await fetch(outside, asked=asked)
    assert visits and not server[1]


async def test_a_name_is_looked_up_once_so_it_cannot_be_rebound(server, monkeypatch):
    names, real = [], socket.getaddrinfo

    def look_up(host, *args, **options):
        names.append(host)
        return real("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(module, "is_public", lambda ip: ip == "127.0.0.1")
    await fetch(server[0].replace("127.0.0.1", "shop.test"), asked=False)
    assert names == ["shop.test"]
    assert server[1][0].headers["Host"].startswith("shop.test:")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/endless", "too large"),
        ("/declared", "too large"),
        ("/bomb", "too large"),
        ("/circle", "redirects more than"),
        ("/to-file", "not an http"),
        ("/absent", "404 Not Found"),
        ("/cut", "could not be fetched"),
        ("/garbled", "could not be fetched"),
    ],
)
async def test_a_bad_page_is_refused_and_leaves_no_file(server, folder, path, cause):
    with pytest.raises(Problem, match=cause):
        await download(server[0] + path, folder / "page", asked=True, limit=1_000_000)
    assert not list(folder.iterdir())


async def test_the_time_limit_covers_the_whole_fetch(server):
    with pytest.raises(Problem, match=r"took more than 0\.2 seconds"):
        await fetch(f"{server[0]}/dripping", asked=True, seconds=0.2)


@pytest.mark.parametrize("address", ["file:///nothing", "http://", "http://[", "words", ""])
async def test_only_web_addresses_are_fetched(address):
    with pytest.raises(Problem, match="address"):
        await fetch(address, asked=True)


async def test_a_download_suggests_a_name_without_folders(server, folder):
    answer = await download(f"{server[0]}/named", folder / "saved", asked=True)
    assert (answer.name, (folder / "saved").read_text()) == ("a.txt", "text")
