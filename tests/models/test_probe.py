from contextlib import aclosing
from dataclasses import replace

import pytest

from desktop_agent.models import probe
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.transport.connection import connect
from tests.support.server import Error


async def probed(server, provider, model):
    preset = replace(PRESETS[provider], address=server.url)
    async with aclosing(await connect(preset, None)) as connection:
        return await probe.capabilities(connection, model)


SHOWN = {
    "capabilities": ["tools"],
    "model_info": {"general.architecture": "big", "big.context_length": 262_144},
}


@pytest.mark.parametrize(
    ("model", "shown"),
    [("big:cloud", {}), ("big:120b-cloud", {}), ("copied", {"remote_host": "https://ollama.com"})],
)
async def test_a_model_in_ollamas_cloud_is_remote_and_has_its_whole_window(server, model, shown):
    server.pages["/api/show"] = SHOWN | shown
    found = await probed(server, "ollama", model)
    assert (found.window, found.remote) == (262_144, True)
    assert server.paths == ["/api/show"]


@pytest.mark.parametrize(("model", "remote"), [("big:cloud", True), ("word-cloud", False)])
async def test_the_name_tells_of_the_cloud_when_ollama_does_not(server, model, remote):
    server.pages["/api/show"] = Error(502)
    assert (await probed(server, "ollama", model)).remote == remote


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("a/b", (8000, True)),
        ("a/b:cheapest", (8000, True)),
        ("a/b:roomy", (64_000, True)),
        ("a/b:plain", (8000, False)),
        ("a/b:free", (4000, True)),
        ("a/c", (None, True)),
    ],
)
async def test_a_routers_suffix_picks_among_a_models_hosts(server, model, expected):
    hosts = [
        {"provider": "roomy", "context_length": 64_000, "supports_tools": True},
        {"provider": "plain", "context_length": 8000, "supports_tools": False},
    ]
    listed = [{"id": "a/b", "providers": hosts}, {"id": "a/b:free", "context_length": 4000}]
    server.pages["/v1/models"] = {"data": listed}
    found = await probed(server, "huggingface", model)
    assert (found.window, found.native_tools) == expected


async def test_lm_studio_is_watched_for_cuts_once_its_window_is_known(server):
    listed = [{"id": "a", "type": "llm", "loaded_context_length": 5000}, {"id": "b", "type": "llm"}]
    server.pages["/api/v0/models"] = {"data": listed}
    assert [(await probed(server, "lmstudio", model)).truncates for model in "ab"] == [True, False]


async def test_a_list_of_models_whose_path_has_a_query_is_read(models):
    assert await models.list("anthropic") == ["anthropic/mock"]
