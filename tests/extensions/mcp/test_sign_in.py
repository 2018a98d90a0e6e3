"""OAuth against a real authorization server on loopback."""

import asyncio
import socket

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.extensions.mcp.config import name_for
from tests.support.chat import YES, sent, until, using
from tests.support.mcp import Vault, authorizing, follow, pasted, servers_at, use


@pytest.fixture(scope="module")
def running():
    with authorizing() as authority:
        yield authority


@pytest.fixture
def authority(running):
    running(
        access={},
        refresh={},
        denies=False,
        counts=dict.fromkeys(("sign-ins", "renewals", "calls"), 0),
    )
    return running


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda url: (opened.append(url), follow(url)))
    return opened


@pytest.fixture
def vault():
    return Vault()


@pytest.fixture
async def servers(home, vault):
    servers = servers_at(home, vault)
    yield servers
    await servers.close()


def row(servers):
    return servers.listed()[0]


async def test_sign_in_renew_restart_and_sign_out(servers, vault, home, authority, opened):
    await servers.add(pasted(notes={"url": authority.url}))
    assert (row(servers).state, opened) == ("needs sign-in", [])
    await servers.sign_in("notes")
    assert (row(servers).state, row(servers).signed_in) == ("running", True)
    assert (await use(servers, "mcp__notes__whoami")).output == "You hold [secret]"
    (stored,) = vault.values()
    assert all(token in stored for token in authority()["tokens"])
    assert not any(b"issued-" in path.read_bytes() for path in home.rglob("*") if path.is_file())

    authority(access={})
    assert (await use(servers, "mcp__notes__whoami")).output == "You hold [secret]"
    await servers.close()
    restarted = servers_at(home, vault)
    try:
        await restarted.refresh()
        assert (await use(restarted, "mcp__notes__whoami")).ok
        counts = authority()
        assert (counts["sign-ins"], counts["renewals"], counts["calls"]) == (1, 1, 3)
        await restarted.sign_out("notes")
        assert (row(restarted).state, authority()["tokens"], vault) == ("needs sign-in", [], {})
    finally:
        await restarted.close()


async def test_two_apps_renew_one_token_once(home, authority):
    class Caching(Vault):
        """As `Keys`, it reads the keyring once."""

        def has(self, address):
            return address in keyring

        def forget(self, address):
            self.pop(address, None)

        async def get(self, address):
            return self.setdefault(address, keyring.get(address))

        async def save(self, address, key):
            self[address] = keyring[address] = key
            return ""

    keyring = {}
    apps = [servers_at(home, Caching()) for _ in range(2)]
    try:
        await apps[0].add(pasted(notes={"url": authority.url}))
        await apps[0].sign_in("notes")
        await apps[1].refresh()
        for renewals in range(3):
            results = await asyncio.gather(*(use(app, "mcp__notes__whoami") for app in apps))
            assert all(result.ok for result in results)
            assert authority(access={})["renewals"] == renewals
    finally:
        await asyncio.gather(*(app.close() for app in apps))


async def test_a_call_asks_before_it_opens_the_browser(app, server, person, authority, opened):
    await app.extensions.servers.add(pasted(notes={"url": authority.url}))
    await app.extensions.servers.sign_in("notes")
    authority(access={}, refresh={})
    for choice, outcome in ((1, "needs you to sign in"), (0, "You hold [secret]")):
        server.script(using("mcp__notes__whoami"), "Done.")
        saying = asyncio.create_task(person.say("Who am I?", YES))
        question = await until(lambda: person.chat.question)
        assert authority.site in question.text and len(opened) == 1
        person.chat.answer(question.id, question.choices[choice])
        await saying
        assert outcome in person.results[-1].text
    assert authority()["calls"] == 1 and "issued-" not in sent(server.requests[-1])


async def test_a_refusal_and_a_cancel_leave_it_ready_to_try_again(servers, authority, monkeypatch):
    await servers.add(f" {authority.url}\n")
    name = row(servers).name
    authority(denies=True)
    with pytest.raises(Problem, match="access was denied"):
        await servers.sign_in(name)

    monkeypatch.setattr("webbrowser.open", lambda url: False)
    waiting = asyncio.create_task(servers.sign_in(name))
    await until(lambda: row(servers).link)
    await servers.cancel_sign_in(name)
    with pytest.raises(Problem, match="cancelled"):
        await waiting
    assert (row(servers).state, row(servers).link) == ("needs sign-in", "")

    authority(denies=False)
    waiting = asyncio.create_task(servers.sign_in(name))
    await asyncio.to_thread(follow, await until(lambda: row(servers).link))
    await waiting
    await servers.delete(name)
    assert not authority()["tokens"]


async def test_a_token_goes_to_no_other_address(servers, authority):
    await servers.add(pasted(notes={"url": authority.url}))
    await servers.sign_in("notes")
    await servers.add(pasted(notes={"url": f"{authority.url}?other"}))
    assert row(servers).state == "needs sign-in"


async def test_a_wrong_key_is_not_taken_for_a_missing_sign_in(servers, authority):
    keyed = {"url": authority.url, "headers": {"Authorization": "Bearer wrong"}}
    await servers.add(pasted(keyed=keyed))
    assert row(servers).state == "failed" and "HTTP 401" in row(servers).error

    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as plain:
        url = f"http://127.0.0.1:{plain.sockets[0].getsockname()[1]}/mcp"
        await servers.add(pasted(keyed={"url": url, "headers": {"X-Api-Key": "wrong"}}))
    assert row(servers).state == "failed" and "wants a key" in row(servers).error


async def test_an_app_that_is_registered_by_hand_on_the_older_transport(servers, vault):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with authorizing("--closed", kind="sse") as authority:
        entry = {"type": "sse", "url": authority.url}
        await servers.add(pasted(notes=entry))
        with pytest.raises(Problem, match=r'only apps that are registered.*"clientId"'):
            await servers.sign_in("notes")

        client = {"client_id": "mine", "client_secret": "hush-hush", "scope": "notes"}
        client["redirect_uris"] = [f"http://localhost:{port}/callback"]
        authority(client=client | {"token_endpoint_auth_method": "client_secret_post"})
        given = {"clientId": "mine", "clientSecret": "hush-hush", "callbackPort": port}
        await servers.add(pasted(notes=entry | {"oauth": given}))
        assert f"signs in at {authority.site}" in row(servers).error
        await servers.add(pasted(notes=entry | {"oauth": given | {"issuer": authority.site}}))
        await servers.sign_in("notes")
        assert (await use(servers, "mcp__notes__whoami")).ok
    assert "hush-hush" in vault.values() and "hush-hush" not in servers.file.read_text()


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://mcp.notion.com/mcp", "notion"),
        ("https://me:secret@api.example.co.uk?key=1", "example"),
        ("http://127.0.0.1:8000/mcp", "127.0.0.1-8000"),
        ("http://localhost/", "localhost"),
    ],
)
def test_a_bare_address_gets_a_name(url, name):
    assert name_for(url) == name
