"""One command of a plan: its reason, its text and what it does in plain words."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QWidget

from desktop_agent.core.actions import Action, Command
from desktop_agent.core.text import clip, visible
from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.widgets.basic import IconLabel, column, row, set_style_property
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    panel,
    replace_widgets,
    short_path,
    stretch_row,
)
from desktop_agent.ui.widgets.icons import icon

MOST_NAMED = 12
HIDDEN = "It holds invisible characters, spelled out below as ⟨U+…⟩."


class StepCard(QFrame):
    """The card of one command. `number` is its place in the plan, or 0 if it is alone."""

    edited = Signal(str)
    skip_toggled = Signal(bool)

    def __init__(self, action: Action, proposed: str, number: int) -> None:
        super().__init__()
        assert action.command
        self.command = action.command  # as last shown
        self.skipped = False
        self._proposed, self._before_edit = proposed, action.command.text
        self._name = f"command {number}" if number else "command"
        self.source = CommandText(action.command.text, self._name.capitalize(), "bash")
        self.source.textChanged.connect(self._typed)
        self.source.installEventFilter(self)
        self._edit = Button("Edit", self._toggle_edit, "quiet")
        self._skip = Button("Skip", lambda: self.skip_toggled.emit(not self.skipped), "quiet")
        self.stops = (self._edit, self._skip)  # its tab stops
        self._state = Text(role="badge", wrap=False)
        self._facts = column(spacing=6)
        self._warnings = column(spacing=6)  # above the text, which may be long
        self._caution = action.caution
        self._body = panel(column(self._warnings, self.source, self._facts, spacing=8))

        reason = Text(clip(action.title, 400) or "Command", "strong")
        place = Text(str(number or ""), "number", wrap=False)
        place.setAlignment(Qt.AlignmentFlag.AlignCenter)
        place.setFixedSize(22, 22)
        head = stretch_row(place, reason, row(self._state, self._edit, self._skip, spacing=2))
        head.setSpacing(8)
        head.setAlignment(self._state, Qt.AlignmentFlag.AlignVCenter)
        self._state.setFixedHeight(20)
        self.setProperty("role", "card")
        self.setLayout(column(head, self._body, None, spacing=6, margins=(14, 8, 14, 12)))
        self._skip.setVisible(bool(number))
        self._explain()
        self._relabel()

    def show_command(self, command: Command, *, skipped: bool) -> None:
        """Show the command as the approval now has it."""
        if (command, skipped) == (self.command, self.skipped):
            return
        toggled, self.command, self.skipped = skipped != self.skipped, command, skipped
        if toggled or command.text != self.source.text:
            with QSignalBlocker(self.source):
                self.source.show_text(command.text)
            self._body.setEnabled(not skipped)
            self._edit.setEnabled(not skipped)
            set_style_property(self, "skipped", skipped)
        self._explain()
        self._relabel()

    @property
    def _runs(self) -> bool:
        return not self.skipped and bool(self.command.text.strip())

    def _explain(self) -> None:
        if not self._runs:
            replace_widgets(self._warnings)
            replace_widgets(self._facts)
            return
        command = self.command
        dangers = command.explanation.dangers
        hides = not dangers and visible(command.text) != command.text
        cautions = filter(None, (self._caution, HIDDEN * hides))
        notices = (Banner(f"Danger: {danger}", "danger") for danger in dangers)
        replace_widgets(self._warnings, *notices, *map(Banner, cautions))
        replace_widgets(self._facts, *_facts(command))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if escape and event.type() == QEvent.Type.KeyPress and not self.source.isReadOnly():
            self._end_edit(self._before_edit)
            return True
        return False

    def _toggle_edit(self) -> None:
        if self.source.isReadOnly():
            self._before_edit = self.command.text
            self.source.edit()
            self._relabel()
        else:
            self._end_edit(self.command.text)

    def _end_edit(self, text: str) -> None:
        self._edit.setFocus()
        self.source.show_text(text)
        self._relabel()

    def _typed(self) -> None:
        if self.source.text != self.command.text:
            self.edited.emit(self.source.text)

    def _relabel(self) -> None:
        edited = self.command.text != self._proposed
        self._state.show_text("Edited" * edited if self._runs else "Skipped")
        for button, text, picture in (
            (self._edit, *(("Edit", "pencil") if self.source.isReadOnly() else ("Done", "check"))),
            (self._skip, *(("Include", "plus") if self.skipped else ("Skip", "skip-forward"))),
        ):
            button.setText(f" {text}")
            button.setIcon(icon(picture, "muted"))
            button.setAccessibleName(f"{text} {self._name}")


def _facts(command: Command) -> Iterator[QWidget]:
    facts = command.explanation
    moves = set(facts.moves)
    yield Text(clip(_with_tilde(" ".join(facts.summary)), 1_500))
    for picture, color, word, detail in (
        ("trash", "danger", "Deletes", _path_list([p for p in facts.deletes if p not in moves])),
        ("key", "danger", "Secrets", _path_list(facts.secrets)),
        ("lock", "danger", "Privilege", "Acts as administrator" * facts.privilege),
        ("globe", "warning", "Network", "Can send and receive data" * facts.network),
        ("folder-output", "warning", "Elsewhere", _path_list(_outermost(facts.outside))),
        ("arrow-right", "muted", "Moves", _path_list(facts.moves)),
        ("pencil", "muted", "Writes", _path_list(facts.writes)),
        ("eye", "muted", "Reads", _path_list(facts.reads)),
        ("shield-check", "success", "Read-only", "Changes nothing" * facts.read_only),
        ("folder", "muted", "Runs in", short_path(command.folder)),
    ):
        if detail:
            glyph, label = IconLabel(picture, color, 14, 16), Text(word, "fact", wrap=False)
            label.setProperty("tone", color)
            label.setFixedWidth(68)
            line = row(glyph, label, Text(detail, "detail"))
            line.setStretch(2, 1)
            for part in (glyph, label):
                line.setAlignment(part, Qt.AlignmentFlag.AlignTop)
            yield panel(line)


def _path_list(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - MOST_NAMED:,} more" if len(paths) > MOST_NAMED else ""
    named = ("the workspace" if p == "." else _with_tilde(p) for p in paths[:MOST_NAMED])
    return ", ".join(named) + more


def _outermost(paths: Sequence[str]) -> list[str]:
    """Without those that lie in one of the others."""
    named = set(paths)
    return [path for path in paths if named.isdisjoint(map(str, PurePosixPath(path).parents))]


def _with_tilde(text: str) -> str:
    return re.sub(rf"(?<!\S){re.escape(Path.home().as_posix())}(?=/)", "~", text)
