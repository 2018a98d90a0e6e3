"""The server that every program talks to, with its clock, and the inputs that they all get."""

import json
import queue
import re
import time
from dataclasses import dataclass
from itertools import count, islice

from tests.benchmarks.peers.desktop import Failure
from tests.support.protocols import chat_events
from tests.support.server import ModelServer, Raw, Reply

WINDOW = 1_000_000  # tokens: enough that no program shortens or summarises the long chat
TOKENS, RATE = 20_000, 200
LAST_WORD = "Farewell"
LONG_TITLE = "Marathon"

SECTION = """## Part {n}: keeping a folder tidy

A folder stays tidy when **each file has one place**, and its name says *what it holds*. Step {n}
looks at `Downloads`, sorts what it finds by kind, and leaves anything that is still open alone.

- Documents go to `papers/`, by year.
- Pictures go to `photos/`, by the day on which they were taken.
- Archives that were already unpacked can go.

```python
def sort_{n}(folder):
    for file in sorted(folder.iterdir()):
        target = folder / KINDS.get(file.suffix, "other")
        target.mkdir(exist_ok=True)
        file.rename(target / file.name)
```

| Kind | Files | Size |
|---|---|---|
| Documents | {n} | 12 MB |
| Pictures | 48 | 310 MB |

"""


def markdown(tokens):
    """A reply in so many pieces of about four characters, as a model's tokens are."""
    sections = (re.findall(r"\s*\S{1,5}|\s+", SECTION.format(n=n)) for n in count(1))
    ending = ["\n\n", LAST_WORD, " for", " now."]
    pieces, wanted = [], tokens - len(ending)
    for section in sections:
        if len(pieces) + len(section) > wanted:
            break
        pieces += section
    words = (f" {n}" for n in count())
    return [*pieces, *islice(words, wanted - len(pieces)), *ending]


def long_chat():
    """1,000 questions, each with its answer."""
    answer = "Here is **one** paragraph of `Markdown`, about as long as most are. " * 3
    turns = [(f"Question {n}?", f"Answer {n}. {answer}") for n in range(999)]
    return [*turns, ("Is that all?", f"{answer}\n\n{LAST_WORD} for now.")]


class Stream(Raw):
    """A reply that is encoded beforehand, keeps to a rate if it has one, and notes its end."""

    def __init__(self, pieces, rate=None):
        events = chat_events(Reply(pieces), {"model": "mock"})
        texts = (event if isinstance(event, str) else json.dumps(event) for event in events)
        self.chunks = self._send([f"data: {text}\n\n".encode() for text in texts], rate)
        self.ended = None

    def _send(self, chunks, rate):
        start = time.monotonic()
        for number, chunk in enumerate(chunks):
            if rate:
                time.sleep(max(0, start + number / rate - time.monotonic()))
            self.ended = time.monotonic() if chunk is chunks[-1] else None
            yield chunk


@dataclass(frozen=True)
class Request:
    arrived: float
    messages: list
    size: int  # bytes


class Model(ModelServer):
    def __init__(self):
        super().__init__(models=[{"id": "mock", "context_length": WINDOW}], default="Hello.")
        self._heard = queue.SimpleQueue()

    def reset(self):
        self._heard = queue.SimpleQueue()
        self._script.clear()
        self.requests.clear()

    def request(self):
        try:
            return self._heard.get(timeout=120)
        except queue.Empty:
            raise Failure("waited 120 s for a request") from None

    def _next(self, body, fault):
        if not body.get("stream"):  # a request on the side, as for a title
            return super()._next(body, fault)
        arrived, messages = time.monotonic(), body.get("messages") or body["input"]
        self._heard.put(Request(arrived, messages, len(json.dumps(body, ensure_ascii=False))))
        return super()._next(body, None)  # the peers need not keep our rules for a history
