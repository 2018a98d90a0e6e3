"""Ollama's own API: against the test server, and against the real one where it is installed."""

import os
import shutil
import socket
import subprocess

import pytest

from desktop_agent.core.errors import Overflow
from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.protocols import Progress
from desktop_agent.models import ollama_window
from desktop_agent.models.runtime.catalogue import Catalogue
from tests.models.talk import TOOLS, ask, failing
from tests.support.chat import until
from tests.support.embedded import provide
from tests.support.server import Error, Reply, call

GB = 2**30
LLAMA_8B = {
    "general.architecture": "llama",
    "general.parameter_count": 8_030_000_000,
    "llama.context_length": 131_072,
    "llama.block_count": 32,
    "llama.embedding_length": 4096,
    "llama.attention.head_count": 32,
    "llama.attention.head_count_kv": 8,
}


@pytest.fixture
def shown(server):
    details = {"quantization_level": "Q4_K_M"}
    server.pages["/api/show"] |= {"model_info": dict(LLAMA_8B), "details": details}
    return server.pages["/api/show"]


async def window(models, server, name="ollama/mock"):
    server.script("Yes")
    await ask(models, name)
    assert server.requests[-1]["options"]["num_ctx"] == (await models.describe(name))[0].window
    return server.requests[-1]["options"]["num_ctx"]


@pytest.mark.parametrize(("memory", "expected"), [(4, 12_288), (15.5, 16_384), (128, 32_768)])
async def test_the_window_suits_the_machine(models, server, shown, monkeypatch, memory, expected):
    monkeypatch.setattr(ollama_window, "_memory", lambda: memory * GB)
    assert await window(models, server) == expected


async def test_the_window_yields_to_the_model_and_to_the_person(models, server, shown, options):
    server.pages["/api/ps"] = {"models": [{"name": "loaded:latest", "context_length": 100_000}]}
    assert await window(models, server, "ollama/loaded") == 100_000
    shown["parameters"] = 'stop "x"\nnum_ctx     6000'
    assert await window(models, server, "ollama/own") == 6000
    options[server.url] = {"fields": {"options": {"num_ctx": 5000}}}
    models.forget()
    assert await window(models, server) == 5000
    options.clear()
    models.forget()
    shown["model_info"]["llama.context_length"] = 2048
    assert await window(models, server, "ollama/short") == 2048


async def test_a_model_that_is_not_described_gets_a_modest_window(models, server):
    server.pages["/api/show"] = Error(503)
    assert await window(models, server) == 12_288


async def test_ollama_is_recognised_under_another_name(models, server, shown):
    server.pages["/v1/models"] = {"data": [{"id": "mock", "owned_by": "library"}]}
    assert await window(models, server, "mine/mock") > 4096


async def test_loading_is_told_and_is_done_with_the_same_window(models, server, shown):
    loads, told = [], []

    def load(body):
        loads.append(body["options"]["num_ctx"])
        server.pages["/api/ps"] = {"models": [{"name": "mock", "context_length": loads[0]}]}
        return {}

    server.pages["/api/generate"] = load
    info, _ = await models.describe("ollama/mock")
    assert not loads
    for _ in range(2):
        await models.open("ollama/mock", told.append)
    assert (loads, told) == ([info.window], [Progress("Loading mock")])


async def test_a_proxy_that_passes_on_only_v1_keeps_working(models, server):
    del server.pages["/api/show"]
    server.script("Yes")
    await ask(models, "ollama/mock")
    assert server.paths[-1] == "/v1/chat/completions"


async def test_calls_thinking_and_pictures_go_there_and_back(models, server, tmp_path):
    (picture := tmp_path / "a.png").write_bytes(b"\x89PNG")
    server.pages["/api/show"]["capabilities"].append("thinking")
    server.script(Reply("Looking.", "Hm.", [call("read_file", path="é")]), "Done")
    looking = Message("user", "Look", images=(str(picture),))

    heard = await ask(models, "ollama/mock", looking, tools=TOOLS, effort="high")
    await ask(models, "ollama/mock", looking, *heard.turn(), tools=TOOLS, effort="low")

    assert (heard.text, heard.reasoning) == ("Looking.", "Hm.")
    _, user, assistant, result = server.requests[1]["messages"]
    assert (user["images"], assistant["thinking"]) == (["iVBORw=="], "Hm.")
    assert assistant["tool_calls"][0]["function"]["arguments"] == {"path": "é"}
    assert result["tool_name"] == "read_file"
    assert [body["think"] for body in server.requests] == [True, False]


@pytest.mark.parametrize("counted", [2048, 300])
async def test_an_older_ollamas_silent_cut_is_an_overflow(models, server, shown, counted):
    shown["model_info"]["llama.context_length"] = 2048
    server.script(Reply("A guess", usage=(counted, 1, 0)), Reply("Fine", usage=(1900, 1, 0)))
    problem = await failing(models, "ollama/mock", "word " * 3000)
    assert isinstance(problem, Overflow)
    assert problem.window == 2048
    assert (await ask(models, "ollama/mock", "word " * 1800)).text == "Fine"


TEMPLATE = """{{ range .Tools }}{{ .Function.Name }} {{ end }}{{ range .Messages }}\
<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


@pytest.fixture
async def real_ollama(home, tmp_path, servers, monkeypatch):
    """An Ollama of the test's own, found through OLLAMA_HOST, that serves `local/tiny`."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{free.getsockname()[1]}")
    del servers["ollama"]
    weights = Catalogue(home / "models").find(await provide(home)).path
    (file := tmp_path / "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{TEMPLATE}"""\n')
    own = {"HOME": str(tmp_path), "OLLAMA_MODELS": str(tmp_path / "ollama"), "OLLAMA_NO_CLOUD": "1"}
    quiet = {"env": os.environ | own, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["ollama", "serve"], **quiet) as process:
        try:
            await until(lambda: not subprocess.call(["ollama", "create", "t", "-f", file], **quiet))
            yield
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("ollama"), reason="needs Ollama")
async def test_the_real_ollama_takes_a_history_and_refuses_an_overflow(models, real_ollama):
    assert await models.list("ollama") == ["ollama/t:latest"]
    info, _ = await models.describe("ollama/t")
    assert (info.window, info.native_tools, info.local) == (8192, True, True)

    made = ToolCall("x", "read_file", '{"path": "a"}')
    step = Message("assistant", calls=(made,)), Message("tool", "word " * 50, call=made)
    heard = await ask(models, "ollama/t", "Read a.", *step, tools=TOOLS, limit=1, effort="low")
    assert heard.finish.usage.input > 70

    assert isinstance(await failing(models, "ollama/t", "word " * 9000), Overflow)
    assert "has no model called absent" in str(await failing(models, "ollama/absent"))
