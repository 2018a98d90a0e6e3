"""The Scheduled view: the inbox and the schedules, beside the details of one of them."""

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.core.errors import Problem
from desktop_agent.schedules import login, wording
from desktop_agent.schedules.due import Outlook
from desktop_agent.schedules.records import Run, Schedule
from desktop_agent.schedules.triggers import computer_zone
from desktop_agent.ui.background import spawn
from desktop_agent.ui.schedules.form import ScheduleForm
from desktop_agent.ui.schedules.pane import SchedulePane
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import TWO_LINES, Row
from desktop_agent.ui.widgets.basic import IconLabel, column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    apply_dialog_style,
    fit_dialog,
    panel,
    stretch_row,
)
from desktop_agent.ui.widgets.dimmer import Dimmer
from desktop_agent.ui.widgets.forms import Switch


class ScheduledDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        self.setWindowTitle("Scheduled")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session = session
        self._entries: dict[str, Run | Schedule] = {}  # by the key of their row
        self._wanted = ""  # a row to choose once it is there
        self._loading: asyncio.Task[None] | None = None
        self._choosing: asyncio.Task[None] | None = None
        self.list = ActionList("Inbox and schedules", TWO_LINES)
        self.pane = SchedulePane(session)
        self.at_login = Switch("Start at login")
        self._problem = Banner()
        self._lay_out()

        self.list.triggered.connect(lambda _, key: self._choose(key))
        self.list.selectionModel().currentChanged.connect(self._moved)
        self.pane.conversation_wanted.connect(self._open_conversation)
        self.pane.edit_wanted.connect(self.edit)
        self.at_login.clicked.connect(lambda on: spawn(self, self._login(on), self._failed))
        session.changed.connect(self._on_changed)
        Dimmer(self)
        fit_dialog(self, 960, 640)
        spawn(self, self._login(None), self._failed)
        self._on_changed("schedules")

    def edit(self, schedule: Schedule | None = None) -> None:
        def saved(id: str) -> None:
            self._wanted = f"schedule {id}"
            self._on_changed("schedules")

        ScheduleForm(self._session, schedule, self, saved).open()

    def _lay_out(self) -> None:
        head = row(Text("Scheduled", "title"), None, Button("New", self.edit, "primary", "plus"))
        head.setContentsMargins(6, 0, 0, 0)
        about = Text("Schedules run while the app is open or in the tray.", "hint")
        words = column(Text("Start at login", "strong"), about, spacing=1, margins=(6, 4, 0, 6))
        foot = (self._problem, stretch_row(None, words, self.at_login))
        done = row(Button("Done", self.accept), None)
        side = panel(column(head, self.list, *foot, done, margins=(10, 16, 10, 14)), "side")
        side.setMaximumWidth(360)
        texts = Text(wording.EMPTY[0], "heading"), Text(wording.EMPTY[1], "muted")
        for text in texts:
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        glyph = row(None, IconLabel("calendar-clock", "faint", 32), None)
        self._placeholder = panel(column(None, glyph, *texts, None, margins=(60, 0, 60, 30)))
        self._placeholder.hide()
        whole = row(side, self._placeholder, self.pane, spacing=0)
        for number, share in enumerate((3, 5, 5)):
            whole.setStretch(number, share)
        self.setLayout(whole)

    def _on_changed(self, part: str) -> None:
        if part == "schedules":
            if self._loading:
                self._loading.cancel()
            self._loading = spawn(self, self._load(), self._failed)

    async def _load(self) -> None:
        outlook = self._session.app.scheduler.outlook
        rows = await asyncio.to_thread(_rows, outlook)
        self._entries = {f"run {run.id}": run for run in outlook.inbox}
        self._entries |= {f"schedule {each.id}": each for each in outlook.schedules}
        keys = (self._wanted, self.list.chosen, *self._entries)
        chosen = next((key for key in keys if key in self._entries), "")
        self._wanted = "" if chosen == self._wanted else self._wanted
        self.list.show_rows(rows)
        self._placeholder.setVisible(not chosen)
        self.pane.setVisible(bool(chosen))
        self._choose(chosen)

    def _moved(self) -> None:
        if (current := self.list.current) and current.key != self.list.chosen:
            self._choose(current.key)

    def _choose(self, key: str) -> None:
        if not (entry := self._entries.get(key)):
            return
        self.list.chosen = key
        self.list.go_to([row.key for row in self.list.rows].index(key))
        self.list.viewport().update()
        if self._choosing:
            self._choosing.cancel()
        if isinstance(entry, Run):
            self.pane.show_run(entry)
        else:
            self._choosing = spawn(self, self.pane.show_schedule(entry), self._failed)

    def _open_conversation(self, id: str) -> None:
        self.accept()
        self._session.open(id)

    async def _login(self, wanted: bool | None) -> None:
        try:
            if wanted is not None:
                await asyncio.to_thread(login.set_enabled, wanted)
        finally:
            self.at_login.setChecked(await asyncio.to_thread(login.is_enabled))

    def _failed(self, problem: Problem) -> None:
        self._problem.show_text(str(problem), "danger")


def _rows(outlook: Outlook) -> list[Row]:
    zone, rows = computer_zone(), [Row(None, "Inbox")] if outlook.inbox else []
    for run in outlook.inbox:
        detail = f"{wording.state(run)} · {wording.moment(run.started or run.due)}"
        rows.append(
            Row(f"run {run.id}", wording.title(run.schedule), detail, *wording.look_of(run))
        )
    rows += [Row(None, "Schedules")] if outlook.inbox and outlook.schedules else []
    for each in outlook.schedules:
        troubled = wording.trouble(each, outlook) and (each.failures or not each.paused)
        rows.append(
            Row(
                f"schedule {each.id}",
                wording.title(each),
                wording.status(each, outlook, zone),
                wording.icon(each),
                "warning" if troubled else "muted",
                tip=wording.when(each, zone),
            )
        )
    return rows
