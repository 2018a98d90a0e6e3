import threading
from dataclasses import replace

import pytest

from desktop_agent.core.events import TextDelta
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.prices import Prices
from desktop_agent.models.server_model import ServerModel
from tests.support.chat import until
from tests.support.server import Raw, Reply

WORDS = "word " * 800


@pytest.fixture(autouse=True)
async def paid(monkeypatch):
    """The test's own server is taken for a cloud's, with the prices of a real model."""
    made, prices = ServerModel.__init__, Prices()
    quote = prices.quote
    monkeypatch.setattr(prices, "quote", lambda *of: quote(PRESETS["openai"], "gpt-4o", of[-1]))

    def make(self, name, connection, model, traits, _, adapter):
        made(self, name, connection, model, replace(traits, remote=True), prices, adapter)

    monkeypatch.setattr(ServerModel, "__init__", make)
    yield
    await prices.close()


async def test_a_stopped_reply_still_costs(server, chat, person):
    server.script(Reply([WORDS], hold=threading.Event()))
    chat.send("Hi")
    await until(lambda: person.saw(TextDelta))
    chat.stop()
    await chat.wait()
    spent = chat.meter.spent
    assert spent.output == pytest.approx(1000, abs=5)
    assert spent.cost == pytest.approx(spent.input * 2.5e-6 + spent.output * 10e-6)


async def test_a_reply_that_is_stopped_before_its_first_word_costs_its_request(server, chat):
    server.script(Reply(hold=threading.Event()))
    chat.send("Hi")
    await until(lambda: server.requests)
    chat.stop()
    await chat.wait()
    assert chat.meter.spent.input > 1000


async def test_a_reply_is_estimated_only_if_the_server_does_not_count_it(server, chat, person):
    uncounted = {"choices": [{"delta": {"content": WORDS}, "finish_reason": "stop"}]}
    server.script(Reply(WORDS, usage=(7, 3, 0)), Raw(uncounted, "[DONE]"))
    await person.say("Hi")
    assert (chat.meter.spent.input, chat.meter.spent.output) == (7, 3)
    await person.say("Again")
    assert person.last.usage.input > 1000 and person.last.usage.cost > 0.01
    assert chat.meter.spent.output == 3 + person.last.usage.output


async def test_a_stopped_reply_is_priced_with_the_cache_that_it_used(server, app, chat, person):
    app.settings.change(servers={"anthropic": server.url})
    chat.set_model("anthropic/mock")
    server.script("Hello.", Reply(hold=threading.Event()))
    await person.say("Hi")
    first = chat.meter.spent
    chat.send(WORDS)
    await until(lambda: len(server.requests) == 2)
    chat.stop()
    await chat.wait()
    spent = chat.meter.spent
    assert spent.cached == first.input and spent.cached + spent.written == spent.input
    assert f"{spent.written:,} written to the cache" in chat.meter.counts
