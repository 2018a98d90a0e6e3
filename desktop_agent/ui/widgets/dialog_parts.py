"""The widgets and layouts that dialogs are built from."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSize, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QBoxLayout,
    QDialog,
    QFrame,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from desktop_agent.core.text import visible
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import (
    ENTER_KEYS,
    IconLabel,
    Item,
    column,
    discard,
    row,
    set_style_property,
)
from desktop_agent.ui.widgets.icons import icon

_LONGEST_WORD = 28
_TONES = {"info": "info", "success": "shield-check"}


class _DialogStyle(QObject):
    """Keeps a widget's style sheet in step with the theme."""

    def apply(self) -> None:
        widget = self.parent()
        assert isinstance(widget, QWidget)
        widget.setStyleSheet(theme.style_sheet("dialogs"))

    def quit(self) -> None:
        outermost = self.parent()
        while outermost and outermost.parent():
            outermost = outermost.parent()
        assert isinstance(outermost, QWidget)
        outermost.close()


def apply_dialog_style(widget: QWidget) -> None:
    """Give a top-level widget the dialogs' style sheet, and a dialog the Quit shortcut."""
    style = _DialogStyle(widget)
    style.apply()
    theme.changed.connect(style.apply)
    if isinstance(widget, QDialog):  # the window's own keys do not reach past it
        QShortcut(QKeySequence("Ctrl+Q"), widget).activated.connect(style.quit)


class Text(QLabel):
    """Plain text that wraps, even within a long path, and is hidden while empty."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = True) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        self.show_text(text)

    def show_text(self, text: str) -> None:
        self.setText(" ".join(map(_breakable, visible(text).split(" "))))
        set_visible(self, bool(text))

    def selectable(self) -> None:
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)


class IconTile(IconLabel):
    """An icon on a tinted tile, to head a dialog or a card."""

    def __init__(self, name: str, color: str = "accent", side: int = 40) -> None:
        super().__init__(name, color, side // 2, side)


class Banner(QFrame):
    """A sentence with an icon, hidden while empty. Tones: info, success, warning, danger."""

    def __init__(self, text: str = "", tone: str = "warning") -> None:
        super().__init__()
        self.glyph = IconLabel("info")
        self.text = Text()
        self.line = row(self.glyph, self.text, spacing=8, margins=(10, 8, 10, 8))
        self.line.setAlignment(self.glyph, Qt.AlignmentFlag.AlignTop)
        self.line.setStretch(1, 1)
        self.setLayout(self.line)
        self.show_text(text, tone)

    def show_text(self, text: str, tone: str = "warning") -> None:
        self.glyph.change(_TONES.get(tone, "triangle-alert"), tone.replace("info", "accent"))
        self.text.show_text(text)
        set_style_property(self, "tone", tone)
        set_visible(self, bool(text))


class Button(QPushButton):
    """A button that Enter presses only while it has the focus, so no dialog has a default."""

    def __init__(
        self, text: str, clicked: Callable[[], object], kind: str = "", picture: str = ""
    ) -> None:
        super().__init__(f" {text}" if picture else text)
        self.setAutoDefault(False)
        self.setProperty("kind", kind)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.setIconSize(QSize(14, 14))
        if picture:
            self.setIcon(icon(picture, "on_accent" if kind == "primary" else "muted"))
        self.clicked.connect(lambda: clicked())  # noqa: PLW0108 (drops Qt's `checked`)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)


def line_edit(name: str, placeholder: str = "") -> QLineEdit:
    edit = QLineEdit()
    edit.setAccessibleName(name)
    edit.setPlaceholderText(placeholder)
    return edit


def stretch_row(lead: QWidget | None, words: QWidget | QLayout, *after: Item) -> QBoxLayout:
    """A row in which `words` takes the spare width."""
    line = row(*([lead] if lead else []), words, *after, spacing=12)
    line.setStretch(1 if lead else 0, 1)
    return line


def panel(layout: QLayout, role: str = "") -> QFrame:
    made = QFrame()
    made.setProperty("role", role)
    made.setLayout(layout)
    return made


def card(*parts: Item, spacing: int = 12) -> QFrame:
    return panel(column(*parts, spacing=spacing, margins=(16, 14, 16, 14)), "card")


def dialog_header(emblem: IconTile, title: QWidget, subtitle: QWidget, *after: Item) -> QBoxLayout:
    return stretch_row(emblem, column(title, subtitle, spacing=1), *after)


def dialog_layout(head: QLayout, body: QWidget, *answers: Item) -> QLayout:
    """A dialog's layout: a header, a body that takes the spare height, and a footer."""
    top = column(head, body, spacing=14, margins=(20, 18, 20, 16))
    top.setStretchFactor(body, 1)
    whole = column(top, panel(row(*answers, spacing=8, margins=(20, 12, 20, 14)), "footer"))
    whole.setSpacing(0)
    whole.setStretch(0, 1)
    return whole


def separator() -> QFrame:
    line = QFrame()
    line.setProperty("role", "rule")
    line.setFixedHeight(1)
    return line


def scroll_area(layout: QLayout, name: str) -> QScrollArea:
    area = QScrollArea()
    area.setAccessibleName(name)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(panel(layout))
    return area


def scroll_into_view(widget: QWidget) -> None:
    """Scroll to a widget, once the layouts around it have made room for it."""
    area = widget.parentWidget()
    while area and not isinstance(area, QScrollArea):
        area = area.parentWidget()
    if isinstance(area, QScrollArea):
        QTimer.singleShot(30, widget, partial(area.ensureWidgetVisible, widget))


def replace_widgets(layout: QBoxLayout, *widgets: QWidget) -> None:
    """Replace the widgets of a layout."""
    while item := layout.takeAt(0):
        if old := item.widget():
            discard(old)
    for widget in widgets:
        layout.addWidget(widget)


def fit_dialog(dialog: QWidget, width: int, height: int) -> None:
    """Resize a dialog to this size, or as near as the window behind and the screen allow."""
    room = dialog.screen().availableSize()
    if parent := dialog.parentWidget():
        room = room.boundedTo(parent.window().size().expandedTo(QSize(800, 600)))
    dialog.resize(QSize(width, height).boundedTo(room - QSize(32, 40)))


def short_path(path: Path) -> str:
    home = Path.home()
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def set_visible(widget: QWidget, shown: bool) -> None:
    """Like `setVisible`, but safe for a widget that has no parent yet."""
    if widget.parentWidget() or not shown:
        widget.setVisible(shown)
    else:  # showing it now would make it a window: let it appear with its future parent
        widget.setAttribute(Qt.WidgetAttribute.WA_WState_ExplicitShowHide, False)


def _breakable(word: str) -> str:
    return "\u200b".join(word[at : at + _LONGEST_WORD] for at in range(0, len(word), _LONGEST_WORD))
