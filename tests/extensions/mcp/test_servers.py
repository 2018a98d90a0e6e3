import asyncio
import json
import os
import re
import sys
from functools import partial

import anyio
import httpx2
import psutil
import pytest
from mcp import Client

from desktop_agent.core.actions import Decision, Grant
from desktop_agent.core.errors import Problem
from tests.support.chat import NO, YES, offered, sent, until, using
from tests.support.mcp import NOWHERE, Vault, gone, pasted, sample, servers_at, serving, use

TOKEN = "tok-hunter2-secret"


@pytest.fixture
def vault():
    return Vault()


@pytest.fixture
async def servers(home, vault):
    servers = servers_at(home, vault)
    yield servers
    await servers.close()


def always(approval):
    return Decision(True, always=approval.offers[0])


def state(servers):
    return servers.listed()[0].state


async def pid(servers):
    name = next(tool.name for tool in servers.tools() if "process_id-" in tool.name)
    return int((await use(servers, name)).output)


async def test_calls_ask_and_always_covers_one_tool_of_one_server(app, server, person):
    servers = app.services.extensions.servers
    await servers.add(pasted(calc=sample()))
    add = using("mcp__calc__add", a=2, b=3)
    server.script(using("load_tools", family="mcp-calc"), add, add, using("mcp__calc__mixed"), "Ok")
    await person.say("Add", always, NO)

    assert [a.actions[0].title for a in person.approvals] == ["calc: add", "calc: mixed"]
    assert [m.state for m in person.results] == ["done", "done", "done", "rejected"]
    assert '<result server="calc">\n5\n</result>' in sent(server.requests[-1])
    before, after = map(offered, server.requests[:2])
    assert not any(name.startswith("mcp") for name in before)
    assert {"read_file", "mcp__calc__read_file", "mcp__calc__process_id"} < set(after)
    assert len(set(after)) == len(after) == len(before) + 9
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in after)

    await servers.add(pasted(calc=sample("--many", "1")))
    server.script(add, "Ok")
    await person.say("Again", NO)
    assert person.results[-1].state == "rejected"

    server.script(using("mcp__calc__mixed"), "A dot.")
    await person.say("Look", YES)
    *_, result, pictures = server.requests[-1]["messages"]
    assert (result["role"], pictures["role"]) == ("tool", "user")
    assert pictures["content"][1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


async def test_every_kind_of_result_arrives_marked(servers):
    await servers.add(pasted(s=sample()))
    result = await use(servers, "mcp__s__mixed")
    assert result.ok and result.text.count("</result>") == 1
    for part in ("words", "42 bytes of image/gif", "a note", "note://2", '{"rows": 3}'):
        assert part in result.text
    with open(result.media[0], "rb") as picture:
        assert picture.read(3) == b"GIF"
    failed = await use(servers, "mcp__s__mixed", fail=True)
    assert not failed.ok and failed.text.startswith("<error")
    assert not (await use(servers, "mcp__s__add", a="many")).ok


async def test_two_hundred_tools_are_reached_through_two(app, server, person):
    servers = app.services.extensions.servers
    await servers.add(pasted(big=sample("--many", "200")))
    server.script(
        using("load_tools", family="mcp-big"),
        using("mcp__big__find_tools", query="sum ledger 137"),
        using("mcp__big__call_tool", name="ledger_137", arguments={"a": 1, "b": 6}),
        using("mcp__big__call_tool", name="nothing"),
        "Ok",
    )
    await person.say("Sum it", YES)

    _, found, answer, unknown = person.results
    assert json.loads(found.text.splitlines()[1])["name"] == "ledger_137"
    assert answer.card.output == "7" and "no tool nothing" in unknown.text
    assert person.approvals[0].offers[0].value.startswith("ledger_137 of big")
    assert len(json.dumps(server.requests[-1])) - len(json.dumps(server.requests[0])) < 8000
    assert len(servers.families()["mcp-big"]) < 130


async def test_a_secret_reaches_its_server_and_nothing_else(servers, vault, home, tmp_path):
    await servers.add(pasted(one=sample(env={"API_TOKEN": TOKEN}), two=sample()))
    own, other = [
        await use(servers, f"mcp__{n}__read_file", name="API_TOKEN") for n in ("one", "two")
    ]
    assert own.output == f"API_TOKEN is {TOKEN[::-1]} backwards: [secret]"
    assert other.output.endswith("None")

    with pytest.raises(Problem, match=r"(?s)may have run.*out of luck with \[secret\]"):
        await use(servers, "mcp__one__crash", tally=str(tmp_path / "tally"))
    assert state(servers) == "failed" and TOKEN not in repr(servers.listed())
    assert (await use(servers, "mcp__one__add", a=1, b=1)).output == "2"
    assert (tmp_path / "tally").read_text() == "ran\n"

    assert not any(TOKEN.encode() in p.read_bytes() for p in home.rglob("*") if p.is_file())
    assert list(vault.values()) == [TOKEN]
    await servers.delete("one")
    assert not vault and [row.name for row in servers.listed()] == ["two"]


async def test_a_server_stops_when_stuck_or_idle_and_comes_back(servers, monkeypatch):
    await servers.add(pasted(s=sample(timeout=50)))
    first = await pid(servers)
    with (
        pytest.raises(Problem, match=r"no answer in 50 s.*may have run"),
        monkeypatch.context() as m,
    ):
        m.setattr(anyio, "fail_after", lambda seconds, real=anyio.fail_after: real(seconds / 1000))
        await use(servers, "mcp__s__hang")
    second = await pid(servers)
    assert gone(first) and state(servers) == "running"

    monkeypatch.setattr("desktop_agent.extensions.mcp.server.IDLE", 0.01)
    assert await pid(servers) == second
    await until(lambda: gone(second))
    assert state(servers) == "ready"


async def test_stopping_a_call_keeps_the_server_and_its_death_is_noticed(servers):
    await servers.add(pasted(s=sample()))
    first = await pid(servers)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(use(servers, "mcp__s__hang"), 0.1)
    assert await pid(servers) == first

    os.kill(first, 9)
    await until(lambda: state(servers) == "failed")
    assert await pid(servers) != first


async def test_a_file_edited_by_hand_starts_nothing_until_it_is_needed(servers, home, vault):
    servers.file.write_text("// mine\n" + pasted(s=sample(), odd={"args": []}))
    await servers.refresh()
    assert [row.state for row in servers.listed()] == ["ready", "failed"]
    assert "mcp__s__add" in (await use(servers, "mcp__s__find_tools", query="add")).text

    restarted = servers_at(home, vault)
    await restarted.refresh()
    assert "mcp__s__add" in [tool.name for tool in restarted.tools()]
    assert state(restarted) == "ready"

    running = await pid(servers)
    waiting = await next(iter(servers.tools())).prepare({"a": 1, "b": 1}, NOWHERE)
    await servers.enable("s", False)
    assert gone(running) and state(servers) == "off" and not servers.tools()
    with pytest.raises(Problem, match="switched off"):
        await waiting.run(Grant())


async def test_a_broken_file_is_reported_and_never_overwritten(servers, vault):
    servers.file.write_text('{"mcpServers": {')
    await servers.refresh()
    assert "not valid JSON" in servers.listed()[0].error
    with pytest.raises(Problem, match="cannot be read"):
        await servers.add(pasted(s=sample(env={"KEY": TOKEN})))
    assert servers.file.read_text() == '{"mcpServers": {' and not vault


async def test_a_server_that_does_not_start_says_why(servers, monkeypatch, tmp_path):
    entries = pasted(
        missing={"command": "no-such-program"},
        dies={"command": "sh", "args": ["-c", "echo hello; echo no licence >&2"]},
        unset={"command": "sh", "env": {"A": "${NO_SUCH_VARIABLE}"}},
    )
    (tmp_path / "theirs.json").write_text(entries, "utf-8-sig")
    await servers.add_file(tmp_path / "theirs.json")
    monkeypatch.setattr("desktop_agent.extensions.mcp.connection.START", 0.2)
    await servers.add(pasted(silent={"command": "sh -c 'cat >/dev/null'"}))
    causes = ("not installed", "no licence", "NO_SUCH_VARIABLE", "did not start in")
    for row, cause in zip(servers.listed(), causes, strict=True):
        assert row.state == "failed" and cause in row.error


async def test_http_sends_headers_and_outlasts_a_restart(servers):
    with serving() as port:
        url = f"http://127.0.0.1:{port}/mcp"
        web = {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}
        await servers.add(pasted(web=web, wrong={"url": f"{url}/elsewhere"}))
        result = await use(servers, "mcp__web__header", name="authorization")
        assert result.output[::-1] == f"Bearer {TOKEN}"
        assert "HTTP 404" in servers.listed()[1].error
    with pytest.raises(Problem, match="server web"):
        await use(servers, "mcp__web__add", a=1, b=2)
    with serving(port=port):
        assert (await use(servers, "mcp__web__add", a=1, b=2)).output == "3"

    servers.file.write_text(servers.file.read_text().replace("127.0.0.1", "localhost"))
    await servers.refresh()
    await servers.enable("web", True)
    assert "keyring has no secret" in servers.listed()[0].error


async def test_a_session_of_the_older_protocol_is_renewed_and_hears_of_new_tools(
    servers, monkeypatch
):
    monkeypatch.setattr(
        "desktop_agent.extensions.mcp.connection.Client", partial(Client, mode="legacy")
    )
    with serving() as port:
        await servers.add(pasted(web={"url": f"http://127.0.0.1:{port}/mcp"}))
        session = (await use(servers, "mcp__web__header", name="mcp-session-id")).output[::-1]
        async with httpx2.AsyncClient(trust_env=False) as http:
            await http.delete(servers.listed()[0].origin, headers={"mcp-session-id": session})
        renewed = (await use(servers, "mcp__web__header", name="mcp-session-id")).output[::-1]
        assert renewed not in (session, "unset")
        await use(servers, "mcp__web__grow")
        await until(lambda: "mcp__web__grown" in [tool.name for tool in servers.tools()])


async def test_a_tool_that_is_added_later_is_heard_of(servers):
    with serving() as port:
        await servers.add(pasted(web={"url": f"http://127.0.0.1:{port}/mcp"}, local=sample()))
        for name in ("web", "local"):
            await use(servers, f"mcp__{name}__grow")
            await until(lambda: f"mcp__{name}__grown" in [t.name for t in servers.tools()])  # noqa: B023


async def test_the_older_sse_transport_works_too(servers):
    with serving("sse") as port:
        await servers.add(pasted(old={"type": "sse", "url": f"http://127.0.0.1:{port}/sse"}))
        assert (await use(servers, "mcp__old__add", a=1, b=2)).output == "3"


APP = """
import asyncio, pathlib, sys
from tests.support.mcp import *

async def main():
    servers = servers_at(pathlib.Path(sys.argv[1]), Vault())
    servers.file.write_text(pasted(s=sample()))
    await servers.refresh()
    assert servers.tools() and "mcp" not in sys.modules
    await servers.enable("s", True)
    print((await use(servers, "mcp__s__process_id")).output, flush=True)
    await asyncio.sleep(100)

asyncio.run(main())
"""


async def test_nothing_outlives_an_app_that_is_killed(home, pytestconfig):
    app = await asyncio.create_subprocess_exec(
        sys.executable, "-c", APP, home, stdout=asyncio.subprocess.PIPE, cwd=pytestconfig.rootpath
    )
    try:
        assert not gone(int(await app.stdout.readline()))
        family = [process.pid for process in psutil.Process(app.pid).children(recursive=True)]
    finally:
        app.kill()
        await app.communicate()
    assert len(family) > 1
    await until(lambda: all(map(gone, family)))
