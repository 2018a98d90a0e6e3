"""The boxes with which a yes grants more, and the terms of what it would grant."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from desktop_agent.app.approvals.choices import (
    FINISH,
    Choice,
    choices,
    is_open,
    takes_place_of,
)
from desktop_agent.core.actions import Approval
from desktop_agent.core.text import clip
from desktop_agent.ui.widgets.basic import column, escape_mnemonic, plain_tooltip
from desktop_agent.ui.widgets.dialog_parts import Text, set_visible


class ChoiceBoxes(QWidget):
    def __init__(self, approval: Approval) -> None:
        super().__init__()
        self._choices = choices(approval)
        self._terms = Text(role="hint")
        self.boxes: dict[str, QCheckBox] = {}  # by key
        grid = QGridLayout()
        grid.setHorizontalSpacing(20)
        grid.setColumnStretch(2, 1)
        for at, choice in enumerate(one for one in self._choices if one.key != FINISH):
            box = self.boxes[choice.key] = QCheckBox(escape_mnemonic(clip(choice.label, 100)))
            box.setToolTip(plain_tooltip(choice.terms))
            box.toggled.connect(partial(self._toggled, choice))
            grid.addWidget(box, *divmod(at, 2))
        self.setLayout(column(*[grid] * bool(self.boxes), self._terms, spacing=6))
        set_visible(self, bool(self._choices))

    @property
    def ticked(self) -> list[str]:
        return [key for key, box in self.boxes.items() if box.isChecked()]

    def show_approval(self, approval: Approval, named: str) -> None:
        """`named` is the folder that the dialog's head shows."""
        self._choices = [one for one in choices(approval, named) if is_open(approval, one)]
        for key, box in self.boxes.items():
            box.setEnabled(any(choice.key == key for choice in self._choices))
            box.setChecked(box.isChecked() and box.isEnabled())
        self._show_terms()

    def _toggled(self, choice: Choice, ticked: bool) -> None:
        for other in self._choices:
            if ticked and choice.always and other.always and other.key != choice.key:
                self.boxes[other.key].setChecked(False)
        self._show_terms()

    def _show_terms(self) -> None:
        keys = {*self.ticked, FINISH}
        keys -= {takes_place_of(one) for one in self._choices if one.key in keys}
        self._terms.show_text(" ".join(one.terms for one in self._choices if one.key in keys))
