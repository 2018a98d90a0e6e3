"""The card that offers the usual folders at the first start."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFrame

from desktop_agent.app.window_folders import OFFER, OFFER_TERMS, usual_folders
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import column, escape_mnemonic, row
from desktop_agent.ui.widgets.dialog_parts import Text, apply_dialog_style, set_visible


class FolderOffer(QFrame):
    """Each box says whether the conversation on screen has that folder. None has at first."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        apply_dialog_style(self)
        self._session = session
        self._boxes = {f: QCheckBox(escape_mnemonic(f.name)) for f in usual_folders()}
        for folder, box in self._boxes.items():
            box.clicked.connect(partial(self._toggle, folder))
        head = row(Text(OFFER, "heading"), *self._boxes.values(), spacing=14)
        head.setStretch(0, 1)
        self.setProperty("role", "card")
        self.setLayout(column(head, Text(OFFER_TERMS, "hint"), spacing=6, margins=(16, 12, 16, 12)))
        set_visible(self, bool(self._boxes))
        session.follow(self._refresh, "folders")
        self._refresh()

    def _toggle(self, folder: Path) -> None:
        ticked = self._boxes[folder].isChecked()
        root, *more = self._session.chat.conversation.workspace.folders
        self._session.set_folders((root, *(f for f in more if f != folder), *[folder] * ticked))
        self._refresh()

    def _refresh(self) -> None:
        for folder, box in self._boxes.items():
            box.setChecked(folder in self._session.chat.conversation.workspace.folders)
