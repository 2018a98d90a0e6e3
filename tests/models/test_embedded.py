"""These run a real SmolLM2-135M, which the first run downloads and converts."""

import json
from contextlib import suppress

import httpx2
import psutil
import pytest

from desktop_agent.core.errors import Overflow
from desktop_agent.models.providers import embedded
from tests.models.talk import ask, failing, ignore, tool
from tests.support.chat import until
from tests.support.embedded import provide

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
async def tiny(home):
    return await provide(home)


def listening():
    """Our children that listen, with their addresses."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):  # it has ended
            found += [(child, c.laddr) for c in child.net_connections() if c.status == "LISTEN"]
    return found


async def test_it_answers_behind_a_key_and_comes_back_after_a_crash(models, tiny):
    await models.warm(tiny)
    assert not listening()

    heard = await ask(models, tiny, "What is the capital of France?", limit=40)
    assert "Paris" in heard.text
    assert heard.finish.usage.cost == 0
    info = (await models.open(tiny, ignore)).info
    assert (info.window, info.local, info.weak, info.native_tools) == (4096, True, True, False)

    [(child, address)] = listening()
    assert address.ip == "127.0.0.1"
    keyless = httpx2.post(f"http://127.0.0.1:{address.port}/v1/chat/completions", trust_env=False)
    assert keyless.status_code == 401

    child.kill()
    shape = tool("", "", "city").parameters
    shape["properties"]["city"] = {"enum": ["Paris"]}
    heard = await ask(models, tiny, schema=shape | {"additionalProperties": False})
    assert json.loads(heard.text) == {"city": "Paris"}

    overflow = await failing(models, tiny, "word " * 5000)
    assert isinstance(overflow, Overflow)
    assert overflow.used > overflow.window == 4096

    await models.close()
    assert not listening()


async def test_it_is_unloaded_when_idle_but_not_in_the_middle_of_a_reply(models, tiny, monkeypatch):
    monkeypatch.setattr(embedded, "IDLE", 0.01)
    assert (await ask(models, tiny, "Tell me a story.", limit=20)).finish.usage.output > 1
    await until(lambda: not listening())
