"""The loopback of confined commands, and their way to the network. All servers are the test's."""

import asyncio
import re
import socket
import subprocess
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from desktop_agent.core.actions import Decision
from desktop_agent.system.environment import command_environment
from desktop_agent.system.network import routes
from desktop_agent.system.platform import host
from tests.support.chat import YES, Person, commands, sent, until, using
from tests.support.systems import needs_git

ONLINE = Decision(True, network=True)
PUBLIC = "192.0.2.7"  # reserved for documents; here it stands for a public address
CURL = "curl -sS -m 20"


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"served " + body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def _sandboxed(app):
    if obstacle := app.services.sandbox.why_no_network():
        pytest.skip(obstacle)


@pytest.fixture
def site(monkeypatch):
    """A server that the proxy finds as site.example, with a resolver that knows no real name."""
    names = {"site.example": [PUBLIC], "both.example": [PUBLIC, "127.0.0.1"]}
    names |= {"inner.example": ["127.0.0.1"], "127.0.0.1": ["127.0.0.1"]}
    real = socket.getaddrinfo

    def resolve(host, port, *more, **options):
        if port is not None:  # to connect
            return real(
                {PUBLIC: "127.0.0.1", "127.0.0.1": "127.0.0.1"}[host], port, *more, **options
            )
        if host not in names:
            raise socket.gaierror
        return [(socket.AF_INET, 0, 0, "", (address, 0)) for address in names[host]]

    outside = routes.is_outside
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(routes, "is_outside", lambda ip: ip == PUBLIC or outside(ip))
    for name in [name for name in command_environment() if name.lower().endswith("_proxy")]:
        monkeypatch.delitem(command_environment(), name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.address = [], f"site.example:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def serving(port):
    command = f"/usr/bin/python3 -m http.server -b 127.0.0.1 {port}"
    return using("run_command", command=command, background=True)


def fetching(port):
    return commands(f"{CURL} --retry 9 --retry-connrefused http://localhost:{port}/page")


async def browse(address):
    argv = ["curl", "-s", "--noproxy", "*", address]
    return (await asyncio.to_thread(subprocess.run, argv, capture_output=True, text=True)).stdout


async def test_one_answer_gives_the_network_with_files_confined(person, server, site, folder):
    (private := folder.parent / "private").write_text("mine")
    (folder / "peek.sh").write_text(f"cat {private}")
    later = commands(f"{CURL} -p -d hello http://{site.address}/b", "sh peek.sh")
    server.script(commands(f"{CURL} http://{site.address}/a?b=c"), later, "Done.")
    await person.say("Fetch", ONLINE)
    first, tunnelled, reading = (message.card for message in person.results)
    assert len(person.approvals) == 1 and first.confined and reading.confined
    assert (first.output, tunnelled.output) == ("served ", "served hello")
    assert "No such file" in reading.output
    assert site.seen[0][1] == "/a?b=c" and "Proxy-Authorization" not in site.seen[0][2]


async def test_no_private_address_or_host_loopback_is_reached(person, server, site):
    port = site.server_port
    tries = [
        f"{CURL} {tunnel} --noproxy '' http://{host}:{port}/"
        for host in ("inner.example", "both.example", "127.0.0.1")
        for tunnel in ("", "-p")
    ]
    server.script(commands("; ".join([*tries, f"{CURL} http://127.0.0.1:{port}/"])), "Done.")
    await person.say("Fetch", ONLINE)
    assert site.seen == [] and person.results[0].card.confined
    assert "[inner.example is a private address" in person.results[0].text
    assert "only public web addresses" in person.results[0].text


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "::ffff:127.0.0.1", "10.0.0.1", "fd00::1"])
def test_these_addresses_are_private(address):
    assert not routes.is_outside(address)


async def test_the_persons_own_proxy_is_used_and_its_login_stays_unseen(
    person, server, site, monkeypatch
):
    own = f"http://me:s3cr3tword@127.0.0.1:{site.server_port}"
    monkeypatch.setitem(command_environment(), "http_proxy", own)
    server.script(commands(f"{CURL} http://far.example/a; env; {CURL} inner.example"), "Done.")
    await person.say("Fetch", ONLINE)
    ((_, target, headers),) = site.seen
    assert target == "http://far.example/a" and headers["Proxy-Authorization"]
    assert "s3cr3tword" not in person.results[0].card.output


