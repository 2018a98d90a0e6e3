"""The right side of the Scheduled view: one schedule or one run, and what can be done with it."""

import asyncio
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from desktop_agent.core.text import strip_markdown
from desktop_agent.schedules import wording
from desktop_agent.schedules.records import Run, Schedule
from desktop_agent.schedules.triggers import Arrival
from desktop_agent.ui.background import spawn
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import TWO_LINES, Row
from desktop_agent.ui.widgets.basic import Item, column, row
from desktop_agent.ui.widgets.confirm import confirm
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    card,
    panel,
    replace_widgets,
    scroll_area,
)


class SchedulePane(QWidget):
    conversation_wanted = Signal(str)
    edit_wanted = Signal(object)  # a schedule

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._scheduler = session.app.scheduler
        self._book = self._scheduler.book
        self._shown: object = None
        self.problem = Banner()
        self._content = column()
        scrolled = scroll_area(self._content, "Details")
        scrolled.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(scrolled, self.problem, margins=(22, 18, 18, 16)))

    def show_run(self, run: Run) -> None:
        if self._is_shown(run):
            return
        heading, text = wording.news(run)
        opening = partial(self.conversation_wanted.emit, run.conversation)
        buttons = [Button(wording.verb(run), opening, "primary")] if run.conversation else []
        buttons.append(
            Button(wording.dismissal(run), partial(self._change, self._book.dismiss, run.id))
        )
        about = wording.WAITING * (run.state == "waiting")
        self._fill(
            Text(heading, "title"),
            Text(wording.moment(run.started or run.due).capitalize(), "muted"),
            card(_selectable(strip_markdown(text) or "It said nothing.")),
            Text(about, "muted"),
            row(*buttons, None, spacing=8),
        )

    async def show_schedule(self, schedule: Schedule) -> None:
        runs = await asyncio.to_thread(self._book.runs_of, schedule.id)
        terms = await asyncio.to_thread(wording.terms, schedule)
        trouble = wording.trouble(schedule, self._scheduler.outlook)
        if self._is_shown((schedule, runs, terms, trouble)):
            return
        facts = QGridLayout()
        facts.setHorizontalSpacing(16)
        facts.setColumnStretch(1, 1)
        for line, (name, value) in enumerate(terms):
            facts.addWidget(Text(name, "muted", wrap=False), line, 0, Qt.AlignmentFlag.AlignTop)
            facts.addWidget(_selectable(value), line, 1)
        whole = wording.title(schedule) != schedule.text
        self._fill(
            Text(wording.title(schedule), "title"),
            _selectable(schedule.text * whole),
            Banner(trouble, "warning" if schedule.failures or not schedule.paused else "info"),
            card(facts),
            row(*self._buttons(schedule), spacing=8),
            Text("Recent runs" * bool(runs), "strong"),
            *([self._runs(runs)] if runs else []),
        )

    def _buttons(self, schedule: Schedule) -> list[Item]:
        def changing(words: str, operation: Callable[[str], None], picture: str) -> Button:
            return Button(words, partial(self._change, operation, schedule.id), "", picture)

        book, timed = self._book, not isinstance(schedule.trigger, Arrival)
        return [
            *([changing("Run now", book.run_now, "play")] if timed else []),
            changing("Resume", book.resume, "refresh")
            if schedule.paused
            else changing("Pause", book.pause, "pause"),
            Button("Edit", partial(self.edit_wanted.emit, schedule), "", "pencil"),
            None,
            Button("Remove", lambda: spawn(self, self._remove(schedule)), "quiet", "trash"),
        ]

    def _runs(self, runs: list[Run]) -> ActionList:
        def described(run: Run) -> Row:
            note = strip_markdown(run.note)
            return Row(run.conversation, wording.past_run(run), note, *wording.look_of(run))

        listed = ActionList("Recent runs", TWO_LINES, max_rows=len(runs))
        listed.show_rows([described(run) for run in runs])
        listed.triggered.connect(lambda _, id: self.conversation_wanted.emit(id) if id else None)
        return listed

    def _is_shown(self, content: object) -> bool:
        before, self._shown = self._shown, content
        return before == content

    def _fill(self, *parts: Item) -> None:
        self.problem.show_text("")
        replace_widgets(self._content, panel(column(*parts, None, spacing=12)))

    def _change(self, operation: Callable[[str], None], id: str) -> None:
        changing = self._scheduler.change(operation, id)
        spawn(self, changing, lambda problem: self.problem.show_text(str(problem), "danger"))

    async def _remove(self, schedule: Schedule) -> None:
        if await confirm(self, *wording.REMOVING, "Remove", wording.title(schedule)):
            self._change(self._book.remove, schedule.id)


def _selectable(text: str) -> Text:
    made = Text(text)
    made.selectable()
    return made
