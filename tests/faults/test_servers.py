"""A model server that stalls, cuts or floods. Each flood ends, though far past the limits."""

import threading
from functools import partial
from itertools import chain, repeat

import pytest

from desktop_agent.core.loop import TRIES
from desktop_agent.models.transport import connection
from tests.faults.stage import still_works
from tests.support.server import Raw, Reply, call

TOUCH = call("write_file", path="M", content="")
BLOCK = "flood " * 10_000


def chunk(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def raw(*streams):
    reply = Raw()
    reply.chunks = chain([chunk(content="So far")], *streams)
    return reply


async def failed(server, person, *replies):
    """The sentence for a turn that failed, kept what had come, ran nothing, and can go on."""
    chat = person.chat
    chat.budget.run_continuous()
    server.script(*replies)
    await person.say("Go.")
    sentence = chat.failure.sentence
    assert len(server.requests) == len(replies) and not person.results
    (_, stored) = await chat.services.history.messages(chat.id)
    assert stored.text.startswith("So far") and stored.state == "failed"
    server.default = "A summary."
    chat.send("/clear")  # or a flood would first be summarised
    await chat.wait()
    await still_works(server, person)
    return sentence


async def test_a_stall(server, person, monkeypatch):
    stall = Reply("So far", calls=[TOUCH], hold=threading.Event())

    def then_wait(seconds, _=None):
        """For the next request."""
        monkeypatch.setattr(connection, "LOCAL_TIMEOUT", seconds)
        monkeypatch.setattr(connection, "TIMEOUT", seconds)
        return stall

    then_wait(0.4)
    # The last try's text is checked, so that one has time to arrive.
    replies = [*[stall] * (TRIES - 2), partial(then_wait, 2), partial(then_wait, 60)]
    assert "stopped answering" in await failed(server, person, *replies)


@pytest.mark.parametrize("how", ["cut", "drop"])
async def test_a_cut(server, person, how):
    replies = [Reply("So far", calls=[TOUCH], **{how: True})] * TRIES
    assert "cut" in await failed(server, person, *replies)


FLOODS = {
    "text": lambda: raw(repeat(chunk(content=BLOCK), 300)),
    "reasoning": lambda: raw(repeat(chunk(reasoning_content=BLOCK), 300)),
    "one event": lambda: raw([b"data: "], repeat(BLOCK.encode(), 300)),
    "calls": lambda: Reply("So far", calls=[TOUCH] * 3000),
}


@pytest.mark.parametrize("flood", FLOODS)
async def test_a_flood(server, person, flood):
    sentence = await failed(server, person, FLOODS[flood]())
    assert "too long" in sentence or "too many" in sentence
