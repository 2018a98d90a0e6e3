"""Search over 100,000 messages and the list of 5,000 conversations, beside bare SQLite.

Run with `python -m tests.benchmarks.search`.
"""

import asyncio
import random
import sqlite3
import statistics
import string
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import accumulate
from pathlib import Path

from desktop_agent.core.messages import Message
from desktop_agent.storage.database import Database
from desktop_agent.storage.history import History

CONVERSATIONS, MESSAGES, RUNS = 5_000, 20, 21

# What any search needs: the newest matches, with their text.
BARE_SEARCH = "SELECT rowid, text FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT 100"
# Two letters are too few for the index.
BARE_SCAN = "SELECT number, text FROM message WHERE instr(text, ?) ORDER BY number DESC LIMIT 100"
BARE_LIST = """SELECT id, value, updated FROM conversation
    JOIN state ON conversation = id AND key = 'title' ORDER BY updated DESC"""


async def fill(history):
    """Returns the vocabulary, commonest first. Its words are as uneven as a language's."""
    dice = random.Random(1)
    words = [
        "".join(dice.choices(string.ascii_lowercase, k=dice.randint(4, 9))) for _ in range(20_000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(CONVERSATIONS):
        id = f"c{number}"
        history.put_state(id, "title", f"Conversation {number}")
        history.put_state(id, "folders", ["work"])
        for role, length in [("user", 12), ("assistant", 60)] * (MESSAGES // 2):
            text = " ".join(dice.choices(words, cum_weights=weights, k=length))
            history.put_message(id, Message(role, text))
        if number % 100 == 0:
            await history.flush()
    await history.flush()
    return words


async def compare(db, work, ours, query, *values):
    mine, bare = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        found = await ours()
        middle = time.perf_counter()
        rows = db.execute(query, values).fetchall()
        bare.append(time.perf_counter() - middle)
        mine.append(middle - start)
        assert len(found) == len(rows), work
    mine, bare = 1000 * statistics.median(mine), 1000 * statistics.median(bare)
    print(f"| {work} | {len(rows):,} | {mine:.2f} ms | {bare:.2f} ms | {mine / bare:.1f}x |")


async def main(file):
    database = Database(file, print)
    history = History(database)
    words = await fill(history)
    searches = {
        "a common word": words[0],
        "a rare word": words[-1],
        "two words": f"{words[30]} {words[200]}",
        "a word that is nowhere": "nowhereatall",
    }
    print("| Work | Rows | Ours | Bare query | Ratio |\n|---|--:|--:|--:|--:|")
    with closing(sqlite3.connect(file)) as db:
        for name, text in searches.items():
            await compare(db, f"Search, {name}", partial(history.search, text), BARE_SEARCH, text)
        short = partial(history.search, "q7")
        await compare(db, "Search, two letters that are nowhere", short, BARE_SCAN, "q7")
        await compare(db, "List the conversations", history.conversations, BARE_LIST)
    print("\nThe goal for search is 3x at most.")
    await database.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch, "history.db")))
