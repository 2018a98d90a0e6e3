"""The middle of the window: the conversation on screen, from its title to its message box."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QStackedWidget, QWidget
from shiboken6 import isValid

from desktop_agent.core import events
from desktop_agent.ui.changes.undoing import Undoing
from desktop_agent.ui.chat import links
from desktop_agent.ui.chat.column_view import COLUMN_WIDTH
from desktop_agent.ui.chat.find_bar import FindBar
from desktop_agent.ui.chat.transcript import Transcript
from desktop_agent.ui.composer.composer import Composer
from desktop_agent.ui.composer.editor import PAGING
from desktop_agent.ui.session import Session
from desktop_agent.ui.voice.dictation import PushToTalk
from desktop_agent.ui.voice.keys import VoiceKeys
from desktop_agent.ui.voice.playback import Playback
from desktop_agent.ui.widgets.basic import column, discard, frame, row
from desktop_agent.ui.window import transcript_actions
from desktop_agent.ui.window.activity import ActivityBar
from desktop_agent.ui.window.empty_state import EmptyState
from desktop_agent.ui.window.header import Header
from desktop_agent.ui.window.notices import Notices

if TYPE_CHECKING:
    from desktop_agent.ui.window.browser_card import BrowserCard


class ChatPane(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._welcome: QWidget | None = None
        self._dialog: QDialog | None = None
        self.header = Header(session)
        self.transcript = Transcript()
        self.find_bar = FindBar(self.transcript)
        self.pages = QStackedWidget()
        self._empty = EmptyState()
        self.pages.addWidget(self.transcript)
        self.pages.addWidget(self._empty)
        if session.chat.model and not session.app.settings.now.window:  # a first start, unwelcomed
            self._empty.show_below(self._offer())
        self.notices = Notices(session)
        self.undoing = Undoing(session, self)
        self.activity = ActivityBar(session)
        self.talk = PushToTalk(session, self)
        self.playback = Playback(session, self.talk)
        VoiceKeys(session, self.talk, self.playback, self)
        self.composer = Composer(session, self.talk, self.playback)
        self.browser_card: BrowserCard | None = None
        self._below = column(self.notices, self.activity, self.composer, spacing=8)
        below = frame("below", self._below)
        below.setMaximumWidth(COLUMN_WIDTH + 16)
        centred = row(None, below, None, spacing=0, margins=(16, 4, 16, 14))
        centred.setStretch(1, 1000)
        layout = column(self.header, self.find_bar, self.pages, centred, spacing=0)
        layout.setStretch(2, 1)
        self.setLayout(layout)

        self.transcript.action.connect(
            partial(transcript_actions.perform, session, self.playback, self.undoing, self)
        )
        self.undoing.changed.connect(lambda: self.transcript.show_working(self.undoing.working))
        self.playback.moved.connect(self.transcript.show_playing)
        self.transcript.link.connect(partial(links.open_link, session, self))
        self.transcript.prompted.connect(self._prompted)
        self.transcript.answered.connect(self.composer.editor.setFocus)
        self.transcript.code_folded.connect(self._remember_fold)
        self.composer.sent.connect(self.transcript.scroll_to_end)
        self._empty.suggested.connect(self.composer.write)
        self.header.finished.connect(self.composer.editor.setFocus)
        self.find_bar.finished.connect(self.composer.editor.setFocus)
        session.follow(self._follow_fold, "settings")
        session.switched.connect(self._switched)
        session.follow(self._choose_page, "model", "settings")
        session.follow(self._show_browser, "browser")
        session.chat_event.connect(self._on_event)
        session.scroll_wanted.connect(self.transcript.scroll_to)
        session.request_wanted.connect(self.transcript.scroll_to_request)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in PAGING:
            self.transcript.keyPressEvent(event)
        else:
            event.ignore()

    def _switched(self) -> None:
        self._show_branch()
        self.transcript.show_tasks(self._session.chat.conversation.tasks)
        self._show_pending_prompt()

    def _show_branch(self) -> None:
        chat = self._session.chat
        self._choose_page()
        self._follow_workspace()
        self.transcript.show_messages(chat.conversation.messages, chat.requests)
        self.transcript.show_working(self.undoing.working)

    def _follow_fold(self) -> None:
        self.transcript.column.shows_code = self._session.app.settings.now.show_code

    def _remember_fold(self, shown: bool) -> None:
        with self._session.showing_errors():
            self._session.app.settings.change(show_code=shown)

    def _follow_workspace(self) -> None:
        self.transcript.column.workspace = self._session.chat.conversation.workspace

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.BranchChanged():
                self._show_branch()
            case events.MessageAdded():
                self._follow_workspace()
                self.pages.setCurrentWidget(self.transcript)
            case events.TasksChanged(tasks):
                self.transcript.show_tasks(tasks)
            case events.ApprovalNeeded() | events.QuestionAsked():
                self._show_pending_prompt()
        self.transcript.handle(event)

    def _prompted(self, field: QWidget) -> None:
        """Focus the field of a command's prompt, so that no password goes to the model."""
        editor = self.composer.editor
        if not (self.window().focusWidget() is editor and editor.text):
            field.setFocus()

    def _choose_page(self) -> None:
        chat = self._session.chat
        if chat.conversation.messages:
            self.pages.setCurrentWidget(self.transcript)
        else:
            self.pages.setCurrentWidget(self._empty if chat.model else self._welcome_page())

    def _show_browser(self) -> None:
        chat, card = self._session.chat, self.browser_card
        if card and not (card.chat is chat and chat.browsing):
            discard(card)
            card = None
        if chat.browsing and not card:
            from desktop_agent.ui.window.browser_card import BrowserCard

            self._below.insertWidget(0, card := BrowserCard(self._session))
        if card:
            card.refresh()
        self.browser_card = card

    def _offer(self) -> QWidget:
        from desktop_agent.ui.window.folder_offer import FolderOffer
        from desktop_agent.ui.window.keys_offer import KeysOffer

        offers = (FolderOffer(self._session), KeysOffer(self._session))
        return frame("offers", column(*offers, spacing=10))

    def _welcome_page(self) -> QWidget:
        if not self._welcome:
            from desktop_agent.ui.window.welcome import WelcomePage

            self._welcome = welcome = WelcomePage(self._session.app, None, self._offer())
            welcome.chosen.connect(self._session.choose_model)
            welcome.chosen.connect(lambda _: self.composer.editor.setFocus())
            self.pages.addWidget(welcome)
        return self._welcome

    def _show_pending_prompt(self) -> None:
        chat = self._session.chat
        if self._dialog and isValid(self._dialog) and self._dialog.isVisible():
            # It never got the keyboard, and the person has gone on to another conversation.
            self._dialog.done(QDialog.DialogCode.Rejected)
        if approval := chat.approval:
            from desktop_agent.ui.approval.dialog import ApprovalDialog

            self._open(ApprovalDialog(chat, approval, self.window()))
        elif (question := chat.question) and question.plan:
            from desktop_agent.ui.panels.task_plan import PlanDialog

            self._open(PlanDialog(self._session, question, self.window()))
        elif question:
            from desktop_agent.ui.approval.question import QuestionDialog

            self._open(QuestionDialog(chat, question, self.window()))

    def _open(self, dialog: QDialog) -> None:
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._dialog = dialog
        dialog.open()
        QApplication.alert(self.window())
