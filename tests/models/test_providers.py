import subprocess
import sys
from dataclasses import replace
from pkgutil import resolve_name

import pytest

from desktop_agent.core.model import Finish, Text
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.providers import PROVIDERS
from desktop_agent.models.providers.base import Provider
from desktop_agent.models.providers.chat_completions import ChatCompletionsProvider
from desktop_agent.models.providers.server import ServerProvider
from tests.models.talk import ask, tool
from tests.support.server import Reply


class Echo:
    def __init__(self, connection, model, info):
        self.info, self._model = info, model

    async def stream(self, request):
        yield Text(f"{self._model}: {request.messages[-1].text}")
        yield Finish()


class EchoProvider(ServerProvider):
    adapter = Echo


class WeakProvider(ChatCompletionsProvider):
    async def capabilities(self, *asked):
        return replace(await super().capabilities(*asked), weak=True)


@pytest.fixture
def use(monkeypatch):
    """Reach the server "vllm" through another provider."""

    def add_row(provider):
        monkeypatch.setitem(PROVIDERS, "new", f"{__name__}:{provider.__name__}")
        monkeypatch.setitem(PRESETS, "vllm", replace(PRESETS["vllm"], api="new"))

    return add_row


def test_every_preset_and_row_leads_to_a_provider():
    assert {preset.api for preset in PRESETS.values()} <= PROVIDERS.keys()
    assert all(issubclass(resolve_name(row), Provider) for row in PROVIDERS.values())


def test_only_the_provider_in_use_is_imported(server, tmp_path):
    code = """
import asyncio, pathlib, sys
from desktop_agent.models.registry import Models

class NoKeys:
    async def get(self, address): ...

async def main():
    models = Models(pathlib.Path(sys.argv[1]), NoKeys(), lambda: {"mine": sys.argv[2]})
    await models.describe("mine/mock")
    await models.close()

asyncio.run(main())
print(*sys.modules)
"""
    command = [sys.executable, "-c", code, tmp_path, server.url]
    loaded = subprocess.check_output(command, text=True).split()
    assert [api for api, row in PROVIDERS.items() if row.partition(":")[0] in loaded] == ["chat"]


async def test_a_new_api_takes_one_class_and_one_row(models, use):
    use(EchoProvider)
    assert (await ask(models, "vllm/mock", "Hello")).text == "mock: Hello"


async def test_a_weak_model_keeps_its_native_tool_calls(models, server, use):
    use(WeakProvider)
    server.script(Reply("Hi"))
    await ask(models, "vllm/mock", tools=(tool("look", "Look.", "path"),))
    info, _ = await models.describe("vllm/mock")
    assert (info.weak, info.native_tools) == (True, True)
    [sent] = server.requests
    assert [declared["function"]["name"] for declared in sent["tools"]] == ["look"]


@pytest.mark.parametrize(("name", "weak"), [("small", True), ("recommended", False)])
async def test_the_catalogue_gives_a_profile_before_any_download(models, name, weak):
    info, price = await models.describe(f"local/{name}")
    assert (info.weak, info.native_tools, price) == (weak, not weak, 0)
