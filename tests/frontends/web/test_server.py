"""The web server, without a browser."""

import asyncio
import signal
import socket
import subprocess
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
import httpx2
import pytest
from hypothesis import given, strategies
from lxml.html import fragment_fromstring

from desktop_agent.app import reply_html
from desktop_agent.core.errors import Problem
from desktop_agent.frontends.web.serve import serving
from tests.support.chat import CLI, commands, until
from tests.support.systems import needs_signals


@pytest.fixture
async def address(app, folder):
    async with serving(app, folder, "mock") as address:
        yield address


@pytest.fixture
async def stranger(address):
    async with httpx2.AsyncClient(base_url=address.partition("?")[0], trust_env=False) as client:
        yield client


@pytest.fixture
async def client(address, chat):
    base, _, token = address.partition("?token=")
    headers = {"authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(
        base_url=f"{base}api/chats/{chat.id}", headers=headers, trust_env=False, timeout=60
    ) as client:
        yield client


@asynccontextmanager
async def events(address, chat, **options):
    base, _, token = address.partition("?token=")
    options = {"protocols": ["desktop-agent", token]} | options
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{base}api/chats/{chat}/events", **options) as socket,
    ):
        yield socket


@pytest.mark.parametrize(
    "options", [{"protocols": []}, {"protocols": ["desktop-agent", "x"]}, {"origin": "null"}]
)
async def test_events_need_the_token_and_our_origin(address, chat, options):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        async with events(address, chat.id, **options):
            pass


async def test_only_the_conversations_files_are_given_and_never_as_a_page(client, folder):
    (folder / "a.html").write_text("<p>Mine")
    (other := folder.parent / "other.txt").write_text("Not mine")
    given = await client.get("/file", params={"link": "a.html"})
    assert (given.text, given.headers["content-type"]) == ("<p>Mine", "application/octet-stream")
    for link in (other.as_uri(), "../other.txt", ".", ""):
        assert (await client.get("/file", params={"link": link})).status_code == 400


async def test_without_the_token_there_is_nothing(stranger, chat):
    for path in ("/", "/?token=wrong", "/?token=é", "/page.js", f"/api/chats/{chat.id}/events"):
        answer = await stranger.get(path)
        assert (answer.status_code, answer.content) == (403, b"")


async def test_the_cookie_opens_only_the_pages_own_files(stranger, address):
    page = await stranger.get(address)
    assert urlsplit(address).hostname == "127.0.0.1"
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert page.headers["referrer-policy"] == "no-referrer"
    assert address.partition("=")[2] not in page.headers["set-cookie"]
    assert (await stranger.get("/page.js")).status_code == 200
    assert (await stranger.post("/api/chats")).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [{"host": "other.example"}, {"host": "["}, {"origin": "null"}, {"origin": "http://127.0.0.1"}],
)
async def test_another_host_or_origin_is_refused_even_with_the_token(client, headers):
    assert (await client.post("/stop")).status_code == 200
    assert (await client.post("/stop", headers=headers)).status_code == 403


async def test_a_disconnect_approves_nothing_and_a_decision_counts_once(
    address, client, chat, server, folder
):
    async def approval():
        async with events(address, chat.id) as socket:
            while not (found := (await socket.receive_json()).get("approval")):
                pass
        return found["id"]

    server.script(commands("touch M"), "As you wish.")
    await client.post("/send", json={"text": "Go"})
    first = await approval()
    assert await approval() == first
    for wrong in ({"approved": "yes"}, {"approved": True, "commands": ["ls", "ls"]}):
        assert (await client.post("/decide", json={"approval": first, **wrong})).status_code == 400
    beyond = {"approval": first, "at": 1, "text": "ls"}
    assert (await client.post("/edit_command", json=beyond)).status_code == 400
    await client.post("/decide", json={"approval": first, "approved": False})
    await until(lambda: not chat.busy)
    late = await client.post("/decide", json={"approval": first, "approved": True})
    assert late.json() == {"problem": "That approval is no longer open."}
    assert not (folder / "M").exists()


async def test_bad_calls_get_a_sentence(client):
    for path, body in [
        ("send", "["),
        ("send", "[1]"),
        ("send", "{}"),
        ("changes", '{"request":"x"}'),
    ]:
        answer = await client.post(path, content=body)
        assert answer.status_code == 400
        assert answer.json()["problem"].endswith(".")
    assert (await client.post("/__init__")).status_code == 404


async def test_an_upload_is_bounded_and_stays_in_its_folder(client, chat, home, monkeypatch):
    async def unannounced():
        for _ in range(3):
            yield b"x" * 500_000

    monkeypatch.setattr("desktop_agent.frontends.uploads.LARGEST", 1_000_000)
    answer = await client.post("/upload?name=big.txt", content=unannounced())
    assert answer.json() == {"problem": "An upload can have 1 MB."}
    await client.post("/upload", params={"name": "../../notes.txt"}, content=b"Hello")
    [kept] = home.rglob("*.txt")
    assert kept.parents[1] == home / "uploads" / chat.id
    assert [entry.name for entry in chat.memory.entries] == ["notes.txt"]


async def test_a_port_in_use_is_said_plainly(app, folder):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Problem, match="in use"):
        async with serving(app, folder, "mock", port=taken.getsockname()[1]):
            pass


@needs_signals
def test_the_command_prints_the_token_once_and_ends_with_a_page_open(folder, home):
    command = [*CLI, "serve", "web", "--workspace", folder]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
        try:
            base, _, token = process.stdout.readline().strip().partition("?token=")
            headers = {"authorization": f"Bearer {token}"}
            with httpx2.Client(base_url=base, headers=headers, trust_env=False, timeout=60) as web:
                assert "Desktop Agent" in web.get(f"/?token={token}").text
                chat = web.post("/api/chats").json()

            async def interrupt():
                async with events(f"{base}?token={token}", chat) as socket:
                    await socket.receive_json()
                    process.send_signal(signal.SIGINT)
                    return "".join(await asyncio.to_thread(process.communicate, timeout=60))

            output = asyncio.run(interrupt())
        finally:
            process.kill()
    assert output.splitlines()[1:] == ["Stopped."]
    assert not any(token.encode() in f.read_bytes() for f in home.rglob("*") if f.is_file())


PIECES = [
    *("![a](", "[a](", ")", "[", "]", "]: ", "<", ">", "\n", "\n\n", " ", '"', "```", "|a|\n|-:|"),
    *("http://a.example/", "file:///a", "javascript:a", "//a.example", "data:image/png;base64,AA"),
    *("<img src=a>", "<script>", "python\n", " onclick=a"),
]


@given(strategies.lists(strategies.sampled_from(PIECES)).map("".join))
def test_markdown_never_loads_or_runs_anything(text):
    for element in fragment_fromstring(reply_html.html(text), create_parent=True).iter():
        assert element.tag not in ("img", "script")
        assert set(element.attrib) <= {"href", "title", "target", "rel", "class", "dir"}
        assert element.get("href", "http://").startswith("http://")
