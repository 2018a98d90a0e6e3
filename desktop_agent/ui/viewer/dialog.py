"""The dialog that shows a document as it is now, at a place."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from desktop_agent.app import citations, document_wording
from desktop_agent.core import events
from desktop_agent.core.documents import Found, format_of
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline, visible
from desktop_agent.documents.sources import name_of, stamp_of, stat_file
from desktop_agent.memory.files import Location
from desktop_agent.ui.background import spawn
from desktop_agent.ui.session import Session
from desktop_agent.ui.viewer.pages import PagesView
from desktop_agent.ui.viewer.sheets import SheetsView
from desktop_agent.ui.widgets.basic import ElidedLabel, column, icon_button, label, row
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    apply_dialog_style,
    fit_dialog,
    line_edit,
    panel,
    separator,
    short_path,
)
from desktop_agent.ui.widgets.icons import icon

_ZOOM = 1.25


class Viewer(QDialog):
    def __init__(self, session: Session, parent: QWidget, location: Location) -> None:
        super().__init__(parent.window())
        apply_dialog_style(self)
        self.setWindowTitle(name := visible(name_of(location.source)))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session = session
        self._worker = session.app.pages
        self._path, self._format = location.source, format_of(location.source)
        self._stamp = ""  # of the version that is shown
        self._turn = asyncio.Lock()
        self._sought = "", 0  # the last search, and how many of its matches have been shown
        self.pages = PagesView(name)
        self.sheets = SheetsView(self._worker, self._path)
        self.note = Banner()
        self.search = line_edit("Find", "Find")
        self._number, self._count = line_edit("Page"), label(role="muted")
        self._waiting = Text("Opening…", "muted")
        self._buttons = row(Button("Close", self.reject), spacing=8)
        self._lay_out(name)

        self.pages.moved.connect(self._show_position)
        self.pages.failed.connect(self._failed)
        self.sheets.failed.connect(self._failed)
        self._number.returnPressed.connect(self._go_to_number)
        self.search.returnPressed.connect(lambda: spawn(self, self._find_next(), self._failed))
        session.chat_event.connect(self._on_event)
        self.finished.connect(lambda _: session.start(session.app.pages.let_go()))
        for keys, act in (
            (QKeySequence.StandardKey.Find, self.search.setFocus),
            (QKeySequence.StandardKey.ZoomIn, partial(self.pages.zoom_by, _ZOOM)),
            (QKeySequence.StandardKey.ZoomOut, partial(self.pages.zoom_by, 1 / _ZOOM)),
        ):
            QShortcut(keys, self).activated.connect(act)
        fit_dialog(self, 1040 if self._format == "workbook" else 900, 1000)
        spawn(self, self._open(location), self._failed)

    def add_button(self, words: str, act: Callable[[], object]) -> None:
        self._buttons.insertWidget(self._buttons.count() - 1, Button(words, act))

    def _lay_out(self, name: str) -> None:
        self.search.setObjectName("search")
        self.search.addAction(icon("search", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.search.setFixedWidth(170)
        self._number.setFixedWidth(56)
        self._number.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        zoom = (
            icon_button("zoom-out", "Smaller", partial(self.pages.zoom_by, 1 / _ZOOM)),
            icon_button("zoom-in", "Larger", partial(self.pages.zoom_by, _ZOOM)),
        )
        self._tools = panel(row(self._number, self._count, *zoom, self.search))
        folder = visible(short_path(Path(self._path).parent))
        names = column(ElidedLabel(name, "heading"), ElidedLabel(folder, "muted"), spacing=1)
        head = row(names, self._tools)
        head.setStretch(0, 1)
        top = column(head, self.note, spacing=10, margins=(20, 14, 20, 12))
        simplified = document_wording.SIMPLIFIED * (self._format in ("word", "slides"))
        foot = row(hint := Text(simplified, "hint"), None, self._buttons, margins=(20, 10, 20, 12))
        foot.setStretchFactor(hint, 100)
        bodies = (self._waiting, self.pages, self.sheets)
        whole = column(top, separator(), *bodies, panel(foot, "footer"), spacing=0)
        for body in bodies:
            whole.setStretchFactor(body, 1)
        self.setLayout(whole)
        for later in (self._tools, self.pages, self.sheets):
            later.hide()
        for widget in (self._number, self._count, *zoom):
            widget.setVisible(self._format != "workbook")
        if self._format == "picture":
            for widget in (self._number, self._count, self.search):
                widget.hide()

    def _on_event(self, event: events.Event) -> None:
        """Follow the file, and let go of it before a step: Windows cannot replace an open one."""
        if isinstance(event, events.RequestChanged) and self._stamp:
            spawn(self, self._open(None), self._failed)
        elif isinstance(event, events.MessageAdded) and event.message.role == "tool":
            spawn(self, self._worker.let_go())

    async def _open(self, location: Location | None) -> None:
        """With no `location`, show a newer version at the same place."""
        async with self._turn:
            stamp = stamp_of(await asyncio.to_thread(stat_file, self._path))
            self.note.show_text("")
            if stamp == self._stamp:
                return
            outline = await self._worker.outline(self._path)
            if not (outline.grids or outline.pages):
                raise Problem(f"{name_of(self._path)} has nothing to show.")
            if location and location.line and not (location.page or location.cell):
                with suppress(Problem):  # its pages may still be shown
                    text = (await self._session.app.read_document(self._path)).text
                    location = await asyncio.to_thread(citations.on_pages, text, location)
            body = self.sheets if outline.grids else self.pages
            self._waiting.hide()
            self._tools.show()
            body.show()
            if layout := self.layout():
                layout.activate()  # a place is scrolled to within the final size
            if location:
                body.setFocus()
            self._stamp = stamp
            if outline.grids:
                sheet, cell = (location.sheet, location.cell) if location else self.sheets.place
                if not self.sheets.show_sheets(outline.grids, sheet, cell):
                    self.note.show_text(f"It has no sheet “{headline(sheet)}”.", "info")
            else:
                self.pages.show_pages(outline.pages, partial(self._worker.picture, self._path))
            if location:
                await self._go_to(location)

    async def _go_to(self, place: Location) -> None:
        if place.page and self.pages.count:
            self.pages.go_to(Found(place.page))
            if place.page > self.pages.count:
                self.note.show_text(f"It has no page {place.page:,}.", "info")
        if not place.words or self._format == "picture":
            return
        found = await self._find(place) or await self._find(_shorter(place))
        if not (found or place.page):
            self.note.show_text(f"“{headline(place.words)}” was not found.", "info")

    async def _find(self, place: Location) -> bool:
        """Go to where words are. If the place has a page, they count only there."""
        if self._format == "workbook":
            sheet, cell = self.sheets.place
            if cells := await self._worker.find_cell(self._path, place.words, sheet, cell):
                self.sheets.go_to(*cells)
            return bool(cells)
        after = place.page - 1 if place.page else 0
        found = await self._worker.find(self._path, place.words, after, place.skip)
        if found := found if found and place.page in (None, found.page) else None:
            self.pages.go_to(found)
        return bool(found)

    async def _find_next(self) -> None:
        if not (words := self.search.text().strip()):
            return
        skip = self._sought[1] if words == self._sought[0] else 0
        self._sought = words, skip + 1
        found = await self._find(Location(self._path, words=words, skip=skip))
        self.note.show_text("" if found else f"“{headline(words)}” was not found.", "info")

    def _go_to_number(self) -> None:
        if (digits := self._number.text().strip()[:9]).isdecimal():
            self.pages.go_to(Found(int(digits)))
        self.pages.setFocus()
        self._show_position()

    def _show_position(self) -> None:
        self._number.setText(str(self.pages.page))
        self._count.setText(f"of {self.pages.count:,}")

    def _failed(self, problem: Problem) -> None:
        self._waiting.setText("")
        self.note.show_text(str(problem))


def _shorter(place: Location) -> Location:
    """A quotation may run over the end of a page, or hold a word that is not drawn."""
    return replace(place, words=" ".join(place.words.split()[:4]), skip=0)
