import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication

from desktop_agent.core.events import MessageAdded, TextDelta
from desktop_agent.core.messages import Message
from desktop_agent.ui.chat.transcript import ACTIONS, Transcript
from desktop_agent.ui.widgets import theme


class Reader:
    """A person in front of a transcript."""

    def __init__(self, qtbot, actions):
        self.qtbot = qtbot
        self.view = Transcript(actions)
        self.actions, self.links = [], []
        self.view.action.connect(lambda *action: self.actions.append(action))
        self.view.link.connect(self.links.append)
        qtbot.addWidget(self.view)
        self.view.resize(820, 600)
        with qtbot.waitActive(self.view):
            self.view.show()
            self.view.activateWindow()

    def open(self, *messages, requests=()):
        self.view.show_messages(messages, requests)
        return messages[-1]

    def send(self, *events):
        for event in events:
            self.view.handle(event)
        self.view.arrange()

    def begin_reply(self, text):
        reply = Message("assistant", state="running")
        self.send(MessageAdded(reply), TextDelta(reply.id, text))
        return reply

    @property
    def text(self):
        return self.view.text_in_view()

    @property
    def clipboard(self):
        return QApplication.clipboard().text()

    @property
    def buttons(self):
        found = self.view.findChildren(QAbstractButton)
        return {button.accessibleName(): button for button in found if button.isVisible()}

    def click(self, name):
        self.qtbot.mouseClick(self.buttons[name], Qt.MouseButton.LeftButton)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(QApplication.focusWidget() or self.view, key, modifier)

    def point(self, words, *, end=False):
        """Where some words start or end on screen."""
        left = (self.view.width() - self.view.column.width) // 2
        for _, top, display in self.view.column.in_view:
            for x, y, paragraph, *_ in display.texts:
                if words in paragraph.text:
                    start = len(paragraph.text.partition(words)[0].encode("utf-16-le")) // 2
                    box = next(paragraph.boxes(start, start + len(words)))
                    across = box.right() - 1 if end else box.left() + 2
                    return QPoint(int(left + x + across), int(top + y + box.center().y()))
        raise LookupError(words)

    def drag(self, first, last):
        start, end = self.point(first), self.point(last, end=True)
        self.qtbot.mousePress(self.view, Qt.MouseButton.LeftButton, pos=start)
        self.qtbot.mouseMove(self.view, end)
        self.qtbot.mouseRelease(self.view, Qt.MouseButton.LeftButton, pos=end)

    def copy(self):
        QApplication.clipboard().clear()
        self.press(Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
        return self.clipboard


@pytest.fixture
def make_reader(qapp, qtbot):
    theme.apply(qapp, "light")
    yield lambda actions=ACTIONS: Reader(qtbot, actions)
    qapp.clipboard().clear()


@pytest.fixture
def reader(make_reader):
    return make_reader()
