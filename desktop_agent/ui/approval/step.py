"""One step of a plan: its reason, and folded beneath that its code and what it does."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QWidget

from desktop_agent.app.approvals import step_wording
from desktop_agent.app.approvals.wording import is_prose
from desktop_agent.core.actions import Action, Command
from desktop_agent.system.platform import host
from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.approval.diff_pages import DiffPages
from desktop_agent.ui.widgets.basic import IconLabel, column, row, set_style_property
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    Text,
    panel,
    replace_widgets,
    scroll_into_view,
    stretch_row,
)
from desktop_agent.ui.widgets.icons import icon

_DIFF_HEIGHT = 240


class StepCard(QFrame):
    """The card of one step. `number` is its place in the plan, or 0 if it is alone."""

    edited = Signal(str)
    skip_toggled = Signal(bool)
    unfold_wanted = Signal()

    def __init__(self, action: Action, proposed: str, number: int) -> None:
        super().__init__()
        self.action = action  # as last shown
        self.skipped = False
        self._proposed = self._before_edit = proposed
        noun = "command" if action.command else "step"
        self._name = f"{noun} {number}" if number else noun
        self.source = CommandText(
            self._text,
            self._name.capitalize(),
            host.shell.name.lower() * bool(action.command),
            prose=is_prose(action),
        )
        self.source.textChanged.connect(self._typed)
        self.source.installEventFilter(self)
        self._edit = Button("Edit", self._toggle_edit, "quiet")
        self._skip = Button("Skip", lambda: self.skip_toggled.emit(not self.skipped), "quiet")
        self.stops = (self._edit, self._skip)  # its tab stops
        self._state = Text(role="badge", wrap=False)
        self._facts = column(spacing=6)
        self._body = panel(column(self.source, self._facts, spacing=8, margins=(0, 0, 0, 6)))
        self._body.hide()
        self._explained: Action | None = None  # which `_facts` describes

        self._title = Text(role="strong")
        place = Text(str(number or ""), "number", wrap=False)
        place.setAlignment(Qt.AlignmentFlag.AlignCenter)
        place.setFixedSize(22, 22)
        head = stretch_row(place, self._title, row(self._state, *self.stops, spacing=2))
        head.setSpacing(8)
        head.setAlignment(self._state, Qt.AlignmentFlag.AlignVCenter)
        self._state.setFixedHeight(20)
        self.setProperty("role", "card")
        self.setLayout(column(head, self._body, None, spacing=6, margins=(12, 5, 8, 0)))
        self._edit.setVisible(bool(action.command))
        self._skip.setVisible(bool(number))
        self.source.setVisible(bool(self._text))
        self._relabel()

    def show_code(self, shown: bool) -> None:
        self._body.setVisible(shown)
        self._explain()

    def show_step(self, action: Action, *, skipped: bool) -> None:
        """Show the step as the approval now has it."""
        if (action, skipped) == (self.action, self.skipped):
            return
        toggled, self.action, self.skipped = skipped != self.skipped, action, skipped
        if toggled or self._text != self.source.text:
            with QSignalBlocker(self.source):
                self.source.show_text(self._text)
            self._body.setEnabled(not skipped)
            self._edit.setEnabled(not skipped)
            set_style_property(self, "skipped", skipped)
        self._explain()
        self._relabel()

    @property
    def _text(self) -> str:
        return self.action.command.text if self.action.command else self.action.detail

    @property
    def _runs(self) -> bool:
        return not self.skipped and not (self.action.command and not self._text.strip())

    def _explain(self) -> None:
        """Fill in what lies under the text. That waits until it is unfolded."""
        action = self.action if self._runs and not self._body.isHidden() else None
        if action is self._explained:
            return
        self._explained, parts = action, list[QWidget]()
        if action and action.command:
            parts += _facts(action.command)
        elif action and action.diff:
            parts.append(diff := DiffPages(action.diff))
            diff.setFixedHeight(min(18 * action.diff.count("\n") + 30, _DIFF_HEIGHT))
        replace_widgets(self._facts, *parts)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if escape and event.type() == QEvent.Type.KeyPress and not self.source.isReadOnly():
            self._end_edit(self._before_edit)
            return True
        return False

    def _toggle_edit(self) -> None:
        if self.source.isReadOnly():
            self._before_edit = self._text
            self.unfold_wanted.emit()
            self.source.edit()
            scroll_into_view(self.source)
            self._relabel()
        else:
            self._end_edit(self._text)

    def _end_edit(self, text: str) -> None:
        self._edit.setFocus()
        self.source.show_text(text)
        self._relabel()

    def _typed(self) -> None:
        if self.action.command and self.source.text != self._text:
            self.edited.emit(self.source.text)

    def _relabel(self) -> None:
        edited = bool(self.action.command) and self._text != self._proposed
        self._title.show_text(step_wording.title(self.action))
        self._state.show_text(step_wording.state(runs=self._runs, edited=edited))
        for button, text, picture in (
            (self._edit, *(("Edit", "pencil") if self.source.isReadOnly() else ("Done", "check"))),
            (self._skip, *(("Include", "plus") if self.skipped else ("Skip", "skip-forward"))),
        ):
            button.setText(f" {text}")
            button.setIcon(icon(picture, "muted"))
            button.setAccessibleName(f"{text} {self._name}")


def _facts(command: Command) -> Iterator[QWidget]:
    yield Text(step_wording.summary(command))
    for picture, color, word, detail in step_wording.facts(command):
        glyph, label = IconLabel(picture, color, 14, 16), Text(word, "fact", wrap=False)
        label.setProperty("tone", color)
        label.setFixedWidth(68)
        line = row(glyph, label, Text(detail, "detail"))
        line.setStretch(2, 1)
        for part in (glyph, label):
            line.setAlignment(part, Qt.AlignmentFlag.AlignTop)
        yield panel(line)
