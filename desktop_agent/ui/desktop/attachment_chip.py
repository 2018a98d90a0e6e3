"""A chip for something that will go with a quick question."""

from collections.abc import Callable

from PySide6.QtGui import QImage, QPixmap, Qt
from PySide6.QtWidgets import QFrame, QWidget

from desktop_agent.app.selection import Selection
from desktop_agent.core.text import clip, counted, visible
from desktop_agent.ui.widgets.basic import (
    ElidedLabel,
    IconLabel,
    icon_button,
    label,
    plain_tooltip,
    row,
)


class AttachmentChip(QFrame):
    def __init__(self, content: Selection | QImage, remove: Callable[[], None]) -> None:
        super().__init__()
        self.setObjectName("chip")
        lead: QWidget
        if isinstance(content, Selection):
            name, lead = "the selection", IconLabel("file-text", "accent")
            words = visible(" ".join(content.text[:400].split()))
            size = counted(len(content.text.split()), "word")
            aside = f"{size} from {visible(content.program[:40])}" if content.program else size
            self.setToolTip(plain_tooltip(visible(clip(content.text, 1500))))
        else:
            name, words = "the screenshot", "Screenshot"
            aside, lead = f"{content.width()} × {content.height()}", label()
            fit = (Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation)
            lead.setPixmap(QPixmap.fromImage(content.scaled(96, 54, *fit)))
        self.setAccessibleName(f"{words}, {aside}")
        close = icon_button("x", f"Remove {name}", remove)
        parts = (lead, ElidedLabel(words), label(aside, "hint"), close)
        self.setLayout(row(*parts, spacing=8, margins=(10, 4, 4, 4)))
