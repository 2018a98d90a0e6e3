"""The task list and the memory list, stored an item to a row, so that a change costs one row.

The state holds a list's order under its name, and each item under NAME/IDENTITY.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from desktop_agent.storage.listing import save_state

IDENTITY = {"tasks": "id", "memory": "source"}  # the field that tells a list's items apart


@dataclass(frozen=True, slots=True)
class ListWrite:
    """The write that turns a stored list from `before` into `after`."""

    conversation: str
    key: str
    before: Sequence[Any]
    after: Sequence[Any]

    def __call__(self, db: sqlite3.Connection) -> None:
        old, new = _by_identity(self.key, self.before), _by_identity(self.key, self.after)
        for id in old.keys() - new.keys():
            query = "DELETE FROM state WHERE conversation = ? AND key = ?"
            db.execute(query, (self.conversation, _row(self.key, id)))
        changed = {id: item for id, item in new.items() if item != old.get(id)}
        if self.key == "tasks":  # dependencies are stored by identity
            ids = {task.number: task.id for task in self.after}
            changed = {
                id: replace(t, after=[ids[number] for number in t.after])
                for id, t in changed.items()
            }
        for id, item in changed.items():
            save_state(db, self.conversation, _row(self.key, id), item)
        if list(old) != list(new):
            save_state(db, self.conversation, self.key, list(new))


def with_lists(rows: dict[str, Any]) -> dict[str, Any]:
    """A conversation's state, with each list put together from its rows."""
    state = {key: value for key, value in rows.items() if key.partition("/")[0] not in IDENTITY}
    for key in IDENTITY.keys() & rows.keys():
        items = [item for id in rows[key] if (item := rows.get(_row(key, id)))]
        state[key] = _numbered(items) if key == "tasks" else items
    return state


def _numbered(tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Tasks with their dependencies by number, less any that is missing or closes a cycle."""
    numbers = {task["id"]: task["number"] for task in tasks}
    after = {
        t["number"]: [numbers[id] for id in t.get("after", ()) if id in numbers] for t in tasks
    }
    while True:
        try:
            TopologicalSorter(after).prepare()
        except CycleError as error:
            earlier, later, *_ = error.args[1]
            after[later].remove(earlier)
        else:
            return [task | {"after": after[task["number"]]} for task in tasks]


def _row(key: str, id: str) -> str:
    return f"{key}/{json.dumps(id)}"  # a file's name need not be valid text


def _by_identity(key: str, items: Sequence[Any]) -> dict[Any, Any]:
    name = IDENTITY[key]
    return {i.get(name) if isinstance(i, dict) else getattr(i, name): i for i in items}
