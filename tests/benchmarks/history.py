"""How long `search_history` takes in a history of 100 conversations, and of 10,000.

Run with `python -m tests.benchmarks.history`. The words are made up, with a natural spread.
"""

import asyncio
import random
import statistics
import string
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from desktop_agent.app.app import App
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.messages import Message, new_id
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.state import ConversationState

SIZES, TURNS, RUNS = (100, 10_000), 5, 7
CHANCE = random.Random(1)
WORDS = [
    "".join(CHANCE.choices(string.ascii_lowercase, k=CHANCE.randint(4, 9))) for _ in range(20_000)
]
# By Zipf's law, without the hundred commonest, which are stop words.
WEIGHTS = list(accumulate(1 / rank for rank in range(100, 100 + len(WORDS))))
QUERIES = {
    "a rare word": WORDS[5000],
    "three usual words": " ".join(WORDS[300:303]),
    "the six commonest words": " ".join(WORDS[:6]),
    "two characters, which are not indexed": "q3",
    "no query": "",
}


def text(words):
    return " ".join(CHANCE.choices(WORDS, cum_weights=WEIGHTS, k=words))


async def fill(app, folder, count):
    """Every second conversation is with a cloud model."""
    for number in range(count):
        cloud = bool(number % 2)
        state = ConversationState(folders=(str(folder),), locality="cloud" if cloud else "local")
        conversation = Conversation(new_id(), app.services.history, state)
        state.title = text(4)
        for _ in range(TURNS):
            conversation.add(Message("user", text(15)))
            conversation.add(Message("assistant", text(80), model="model", cloud=cloud))
        if number % 500 == 0:
            await conversation.save()
    await app.services.history.flush()


async def measure(scratch, count):
    app = App(scratch / f"home-{count}")
    (folder := scratch / f"folder-{count}").mkdir()
    await fill(app, folder, count)
    megabytes = (app.home / "history.db").stat().st_size / 1e6
    print(f"{count:,} conversations of {2 * TURNS} messages, {megabytes:.0f} MB")
    runner = app.new_chat(folder).runner
    runner.info = ModelInfo("model", 100_000, local=True)
    for name, query in QUERIES.items():
        times = []
        for _ in range(RUNS):
            began = time.perf_counter()
            result = await runner.call("search_history", query=query)
            times.append((time.perf_counter() - began) * 1000)
        median, status = statistics.median(times), result.card.status
        print(f"  {name}: median {median:.0f} ms, slowest {max(times):.0f} ms; {status}")
    await app.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in SIZES:
            asyncio.run(measure(Path(scratch).resolve(), count))
