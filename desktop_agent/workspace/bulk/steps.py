"""A bulk plan as one step among others: what later steps see of it, and it of earlier ones."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.operations import Copy, Delete, FileOperation, Move
from desktop_agent.workspace.bulk.disk import Stamp, stamp_at
from desktop_agent.workspace.bulk.order import in_order
from desktop_agent.workspace.bulk.plan import Operation, Plan
from desktop_agent.workspace.planned import UNBORN


def file_operations(plan: Plan) -> Iterator[FileOperation]:
    """Its operations in an order in which each can be done by itself."""
    waiting: dict[str, Path] = {}
    for each, aside in in_order(plan.operations):
        source = waiting.get(each.source) or Path(each.source)
        if aside:
            waiting[each.source] = source.with_name(f"moving-{os.urandom(6).hex()}")
            yield Move(source, waiting[each.source])
        elif each.verb == "delete":
            yield Delete(source)
        else:
            yield (Move if each.verb == "move" else Copy)(source, Path(each.target))


def with_new_files(plan: Plan) -> Plan:
    """The plan, stamped with the files that earlier steps have made since it was shown. Blocks."""

    def current(path: str, stamp: Stamp) -> Stamp:
        now = stamp_at(path) if (stamp.inode, stamp.mtime) == (UNBORN, 0) else None
        return now if now and (now.form, now.size) == (stamp.form, stamp.size) else stamp

    def stamped(each: Operation) -> Operation:
        tree = tuple((path, current(os.path.join(each.source, path), s)) for path, s in each.tree)
        return replace(each, stamp=current(each.source, each.stamp), tree=tree)

    return replace(plan, operations=list(map(stamped, plan.operations)))
