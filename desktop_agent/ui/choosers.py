"""Asking the person for files, a folder, an address or a yes, without a nested event loop."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QToolButton, QWidget

from desktop_agent.ui.icons import icon
from desktop_agent.ui.tasks import shown
from desktop_agent.ui.widgets import button, column, label, row

_BUTTONS = {
    "backButton": "chevron-left",
    "forwardButton": "chevron-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "plus",
}


async def files(parent: QWidget, title: str, start: Path) -> list[str]:
    return await _paths(parent, title, start, QFileDialog.FileMode.ExistingFiles)


async def folder(parent: QWidget, title: str, start: Path) -> list[str]:
    return await _paths(parent, title, start, QFileDialog.FileMode.Directory)


async def new_file(parent: QWidget, title: str, proposed: Path) -> list[str]:
    dialog = QFileDialog(parent.window(), title, str(proposed), f"*{proposed.suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(proposed.suffix)
    return await _chosen(dialog)


async def address(parent: QWidget) -> list[str]:
    field = QLineEdit(placeholderText="https://")
    field.setAccessibleName("Address of the page")
    if not await _ask(parent, "Add a web page", field, "Add", safe=True):
        return []
    return [word if "://" in word else f"https://{word}" for word in field.text().split()]


async def confirmed(parent: QWidget, question: str, detail: str, yes: str) -> bool:
    words = label(detail, wrap=True)
    words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return await _ask(parent, question, words, yes, safe=False)


async def _ask(parent: QWidget, title: str, body: QWidget, yes: str, *, safe: bool) -> bool:
    dialog = QDialog(parent.window())
    dialog.setWindowTitle(title)
    dialog.setMinimumWidth(440)
    accept = button(yes, dialog.accept, "primary" if safe else "danger")
    cancel = button("Cancel", dialog.reject)
    buttons = row(None, cancel, accept, spacing=8)
    dialog.setLayout(column(label(title, "heading"), body, buttons, spacing=14, margins=(20,) * 4))
    (accept if safe else cancel).setDefault(True)
    try:
        return bool(await shown(dialog))
    finally:
        dialog.deleteLater()


async def _paths(parent: QWidget, title: str, start: Path, mode: QFileDialog.FileMode) -> list[str]:
    dialog = QFileDialog(parent.window(), title, str(start))
    dialog.setFileMode(mode)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode == QFileDialog.FileMode.Directory)
    return await _chosen(dialog)


async def _chosen(dialog: QFileDialog) -> list[str]:
    dialog.setViewMode(QFileDialog.ViewMode.List)
    for name, glyph in _BUTTONS.items():  # which only Qt's own dialog has, not the system's
        if found := dialog.findChild(QToolButton, name):
            found.setIcon(icon(glyph, "muted"))
    try:
        return dialog.selectedFiles() if await shown(dialog) else []
    finally:
        dialog.deleteLater()
