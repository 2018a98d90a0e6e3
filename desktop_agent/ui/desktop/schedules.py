"""Runs the schedules in the window's process, and announces what comes of them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject

from desktop_agent.core.text import headline, strip_markdown
from desktop_agent.schedules import wording
from desktop_agent.schedules.records import Run
from desktop_agent.ui.session import Notice
from desktop_agent.ui.window.main_window import Window

REMINDER = "reminder:"  # starts the key of a notification that has no conversation
Notify = Callable[[str, str, str], None]  # a key, a title and a text


class SchedulePresence(QObject):
    """Tells the scheduler which conversation the person can see, so that a run asks them there."""

    def __init__(self, window: Window, notify: Notify) -> None:
        super().__init__(window)
        self._window = window
        self._session = session = window.session
        self._scheduler = session.app.scheduler
        self._notify = notify
        self._leave: Callable[[], None] = lambda: None
        self._banners: dict[str, Notice] = {}  # by run
        session.switched.connect(self._follow)
        session.changed.connect(self._on_changed)
        window.installEventFilter(self)
        self._follow()
        self._scheduler.start()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide) and not event.spontaneous():
            self._follow(event.type() == QEvent.Type.Show)
        return False

    def _follow(self, visible: bool | None = None) -> None:
        visible = self._window.isVisible() if visible is None else visible
        before = self._leave
        self._leave = self._scheduler.show(self._session.chat) if visible else lambda: None
        before()

    def _on_changed(self, part: str) -> None:
        if part == "schedules":
            inbox = {run.id for run in self._scheduler.outlook.inbox}
            for id in self._banners.keys() - inbox:
                self._session.notice_withdrawn.emit(self._banners.pop(id))
            self._session.start(self._announce())

    async def _announce(self) -> None:
        for run in await self._scheduler.take_news("window"):
            if run.conversation == self._session.chat.id and self._window.isVisible():
                continue
            heading, text = wording.news(run)
            self._notify(
                run.conversation or f"{REMINDER}{run.id}",
                heading,
                headline(strip_markdown(text), 200),
            )
            if wording.is_pressing(run):
                self._post_banner(run, heading, text)

    def _post_banner(self, run: Run, heading: str, text: str) -> None:
        act: tuple[str, Callable[[], object]] = wording.dismissal(run), partial(self._dismiss, run)
        if run.conversation:
            act = wording.verb(run), partial(self._session.open, run.conversation)
        sentence = heading if run.conversation else f"{heading}: {text}"
        notice = Notice(sentence, (act,), "danger" if run.state == "failed" else "info", True)
        if before := self._banners.get(run.id):
            self._session.notice_withdrawn.emit(before)
        self._banners[run.id] = notice
        self._session.notice_posted.emit(notice)

    def _dismiss(self, run: Run) -> None:
        self._session.start(self._scheduler.change(self._scheduler.book.dismiss, run.id))
