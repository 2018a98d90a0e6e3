"""File and folder dialogs that run no nested event loop. Cancel gives an empty list."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QToolButton, QWidget

from desktop_agent.ui.background import show_dialog
from desktop_agent.ui.widgets.icons import icon

_BUTTONS = {
    "backButton": "chevron-left",
    "forwardButton": "chevron-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "plus",
}


async def choose_files(parent: QWidget, title: str, start: Path) -> list[str]:
    return await _paths(parent, title, start, QFileDialog.FileMode.ExistingFiles)


async def choose_file(parent: QWidget, title: str, kinds: str = "") -> list[str]:
    dialog = QFileDialog(parent.window(), title, str(Path.home()), kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return await _run(dialog)


async def choose_folder(parent: QWidget, title: str, start: Path) -> list[str]:
    return await _paths(parent, title, start, QFileDialog.FileMode.Directory)


async def choose_save_path(parent: QWidget, title: str, proposed: Path) -> list[str]:
    dialog = QFileDialog(parent.window(), title, str(proposed), f"*{proposed.suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(proposed.suffix)
    return await _run(dialog)


async def _paths(parent: QWidget, title: str, start: Path, mode: QFileDialog.FileMode) -> list[str]:
    dialog = QFileDialog(parent.window(), title, str(start))
    dialog.setFileMode(mode)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode == QFileDialog.FileMode.Directory)
    return await _run(dialog)


async def _run(dialog: QFileDialog) -> list[str]:
    dialog.setViewMode(QFileDialog.ViewMode.List)
    for name, glyph in _BUTTONS.items():  # which only Qt's own dialog has, not the system's
        if found := dialog.findChild(QToolButton, name):
            found.setIcon(icon(glyph, "muted"))
    try:
        return dialog.selectedFiles() if await show_dialog(dialog) else []
    finally:
        dialog.deleteLater()