async def test_a_job_loses_the_network_when_the_request_ends(chat, person, server, site, folder):
    fetch = f"{CURL} http://{site.address}/"
    job = f"{fetch} -o early; until [ -e go ]; do sleep 0.02; done; {fetch} -o late"
    waiting = commands("until [ -e early ]; do sleep 0.02; done")
    server.script(using("run_command", command=job, background=True), waiting, "Started.", "Yes.")
    await person.say("Start", ONLINE)
    (number,) = [job.number for job in chat.shell.jobs]
    (folder / "go").touch()
    await until(lambda: not chat.shell.jobs)
    assert len(site.seen) == 1 and not (folder / "late").exists()
    await person.say("Is it over?")
    assert f"Background job {number} ended with exit code 7." in sent(server.requests[-1])


@needs_git
async def test_a_clone_keeps_its_remote(person, server, site, tmp_path):
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one"
    make = f"git init -q a && cd a && {commit} && git update-server-info"
    subprocess.run(make, shell=True, cwd=tmp_path, check=True)
    site.RequestHandlerClass = partial(SimpleHTTPRequestHandler, directory=tmp_path / "a")
    server.script(commands(f"git clone http://{site.address}/.git a", "git -C a pull"), "Done.")
    await person.say("Clone", ONLINE)
    assert person.results[1].card.confined and "up to date" in person.results[1].text


@needs_git
async def test_git_still_finds_its_repository_above_the_folder(app, server, site, folder):
    subprocess.run(["git", "init", "-q", folder], check=True)
    (inner := folder / "pkg").mkdir()
    person = Person(app.new_chat(inner, "mock"))
    server.script(commands(f"{CURL} -o got {site.address}"), commands("git add got"), "Done.")
    await person.say("Fetch", ONLINE)
    assert [message.state for message in person.results] == ["done", "done"]


async def test_a_dev_server_answers_commands_and_then_the_person(
    chat, person, server, folder, port
):
    (folder / "page").write_text("hello")
    chat.budget.grant(5)
    server.script(serving(port), fetching(port), "It runs.")
    await person.say("Serve it")
    assert not person.approvals and person.results[1].card.output.endswith("hello")
    (job,) = chat.shell.jobs
    assert f"/jobs open {job.number}" in person.results[0].card.output
    if host.sandbox.HIDES_BY_MOUNTS:  # or else it has this computer's own loopback
        assert await browse(f"http://localhost:{port}/page") == ""
    await person.say(f"/jobs open {job.number}")
    (address,) = re.findall(r"http://\S+", person.last.text)
    assert address == f"http://localhost:{port}/" and await browse(f"{address}page") == "hello"
    await person.say(f"/jobs stop {job.number}")
    await until(lambda: chat.shell.servers.is_unused(port) and not chat.shell.jobs)
    assert await browse(f"{address}page") == ""


async def test_an_approved_command_reaches_a_confined_server(chat, person, server, folder, port):
    (folder / "page").write_text("hello")
    chat.budget.grant(2)
    server.script(serving(port), fetching(port), fetching(port), "It runs.")
    await person.say("Serve it", YES)
    card = person.results[2].card
    assert (card.confined, card.output) == (False, "hello")


async def test_another_conversation_does_not_share_the_loopback(app, person, server, folder, port):
    other = Person(app.new_chat(folder, "mock"))
    person.chat.budget.grant(2)
    other.chat.budget.grant(1)
    (folder / "look.sh").write_text(f"{CURL} localhost:{port}")
    server.script(
        serving(port),
        fetching(port),
        "It runs.",
        commands("sh look.sh"),
        "",
    )
    await person.say("Serve it")
    await other.say("Look")
    assert other.results[0].card.status == "exit 7"


async def test_a_server_of_the_persons_own_is_asked_about(chat, person, server, site):
    chat.budget.grant(5)
    server.script(commands(f"make && {CURL} http://127.0.0.1:{site.server_port}/"), "Refused.")
    await person.say("Look", Decision(False))
    assert len(person.approvals) == 1 and site.seen == []
