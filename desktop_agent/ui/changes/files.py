"""The files of requests, read in full only where a card has just the first of them."""

import asyncio
from collections.abc import Sequence

from desktop_agent.app.undo import Undo
from desktop_agent.core.undo import RequestCard
from desktop_agent.core.workspace import Change


class RequestFiles:
    def __init__(self, undo: Undo) -> None:
        self._undo = undo
        # Both by request, with the revision that they are of.
        self._reading: dict[str, tuple[float, asyncio.Task[tuple[Change, ...]]]] = {}
        self._read: dict[str, tuple[float, tuple[Change, ...]]] = {}

    def is_read(self, card: RequestCard) -> bool:
        return len(self.known(card)) >= card.changed

    def known(self, card: RequestCard) -> Sequence[Change]:
        """Those of its changes that need no reading."""
        revision, changes = self._read.get(card.id, (None, ()))
        return changes if revision == card.revision else card.changes

    async def matching(self, card: RequestCard, query: str) -> list[Change]:
        """All its changes that have `query` in their name, with documents compared."""
        if not self.is_read(card) or (card.awaits_comparison and self.known(card) is card.changes):
            revision, reading = self._reading.get(card.id, (None, None))
            if not reading or revision != card.revision:
                reading = asyncio.create_task(self._undo.changes(card.step_ids))
                self._reading[card.id] = (card.revision, reading)
            # The next letter of a query cancels this call, but needs the same changes.
            self._read[card.id] = (card.revision, await asyncio.shield(reading))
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
