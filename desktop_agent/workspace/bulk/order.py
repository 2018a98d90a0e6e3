"""Orders operations so that none needs a name before it is free, or a file after it has gone."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from desktop_agent.workspace.bulk.disk import Names, parents
from desktop_agent.workspace.bulk.plan import Operation


class Turn(NamedTuple):
    operation: Operation
    aside: bool = False  # its source only steps aside for now, which breaks a circle


def in_order(operations: Sequence[Operation]) -> Iterator[Turn]:
    """Deletions come as late as they can, so that a failure before them has removed nothing."""
    waits_for = _dependencies(operations)
    awaited = {other for others in waits_for.values() for other in others}
    done: set[Operation] = set()
    aside: set[Operation] = set()
    # A copy that a move waits for is reached through that move, so only moves close a circle.
    starts = (o for o in operations if not (o.verb == "copy" and o in awaited))
    for start in sorted(starts, key=lambda operation: operation.verb == "delete"):
        path = {} if start in done else {start: iter(waits_for[start])}
        while path:
            current = next(reversed(path))
            if (other := next(path[current], None)) is None:
                path.popitem()
                done.add(current)
                yield Turn(current)
            elif other in path:
                if other not in aside:
                    aside.add(other)
                    yield Turn(other, aside=True)
            elif other not in done:
                path[other] = iter(waits_for[other])


def _dependencies(operations: Sequence[Operation]) -> dict[Operation, list[Operation]]:
    key = Names().key
    leaving = {key(o.source): o for o in operations if o.verb != "copy"}
    above: dict[str, list[Operation]] = {}

    def leaving_at(path: str) -> list[Operation]:
        """Those that take away this path, or a folder above it."""
        if (folder := os.path.dirname(path)) not in above:
            above[folder] = [leaving[key(p)] for p in parents(path) if key(p) in leaving]
        own = leaving.get(key(path))
        return [own, *above[folder]] if own else above[folder]

    waits_for: dict[Operation, list[Operation]] = defaultdict(list)
    for operation in operations:
        respelled = operation.verb == "move" and key(operation.source) == key(operation.target)
        if operation.target and not respelled:
            waits_for[operation] += leaving_at(operation.target)
        for other in leaving_at(operation.source):
            if other is not operation:
                waits_for[other].append(operation)
        if operation.verb == "copy":
            for path, _ in operation.tree:
                if other_inside := leaving.get(key(os.path.join(operation.source, path))):
                    waits_for[other_inside].append(operation)
    return waits_for
