"""Small modal questions: a confirmation, and a prompt for web addresses."""

from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.ui.background import show_dialog
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    IconTile,
    Text,
    apply_dialog_style,
    dialog_header,
    dialog_layout,
    fit_dialog,
    line_edit,
)

WIDTH = 480


async def confirm(parent: QWidget, question: str, detail: str, yes: str, what: str = "") -> bool:
    """Ask for confirmation; Enter cancels. `what` is the thing in question, such as an address."""
    dialog, thing = _dialog(parent, question), Text(what)
    thing.selectable()
    cancel, accept = Button("Cancel", dialog.reject), Button(yes, dialog.accept, "danger")
    head = dialog_header(
        IconTile("triangle-alert", "warning"), Text(question, "title"), Text(detail, "muted")
    )
    dialog.setLayout(dialog_layout(head, thing, None, cancel, accept))
    cancel.setFocus()
    return await _run(dialog)


async def ask_for_addresses(parent: QWidget) -> list[str]:
    title, about = "Add a web page", "It is read now, and goes into memory."
    dialog, field = _dialog(parent, title), line_edit("Address of the page", "https://")
    answers = Button("Cancel", dialog.reject), Button("Add", dialog.accept, "primary")
    head = dialog_header(IconTile("globe"), Text(title, "title"), Text(about, "muted"))
    dialog.setLayout(dialog_layout(head, field, None, *answers))
    field.returnPressed.connect(dialog.accept)
    field.setFocus()
    words = field.text().split() if await _run(dialog) else []
    return [word if "://" in word else f"https://{word}" for word in words]


def _dialog(parent: QWidget, title: str) -> QDialog:
    dialog = QDialog(parent.window())
    apply_dialog_style(dialog)
    dialog.setWindowTitle(title)
    return dialog


async def _run(dialog: QDialog) -> bool:
    dialog.ensurePolished()
    fit_dialog(dialog, WIDTH, dialog.heightForWidth(WIDTH))
    try:
        return bool(await show_dialog(dialog))
    finally:
        dialog.deleteLater()
