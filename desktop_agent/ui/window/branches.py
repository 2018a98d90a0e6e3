"""Picking a branch of the conversation, a reply to fork it at, or a message to rewind to."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

from PySide6.QtWidgets import QWidget

from desktop_agent.core.messages import Message
from desktop_agent.core.text import headline, strip_markdown
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_row import Row
from desktop_agent.ui.window.palette import Palette, PaletteItem


async def switch(session: Session, window: QWidget) -> None:
    chat = session.chat
    ends, head = await chat.timeline.branches(), chat.state.head
    if all(end.id == head for end in ends):
        session.inform(
            "There is no other branch. Editing a message or retrying a reply makes one.", seconds=8
        )
        return
    stored = {m.id: m for m in await chat.timeline.all_messages()}

    def go(end: str) -> None:
        session.start(chat.timeline.switch(end))

    choices = []
    for end in reversed(ends):
        asked = end
        while asked.role != "user" and asked.parent in stored:
            asked = stored[asked.parent]
        row = _row(asked, end, "git-branch")
        if end.id == head:
            row = row._replace(glyph="check", color="accent", state="on screen")
        choices.append(PaletteItem(row, partial(go, end.id)))
    Palette(window, "Go to a branch", choices)


def fork(session: Session, window: QWidget) -> None:
    choices = [
        PaletteItem(_row(asked, reply, "git-fork"), partial(session.fork, reply.id))
        for asked, reply in _exchanges(session.chat.conversation.messages)
    ]
    if choices:
        Palette(window, "Go on in a new conversation, after which reply?", choices[::-1])
    else:
        session.inform("There is no reply to fork at yet.", seconds=8)


def rewind(session: Session, window: QWidget, act: Callable[[str, str], None]) -> None:
    """Ask for a message, and whether the files go back too. `act` gets the way and its id."""

    def choose_way(message: str) -> None:
        ways = (
            Row("rewind", "The messages and the files", "What changed since is undone", "rewind"),
            Row("edit", "The messages only", "The files stay as they are", "message-square"),
        )
        choices = [PaletteItem(row, partial(act, row.key, message)) for row in ways]
        Palette(window, "What goes back?", choices)

    own = [m for m in reversed(session.chat.conversation.messages) if m.role == "user"]
    choices = [
        PaletteItem(_row(m, m, "rewind")._replace(detail=""), partial(choose_way, m.id))
        for m in own
    ]
    if choices:
        Palette(window, "Go back to before which message?", choices)
    else:
        session.inform("There is no message to rewind to yet.", seconds=8)


def _exchanges(messages: Sequence[Message]) -> Iterator[tuple[Message, Message]]:
    asked = None
    for message in messages:
        if message.role == "user":
            asked = message
        elif asked and (message.role, message.state, message.calls) == ("assistant", "done", ()):
            yield asked, message


def _row(asked: Message, end: Message, glyph: str) -> Row:
    said = "No reply" if end is asked else end.card.title if end.card else strip_markdown(end.text)
    when = f"{datetime.fromtimestamp(end.created):%d %b, %H:%M}".lstrip("0")
    return Row("", headline(asked.text, 200), headline(said, 200), glyph, aside=when)
