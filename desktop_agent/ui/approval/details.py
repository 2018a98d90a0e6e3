"""Lays out the detail text of an action, leaving none of it out."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from desktop_agent.app.approvals.details import split_details
from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import Text, card, panel


def detail_widgets(text: str, *, prose: bool = False) -> list[QWidget]:
    facts, texts = split_details(text)
    table = [facts_table(facts)] if facts else []
    return table + [
        titled_text(name, part) if name else CommandText(part, "Details", prose=prose)
        for name, part in texts.items()
    ]


def facts_table(known: Mapping[str, str]) -> QWidget:
    lines = []
    for name, value in known.items():
        if value:
            label, text = Text(name, "muted", wrap=False), Text(value)
            label.setFixedWidth(80)
            lines.append(line := row(label, text))
            line.setStretch(1, 1)
            line.setAlignment(label, Qt.AlignmentFlag.AlignTop)
    return panel(column(card(*lines, spacing=6), None))


def titled_text(name: str, text: str) -> QWidget:
    code = name.endswith(".py") or name == "Tests"
    source = CommandText(text, name, "python" if code else "")
    return panel(column(Text(name, "strong"), source, margins=(0, 4, 0, 0)))
