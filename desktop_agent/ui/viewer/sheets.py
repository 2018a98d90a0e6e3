"""A workbook as a grid with a tab for each sheet. Rows are fetched as they are scrolled to."""

import asyncio
import csv
import io
import re
from collections.abc import Sequence

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QFrame, QSplitter, QTabBar, QTableView, QWidget

from desktop_agent.core.documents import CHART_SIZE, Cell, Grid
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import visible
from desktop_agent.documents.notation import column_name, column_number
from desktop_agent.documents.pages import Pages
from desktop_agent.ui.background import spawn
from desktop_agent.ui.viewer.pages import PagesView
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import ElidedLabel, column, escape_mnemonic, label, row

Index = QModelIndex | QPersistentModelIndex

_BATCH = 100  # rows
_KEPT_BATCHES = 12
_MOST_COPIED = 20_000  # rows
_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d{1,7})")
_TOP = QModelIndex()
_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag


class SheetModel(QAbstractTableModel):
    failed = Signal(object)  # a `Problem`

    def __init__(self, pages: Pages, path: str, grid: Grid, parent: QWidget) -> None:
        super().__init__(parent)
        self.grid = grid
        self._pages, self._path = pages, path
        self._batches: dict[int, list[dict[int, Cell]]] = {}
        self._wanted: list[int] = []  # the latest last
        self._fetching: asyncio.Task[None] | None = None

    def rowCount(self, parent: Index = _TOP) -> int:
        return self.grid.rows

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(self.grid.widths)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        if role != _Role.DisplayRole:
            return None
        return (
            column_name(section) if orientation == Qt.Orientation.Horizontal else str(section + 1)
        )

    def data(self, index: Index, role: int = 0) -> object:
        if not (cell := self.cell(index)):
            return None
        match role:
            case _Role.DisplayRole:
                return visible((cell.text or cell.formula)[:300].replace("\n", " "))
            case _Role.TextAlignmentRole:
                return _Align.AlignVCenter | (
                    _Align.AlignRight if cell.number else _Align.AlignLeft
                )
            case _Role.FontRole if cell.bold:
                return theme.ui_font(13, QFont.Weight.DemiBold)
            case _Role.BackgroundRole if cell.fill:
                return QColor(cell.fill)
            # Ink that was chosen for white paper may not be legible on the dark theme.
            case _Role.ForegroundRole if cell.fill or (cell.ink and _is_light_theme()):
                return QColor(cell.ink or "black")
        return None

    def cell(self, index: Index) -> Cell | None:
        """None for an empty cell, and for one whose row has yet to come."""
        batch, at = divmod(index.row(), _BATCH)
        if batch in self._batches:
            return self._batches[batch][at].get(index.column())
        if index.isValid() and batch not in self._wanted:
            self._wanted = [*self._wanted[-2:], batch]  # older ones have been scrolled past
            if not self._fetching or self._fetching.done():
                self._fetching = spawn(self, self._fetch())
        return None

    async def rows(self, first: int, count: int) -> list[dict[int, Cell]]:
        return await self._pages.rows(
            self._path, self.grid.name, range(first + 1, first + count + 1)
        )

    async def _fetch(self) -> None:
        while self._wanted:
            first = (batch := self._wanted[-1]) * _BATCH
            try:
                rows = await self.rows(first, _BATCH)
            except Problem as problem:
                rows = [{}] * _BATCH
                self.failed.emit(problem)
            self._wanted = [other for other in self._wanted if other != batch]
            self._batches = dict([*self._batches.items(), (batch, rows)][-_KEPT_BATCHES:])
            last = self.index(min(first + _BATCH, self.rowCount()) - 1, self.columnCount() - 1)
            self.dataChanged.emit(self.index(first, 0), last)


