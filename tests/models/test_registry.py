import subprocess
import sys
from dataclasses import replace

import openai
import pytest

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.models.presets import ENVIRONMENT, PRESETS
from tests.models.talk import ask, failing, ignore
from tests.support.server import Error, ModelServer


def test_importing_loads_no_heavy_library():
    code = "import sys, desktop_agent.models.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {
        "openai",
        "anthropic",
        "aiohttp",
        "httpx2",
        "genai_prices",
        "numpy",
        "xllamacpp",
    }.intersection(loaded)


async def test_the_environment_alone_sets_up_a_server(models, server, servers, monkeypatch):
    servers.clear()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    server.script("a")

    await ask(models, "openai/gpt-oss")

    assert server.requests[0]["model"] == "openai/gpt-oss"
    assert server.paths[-1] == "/v1/chat/completions"
    assert not {"authorization", "openai-organization"}.intersection(server.headers[0])
    assert models.providers() == [ENVIRONMENT]
    assert await models.list(ENVIRONMENT) == ["mock"]


async def test_the_environments_key_goes_to_its_server_alone(models, server, monkeypatch):
    monkeypatch.setitem(PRESETS, "openai", replace(PRESETS["openai"], address=server.url))
    with ModelServer("a", key="theirs") as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("OPENAI_API_KEY", "theirs")
        assert (await ask(models, "mock")).text == "a"
    assert "needs an API key" in str(await failing(models, "openai/mock"))
    assert not server.paths


async def test_a_presets_variable_is_for_its_own_address_alone(models, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "own")
    server.script("a", "b")
    await ask(models, "openai/mock")
    monkeypatch.setitem(PRESETS, "openai", replace(PRESETS["openai"], address=server.url))
    models.forget()
    await ask(models, "openai/mock")
    assert [sent.get("authorization") for sent in server.headers] == [None, "Bearer own"]


async def test_a_model_is_kept_until_its_key_changes(models, server, keys):
    keys[server.url] = "old"
    await models.warm("mine/mock")
    assert await models.open("mine/mock", ignore) is await models.open("mine/mock", ignore)
    assert server.paths == ["/v1/models"]

    keys[server.url] = server.key = "new"
    models.forget()
    server.script("a")
    assert (await ask(models, "mine/mock")).text == "a"


async def test_lists_hold_current_chat_models_suggested_first(models, server):
    best = PRESETS["openai"].suggested[0]
    names = ["gpt-1", best, "text-embedding-9", "gpt-image-9", "gpt-audio-9", "gpt-transcribe"]
    dated = [
        {"id": "gpt-old", "shutdown_date": "2020-01-01"},
        {"id": "gpt-new", "shutdown_date": "2999-01-01"},
    ]
    server.pages["/v1/models"] = {"data": [{"id": name} for name in names] + dated}
    assert await models.list("openai") == [f"openai/{n}" for n in (best, "gpt-1", "gpt-new")]


async def test_a_key_is_checked_before_it_is_saved(models, server):
    server.key = "right"
    assert await models.check("work", server.url, " right\n") == ["work/mock"]
    for key, words in [("wrong", "did not accept"), ("", "needs an"), ("a\nb: c", "characters")]:
        with pytest.raises(Problem, match=words):
            await models.check("work", server.url, key)


async def test_a_key_is_checked_by_its_issuer_where_anyone_may_list(models, server, monkeypatch):
    with ModelServer(key="right") as hub, ModelServer() as other:
        own = replace(PRESETS["huggingface"], address=server.url, key_check=f"{hub.url}/models")
        monkeypatch.setitem(PRESETS, own.name, own)
        assert await models.check(own.name, other.url, "theirs") and not hub.paths
        assert await models.check(own.name, server.url, "right")
        with pytest.raises(Problem, match="did not accept"):
            await models.check(own.name, server.url, "wrong")


@pytest.mark.parametrize("address", ["", "words", "ftp://x", "http://", "http://x:y", "http://["])
async def test_a_malformed_address_is_refused(models, address):
    with pytest.raises(Problem, match="must look like"):
        await models.check("work", address, "")


@pytest.mark.parametrize("name", ["", "what", "nobody/x", "local/huge", "local/hf:a/../../x.gguf"])
async def test_an_unknown_name_asks_for_another_model(models, name):
    assert (await failing(models, name)).fix == Fix.MODEL


async def test_only_real_model_servers_are_discovered(models, server):
    with ModelServer() as website:
        website.pages["/v1/models"] = "Welcome"
        ollama = replace(PRESETS["ollama"], address=server.url)
        found = await models.discover([ollama, replace(PRESETS["vllm"], address=website.url)])
    assert found == [(ollama, ["ollama/mock"])]


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "mock", **fields}]}}


PROPS = {
    "default_generation_settings": {"n_ctx": 5000},
    "chat_template_caps": {"supports_tools": False},
}
STUDIO = {"data": [{"id": "mock", "type": "vlm", "loaded_context_length": 5000}]}
TEXT_ONLY = {"input_modalities": ["text"]}


@pytest.mark.parametrize(
    ("provider", "pages", "expected"),
    [
        ("mine", {}, (128_000, True, False)),
        ("llamacpp", {"/props": "Welcome"}, (128_000, True, False)),
        ("vllm", listing(max_model_len=5000), (5000, True, False)),
        ("openrouter", listing(context_length=5000, architecture=TEXT_ONLY), (5000, False, False)),
        ("mine", listing(owned_by="llamacpp") | {"/props": PROPS}, (5000, False, True)),
        ("lmstudio", {"/api/v0/models": STUDIO}, (5000, True, False)),
    ],
)
async def test_the_server_tells_what_a_model_can_do(models, server, provider, pages, expected):
    server.pages |= pages
    info = (await models.open(f"{provider}/mock", ignore)).info
    assert (info.window, info.vision, info.weak) == expected


async def test_the_client_for_speech_sends_the_key_alone(models, server, keys, monkeypatch):
    keys[server.url] = server.key = "secret"
    monkeypatch.setenv("OPENAI_ORG_ID", "mine")
    server.script(Error(400))
    client = (await (await models.openai()).sdk()).client
    body = {"model": "mock", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    with pytest.raises(openai.BadRequestError):
        await client.post("chat/completions", cast_to=object, body=body)
    assert not [name for name in server.headers[0] if "openai" in name or name.endswith("-os")]
