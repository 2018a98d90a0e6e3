"""A conversation's message box: the draft, its pictures, and the messages that wait their turn."""

from collections.abc import Iterable

from desktop_agent.core.state import ConversationState, QueuedMessage
from desktop_agent.core.text import well_formed


class MessageBox:
    """All of it is stored, so a crash loses nothing that was typed."""

    def __init__(self, state: ConversationState) -> None:
        self._state = state

    @property
    def queue(self) -> tuple[QueuedMessage, ...]:
        return self._state.queue

    def set_draft(self, text: str) -> None:
        self._state.draft = text
        if not text:
            self._state.draft_data = {}

    def give_back(self, text: str, data: str = "") -> None:
        """Put a message back into the draft, above whatever has been typed since."""
        state = self._state
        if data:
            state.draft_data = {**state.draft_data, text: data}
        state.draft = f"{text}\n\n{state.draft}".strip()

    def set_pictures(self, paths: Iterable[str]) -> None:
        self._state.images = tuple(paths)

    def enqueue(self, text: str, data: str = "", *, later: bool = False) -> None:
        """Queue a message, ahead of those for later unless it is one.

        With no data, it gets that of the returned messages that it repeats.
        """
        state = self._state
        if not data:
            waiting = state.draft_data.items()
            data = "\n\n".join(enclosed for said, enclosed in waiting if said in text)
            state.draft_data = {said: enclosed for said, enclosed in waiting if said not in text}
        new = QueuedMessage(well_formed(text).strip("\n").rstrip(), data, later)
        state.queue = tuple(sorted((*state.queue, new), key=lambda queued: queued.later))

    def reschedule(self, message: QueuedMessage, *, later: bool) -> None:
        if message in self.queue:
            self.dequeue(message)
            self.enqueue(message.text, message.data, later=later)

    def dequeue(self, message: QueuedMessage) -> None:
        queue = list(self._state.queue)
        if message in queue:
            queue.remove(message)
        self._state.queue = tuple(queue)

    def return_queue(self) -> None:
        """Put all queued messages back into the draft."""
        for queued in reversed(self._state.queue):
            self.give_back(queued.text, queued.data)
        self._state.queue = ()
