"""Effort, temperature, extra fields and headers, and the variables that move a preset."""

import os
import subprocess
import sys

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.models.options import IN_KEYRING, ServerOptions, header_account
from desktop_agent.models.presets import default_preset
from tests.models.talk import TOOLS, ask, every_api, failing
from tests.support.server import Error, ModelServer, Reply, call


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("mine", "reasoning_effort", "high"),
        ("openrouter", "reasoning", {"effort": "high"}),
        ("openai", "reasoning", {"summary": "auto", "effort": "high"}),
        ("anthropic", "output_config", {"effort": "high"}),
    ],
)
async def test_effort_goes_where_each_api_has_it_until_it_is_refused(
    models, server, name, field, value
):
    said = "Unsupported: reasoning_effort" if name == "mine" else f"Unsupported: {field}.effort"
    server.script(Error(400, said), "a", "b")
    for _ in range(2):
        await ask(models, f"{name}/mock", effort="high")
    assert server.requests[0][field] == value
    assert ["high" in str(body) for body in server.requests] == [True, False, False]


@every_api
async def test_the_persons_options_join_each_request(models, server, options, keys, name):
    headers = {"anthropic-workspace-id": "w1", "X-Gate": IN_KEYRING}
    fields = {"seed": 7, "options": {"top_k": 3}, "stream_options": None}
    options[server.url] = {"temperature": 0, "fields": fields, "headers": headers}
    keys[header_account(server.url, "X-Gate")] = "Bearer open-sesame"
    server.script(Error(400, "Bad token open-sesame"))

    assert "sesame" not in str(await failing(models, name))

    [body], [sent] = server.requests, server.headers
    assert (body["options"] if name.startswith("ollama") else body)["temperature"] == 0
    assert (body["seed"], body["options"]["top_k"], "stream_options" in body) == (7, 3, False)
    assert (sent["anthropic-workspace-id"], sent["x-gate"]) == ("w1", "Bearer open-sesame")


async def test_a_header_whose_secret_is_gone_is_named(models, server, options):
    options[server.url] = {"headers": {"X-Gate": IN_KEYRING}}
    assert "X-Gate is not in the keyring" in str(await failing(models, "mine/mock"))


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (("hot", "", ""), "from 0 to 2"),
        (("nan", "", ""), "from 0 to 2"),
        (("", "{top_p: 1}", ""), "not valid JSON"),
        (("", '{"top_p": NaN}', ""), "not valid JSON"),
        (("", "[1]", ""), "JSON object"),
        (("", '{"messages": []}', ""), '"messages" itself'),
        (("", "", "sesame"), "Name: value"),
        (("", "", "A: sesamé"), "Name: value"),
        (("", "", "Host: sesame"), "Host itself"),
    ],
)
def test_bad_options_get_a_sentence_that_quotes_no_secret(typed, words):
    with pytest.raises(Problem, match=words) as caught:
        ServerOptions.parse(*typed)
    assert "sesam" not in str(caught.value)


@pytest.mark.parametrize(
    ("host", "root"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("box", "http://box:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::]:9000", "http://[::1]:9000"),
        ("https://box/ollama/", "https://box/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, root):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert default_preset("ollama").address == f"{root}/v1"


async def test_anthropics_variable_moves_it_and_its_key(models, server, servers, monkeypatch):
    with ModelServer("Moved", key="theirs") as moved:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", moved.url.removesuffix("/v1"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "theirs")
        server.script("Saved")
        assert (await ask(models, "anthropic/mock")).text == "Saved"
        assert "theirs" not in str(server.headers)
        servers.clear()
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert (await ask(models, "anthropic/mock")).text == "Moved"
        assert "anthropic" in models.providers()


@pytest.mark.parametrize("maker", ["openai", "anthropic"])
async def test_an_sdk_sends_nothing_from_the_environment(models, server, monkeypatch, maker):
    for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"{maker.upper()}_{name}", "private")
    monkeypatch.setenv(f"{maker.upper()}_CUSTOM_HEADERS", "X-Own: private")
    server.script("Yes")
    await ask(models, f"{maker}/mock")
    [sent] = server.headers
    assert maker in sent["user-agent"].lower()
    assert "private" not in str(sent) and not {"authorization", "x-stainless-os"} & sent.keys()


@pytest.mark.parametrize("maker", ["openai", "anthropic"])
async def test_an_sdk_goes_through_the_proxy(models, server, servers, monkeypatch, maker):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    servers[maker] = "http://models.invalid/v1"
    await failing(models, f"{maker}/mock")
    assert server.paths[-1].startswith("http://models.invalid/v1/")
    assert server.paths[-1].endswith(("messages", "responses"))


@pytest.mark.parametrize("name", ["mine/mock", "openai/mock", "anthropic/mock"])
async def test_half_a_call_is_marked_as_cut(models, server, name):
    halves = [call("read_file", path="a"), call("write_file", '{"path": "b", "content": "Onc')]
    server.script(Reply(calls=halves, length=True))
    calls = (await ask(models, name, tools=TOOLS)).finish.calls
    assert [made.cut for made in calls] == [False, True]


def test_an_sdk_is_loaded_only_when_needed_and_off_the_event_loop(server, tmp_path):
    code = """
import asyncio, pathlib, sys, threading
from desktop_agent.models.registry import Models
from desktop_agent.core.compaction import complete
from desktop_agent.core.messages import Message
from desktop_agent.core.model import Request

class NoKeys:
    async def get(self, address): ...

def audit(event, details):
    on_loop = event == "import" and threading.current_thread() is threading.main_thread()
    if on_loop and details[0].startswith(("openai", "anthropic", "httpx", "anyio", "pydantic")):
        print(details[0])
    if event == "subprocess.Popen" and "uname" in details[1]:
        print("uname")

async def main():
    servers = dict.fromkeys(["mine", "openai", "anthropic"], sys.argv[2])
    models = Models(pathlib.Path(sys.argv[1]), NoKeys(), lambda: servers)
    sys.addaudithook(audit)
    for server in servers:
        await models.warm(f"{server}/mock")
        assert server not in sys.modules and "anthropic" not in sys.modules
        await models.load_client(f"{server}/mock")
        assert server == "mine" or server in sys.modules
        model = await models.open(f"{server}/mock", print)
        await complete(model, Request("", (Message("user", "Hi"),)))
    await models.close()

asyncio.run(main())
"""
    server.default = "Yes"
    command = [sys.executable, "-c", code, tmp_path, server.url]
    assert subprocess.check_output(command, text=True) == ""
    assert len(server.requests) == 3
