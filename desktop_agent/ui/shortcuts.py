"""The keys that work anywhere in the window."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from desktop_agent.ui.viewer import Viewer


class Shortcut(NamedTuple):
    keys: str  # alternatives are divided by "; "
    words: str
    act: Callable[[], object] | None = None  # None where the widget with the focus handles it


def bind(window: QWidget, shortcuts: Sequence[Shortcut]) -> None:
    """F1 lists them."""

    def show_list() -> None:
        native = QKeySequence.SequenceFormat.NativeText
        keys = (QKeySequence.listFromString(each.keys)[0].toString(native) for each in listed)
        lines = (f"{key:16}{each.words}" for key, each in zip(keys, listed, strict=True))
        Viewer(window, "Keyboard shortcuts", "\n".join(lines)).show()

    listed = (*shortcuts, Shortcut("F1", "This list", show_list))
    for keys, _, act in listed:
        if act:
            shortcut = QShortcut(window)
            shortcut.setKeys(QKeySequence.listFromString(keys))
            shortcut.activated.connect(act)
