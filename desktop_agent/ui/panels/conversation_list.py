"""The view-model of the conversation list: grouping, search, pins and undoable deletion."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import groupby

from PySide6.QtCore import QObject, Signal

from desktop_agent.app import undo_wording
from desktop_agent.core.text import strip_markdown
from desktop_agent.storage.history import Found
from desktop_agent.storage.listing import Listed
from desktop_agent.ui.session import UNTITLED, Notice, Session
from desktop_agent.ui.widgets.action_row import Row, RowAction
from desktop_agent.ui.widgets.basic import Debounce

UNDO_SECONDS = 12

_OTHERS = (RowAction("rename", "Rename", "pencil"), RowAction("delete", "Delete", "trash"))
_ACTIONS = {
    False: (RowAction("pin", "Pin", "pin"), *_OTHERS),
    True: (RowAction("pin", "Unpin", "pin-off"), *_OTHERS),
}


class ConversationListModel(QObject):
    """The rows to list. A key is a conversation's id, or in a search that and a message's id."""

    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self.query = ""
        self._session = session
        self._listed: dict[str, Listed] = {}
        self._pending_deletes: dict[str, asyncio.Task[None]] = {}  # each with its wait for Undo
        self._loading: asyncio.Task[None] | None = None
        # Not at once: a turn's start asks for it, and its request should go out first.
        self._soon = Debounce(self, 80, self._reload)
        self._after_typing = Debounce(self, 500, self._reload)
        session.follow(self._soon.start, "conversations")
        session.changed.connect(self._appeared)

    def search(self, query: str) -> None:
        self.query = query.strip()
        self._soon.start()

    def all_rows(self) -> Iterator[Row]:
        """A row for every conversation, with no headings and no search filter."""
        today = date.today()
        for listed in self._kept:
            day = date_heading(date.fromtimestamp(listed.updated), today)
            yield Row(listed.id, listed.title or UNTITLED, glyph="message-square", aside=day)

    def toggle_pin(self, id: str) -> None:
        async def pin() -> None:
            chat = await self._session.app.open_chat(id)
            chat.pin(not chat.state.pinned)
            self._session.release(chat)

        self._session.start(pin())

    def delete(self, id: str) -> None:
        """Hide it now, and delete it once the time for Undo is over."""
        session, shown = self._session, id == self._session.chat.id

        async def later() -> None:
            await asyncio.sleep(UNDO_SECONDS + 1)
            await session.app.delete_chat(id)
            del self._pending_deletes[id]

        def undo() -> None:
            self._pending_deletes.pop(id).cancel()
            session.app.set_deleting(id, False)
            self._reload()
            if shown:
                session.open(id)

        async def tell(title: str) -> None:
            sentence = undo_wording.deleted(title, had_undo=await session.app.undo.has_changes(id))
            buttons = (("Bring it back", undo),)
            session.notice_posted.emit(Notice(sentence, buttons, "info", True, UNDO_SECONDS))

        if id in self._pending_deletes or id not in self._listed:
            return
        if chat := session.app.chats.get(id):
            chat.stop()
        session.app.set_deleting(id, True)
        self._pending_deletes[id] = session.start(later())
        if shown:
            session.new()
        self._reload()
        session.start(tell(self._listed[id].title or UNTITLED))

    async def finish_deletes(self) -> None:
        for id in self._pending_deletes:
            await self._session.app.delete_chat(id)

    def _appeared(self, part: str) -> None:
        listed = self._listed.get(self._session.chat.id)
        if part in ("draft", "memory", "tasks") and not listed:
            self._soon.ensure_started()
        elif part == "draft" and listed and not listed.begun:  # its row shows the draft
            self._after_typing.start()

    def _reload(self) -> None:
        if self._loading:
            self._loading.cancel()
        self._loading = self._session.start(self._load())

    async def _load(self) -> None:
        app = self._session.app
        self._listed = {listed.id: listed for listed in await app.conversations()}
        if self.query:
            self.rows = list(self._matches(await app.search(self.query)))
        else:
            self.rows = list(self._grouped())
        self.changed.emit()

    @property
    def _kept(self) -> list[Listed]:
        return [listed for id, listed in self._listed.items() if id not in self._pending_deletes]

    def _grouped(self) -> Iterator[Row]:
        today = date.today()
        ordered = sorted(self._kept, key=lambda listed: not listed.pinned)
        days = groupby(
            ordered, lambda each: None if each.pinned else date.fromtimestamp(each.updated)
        )
        for name, groups in groupby(days, lambda day: date_heading(day[0], today)):
            yield Row(None, name)
            for _, group in groups:
                yield from map(self._row, group)

    def _row(self, listed: Listed) -> Row:
        row = Row(listed.id, listed.title or UNTITLED, actions=_ACTIONS[listed.pinned])
        chat = self._session.app.chats.get(listed.id)
        if chat and chat.approval:
            return row._replace(glyph="shield", color="warning", state="waiting for your approval")
        if chat and chat.question:
            return row._replace(glyph="circle-help", color="warning", state="waiting for an answer")
        if chat and chat.busy:
            return row._replace(glyph="loader", color="accent", state="working")
        if listed.id not in self._session.unread:
            return row
        if chat and chat.failure:
            return row._replace(glyph="triangle-alert", color="danger", state="failed")
        return row._replace(glyph="circle-check", color="accent", state="finished")

    def _matches(self, found: Sequence[Found]) -> Iterator[Row]:
        titles = {listed.id: listed.title or UNTITLED for listed in self._kept}
        query, hit = self.query.casefold(), {each.conversation for each in found}
        for id, title in titles.items():
            if query in title.casefold() and id not in hit:
                yield Row((id, ""), title, "In the title")
        for each in found:
            if title := titles.get(each.conversation, ""):
                excerpt = strip_markdown(each.excerpt)
                yield Row((each.conversation, each.message), title, excerpt, tip=excerpt)


def date_heading(day: date | None, today: date) -> str:
    if day is None:
        return "Pinned"
    if day >= today:
        return "Today"
    if day == today - timedelta(1):
        return "Yesterday"
    return f"{day:%A}" if day > today - timedelta(7) else f"{day:%B %Y}"