class SheetsView(QWidget):
    failed = Signal(object)  # a `Problem`

    def __init__(self, pages: Pages, path: str) -> None:
        super().__init__()
        self._pages, self._path = pages, path
        self._models: list[SheetModel] = []
        self._address, self.content = label(role="muted"), ElidedLabel()
        self._address.setMinimumWidth(56)
        self.table = QTableView(wordWrap=False, cornerButtonEnabled=False)
        self.table.setTabKeyNavigation(False)
        self.table.setAccessibleName("Cells")
        self.table.setFrameShape(QFrame.Shape.NoFrame)
        self.table.setSelectionMode(QTableView.SelectionMode.ContiguousSelection)
        self.table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.table.verticalHeader().setDefaultSectionSize(26)
        self.table.verticalHeader().setDefaultAlignment(_Align.AlignCenter)
        for header in (self.table.horizontalHeader(), self.table.verticalHeader()):
            header.setSectionsClickable(False)  # Qt would visit each of a million selected rows
            header.setHighlightSections(False)
        self.charts = PagesView("Charts")
        self.charts.failed.connect(self.failed)
        self.tabs = QTabBar(expanding=False, drawBase=False)
        self.tabs.setAccessibleName("Sheets")
        self.tabs.currentChanged.connect(self._show_sheet)
        both = QSplitter(childrenCollapsible=False)
        both.addWidget(self.table)
        both.addWidget(self.charts)
        both.setSizes([3000, 2000])
        bar = row(self._address, self.content, margins=(20, 6, 20, 6))
        layout = column(bar, both, row(self.tabs, None, margins=(12, 0, 12, 0)), spacing=0)
        layout.setStretchFactor(both, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.table)
        copy = QShortcut(QKeySequence.StandardKey.Copy, self)
        copy.activated.connect(lambda: spawn(self, self._copy(), self.failed.emit))

    @property
    def place(self) -> tuple[str, str]:
        """The sheet and the cell that are chosen."""
        return self._model.grid.name, self._address.text()

    def show_sheets(self, grids: Sequence[Grid], sheet: str, cells: str) -> bool:
        """Show a workbook at a cell or range of a sheet. Returns whether it has that sheet."""
        old, self._models = self._models, []
        while self.tabs.count():
            self.tabs.removeTab(0)
        for grid in grids:
            self.tabs.addTab(escape_mnemonic(visible(grid.name)) + " (hidden)" * grid.hidden)
        self._models = [SheetModel(self._pages, self._path, grid, self) for grid in grids]
        for model in self._models:
            model.failed.connect(self.failed)
            model.dataChanged.connect(self._show_cell)
        found = self.go_to(sheet, cells)
        for model in old:
            model.deleteLater()
        return found

    def go_to(self, sheet: str, cells: str) -> bool:
        grids = [model.grid for model in self._models]
        if not sheet and "!" in cells:
            sheet, _, cells = cells.rpartition("!")
        named = [n for n, g in enumerate(grids) if g.name.casefold() == sheet.strip("'").casefold()]
        number = named[0] if named else min(range(len(grids)), key=lambda n: grids[n].hidden)
        self.tabs.setCurrentIndex(number)
        self._show_sheet(number)
        if named or not sheet:
            self._select(cells)
        return bool(named) or not sheet

    def _select(self, cells: str) -> None:
        """Select a cell or a range, such as B2:B9, of the sheet that is shown."""
        model = self._model
        ends = [
            model.index(
                min(int(number), model.rowCount()) - 1,
                min(column_number(letters), model.columnCount() - 1),
            )
            for letters, number in _ADDRESS.findall(cells)
        ]
        if ends and all(end.isValid() for end in ends):
            self.table.setCurrentIndex(ends[0])
            flag = QItemSelectionModel.SelectionFlag.ClearAndSelect
            self.table.selectionModel().select(QItemSelection(ends[0], ends[-1]), flag)
            self.table.scrollTo(ends[0], QTableView.ScrollHint.PositionAtCenter)

    @property
    def _model(self) -> SheetModel:
        return self._models[self.tabs.currentIndex()]

    def _show_sheet(self, number: int) -> None:
        if not self._models or self.table.model() is self._models[number]:
            return
        grid = self._model.grid
        self.table.setModel(self._model)
        self.table.selectionModel().currentChanged.connect(self._show_cell)
        for x, width in enumerate(grid.widths):
            self.table.setColumnWidth(x, width)
        self.table.setVisible(bool(grid.rows or not grid.charts))
        self.charts.setVisible(bool(grid.charts))
        self.charts.show_pages(
            [CHART_SIZE] * grid.charts,
            lambda chart, width: self._pages.chart(self._path, grid.name, chart, width),
        )
        self._show_cell()

    def _show_cell(self) -> None:
        index = self.table.currentIndex()
        cell = self._model.cell(index) or Cell("")
        self._address.setText(f"{column_name(index.column())}{index.row() + 1}" * index.isValid())
        self.content.setText(visible((cell.formula or cell.value)[:1000].replace("\n", " ")))

    async def _copy(self) -> None:
        """Put the selection on the clipboard as a spreadsheet does: with tabs between cells."""
        if (selection := self.table.selectionModel().selection()).isEmpty():
            return
        chosen = selection.at(0)
        if chosen.height() > _MOST_COPIED:
            raise Problem(f"At most {_MOST_COPIED:,} rows can be copied from here.")
        columns = range(chosen.left(), chosen.right() + 1)
        rows = await self._model.rows(chosen.top(), chosen.height())
        QApplication.clipboard().setText(await asyncio.to_thread(_tabbed, rows, columns))


def _tabbed(rows: Sequence[dict[int, Cell]], columns: range) -> str:
    lines = ([cells[x].text if x in cells else "" for x in columns] for cells in rows)
    csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n").writerows(lines)
    return text.getvalue().removesuffix("\n")


def _is_light_theme() -> bool:
    return theme.color("surface").lightness() > 128
