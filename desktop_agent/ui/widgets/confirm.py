"""A short question, with Cancel and one other answer."""

from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.ui.background import shown
from desktop_agent.ui.widgets import dialog_parts
from desktop_agent.ui.widgets.dialog_parts import Button, Emblem, Text

WIDTH = 480


async def confirmed(parent: QWidget, question: str, detail: str, yes: str, what: str = "") -> bool:
    """`what` is the thing in question, such as an address. Enter cancels."""
    dialog, thing = _dialog(parent, question), Text(what)
    thing.selectable()
    cancel, accept = Button("Cancel", dialog.reject), Button(yes, dialog.accept, "danger")
    head = dialog_parts.headed(
        Emblem("triangle-alert", "warning"), Text(question, "title"), Text(detail, "muted")
    )
    dialog.setLayout(dialog_parts.framed(head, thing, None, cancel, accept))
    cancel.setFocus()
    return await _answered(dialog)


async def addresses(parent: QWidget) -> list[str]:
    title, about = "Add a web page", "It is read now, and goes into memory."
    dialog, field = _dialog(parent, title), dialog_parts.field("Address of the page", "https://")
    answers = Button("Cancel", dialog.reject), Button("Add", dialog.accept, "primary")
    head = dialog_parts.headed(Emblem("globe"), Text(title, "title"), Text(about, "muted"))
    dialog.setLayout(dialog_parts.framed(head, field, None, *answers))
    field.returnPressed.connect(dialog.accept)
    field.setFocus()
    words = field.text().split() if await _answered(dialog) else []
    return [word if "://" in word else f"https://{word}" for word in words]


def _dialog(parent: QWidget, title: str) -> QDialog:
    dialog = QDialog(parent.window())
    dialog_parts.dress(dialog)
    dialog.setWindowTitle(title)
    return dialog


async def _answered(dialog: QDialog) -> bool:
    dialog.ensurePolished()
    dialog_parts.fit(dialog, WIDTH, dialog.heightForWidth(WIDTH))
    try:
        return bool(await shown(dialog))
    finally:
        dialog.deleteLater()
