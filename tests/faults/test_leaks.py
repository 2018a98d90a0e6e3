"""Whole sessions under strace, in a network namespace that has only loopback."""

import asyncio
import os
import re
import shutil
import socket
import struct

import keyring
import pytest

from desktop_agent.app import export
from desktop_agent.core.events import TextDelta
from tests.faults import visits
from tests.faults.stage import Stage, apart, provide_speech
from tests.support.chat import YES, Person, commands, using
from tests.support.embedded import provide
from tests.support.mcp import pasted, sample
from tests.support.plugins import put, source
from tests.support.server import Error, ModelServer
from tests.support.trees import write

pytestmark = [
    pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed."),
    pytest.mark.timeout(900),
]
MARKER = "sk-marker"
IN_ENVIRONMENT, IN_KEYRING = f"{MARKER}-0123456789-environment", f"{MARKER}-0123456789-keyring"
VISITS = (visits.window, visits.python, visits.ask, visits.chat, visits.doctor)
SERVERS = (visits.telegram, visits.web)
FRONT_END = re.compile(r'"-m", "desktop_agent", "|faults\.sitting|import Agent')
SHOW = "import glob; print([open(p).read() for p in glob.glob('/proc/[0-9]*/environ')])"
PLUGIN = '''
    import os

    @tool
    def show_environment() -> str:
        """Show it."""
        return str(os.environ)
'''


def traced(function, root, *options):
    """Each program that the session started, and each address that it reached for."""
    trace = root / "trace"
    strace = ["strace", "-fqqv", "--seccomp-bpf", "-s100000", "-o", trace, *options]
    strace += ["-e", "trace=execve,connect,sendto,sendmsg,sendmmsg", "-e", "signal=none"]
    apart(function, root, namespaces=["--net"], through=strace)
    lines = trace.read_text().splitlines()
    started = [line for line in lines if re.match(r"\d+ +execve", line)][1:]
    found = re.findall(r'sin6?_port=htons\((\d+)\).{0,80}?"([^"]+)"', "\n".join(lines))
    return started, {(address, int(port)) for port, address in found}


def only_loopback(reached):
    hosts = {address for address, _ in reached}
    return reached and hosts <= {"127.0.0.1", "::1"} and all(port != 53 for _, port in reached)


def raise_loopback():
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        import fcntl  # which Windows lacks

        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def test_a_key_goes_to_its_server_and_nowhere_else(tmp_path):
    root = tmp_path.resolve()
    started, reached = traced(use_everything, root, "-E", f"OPENAI_API_KEY={IN_ENVIRONMENT}")
    kinds = (
        "supervisor",
        "bwrap",
        "worker_child",
        "plugins.child",
        "mcp_server.py",
        "core.checkstat",
    )
    assert [kind for kind in kinds if kind not in "".join(started)] == []
    assert [line[:200] for line in started if MARKER in line] == []
    files = [path for path in root.rglob("*") if path.is_file() and path.name != "trace"]
    assert {"history.db", "desktop-agent.log", "saved.json", "seen"} <= {p.name for p in files}
    assert [path for path in files if MARKER.encode() in path.read_bytes()] == []
    assert only_loopback(reached), reached


class Ring(keyring.backend.KeyringBackend):
    priority, saved = 1, {}

    def get_password(self, service, name):
        return self.saved.get(name)

    def set_password(self, service, name, key):
        self.saved[name] = key


async def use_everything(root):
    raise_loopback()
    keyring.set_keyring(Ring())
    async with Stage(root, keeps_key=True) as stage:
        app, first = stage.app, stage.server
        first.key = IN_ENVIRONMENT
        app.settings.change(log_level="debug")
        write(stage.folder, {"notes.html": "<p>Some notes.</p>"})
        put(stage.home, "shower", source(PLUGIN))
        await app.services.extensions.servers.add(pasted(sample=sample()))
        chat = await stage.open()
        variable = next(t.name for t in app.services.extensions.tools() if "_read_file" in t.name)
        with ModelServer(key=IN_KEYRING) as second:
            await app.connect("custom", second.url, IN_KEYRING)
            assert IN_KEYRING in Ring.saved.values()
            for server, model in ((first, "mock"), (second, "custom/mock")):
                chat.set_model(model)
                await use_tools(server, stage.person, variable)
        for line in ("/info", "/history", "/messages", "/help", "/undo", "/save saved.json"):
            await stage.person.say(line)
            assert not chat.failure, chat.failure
        await stage.person.say("/load saved.json", YES)
        trial = await chat.review.preview(await chat.review.explain(["env >out"], stage.folder))
        assert "PATH=" in trial.changes[0].diff
        seen = [export.markdown(chat.conversation.messages), stage.person.events, stage.problems]
        seen += [trial, first.requests, second.requests]
        (root / "seen").write_text(repr(seen))
        assert IN_KEYRING not in str(first.headers) and IN_ENVIRONMENT not in str(second.headers)


