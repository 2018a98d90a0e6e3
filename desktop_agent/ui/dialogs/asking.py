"""A short question, with Cancel and one other answer."""

from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.ui.dialogs import kit
from desktop_agent.ui.dialogs.kit import Button, Emblem, Text
from desktop_agent.ui.tasks import shown

WIDTH = 480


async def confirmed(parent: QWidget, question: str, detail: str, yes: str, what: str = "") -> bool:
    """`what` is the thing in question, such as an address. Enter cancels."""
    dialog, thing = _dialog(parent, question), Text(what)
    thing.selectable()
    cancel, accept = Button("Cancel", dialog.reject), Button(yes, dialog.accept, "danger")
    head = kit.headed(
        Emblem("triangle-alert", "warning"), Text(question, "title"), Text(detail, "muted")
    )
    dialog.setLayout(kit.framed(head, thing, None, cancel, accept))
    cancel.setFocus()
    return await _answered(dialog)


async def addresses(parent: QWidget) -> list[str]:
    title, about = "Add a web page", "It is read now, and goes into memory."
    dialog, field = _dialog(parent, title), kit.field("Address of the page", "https://")
    answers = Button("Cancel", dialog.reject), Button("Add", dialog.accept, "primary")
    head = kit.headed(Emblem("globe"), Text(title, "title"), Text(about, "muted"))
    dialog.setLayout(kit.framed(head, field, None, *answers))
    field.returnPressed.connect(dialog.accept)
    field.setFocus()
    words = field.text().split() if await _answered(dialog) else []
    return [word if "://" in word else f"https://{word}" for word in words]


def _dialog(parent: QWidget, title: str) -> QDialog:
    dialog = QDialog(parent.window())
    kit.dress(dialog)
    dialog.setWindowTitle(title)
    return dialog


async def _answered(dialog: QDialog) -> bool:
    dialog.ensurePolished()
    kit.fit(dialog, WIDTH, dialog.heightForWidth(WIDTH))
    try:
        return bool(await shown(dialog))
    finally:
        dialog.deleteLater()
