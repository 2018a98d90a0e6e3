"""The dialog that adds or edits a schedule. Saving it is the approval of what it shows."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox, QWidget

from desktop_agent.core.errors import Problem
from desktop_agent.schedules import wording
from desktop_agent.schedules.book import MOST_STEPS, STEPS
from desktop_agent.schedules.records import Schedule
from desktop_agent.ui.background import spawn
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets import file_dialogs
from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import Row, RowAction
from desktop_agent.ui.widgets.basic import Debounce, column, row
from desktop_agent.ui.widgets.dialog_parts import Button, Text, fit_dialog, line_edit, panel
from desktop_agent.ui.widgets.forms import (
    Dropdown,
    FormDialog,
    ModelDropdown,
    TextArea,
    labelled,
    side_by_side,
)

_REMOVE = (RowAction("delete", "Remove", "x"),)


class ScheduleForm(FormDialog):
    """Edits this schedule, or adds one if there is none. `saved` gets its id."""

    def __init__(
        self,
        session: Session,
        schedule: Schedule | None,
        parent: QWidget,
        saved: Callable[[str], None],
    ) -> None:
        super().__init__(
            parent, *(("Edit schedule", "Save") if schedule else ("New schedule", "Add"))
        )
        self._scheduler, self._before, self._saved = session.app.scheduler, schedule, saved
        self._base = session.chat.conversation.workspace.root
        self._checking: asyncio.Task[None] | None = None
        work = schedule if schedule and not schedule.is_reminder else None
        self._folders = [Path(folder) for folder in work.folders] if work else []
        self.kind = Dropdown("Kind", wording.KINDS, "reminder" if schedule and not work else "work")
        self.text = TextArea("What", schedule.text if schedule else "")
        self.when = line_edit("When", "every Monday at 9")
        self.when.setText(schedule.when if schedule else "")
        self.times = Text(wording.WHEN_HINT, "hint")
        self.folders = ActionList("Folders", max_rows=3)
        self._usual_folder = Text(role="muted")
        model = work.model if work else session.next_model
        self.model = ModelDropdown(session.app.models, "Choose a model", model)
        self.steps = QSpinBox(maximum=MOST_STEPS, value=work.steps if work else STEPS)
        self.steps.setAccessibleName("Steps")
        self.steps.setToolTip("Edits and commands that one run may take without asking")
        self.cost_cap = QDoubleSpinBox(maximum=10**6, prefix="$")
        self.cost_cap.setSpecialValueText("None")
        self.cost_cap.setAccessibleName("Cost cap")
        self.cost_cap.setValue(work.cost_cap if work else session.app.settings.now.cost_cap)
        add = Button("Add a folder…", lambda: spawn(self, self._choose_folder()), "", "folder")
        limits = side_by_side(
            labelled("Model", self.model),
            labelled("Steps without asking", self.steps),
            labelled("Cost cap for a run", self.cost_cap),
        )
        folders = labelled("Folders", self.folders, self._usual_folder, row(add, None))
        self._limits = panel(column(folders, limits, spacing=14))
        self.fill(
            "calendar-clock",
            wording.ABOUT_RUNS,
            labelled("What", self.kind, self.text),
            labelled("When", self.when, self.times),
            self._limits,
            None,
        )
        self.when.textChanged.connect(Debounce(self, 200, self._check).ensure_started)
        self.when.returnPressed.connect(self.submit)
        self.kind.currentIndexChanged.connect(self._show_kind)
        self.folders.triggered.connect(self._use_folder)
        self._show_kind()
        self._check()
        self.text.setFocus()
        fit_dialog(self, 660, 600)

    def add_folder(self, folder: Path) -> None:
        self._folders = list(dict.fromkeys((*self._folders, folder)))
        self._check()

    def save(self) -> Coroutine[Any, Any, None]:
        draft = self._drafting(self.text.toPlainText(), self.model.value)

        async def save() -> None:
            added = await self._scheduler.change(lambda: self._scheduler.book.add(draft()))
            self._saved(added.id)

        return save()

    def _drafting(self, text: str, model: str) -> Callable[[], Schedule]:
        """What makes a draft of the fields as they are now. That blocks."""
        book, before, when = self._scheduler.book, self._before, self.when.text().strip()
        kept = before if before and before.when == when else None  # "in an hour" has moved on
        make = partial(book.draft_reminder, kept or when, text, self._base)
        if self.kind.value == "work":
            make = partial(
                book.draft_work,
                *make.args,
                model=model,
                folders=tuple(self._folders),
                steps=self.steps.value(),
                cost_cap=self.cost_cap.value(),
            )
        return lambda: replace(make(), id=before.id) if before else make()

    def _show_kind(self) -> None:
        work = self.kind.value == "work"
        self._limits.setVisible(work)
        self.text.setPlaceholderText(
            "Summarise what is new in this folder" if work else "Call the dentist"
        )
        self._check()

    def _check(self) -> None:
        """Show when it would run, and in which folders."""
        draft, empty = self._drafting("…", "…"), not self.when.text().strip()

        async def check() -> None:
            folders = list(map(str, self._folders or [self._base]))
            try:
                made = await asyncio.to_thread(draft)
                terms = dict(await asyncio.to_thread(wording.terms, made))
                said = terms["When"] + (f". Next: {terms['Next']}" if "Next" in terms else "")
                folders = list(made.folders)
            except Problem as problem:
                said = wording.WHEN_HINT if empty else str(problem)
            self.times.show_text(said)
            self._show_folders(folders)

        if self._checking:
            self._checking.cancel()
        self._checking = spawn(self, check())

    def _show_folders(self, folders: list[str]) -> None:
        chosen = [str(folder) for folder in self._folders]
        self.folders.show_rows(
            [Row(name, wording.folder(name), glyph="folder", actions=_REMOVE) for name in chosen]
        )
        self.folders.setVisible(bool(chosen))
        others = ", ".join(wording.folder(name) for name in folders if name not in chosen)
        lead = "And the folder that it watches:" if chosen else "It works in"
        self._usual_folder.show_text(others and f"{lead} {others}")

    def _use_folder(self, action: str, name: str) -> None:
        if action == "delete":
            self._folders.remove(Path(name))
            self._check()

    async def _choose_folder(self) -> None:
        for folder in await file_dialogs.choose_folder(self, "Add a folder", self._base):
            self.add_folder(await asyncio.to_thread(Path(folder).resolve))
