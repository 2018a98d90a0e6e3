"""Lays out the detail text of an action, leaving none of it out."""

import re
from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import Text, card, panel

_FACTS = re.compile(r"(?:[A-Z][a-z]{1,11}: [^\n]*(?:\n|\Z)){2,8}(?:\n|\Z)")
_HEADING = re.compile(r"(?:\A|\n\n)── ([^\n]{1,80}) ──\n")


def detail_widgets(text: str, *, prose: bool = False) -> list[QWidget]:
    """Opening lines like a mail's headers become a table; `── Name ──` starts a titled part."""
    if not (head := _FACTS.match(text)):
        return [CommandText(text, "Details", prose=prose)] if text else []
    lines = [line.split(": ", 1) for line in head[0].split("\n") if line]
    if len(known := dict(lines)) < len(lines):
        return [CommandText(text, "Details")]
    rest = text[head.end() :]
    first, *parts = _HEADING.split(rest)
    names = parts[::2]
    # A heading within a text, or a second of one name, is only part of that text.
    if first or len(set(names)) < len(names):
        return [facts_table(known), CommandText(rest, "Details", prose=prose)]
    return [facts_table(known), *map(titled_text, names, parts[1::2])]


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
