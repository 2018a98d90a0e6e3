"""Keeps prompts in the embedded server's slots, and their fixed starts on disk."""

import asyncio
import hashlib
import json
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.models.transport.connection import Connection, Json

log = logging.getLogger(__name__)

SLOTS = 4
KEPT = 2  # files for each model; one takes 100 to 200 MB
_WORTH_TELLING = 200  # tokens still to read
_END_OF_START = "\ue000"


@dataclass(eq=False)
class Slot:
    """One of the server's places for a prompt, and what it is known to hold."""

    number: int
    start: str = ""  # a digest of the fixed start
    ready: bool = False  # it holds all of that
    turns: Sequence[Json] = ()  # the messages after it
    tokens: int = 0
    busy: bool = False


class PromptCache:
    """Gives each request the slot that holds most of it.

    Left to itself, the server would let a short prompt push out a long one that it resembles.
    """

    def __init__(self, connection: Connection, folder: Path, version: str, size: int) -> None:
        """`version` differs whenever saved starts no longer fit. The slots share `size` tokens."""
        self._connection = connection
        self._folder = folder
        self._version = version
        self._size = size
        self._slots = [Slot(number) for number in range(SLOTS)]  # the last used comes last
        self._free = asyncio.Semaphore(SLOTS)
        self._reading = asyncio.Lock()
        self.ahead = asyncio.Lock()  # held while a draft is read, whose message wants its slot

    @asynccontextmanager
    async def slot(
        self, body: Json, fixed: int, *, keep: bool, report: Report | None
    ) -> AsyncIterator[Slot]:
        """Lend a slot for a request, whose first `fixed` messages and tools are its start.

        With `keep`, the start is fetched from disk, or else read and then saved.
        """
        start = body | {"messages": body["messages"][:fixed]}
        text = json.dumps([start["messages"], body.get("tools")])
        digest, turns = hashlib.sha256(text.encode()).hexdigest()[:32], body["messages"][fixed:]
        async with self._free:
            slot = self._choose(digest, turns if body.get("tools") else None)
            self._slots.remove(slot)
            self._slots.append(slot)
            slot.ready = slot.ready and slot.start == digest
            slot.start, slot.turns, slot.busy = digest, turns, True
            try:
                if keep and not slot.ready:
                    async with self._reading:
                        await self._fill(slot, start, report)
                    slot.ready = True
                yield slot
            finally:
                slot.busy = False
                if sum(each.tokens for each in self._slots) >= self._size:
                    for other in self._slots:  # the server may have emptied it, to make room
                        other.ready = other.ready and other is slot

    def _choose(self, start: str, turns: Sequence[Json] | None) -> Slot:
        """With `turns`, a slot that holds another conversation is left to it."""
        idle = [slot for slot in self._slots if not slot.busy]
        fitting = [
            slot
            for slot in idle
            if slot.start == start
            and (turns is None or len(slot.turns) < 2 or slot.turns[0] == turns[0])
        ]
        # A kept start is dear to lose, so its slot goes last.
        spare = min(idle, key=lambda slot: slot.ready)
        return max(fitting, key=lambda slot: len(slot.turns), default=spare)

    async def _fill(self, slot: Slot, start: Json, report: Report | None) -> None:
        file = self._folder / f"{self._version}-{slot.start}.prompt"
        with suppress(Problem, OSError):  # it is missing or damaged
            await asyncio.to_thread(os.utime, file)
            await self._act(slot, "restore", file)
            return
        with suppress(Problem, OSError, IndexError):  # the last one may differ only in its end
            saved = await asyncio.to_thread(_saved, self._folder, self._version)
            await self._act(slot, "restore", saved[-1])
        await self._read(slot, start, report)
        draft = file.with_suffix(f".{os.getpid()}")
        try:
            await self._act(slot, "save", draft)
            await asyncio.to_thread(_keep, draft, file)
        except (Problem, OSError) as error:  # as on a full disk; it only costs time
            log.warning("The prompt's start was not saved: %s", error)
        finally:
            draft.unlink(missing_ok=True)

    async def _read(self, slot: Slot, start: Json, report: Report | None) -> None:
        """Have the server read exactly the start, since a hybrid model cannot go back to it."""
        connection, next_turn = self._connection, {"role": "user", "content": _END_OF_START}
        whole = start | {"messages": [*start["messages"], next_turn]}
        rendered = await connection.ask(connection.native_url("apply-template"), whole, 60)
        body = {
            "model": start["model"],
            "prompt": rendered["prompt"].partition(_END_OF_START)[0],
            "n_predict": 0,
            "id_slot": slot.number,
            "stream": True,
            "return_progress": True,
        }
        async with aclosing(connection.events(connection.native_url("completion"), body)) as events:
            async for batch in events:
                for event in batch:
                    report_progress(event, "Reading its instructions, once", report)

    async def _act(self, slot: Slot, action: str, file: Path) -> None:
        address = self._connection.native_url(f"slots/{slot.number}?action={action}")
        await self._connection.ask(address, {"filename": file.name}, 120)


def report_progress(event: Json, text: str, report: Report | None) -> None:
    """Pass on how far the server has read, if the event says and the prompt is long."""
    if report and (read := event.get("prompt_progress")):
        total = read["total"] - read["cache"]
        if total >= _WORTH_TELLING:
            report(Progress(text, read["processed"] - read["cache"], total))


def _saved(folder: Path, version: str = "") -> list[Path]:
    """The last used comes last."""
    return sorted(folder.glob(f"{version}*.prompt"), key=lambda each: each.stat().st_mtime)


def _keep(draft: Path, file: Path) -> None:
    draft.replace(file)
    for old in _saved(file.parent)[:-KEPT]:
        old.unlink(missing_ok=True)
