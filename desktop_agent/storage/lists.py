"""The task list and the memory list, which two front ends may change at the same time.

The state holds a list's order under its name, and each item under NAME/IDENTITY. Only what has
changed is saved, so neither front end undoes the other's work, and a long list costs no more.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import zip_longest
from typing import Any

from desktop_agent.storage.listing import save_state
from desktop_agent.storage.records import to_json

Record = dict[str, Any]

IDENTITY = {"tasks": "id", "memory": "source"}  # the field that tells a list's items apart

_ROW = "FROM state WHERE conversation = ? AND key = ?"
_NUMBERS = """SELECT json_extract(value, '$.number') FROM state
    WHERE conversation = ? AND key GLOB 'tasks/*'"""


@dataclass(frozen=True, slots=True)
class ListWrite:
    conversation: str
    key: str
    items: Sequence[Any]  # as this front end has them
    touched: dict[str, Any]  # those added or changed, by identity; None for one removed
    moved: bool  # any was added, removed or put elsewhere

    def __call__(self, db: sqlite3.Connection) -> None:
        listed = db.execute(f"SELECT 1 {_ROW}", (self.conversation, self.key)).fetchone()
        touched = self.touched if listed else _by_identity(self.key, self.items)
        own = json.loads(to_json({id: item for id, item in touched.items() if item}))
        stored = {id: self._read(db, _place(self.key, id)) for id in own}
        for id in touched.keys() - own.keys():
            db.execute(f"DELETE {_ROW}", (self.conversation, _place(self.key, id)))
        if self.key == "tasks":
            self._unnumber(own)
            self._renumber(db, own, stored)
        for id, record in own.items():
            save_state(db, self.conversation, _place(self.key, id), record)
        if self.moved or not all(stored.values()):
            order = self._order(self._read(db, self.key)) if listed else list(own)
            save_state(db, self.conversation, self.key, order)

    def _read(self, db: sqlite3.Connection, key: str) -> Any:
        row = db.execute(f"SELECT value {_ROW}", (self.conversation, key)).fetchone()
        return json.loads(row[0]) if row else None

    def _order(self, stored: list[str]) -> list[str]:
        """This front end's, less what the other has removed and with what it has added."""
        own, kept = _by_identity(self.key, self.items), {*stored, *self.touched}
        order = [id for id in own if id in kept]
        for place, id in enumerate(stored):
            if id not in own and id not in self.touched:
                order.insert(place, id)
        return order

    def _unnumber(self, own: dict[str, Record]) -> None:
        """A dependency is stored by identity, since the other may know it by another number."""
        wanted = {number for task in own.values() for number in task.get("after", ())}
        ids = {task.number: task.id for task in self.items if task.number in wanted}
        for task in own.values():
            task["after"] = [ids[number] for number in task.get("after", ())]

    def _renumber(
        self, db: sqlite3.Connection, own: dict[str, Record], stored: dict[str, Record]
    ) -> None:
        """Both may have given a new task the same number. The one saved first keeps it."""
        rows = () if all(stored.values()) else db.execute(_NUMBERS, (self.conversation,))
        taken = {number for (number,) in rows}
        last = max((*taken, *(task["number"] for task in own.values())), default=0)
        for id, task in own.items():
            if stored[id]:
                task["number"] = stored[id]["number"]
            elif task["number"] in taken:
                task["number"] = last = last + 1


def list_write(
    conversation: str, key: str, before: Sequence[Any], after: Sequence[Any], waiting: object
) -> ListWrite:
    """`waiting` is the write that this one takes the place of, if any."""
    pairs = [(old, new) for old, new in zip_longest(before, after) if old is not new]
    old = _by_identity(key, [item for item, _ in pairs if item])
    new = _by_identity(key, [item for _, item in pairs if item])
    touched = {id: new.get(id) for id in old | new if new.get(id) != old.get(id)}
    moved = list(old) != list(new)
    if isinstance(waiting, ListWrite):
        touched, moved = waiting.touched | touched, waiting.moved or moved
    return ListWrite(conversation, key, after, touched, moved)


def gathered(rows: dict[str, Any]) -> dict[str, Any]:
    """A conversation's state, with each list put together again."""
    state = {key: value for key, value in rows.items() if key.partition("/")[0] not in IDENTITY}
    for key in IDENTITY.keys() & rows.keys():
        items = [item for id in rows[key] if (item := rows.get(_place(key, id)))]
        state[key] = _numbered(items) if key == "tasks" else items
    return state


def _numbered(tasks: list[Record]) -> list[Record]:
    """The changes of two front ends may add up to a missing dependency, or to a cycle."""
    numbers = {task["id"]: task["number"] for task in tasks}
    after = {t["number"]: [numbers[id] for id in t["after"] if id in numbers] for t in tasks}
    while True:
        try:
            TopologicalSorter(after).prepare()
        except CycleError as error:
            earlier, later, *_ = error.args[1]
            after[later].remove(earlier)
        else:
            return [task | {"after": after[task["number"]]} for task in tasks]


def _place(key: str, id: str) -> str:
    return f"{key}/{json.dumps(id)}"  # a file's name need not be valid text


def _by_identity(key: str, items: Sequence[Any]) -> dict[Any, Any]:
    name = IDENTITY[key]
    return {i.get(name) if isinstance(i, dict) else getattr(i, name): i for i in items}
