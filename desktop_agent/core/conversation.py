"""One conversation's messages and state: every change is stored and announced here."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from desktop_agent.core.events import (
    BranchChanged,
    Event,
    MessageAdded,
    MessageChanged,
    Output,
    ReasoningDelta,
    StateChanged,
    TasksChanged,
    TextDelta,
)
from desktop_agent.core.messages import Card, Message, new_id
from desktop_agent.core.protocols import Store
from desktop_agent.core.state import ConversationState
from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.core.text import headline, visible
from desktop_agent.core.undo import Origin
from desktop_agent.core.workspace import Workspace

log = logging.getLogger(__name__)

SAVE_WITHIN = 0.4  # seconds of a streaming reply that a crash can cost
LIVE_OUTPUT = 20_000  # characters of a running tool's output that its card keeps
MOST_EVENTS = 50  # that can wait to be told to the model

# State that no front end shows.
_UNSHOWN = ("head", "revision", "request", "all_logs", "events", "variables")


def branch_to(messages: Iterable[Message], head: str | None) -> list[Message]:
    """The messages that lead to `head`, oldest first."""
    unseen = {message.id: message for message in messages}
    branch = []
    while head and (message := unseen.pop(head, None)):
        branch.append(message)
        head = message.parent
    return branch[::-1]


def newest_below(messages: Iterable[Message], id: str) -> str:
    """The end of the newest branch through this message. `messages` are oldest first."""
    below = {id}
    for other in messages:
        if other.parent in below:
            below.add(id := other.id)
    return id


class Conversation:
    """The messages of the current branch, the state, and the listeners to both."""

    def __init__(
        self, id: str, store: Store, state: ConversationState, messages: Iterable[Message] = ()
    ) -> None:
        self.id = id
        self.store = store
        self.state = state
        self.tasks = Tasks(state.tasks, self._tasks_changed)
        state.changed = self._state_changed
        self._messages = {message.id: message for message in messages}
        # A conversation that nobody has touched leaves no trace in the store.
        self._stored = bool(self._messages)
        self._listeners: list[Callable[[Event], None]] = []
        self._deltas: list[TextDelta | ReasoningDelta | Output] = []
        self._timer: asyncio.TimerHandle | None = None

    @property
    def messages(self) -> list[Message]:
        """The current branch, oldest first."""
        self._apply_deltas()
        return list(self._messages.values())

    @property
    def workspace(self) -> Workspace:
        return Workspace(tuple(map(Path, self.state.folders)))

    @property
    def asker(self) -> str:
        """The task or agent that it is for; nothing if it is the person's own."""
        return visible(headline(self.state.title)) if self.state.owner else ""

    @property
    def attached(self) -> tuple[Path, ...]:
        """The files and folders in its memory."""
        sources = (item.get("source") for item in self.state.memory if isinstance(item, dict))
        paths = (Path(each) for each in sources if isinstance(each, str) and "\0" not in each)
        return tuple(path for path in paths if path.is_absolute())

    def origin(self, label: str) -> Origin:
        """What a step with this label is recorded under."""
        state = self.state
        request, title = state.request or (new_id(), label)
        group = f"agents of {request}" if state.owner else ""
        return Origin(state.owner or self.id, request, title, label, state.folders, group)

    def message(self, id: str) -> Message:
        self._apply_deltas()
        return self._messages[id]

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Call `listener` with each event, until the returned function is called."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def emit(self, event: Event) -> None:
        for listener in tuple(self._listeners):
            try:
                listener(event)
            except Exception:  # a front end's fault must not end the turn
                log.exception("A listener failed on %s", type(event).__name__)

    def add(self, message: Message, *, same_request: bool = False) -> Message:
        """Append a message. One of the person's begins a request, unless it is to join the last."""
        message = replace(message, parent=next(reversed(self._messages), None))
        self._put_message(message)
        self.state.head = message.id
        if message.role == "user" and not (self.state.owner or same_request):
            self.begin_request(message)
        self.emit(MessageAdded(message))
        return message

    def tell_model(self, text: str) -> None:
        """Have the next request tell the model of something that has happened."""
        self.state.events = (*self.state.events, (time.time(), text))[-MOST_EVENTS:]

    def begin_request(self, asked: Message) -> None:
        """Record the steps from now on under this message of the person's."""
        self.state.request = (asked.id, headline(asked.text, 100))

    def change(self, id: str, **fields: Any) -> Message:
        return self.revise(replace(self.message(id), **fields))

    def revise(self, message: Message) -> Message:
        """Store a message as it is now, also if it has left the current branch meanwhile."""
        if message.id in self._messages:
            self._put_message(message)
            self.emit(MessageChanged(message))
        else:
            self.store.put_message(self.id, message)
        return message

    def change_card(self, id: str, **fields: Any) -> Message:
        return self.change(id, card=replace(self.message(id).card or Card(), **fields))

    def append(self, delta: TextDelta | ReasoningDelta | Output) -> None:
        """Add streamed text to a message."""
        self._deltas.append(delta)
        self._timer = self._timer or asyncio.get_running_loop().call_later(
            SAVE_WITHIN, self._apply_deltas
        )
        self.emit(delta)

    def branch(self, messages: Iterable[Message]) -> None:
        """Go on from these stored messages. The present branch stays in the store."""
        self._apply_deltas()
        self._messages = {message.id: message for message in messages}
        self.state.head = next(reversed(self._messages), None)
        self.emit(BranchChanged())

    def replace(self, messages: Iterable[Message]) -> None:
        """Begin a branch of new messages."""
        chain: list[Message] = []
        for message in messages:
            chain.append(replace(message, parent=chain[-1].id if chain else None))
            self.store.put_message(self.id, chain[-1])
        self.branch(chain)

    def update(self, fields: Mapping[str, Any]) -> None:
        """Set several fields of the state, by name."""
        self.tasks.replace(fields.get("tasks", self.tasks))
        self.state.update(fields)

    def set_tool_data(self, data: Mapping[str, Any]) -> None:
        """Store the data of some families of tools, beside that of the others."""
        self.state.data = {**self.state.data, **json.loads(json.dumps(data, default=str))}

    async def save(self) -> None:
        """Wait until all of it is on the disk. Raises `Problem` if it cannot be."""
        await self.store.flush()

    def _state_changed(self, key: str, before: Any) -> None:
        values = self.state.values
        for each in (key,) if self._stored else values:
            self.store.put_state(self.id, each, values[each], before if self._stored else None)
        self._stored = True
        if key == "tasks":
            self.emit(TasksChanged(self.state.tasks))
        elif key not in _UNSHOWN:
            self.emit(StateChanged(key))

    def _put_message(self, message: Message) -> None:
        self._messages[message.id] = message
        self.store.put_message(self.id, message)

    def _tasks_changed(self, tasks: tuple[Task, ...]) -> None:
        self.state.tasks = tasks

    def _apply_deltas(self) -> None:
        """Fold the deltas into their messages, which is too slow to do for each one."""
        if self._timer:
            self._timer.cancel()
        deltas, self._deltas, self._timer = self._deltas, [], None
        for id in {delta.message for delta in deltas} & self._messages.keys():
            message = self._messages[id]
            text, reasoning, output = (
                "".join(d.text for d in deltas if d.message == id and isinstance(d, kind))
                for kind in (TextDelta, ReasoningDelta, Output)
            )
            card = message.card
            if card and output:
                card = replace(card, output=(card.output + output)[-LIVE_OUTPUT:])
            text, reasoning = message.text + text, message.reasoning + reasoning
            self._put_message(replace(message, text=text, reasoning=reasoning, card=card))
