"""These run a real SmolLM2-135M, which the first run downloads and converts."""

import json
from contextlib import suppress

import httpx2
import psutil
import pytest

from desktop_agent.core.errors import Overflow
from desktop_agent.core.messages import Message
from desktop_agent.models.providers import embedded
from desktop_agent.models.runtime.templates import mended, stored_template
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

    overflow = await failing(models, tiny, "word " * 9000)
    assert isinstance(overflow, Overflow)
    assert overflow.used > overflow.window >= 4096

    await models.close()
    assert not listening()


async def test_it_is_unloaded_when_idle_but_not_in_the_middle_of_a_reply(models, tiny, monkeypatch):
    monkeypatch.setattr(embedded, "IDLE", 0.01)
    assert (await ask(models, tiny, "Tell me a story.", limit=20)).finish.usage.output > 1
    await until(lambda: not listening())


async def test_the_fixed_start_is_read_once_and_comes_back_from_disk(models, tiny, home):
    async def used(last="Yes."):
        seen = []
        told = ("word " * 250, Message("assistant", last), "Hi")
        heard = await ask(models, tiny, *told, examples=2, limit=1, report=seen.append)
        await models.close()
        return heard.finish.usage, [step for step in seen if step.total]

    _, reading = await used()
    assert reading[0].done < reading[-1].done == reading[-1].total > 250
    usage, reading = await used()
    assert not reading
    assert usage.input - usage.cached < 15

    [saved] = home.rglob("*.prompt")
    saved.write_bytes(b"damaged")
    assert (await used())[1]
    assert saved.stat().st_size > 1000

    _, reading = await used("No.")  # as after an update, or with one tool more
    assert not reading
    assert len(list(home.rglob("*.prompt"))) == 2


async def test_a_trial_call_decides_on_tools_once(models, tiny, home):
    own = f"local/{models.find(tiny).path}"
    assert not (await models.open(own, ignore)).info.native_tools
    await models.close()
    [verdict] = home.rglob("*.tools")
    verdict.write_text("yes")
    assert (await models.open(own, ignore)).info.native_tools


async def test_only_a_template_with_a_known_fault_is_mended(models, tiny):
    own = stored_template(models.find(tiny).path)
    assert own.startswith("{% for message in messages %}")
    assert mended(own) == ""
    assert mended("a {%- if loop.index0 > ns.last_query_index %} b") == "a {%- if true %} b"
    assert "tool_calls" in mended("You are Granite, available_tools, <|tool_call|>")
