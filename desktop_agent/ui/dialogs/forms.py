"""Fields with their labels, and a dialog that saves them."""

from collections.abc import Iterable
from contextlib import suppress

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut, QWheelEvent
from PySide6.QtWidgets import QComboBox, QDialog, QLayout, QPlainTextEdit, QWidget

from desktop_agent.app.choosing import AUTO
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.text import visible
from desktop_agent.models.registry import Models
from desktop_agent.ui.dialogs import kit
from desktop_agent.ui.dialogs.kit import Button, Emblem, Notice, Text
from desktop_agent.ui.tasks import spawn
from desktop_agent.ui.widgets import Item, column, row


class Form(QDialog):
    """`save` raises `Problem` to keep it open, with everything that was typed."""

    def __init__(self, parent: QWidget | None, title: str, verb: str = "Save") -> None:
        super().__init__(parent)
        kit.dress(self)
        self.setWindowTitle(visible(title))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.problem = Notice()
        self.save_button = Button(verb, self.submit, "primary")
        self.save_button.setToolTip("Ctrl+Enter")
        for key in ("Ctrl+Return", "Ctrl+Enter"):
            QShortcut(QKeySequence(key), self).activated.connect(self.save_button.click)

    def fill(self, picture: str, subtitle: str, *parts: Item, extra: Iterable[Item] = ()) -> None:
        title = Text(self.windowTitle(), "title")
        head = kit.headed(Emblem(picture), title, Text(subtitle, "muted"))
        fields = kit.scrolled(column(*parts, spacing=14, margins=(0, 0, 2, 0)), "Fields")
        fields.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        body = kit.panel(column(fields, self.problem, spacing=10))
        cancel = Button("Cancel", self.reject)
        self.setLayout(kit.framed(head, body, *extra, None, cancel, self.save_button))

    def save(self) -> None:
        raise NotImplementedError

    def submit(self) -> None:
        try:
            self.save()
        except (Problem, OSError) as error:
            self.problem.say(str(as_problem(error)), "danger")
        else:
            self.accept()


class Choice(QComboBox):
    """Values under their titles. One that is not among them is kept, as a further choice."""

    def __init__(self, name: str, titles: dict[str, str], value: str = "") -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.offer(titles if value in titles else titles | {value: value})
        self.setCurrentIndex(self.findData(value))

    @property
    def value(self) -> str:
        return str(self.currentData())

    def offer(self, titles: dict[str, str]) -> None:
        for value, title in titles.items():
            if (known := self.findData(value)) < 0:
                self.addItem(visible(title), value)
            else:
                self.setItemText(known, visible(title))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling a page must not change what passes under the pointer


class ModelChoice(Choice):
    """`unset` is the title of choosing none."""

    def __init__(self, models: Models, unset: str, value: str = "", *, auto: bool = True) -> None:
        titles = {"": unset} | ({AUTO: "Auto"} if auto else {})
        super().__init__("Model", titles | {e.name: e.title for e in models.entries()}, value)
        for provider in models.providers():
            spawn(self, self._load(models, provider))

    async def _load(self, models: Models, provider: str) -> None:
        with suppress(Problem):  # the message box's picker says why a server is missing
            self.offer({name: name for name in await models.list(provider)})


def area(name: str, text: str = "", placeholder: str = "", lines: int = 4) -> QPlainTextEdit:
    edit = QPlainTextEdit(text)
    edit.setAccessibleName(name)
    edit.setPlaceholderText(placeholder)
    edit.setTabChangesFocus(True)
    edit.setMinimumHeight(lines * edit.fontMetrics().lineSpacing() + 24)
    edit.setSizePolicy(edit.sizePolicy().horizontalPolicy(), edit.sizePolicy().Policy.Ignored)
    return edit


def named(title: str, *parts: Item, about: str = "") -> QLayout:
    return column(Text(title, "strong"), *parts, Text(about, "hint"), spacing=5)


def abreast(*parts: QLayout) -> QLayout:
    line = row(*parts, spacing=12)
    for number, part in enumerate(parts):
        line.setStretch(number, 1)
        line.setAlignment(part, Qt.AlignmentFlag.AlignTop)
    return line
