"""A page made from the declared settings of one section. A change applies at once."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDoubleSpinBox, QKeySequenceEdit, QLineEdit, QSpinBox, QWidget

from desktop_agent.app.app import App
from desktop_agent.storage.settings import ABOUT, About, Settings
from desktop_agent.ui.settings.page import Page, list_card, option_row
from desktop_agent.ui.widgets.forms import Dropdown, Switch

_HELD = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


class SectionPage(Page):
    def __init__(self, app: App, section: str) -> None:
        super().__init__()
        self.fill(section, section_card(app, section))


def section_card(app: App, section: str) -> QWidget:
    """The card of a section's settings, which a page of its own can include too."""
    return list_card(
        *(_line(app, name) for name, about in ABOUT.items() if about.section == section)
    )


def _line(app: App, name: str) -> QWidget:
    about, value = ABOUT[name], getattr(app.settings.now, name)
    kind = type(getattr(Settings(), name))

    def change(new: object) -> None:
        app.settings.change(**{name: new})

    control = (
        _HotkeyEdit(value, change)
        if name.endswith("_keys")
        else _control(about, kind(value), change)
    )
    control.setAccessibleName(about.label)
    named = f"{control.accessibleDescription()} {about.help}"
    control.setAccessibleDescription(named.strip())
    if kind is not bool:
        control.setFixedWidth(220 if isinstance(control, QLineEdit | _HotkeyEdit) else 140)
    return option_row(about.label, about.help, control)


class _HotkeyEdit(QKeySequenceEdit):
    """Records a global shortcut. It takes no plain key, which other programs would lose."""

    def __init__(self, value: str, change: Callable[[object], None]) -> None:
        super().__init__(QKeySequence(value))
        self.setMaximumSequenceLength(1)
        self.setToolTip("Hold Ctrl, Alt or Meta and press a key. Backspace clears it.")
        for inner in self.findChildren(QLineEdit):
            inner.setAccessibleName(self.toolTip())
        self.keySequenceChanged.connect(lambda keys: change(keys.toString()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.modifiers() & _HELD or Qt.Key.Key_F1 <= event.key() <= Qt.Key.Key_F35:
            super().keyPressEvent(event)
        elif event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            self.clear()
        else:
            event.ignore()


def _control(about: About, value: object, change: Callable[[object], None]) -> QWidget:
    if about.choices:
        choice = Dropdown(about.label, {n: n.capitalize() for n in about.choices}, str(value))
        choice.currentIndexChanged.connect(lambda _: change(choice.value))
        return choice
    if isinstance(value, bool):
        box = Switch(about.label, value)
        box.toggled.connect(change)
        return box
    if isinstance(value, int | float):
        spin: QSpinBox | QDoubleSpinBox
        if isinstance(value, int):
            spin = QSpinBox(minimum=int(about.least), maximum=int(about.most), value=value)
        else:
            spin = QDoubleSpinBox(minimum=about.least, maximum=about.most, value=value)
            spin.setSingleStep(0.1)
        spin.setGroupSeparatorShown(True)
        spin.setKeyboardTracking(False)  # the "1" on the way to "100" would drop files from memory
        spin.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        spin.valueChanged.connect(change)
        return spin
    edit = QLineEdit(str(value))
    edit.editingFinished.connect(lambda: change(edit.text()))
    return edit
