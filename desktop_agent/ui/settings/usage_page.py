"""The settings page that shows tokens and cost, by month and model."""

from itertools import groupby

from PySide6.QtCore import QDate, Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from desktop_agent.app.app import App
from desktop_agent.core.messages import Usage
from desktop_agent.core.text import counted, dollars
from desktop_agent.storage.spending import Spent
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import Page
from desktop_agent.ui.widgets.basic import column, row, short_count
from desktop_agent.ui.widgets.dialog_parts import Banner, Text, card, replace_widgets, separator

ABOUT = "As each server counted it, at list prices. Cached tokens are part of the input."
NONE = "Nothing yet. What each model reads, writes and costs will appear here."
_COLUMNS = ("Model", "Input", "Cached", "Output", "Cost")


class UsagePage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._months = column(spacing=14)
        problem = Banner()
        self.fill("Usage", problem, self._months, about=ABOUT)
        spawn(self, self._load(app), lambda why: problem.show_text(str(why), "danger"))

    async def _load(self, app: App) -> None:
        months = groupby(await app.spending(), lambda spent: spent.month)
        cards = [_month(month, list(spent)) for month, spent in months]
        replace_widgets(self._months, *cards or [card(Text(NONE, "muted"))])


def _month(month: str, spent: list[Spent]) -> QWidget:
    table = QGridLayout()
    table.setHorizontalSpacing(22)
    table.setVerticalSpacing(8)
    table.setColumnStretch(0, 1)
    _add_row(table, 0, _COLUMNS, "fact")
    for number, each in enumerate(sorted(spent, key=lambda each: -(each.usage.cost or 0)), 1):
        usage = each.usage
        tokens = map(short_count, (usage.input, usage.cached, usage.output))
        _add_row(table, number, (each.model, *tokens, dollars(usage.cost)))
    name = QDate.fromString(month, "yyyy-MM").toString("MMMM yyyy")
    total = Text(_total([each.usage for each in spent]), "strong", wrap=False)
    return card(row(Text(name, "heading", wrap=False), None, total), separator(), table)


def _add_row(table: QGridLayout, number: int, cells: tuple[str, ...], role: str = "") -> None:
    for place, cell in enumerate(cells):
        side = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag(0)
        table.addWidget(Text(cell, role, wrap=not place), number, place, side)


def _total(usages: list[Usage]) -> str:
    known = sum(usage.cost or 0 for usage in usages)
    unknown = sum(usage.cost is None for usage in usages)
    if unknown and known:
        return f"{dollars(known)}, and {counted(unknown, 'model')} of unknown cost"
    return dollars(None if unknown else known)