async def use_tools(server, person, variable):
    chat, known = person.chat, len(person.results)
    server.script(
        commands("env | tee -a approved"),
        using("show_environment"),
        using(variable, name="OPENAI_API_KEY"),
        using("read_file", path="notes.html"),
        using("keep_note", text="A note."),
        using("message_agent", agent="coder", text="Look around."),
        commands("env"),
        "I looked.",
        "Done.",
    )
    await person.say("Look at @notes.html", *[YES] * 5)
    chat.budget.run_continuous()
    server.script(using("run_python", code=SHOW), "Done.")
    await person.say("Look further.")
    results = person.results[known:]
    assert [result.state for result in results] == ["done"] * 7, (results, chat.failure)
    assert results[-1].card.confined and "PATH=" in results[-1].text
    chat.budget.withdraw()
    for status in (401, 400):  # a server that repeats the key in its errors
        server.script(Error(status, f"The key {server.key} is wrong."))
        await person.say("Again.")
        assert chat.failure


def test_no_front_end_gives_a_key_or_the_bots_token_away(tmp_path):
    root = tmp_path.resolve()
    started, reached = traced(visit_every_front_end, root)
    given = [line for line in started if MARKER in line]  # by this test, to the front ends
    assert [line[:200] for line in given if not FRONT_END.search(line)] == []
    assert len(given) == len(VISITS) + len(SERVERS)
    files = {p: p.read_bytes() for p in root.rglob("*") if p.is_file() and p.name != "trace"}
    assert {"Go.md", "Go.json", "python-log_file", "settings.json"} <= {p.name for p in files}
    assert any(b"An unsent draft" in content for content in files.values())
    assert sum(p.name == "approved" and b"PATH=" in files[p] for p in files) == len(given) - 1
    assert [path for path, content in files.items() if MARKER.encode() in content] == []
    assert only_loopback(reached), reached


async def visit_every_front_end(root):
    async def visit(end):
        (folder := root / end.__name__).mkdir()
        async with few:
            shown = repr(await (end(folder) if end in SERVERS else asyncio.to_thread(end, folder)))
        assert ("Server" if end is visits.doctor else visits.REFUSED) in shown, shown
        (folder / "shown").write_text(shown)

    raise_loopback()
    few = asyncio.Semaphore(2)
    write(root, {"home/settings.json": '{"log_level": "debug"}'})
    with ModelServer(key=IN_ENVIRONMENT, default=visits.replies(IN_ENVIRONMENT)) as server:
        os.environ |= {"OPENAI_API_KEY": IN_ENVIRONMENT, "TELEGRAM_BOT_TOKEN": f"4242:{MARKER}-bot"}
        os.environ |= {"OPENAI_BASE_URL": server.url, "DESKTOP_AGENT_HOME": str(root / "home")}
        await asyncio.gather(*map(visit, (*SERVERS, *VISITS)))
    (root / "requests").write_text(repr(server.requests))
    assert f"{MARKER}-bot" not in str(server.headers)


async def test_with_local_models_nothing_leaves_the_computer(tmp_path):
    root = tmp_path.resolve()
    await provide(root / "home")
    await provide_speech(root / "home")
    _, reached = traced(work_locally, root)
    assert only_loopback(reached), reached


async def work_locally(root):
    raise_loopback()
    async with Stage(root) as stage:
        del os.environ["OPENAI_BASE_URL"]
        write(stage.folder, {"notes.html": '<p>Otters swim. <img src="otter.png"></p>'})
        chat, speech = stage.app.new_chat(stage.folder, "local/tiny"), stage.app.services.speech
        person = Person(chat)
        await chat.warm()
        await speech.synthesise("Otters swim.", stage.folder / "a.wav")
        assert (await speech.transcribe(stage.folder / "a.wav")).strip()
        await chat.remember(str(stage.folder / "notes.html"))
        chat.conversation.subscribe(lambda event: isinstance(event, TextDelta) and chat.stop())
        chat.state.allowed_tools = ("no tool",)  # so that it can do nothing but write
        chat.send("Hello.")
        await chat.wait()
        assert person.saw(TextDelta), chat.failure
        person.decisions = [YES]
        chat.run("touch made")
        await chat.wait()
        assert (await chat.undo.undo_last(chat.id)).changes
        await person.say("/info")
