"""The widget that shows a conversation's messages."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QTimerEvent, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
)
from PySide6.QtWidgets import QApplication, QMenu, QToolTip, QWidget

from desktop_agent.app.card_wording import folds_code, is_goal
from desktop_agent.app.output_tail import clipped
from desktop_agent.core import events
from desktop_agent.core.messages import Message
from desktop_agent.core.tasks import Task
from desktop_agent.core.text import visible
from desktop_agent.core.undo import RequestCard
from desktop_agent.ui.chat import code, markdown_parser
from desktop_agent.ui.chat.column import MARGIN, BlockIndex
from desktop_agent.ui.chat.column_view import FRAME_MS, STEP_MS, ColumnView
from desktop_agent.ui.chat.controls import Playing
from desktop_agent.ui.chat.display_list import Control
from desktop_agent.ui.chat.request_card import Working
from desktop_agent.ui.widgets.basic import escape_mnemonic, owned_timer, plain_tooltip

ACTIONS = (
    "retry",
    "edit",
    "rewind",
    "speak",
    "run",
    "undo",
    "redo",
    "changes",
    "fix",
    "input",
    "media",
    "view",
    "reveal",
    "play",
    "save",
    "exchange",
)


def warm_up() -> None:
    """Load the Markdown parser and common lexers. Run it in a thread, after the first paint."""
    markdown_parser.parser().parse("*Warm* `up`")
    for language in ("python", "bash", "javascript", "json"):
        code.lexer(language)


def copy_reply(text: str) -> None:
    """Copy it as formatted text for mail and documents, and as Markdown for what takes no other."""
    from desktop_agent.app.reply_html import for_clipboard

    data = QMimeData()
    data.setText(text)
    data.setHtml(for_clipboard(text))
    QApplication.clipboard().setMimeData(data)


class Transcript(ColumnView):
    """Shows messages. It opens and runs nothing itself: a click comes out as a signal."""

    action = Signal(str, str, str)  # one of ACTIONS, the message's id, and the text it is about
    link = Signal(str)
    prompted = Signal(QWidget)  # the field in which to answer a command
    answered = Signal()
    code_folded = Signal(bool)  # whether the person has left a command's code shown

    def __init__(self, actions: Collection[str] = ACTIONS, parent: QWidget | None = None) -> None:
        """Only the `actions` named get a button."""
        super().__init__(frozenset(actions), parent)
        self._pointer = QPointF()
        self._was_at_end = False  # when the button went down
        self._drag_scroll = owned_timer(self)
        self._indexing = owned_timer(self)
        self._double_clicked = 0  # when, by the clock of mouse events
        self._controls.used.connect(self._use)
        self._controls.prompted.connect(self.prompted)
        self._controls.answered.connect(self.answered)
        self.setAccessibleName("Conversation")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)

    def show_messages(
        self, messages: Sequence[Message], requests: Iterable[RequestCard] = ()
    ) -> None:
        self._controls.show((), 1)
        self.column.show(messages, requests)
        self.scroll_to_end()

    def handle(self, event: events.Event) -> None:
        match event:
            case events.TextDelta() | events.ReasoningDelta() | events.Output():
                if (number := self.column.numbers.get(event.message)) is not None:
                    self.column.entry(number).extend(event)
                    self.arrange_soon(STEP_MS if isinstance(event, events.Output) else FRAME_MS)
            case events.MessageAdded(message):
                self.column.put(message)
                if message.role == "user":
                    if self.selection:
                        self.update()
                    self.selection.clear()
                    self.column.at_end = True
                # Never at once, so that a request leaves before its message is drawn.
                self.arrange_soon(STEP_MS if message.role in ("assistant", "tool") else FRAME_MS)
            case events.MessageChanged(message) if message.id in self.column.numbers:
                self.column.put(message)
                self.arrange_soon(STEP_MS if message.role == "tool" or message.calls else 0)
            case events.RequestChanged(card):
                self._remove_request(card.id)
                self.column.requests.put(card)
                self.column.redraw_around(card)
                self.arrange_soon(0)
            case events.RequestRemoved(id):
                self._remove_request(id)
                self.arrange_soon(0)

    def show_working(self, working: Working) -> None:
        """Mark the requests, steps and rewinds that are being undone or redone."""
        requests = self.column.requests
        targets, requests.working = {*requests.working, *working}, dict(working)
        cards = (c for c in requests.by_id.values() if targets & {c.id, *c.step_ids})
        for message in (*targets, *(card.after for card in cards)):
            self.column.redraw(message)
        self.arrange_soon(0)

    def show_tasks(self, tasks: Iterable[Task]) -> None:
        """Update the task count on the card of a running goal."""
        messages, finished = self.column.messages, [task.finished for task in tasks]
        for number in range(len(messages) - 1, -1, -1):
            if messages[number].role == "user":
                return
            if messages[number].state == "running" and is_goal(messages[number]):
                entry = self.column.entry(number)
                entry.task_counts, entry.stale = (sum(finished), len(finished)), True
                self.arrange_soon()

    def show_playing(self, playing: Playing | None) -> None:
        self._controls.show_playing(playing)

    def index(self) -> None:
        """Build the search index for `find`, a little at a time."""
        self._indexing.start(0, self)

    def scroll_to(self, message_id: str) -> None:
        if (number := self.column.numbers.get(message_id)) is not None:
            self.column.pin((number, 0), MARGIN)
            self.arrange()

    def scroll_to_request(self, id: str) -> None:
        """Show the end of a request, where its card is."""
        card = self.column.requests.by_id.get(id)
        if card and (number := self.column.numbers.get(card.after)) is not None:
            self.column.pin((number + 1, 0), self.column.height - MARGIN)
            self.arrange()

    def find(self, text: str, backwards: bool = False) -> bool:  # type: ignore[override]
        """Select the next match, ignoring case and going round at the end."""
        found = self.selection.find(text, backwards=backwards)
        self.arrange()
        self.update()
        return found

    def text_in_view(self) -> str:
        return "\n".join(filter(None, (placed.display.words() for placed in self.column.in_view)))

    def copy(self) -> None:
        if self.selection:
            QApplication.clipboard().setText(self.selection.text())

    def select_message(self) -> None:
        self.selection.select_message()
        self.update()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            link = self._link_at(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), plain_tooltip(visible(clipped(link, 300))), self)
            return True
        return super().event(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.setAccessibleDescription(self.text_in_view())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.select_message()
        else:
            super().keyPressEvent(event)
            self.setAccessibleDescription(self.text_in_view())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        self._pointer, self._was_at_end = event.position(), self.column.at_end
        point = self._in_column(self._pointer)
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier and self.selection:
            self.selection.extend(*point)
        else:
            self.selection.start(*point)
        since = event.timestamp() - self._double_clicked
        if self._double_clicked and since < QApplication.doubleClickInterval():
            self.selection.select_paragraph()
        else:
            self._dragging = True
        self._double_clicked = 0
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._double_clicked = event.timestamp()
            self.selection.start(*self._in_column(event.position()))
            self.selection.select_word()
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        if not self._dragging:
            self._hover(position)
        elif self.selection or (position - self._pointer).manhattanLength() > 3:
            self._pointer = position
            self._drag()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        clicked = self._dragging and not self.selection
        self._dragging = False
        self._drag_scroll.stop()
        if clicked:
            link = self._link_at(event.position())
            if self._was_at_end:  # a mere click does not stop the view from following
                self.scroll_to_end()
            if link:
                self.link.emit(link)
        elif self.selection and QApplication.clipboard().supportsSelection():
            clipboard = QApplication.clipboard()
            clipboard.setText(self.selection.text(), clipboard.Mode.Selection)

    def leaveEvent(self, event: QEvent) -> None:
        self._controls.hover(-1)

    def timerEvent(self, event: QTimerEvent) -> None:
        if event.timerId() == self._drag_scroll.timerId():
            self._drag()
        elif event.timerId() == self._indexing.timerId():
            if not self.column.index(500):
                self._indexing.stop()
        else:
            super().timerEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy", self.copy).setEnabled(bool(self.selection))
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if by_mouse and not self.selection:
            self.selection.start(*self._in_column(QPointF(event.pos())))
        menu.addAction("Select message", self.select_message)
        if link := self._link_at(QPointF(event.pos())) if by_mouse else "":
            menu.addAction("Copy link address", partial(QApplication.clipboard().setText, link))
        # With no pointer to aim, the keyboard gets every link in view.
        links = (
            [link]
            if by_mouse
            else [url for each in self.column.in_view for url in each.display.links()]
        )
        menu.addSeparator()
        for url in dict.fromkeys(filter(None, links)):
            label = escape_mnemonic(visible(clipped(url, 80)))
            menu.addAction(f"Open {label}", partial(self.link.emit, url))
        menu.popup(event.globalPos())

    def _remove_request(self, id: str) -> None:
        if card := self.column.requests.by_id.get(id):
            self.column.requests.remove(id)
            self.column.redraw_around(card)

    def _drag(self) -> None:
        """Select up to the pointer, scrolling for as long as it is held beyond an edge."""
        y = self._pointer.y()
        if beyond := round(y - min(max(y, 0), self.height())):
            self.scroll_by(beyond)
            self._drag_scroll.start(30, self)
        else:
            self._drag_scroll.stop()
        self.selection.extend(*self._in_column(self._pointer))
        self.update()

    def _hover(self, position: QPointF) -> None:
        x, y = self._in_column(position)
        under = [each for each in self.column.in_view if 0 <= y - each.y < each.display.height]
        self._controls.hover(under[0].place[0] if under else -1)
        if self._link_at(position):
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        elif under and under[0].display.has_text_at(x, y - under[0].y):
            self.setCursor(Qt.CursorShape.IBeamCursor)
        else:
            self.unsetCursor()

    def _link_at(self, position: QPointF) -> str:
        x, y = self._in_column(position)
        links = (display.link_at(x, y - top) for _, top, display in self.column.in_view)
        return next(filter(None, links), "")

    def _use(self, control: Control, place: BlockIndex) -> None:
        number, index = place
        entry = self.column.entry(number)
        match control.name:
            case "toggle":
                entry.toggle(control.value)
                if control.value == "card" and folds_code(entry.message):
                    self.column.shows_code = entry.unfolded
                    self.code_folded.emit(entry.unfolded)
                self.selection.clear()
                self.arrange(follow=control.value == "input")
                if control.value == "input":
                    self._controls.focus_field(number)
            case "copy":
                QApplication.clipboard().setText(control.value)
            case "copy-reply":
                copy_reply(control.value)
            case "copy-code":
                QApplication.clipboard().setText(entry.code_at(index))
            case "run":
                self.action.emit("run", entry.message.id, code.commands(entry.code_at(index)))
            case name:
                self.action.emit(name, entry.message.id, control.value)
