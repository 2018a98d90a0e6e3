"""The base of the settings pages that list things of the person's, to edit and delete."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.core.text import headline
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import Page, list_card
from desktop_agent.ui.widgets.basic import column, icon_button, row
from desktop_agent.ui.widgets.confirm import confirm
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    IconTile,
    Text,
    panel,
    replace_widgets,
    stretch_row,
)


class Entry(NamedTuple):
    name: str
    about: str
    editor: Callable[[], QDialog]
    delete: Callable[[], None]


class ListPage(Page):
    glyph: str
    noun: str
    nothing: str  # what it says while there are none
    loss: str  # what deleting one means

    def __init__(self, title: str, about: str) -> None:
        super().__init__()
        self._list = column()
        self._new = Button(f"New {self.noun}", lambda: self._open(self.creator), picture="plus")
        self.fill(title, self._list, about=about, action=self._new)
        self._refill()

    def entries(self) -> Iterable[Entry]:
        raise NotImplementedError

    def creator(self) -> QDialog:
        """The dialog that makes a new one."""
        raise NotImplementedError

    def _refill(self) -> None:
        lines = [*map(self._line, self.entries())] or [Text(self.nothing, "muted")]
        replace_widgets(self._list, list_card(*lines))

    def _changed(self) -> None:
        self._new.setFocus()
        self._refill()

    def _line(self, entry: Entry) -> QWidget:
        about = Text(headline(entry.about, 160), "muted")
        words = column(Text(entry.name, "strong"), about, spacing=2)
        delete = icon_button(
            "trash", f"Delete {entry.name}", lambda: spawn(self, self._delete(entry))
        )
        edit = Button("Edit", lambda: self._open(entry.editor))
        edit.setAccessibleName(f"Edit {entry.name}")
        return panel(stretch_row(IconTile(self.glyph, side=36), words, row(delete, edit)))

    def _open(self, editor: Callable[[], QDialog]) -> None:
        dialog = editor()
        dialog.accepted.connect(self._changed)
        dialog.open()

    async def _delete(self, entry: Entry) -> None:
        if await confirm(self, f"Delete the {self.noun} “{entry.name}”?", self.loss, "Delete"):
            entry.delete()
            self._changed()
