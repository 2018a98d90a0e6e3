"""A small window above all others, which asks about what is selected and answers in place."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QMimeData, QPoint, Qt, QUrl, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QCursor,
    QDesktopServices,
    QImage,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QShortcut,
)
from PySide6.QtWidgets import QApplication, QFrame

from desktop_agent.app.chat import Chat
from desktop_agent.app.selection import Selection
from desktop_agent.core import events
from desktop_agent.core.errors import Problem
from desktop_agent.documents.sources import is_address
from desktop_agent.system.platform.desktop import Desktop, Program
from desktop_agent.ui.background import spawn
from desktop_agent.ui.chat.transcript import Transcript, copy_reply
from desktop_agent.ui.composer.drops import attach_picture
from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.desktop import screenshots
from desktop_agent.ui.desktop.attachment_chip import AttachmentChip
from desktop_agent.ui.desktop.clipboard import Mode
from desktop_agent.ui.desktop.keyboard_focus import bring_forward, soon
from desktop_agent.ui.desktop.other_programs import OtherPrograms
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import (
    ENTER_KEYS,
    ElidedLabel,
    IconLabel,
    button,
    column,
    frame,
    icon_button,
    label,
    row,
)
from desktop_agent.ui.widgets.dialog_parts import Banner, apply_dialog_style, replace_widgets
from desktop_agent.ui.widgets.icons import app_icon
from desktop_agent.ui.window.main_window import NAME
from desktop_agent.ui.window.shortcuts import SCREENSHOT

WIDTH = 620
ANSWER_HEIGHT = 260
MOST_PICTURES = 5


class QuickAsk(QFrame):
    """The quick-ask window. Its question begins a conversation, which stays in the list.

    Esc hides it, and keeps what was typed but not sent.
    """

    window_wanted = Signal(object)  # with the conversation that it should show

    def __init__(
        self,
        session: Session,
        desktop: Desktop,
        programs: OtherPrograms,
        camera: screenshots.Screenshots,
    ) -> None:
        flags = Qt.WindowType.FramelessWindowHint | Qt.WindowType.WindowStaysOnTopHint
        super().__init__(None, Qt.WindowType.Dialog | flags)
        self.setObjectName("quick")
        self.setWindowTitle(f"Quick ask – {NAME}")
        self.setWindowIcon(app_icon())
        self.chat: Chat | None = None
        self._session = session
        self._desktop = desktop
        self._programs = programs
        self._camera = camera
        self._program: Program | None = None
        self._attached: list[Selection | QImage] = []
        self._asked_about: Selection | None = None
        self._removed: Selection | None = None
        self._unsubscribe: Callable[[], None] = lambda: None
        self._occupied = False  # it is opening, sending or replacing

        self.editor = Editor(self._take_paste, self._take_key)
        self.editor.setFont(theme.ui_font(16))
        self.editor.submitted.connect(lambda: self._start(self._send()))
        self.transcript = Transcript(())
        self.transcript.setFixedHeight(ANSWER_HEIGHT)
        self.transcript.link.connect(self._follow)
        self._answer_area = frame("answer", column(self.transcript, margins=(0, 0, 0, 1)))
        self.problem = Banner()
        apply_dialog_style(self.problem)
        self._chips = column(spacing=4)
        self._status = ElidedLabel(role="hint")
        self._keys = label("Enter sends    Esc closes", "hint")
        self._replace = button("Replace", lambda: self._start(self._replace_selection()), "primary")
        self._copy = button("Copy", self._copy_answer)
        self._continue = button("Continue in the window", self._hand_over)
        self._replace.setToolTip("Put the answer in place of the selected text (Ctrl+Enter)")
        for made, keys in ((self._copy, "Ctrl+Shift+C"), (self._continue, "Ctrl+O")):
            made.setShortcut(QKeySequence(keys))
            made.setToolTip(keys)
        capture = icon_button("monitor", "Take a screenshot", self._screenshot, SCREENSHOT)
        QShortcut(QKeySequence(SCREENSHOT), self).activated.connect(self._screenshot)
        icon = column(IconLabel("app", size=28), None)
        asking = row(icon, self.editor, column(capture, None), spacing=10)
        foot = row(self._status, self._keys, self._continue, self._copy, self._replace, spacing=8)
        below = column(self._chips, asking, self.problem, foot, spacing=8, margins=(16, 12, 16, 12))
        self.setLayout(column(self._answer_area, below, spacing=0))
        self.setFixedWidth(WIDTH)

    def toggle(self) -> None:
        if self.isActiveWindow():
            self.dismiss()
        elif self.chat and self.chat.busy:
            self._start(bring_forward(self, self._desktop))
        else:
            self._start(self._open())

    def dismiss(self) -> None:
        self.hide()
        if chat := self._let_go():
            chat.stop()
            self._session.start(self._release(chat))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            self._take_key(event)
        elif self.chat and self.chat.busy:
            self.chat.stop()
        else:
            self.dismiss()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit()
        return super().event(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.dismiss()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.windowHandle().startSystemMove()

    @property
    def _answer(self) -> str:
        """The last reply, if it is whole."""
        last = self.chat.conversation.messages[-1:] if self.chat and not self.chat.busy else []
        return next((m.text for m in last if m.role == "assistant" and m.state == "done"), "")

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        """Do one thing at a time, and show here what goes wrong."""
        if self._occupied:
            work.close()
            return
        self._occupied = True
        self.problem.show_text("")
        task = spawn(self, work, self._failed)
        task.add_done_callback(lambda _: setattr(self, "_occupied", False))

    def _failed(self, problem: Problem) -> None:
        self.problem.show_text(str(problem))
        spawn(self, self._appear())

    async def _open(self) -> None:
        self.dismiss()
        room = (QApplication.screenAt(QCursor.pos()) or self.screen()).availableGeometry()
        self.move(QPoint(room.center().x() - WIDTH // 2, room.top() + room.height() // 6))
        self._attached = [each for each in self._attached if isinstance(each, QImage)]
        self._program = None
        if not QApplication.activeWindow():
            self._program = await self._desktop.front()
        if self._desktop.clipboard_needs_focus:
            await self._appear()
            await soon(partial(QApplication.clipboard().text, Mode.Selection), 0.1)
        if self._program and (text := await self._programs.selection(self._program)).strip():
            selection = Selection(text, self._program.name)
            # Where its program is not known, it may be long out of date.
            if selection.program or selection != self._removed:
                self._attached.insert(0, selection)
        await self._appear()

    async def _appear(self) -> None:
        self._show_attached()
        self.show()
        self._fit()  # a hidden window's layout is out of date
        self.editor.setFocus()
        await bring_forward(self, self._desktop)

    async def _send(self) -> None:
        if not (text := self.editor.text).strip():
            return
        chat = self.chat or self._begin()
        selection = next((each for each in self._attached if isinstance(each, Selection)), None)
        data = selection.for_model if selection else ""
        for picture in [each for each in self._attached if isinstance(each, QImage)]:
            await attach_picture(chat, picture, screenshots.NAME)
            self._attached.remove(picture)
        if chat is not self.chat:  # it was closed meanwhile
            return
        if chat.model:
            chat.send(text, data)
        else:
            chat.box.give_back(text, data)
        self._asked_about, self._attached = selection or self._asked_about, []
        self.editor.set_text(self.editor.text.removeprefix(text))
        self._show_attached()
        if not chat.model or text.startswith(("/", "!")):
            self._hand_over()

    def _begin(self) -> Chat:
        self.chat = chat = self._session.new_chat()
        self._unsubscribe = chat.conversation.subscribe(self._on_event)
        return chat

    def _let_go(self) -> Chat | None:
        chat, self.chat, self._asked_about = self.chat, None, None
        self._unsubscribe()
        self._unsubscribe = lambda: None
        self.transcript.show_messages(())
        return chat

    async def _release(self, chat: Chat) -> None:
        await chat.wait()
        self._session.release(chat)

    def _on_event(self, event: events.Event) -> None:
        self.transcript.handle(event)
        match event:
            case events.ApprovalNeeded() | events.QuestionAsked() | events.RequestChanged():
                # Only the window has room for a preview, and for the card that undoes a change.
                asyncio.get_running_loop().call_soon(self._hand_over)
            case events.Failed(sentence):
                self.problem.show_text(sentence, "danger")
                self._refresh()
            case events.Started() | events.Done() | events.Working():
                self._refresh()

    def _hand_over(self) -> None:
        self.hide()
        if chat := self._let_go():
            if (text := self.editor.text).strip():
                chat.box.give_back(text)
                self.editor.clear()
            self.window_wanted.emit(chat)

    def _copy_answer(self) -> None:
        copy_reply(self._answer)
        self.dismiss()

    async def _replace_selection(self) -> None:
        if self._replace.isVisible() and self._program and (selection := self._asked_about):
            self.hide()
            await self._programs.replace(
                self._program, selection.text, selection.replacement(self._answer)
            )
            self.dismiss()

    def _screenshot(self) -> None:
        async def take() -> None:
            if sum(isinstance(each, QImage) for each in self._attached) >= MOST_PICTURES:
                raise Problem(f"Quick ask takes {MOST_PICTURES} pictures. The window takes more.")
            if picture := await self._camera.choose():
                self._attached.append(picture)
            await self._appear()

        self._start(take())

    def _take_paste(self, data: QMimeData) -> bool:
        if picture := data.hasImage() and not data.hasText():
            self._attached.append(QImage(data.imageData()))
            self._show_attached()
        return picture

    def _take_key(self, event: QKeyEvent) -> bool:
        if event.key() in ENTER_KEYS and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._start(self._send() if self.editor.text.strip() else self._replace_selection())
            return True
        emptied = event.key() == Qt.Key.Key_Backspace and not self.editor.text
        if emptied and self._attached and not event.isAutoRepeat():
            self._remove(len(self._attached) - 1)
        return False

    def _remove(self, at: int) -> None:
        if isinstance(removed := self._attached.pop(at), Selection):
            self._removed = removed
        self._show_attached()
        self.editor.setFocus()

    def _follow(self, link: str) -> None:
        if is_address(link):
            QDesktopServices.openUrl(QUrl(link))
        else:
            self._hand_over()

    def _show_attached(self) -> None:
        chips = (
            AttachmentChip(c, partial(self._remove, at)) for at, c in enumerate(self._attached)
        )
        replace_widgets(self._chips, *chips)
        self._refresh()

    def _refresh(self) -> None:
        chat, answered = self.chat, bool(self._answer)
        model = chat.model if chat else self._session.next_model
        if chat and chat.busy:
            self._status.setText(chat.progress.text if chat.progress else "Working… Esc stops")
        else:
            self._status.setText(
                model if chat else f"New conversation{f' with {model}' * bool(model)}"
            )
        selected = any(isinstance(each, Selection) for each in self._attached)
        first = "Ask about the selection, or say how to change it" if selected else "Ask anything"
        self.editor.setPlaceholderText("Ask a follow-up" if chat else first)
        self.editor.viewport().update()  # Qt leaves the old one on screen
        self._keys.setVisible(not chat)
        self._answer_area.setVisible(bool(chat))
        self._continue.setVisible(bool(chat))
        self._copy.setVisible(answered)
        editable = bool(self._program and not self._program.is_terminal)
        self._replace.setVisible(answered and editable and bool(self._asked_about))
        self._fit()

    def _fit(self) -> None:
        height = (
            self.heightForWidth(WIDTH) if self.hasHeightForWidth() else self.sizeHint().height()
        )
        self.setFixedHeight(height)
