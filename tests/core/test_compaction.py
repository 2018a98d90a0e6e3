"""Compaction keeps what the person said, and comes before a dearer price tier."""

import json
from dataclasses import replace

import pytest

from desktop_agent.models.prices import Prices
from desktop_agent.system.tokens import count
from tests.core.test_prompt import limited
from tests.support.chat import sent, using

RULES = ["Never touch Räkningar/2019, whatever I say later.", "Antworte immer auf Deutsch."]


def summaries(chat):
    return [message for message in chat.conversation.messages if message.role == "summary"]


async def test_standing_instructions_outlast_summaries_that_omit_them(server, chat, person):
    limited(server, 6000, lambda _: "sheep " * 400)
    for turn in range(16):
        await person.say({0: RULES[0], 5: RULES[1]}.get(turn, f"Count flock {turn}."))
    assert len(summaries(chat)) > 1 and not chat.failure
    assert [sent(server.requests[-1]).count(rule) for rule in RULES] == [1, 1]


@pytest.mark.parametrize(("tier", "summarised"), [(12_000, True), (None, False)])
async def test_a_run_is_summarised_before_it_reaches_a_dearer_tier(
    server, app, chat, person, folder, monkeypatch, tier, summarised
):
    async def quote(*given, real=Prices.quote):
        return replace(await real(*given), dearer_above=tier)

    monkeypatch.setattr(Prices, "quote", quote)
    app.settings.change(servers={"openrouter": server.url})
    chat.set_model("openrouter/mock")
    for number in range(10):
        (folder / f"{number}.txt").write_text(f"row {number} of the flock\n" * 250)
    reads = iter([using("read_file", path=f"{number}.txt") for number in range(10)])
    limited(server, 10**6, lambda _: next(reads, "All read."))
    await person.say(f"Read the ten files. {RULES[0]}")

    sizes = [count(sent(body) + json.dumps(body.get("tools", ""))) for body in server.requests]
    assert (bool(summaries(chat)), max(sizes) < 12_000) == (summarised, summarised)
    assert person.last.text == "All read." and RULES[0] in sent(server.requests[-1])
