"""The files of requests, read in full only where a card has just the first of them."""

import asyncio
from collections.abc import Sequence

from desktop_agent.app.undo import Undo
from desktop_agent.core.undo import RequestCard
from desktop_agent.core.workspace import Change


class RequestFiles:
    def __init__(self, undo: Undo) -> None:
        self._undo = undo
        self._reading: dict[tuple[str, ...], asyncio.Task[tuple[Change, ...]]] = {}  # by steps
        self._read: dict[tuple[str, ...], tuple[Change, ...]] = {}

    def is_read(self, card: RequestCard) -> bool:
        return len(card.changes) >= card.changed or card.step_ids in self._read

    def known(self, card: RequestCard) -> Sequence[Change]:
        """Those of its changes that need no reading."""
        return self._read.get(card.step_ids, card.changes)

    async def matching(self, card: RequestCard, query: str) -> list[Change]:
        """All its changes that have `query` in their name."""
        if not self.is_read(card):
            steps = card.step_ids
            if steps not in self._reading:
                self._reading[steps] = asyncio.create_task(self._undo.changes(steps))
            # The next letter of a query cancels this call, but needs the same changes.
            self._read[steps] = await asyncio.shield(self._reading[steps])
        return await asyncio.to_thread(named, self.known(card), query)

    async def known_to_match(self, cards: Sequence[RequestCard], query: str) -> set[str]:
        """The ids of the requests that match by what is known of them."""
        return await asyncio.to_thread(
            lambda: {card.id for card in cards if named(self.known(card), query)}
        )


def named(changes: Sequence[Change], query: str) -> list[Change]:
    """The changes with `query` in a name or a label; in a folder too, if it has a slash."""
    query = query.casefold().removeprefix("~")

    def names(change: Change) -> str:
        paths = (change.path, change.moved_from)
        own = paths if "/" in query else (path.rpartition("/")[2] for path in paths)
        return "\n".join((*own, change.label)).casefold()

    return [change for change in changes if query in names(change)] if query else list(changes)
