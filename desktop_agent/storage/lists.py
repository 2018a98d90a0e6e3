"""The task list and the memory list, which two front ends may change at the same time.

Each saves only the items that it has changed, so that neither undoes the other's work.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from desktop_agent.storage.listing import save_state
from desktop_agent.storage.records import to_json

Record = dict[str, Any]

IDENTITY = {"tasks": "id", "memory": "source"}  # the field that tells a list's items apart


@dataclass(frozen=True, slots=True)
class ListWrite:
    conversation: str
    key: str
    items: dict[str, Any]  # as this front end has them, by identity
    touched: frozenset[str]  # added, changed or removed

    def __call__(self, db: sqlite3.Connection) -> None:
        query = "SELECT value FROM state WHERE conversation = ? AND key = ?"
        row = db.execute(query, (self.conversation, self.key)).fetchone()
        items = self._merged(json.loads(row[0])) if row else list(self.items.values())
        save_state(db, self.conversation, self.key, items)

    def _merged(self, records: list[Record]) -> list[Record]:
        stored = _by_identity(self.key, records)
        own = json.loads(to_json({id: self.items[id] for id in self.items if id in self.touched}))
        merged = [own.get(id) or stored[id] for id in self.items if id in own or id in stored]
        for place, id in enumerate(stored):
            if id not in self.items and id not in self.touched:
                merged.insert(place, stored[id])
        return self._renumbered(merged, own, stored) if self.key == "tasks" else merged

    def _renumbered(
        self, merged: list[Record], own: dict[str, Record], stored: dict[str, Record]
    ) -> list[Record]:
        """Both may have given a new task the same number. The one saved first keeps it."""
        taken = {stored[task["id"]]["number"] for task in merged if task["id"] in stored}
        last = max((*taken, *(task["number"] for task in merged)), default=0)
        numbers = {}
        for id, task in self.items.items():
            if id in stored:
                numbers[task.number] = stored[id]["number"]
            elif id in own:
                numbers[task.number] = (last := last + 1) if task.number in taken else task.number
        for task in own.values():
            task["number"] = numbers[task["number"]]
            task["after"] = [numbers.get(number) for number in task.get("after", ())]
        left = {task["number"] for task in merged}
        return [
            task | {"after": [n for n in task.get("after", ()) if n in left]} for task in merged
        ]


def list_write(
    conversation: str, key: str, before: Sequence[Any], after: Sequence[Any], waiting: object
) -> ListWrite:
    """`waiting` is the write that this one takes the place of, if any."""
    old, new = _by_identity(key, before), _by_identity(key, after)
    differing = (id for id in new if new[id] is not old.get(id) and new[id] != old.get(id))
    earlier = waiting.touched if isinstance(waiting, ListWrite) else frozenset()
    return ListWrite(conversation, key, new, earlier.union(differing, old.keys() - new.keys()))


def _by_identity(key: str, items: Sequence[Any]) -> dict[Any, Any]:
    name = IDENTITY[key]
    return {i.get(name) if isinstance(i, dict) else getattr(i, name): i for i in items}
