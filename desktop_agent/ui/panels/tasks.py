"""The task panel, which both the person and the agent edit."""

from functools import partial

from PySide6.QtWidgets import QLineEdit, QProgressBar

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.ui.panels.section import Section
from desktop_agent.ui.panels.task_rows import task_row
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_row import ONE_LINE, TWO_LINES, Row
from desktop_agent.ui.widgets.basic import Debounce, button, icon_button, row
from desktop_agent.ui.widgets.icons import icon


class TaskPanel(Section):
    def __init__(self, session: Session) -> None:
        super().__init__("Tasks", max_rows=20)
        self._session = session
        self._cached_rows: dict[int, tuple[Task, bool, Row]] = {}  # by number: what each row shows
        self.field = QLineEdit(placeholderText="Add a task", maxLength=2000)
        self.field.setObjectName("task")
        self.field.setAccessibleName("Add a task")
        self.field.addAction(icon("plus", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        details = icon_button("square-pen", "Add a task with details", lambda: self._edit(None))
        self._run = button("Run", self.run, "soft")
        self._run.setIcon(icon("play", "accent"))
        self._run.setToolTip("Have agents do the tasks that are waiting (Ctrl+R)")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setObjectName("tally")
        self._bar.setAccessibleName("Tasks finished")
        self.top.addWidget(self._run)
        self.body.insertWidget(1, self._bar)
        self.body.addLayout(row(self.field, details, spacing=2))
        # A run changes tasks in bursts.
        self._soon = Debounce(self, 30, self._refresh)
        self.field.returnPressed.connect(self._add)
        self.list.triggered.connect(self._use)
        session.switched.connect(self._refresh)
        session.changed.connect(self._changed)

    @property
    def _tasks(self) -> Tasks:
        return self._session.chat.conversation.tasks

    def run(self) -> None:
        _run(self._session.chat)

    def _changed(self, part: str) -> None:
        if part in ("tasks", "turn"):
            self._soon.ensure_started()

    def _refresh(self) -> None:
        tasks, before, self._cached_rows = self._tasks, self._cached_rows, {}
        blocked = tasks.blocked()
        for task in tasks:
            stuck, made = task.number in blocked, before.get(task.number)
            if not (made and made[0] is task and made[1] == stuck):
                made = task, stuck, task_row(task, blocked=stuck)
            self._cached_rows[task.number] = made
        rows = [made[2] for made in self._cached_rows.values()]
        self.list.row_height = TWO_LINES if any(each.detail for each in rows) else ONE_LINE
        self.list.show_rows(rows)
        finished = sum(task.finished for task in tasks)
        self.summary.setText(f"{finished:,} of {len(rows):,}" if rows else "")
        self._bar.setRange(0, max(len(rows), 1))
        self._bar.setValue(finished)
        self._bar.setVisible(bool(rows))
        verb = "Resume" if any(task.state == "interrupted" for task in tasks) else "Run"
        self._run.setText(f" {verb}")
        self._run.setAccessibleName(f"{verb} the tasks")
        self._run.setVisible(not self._session.chat.busy and bool(tasks.ready()))

    def _add(self) -> None:
        async def add(chat: Chat, title: str) -> None:
            try:
                await chat.edit_tasks(lambda tasks: tasks.add(title))
            except Problem:
                self.field.setText(title)
                raise
            self._refresh()
            self.list.scrollToBottom()

        if self.field.text().strip():
            self._session.start(add(self._session.chat, self.field.text()))
            self.field.clear()

    def _use(self, action: str, number: int) -> None:
        with self._session.showing_errors():
            match action:
                case "open" | "edit":
                    self._edit(number)
                case "replan":
                    self._session.chat.send(f"/replan {number}")
                case "exchange":
                    from desktop_agent.ui.chat.transcript_dialog import TranscriptDialog

                    stored = self._tasks[number].conversation
                    TranscriptDialog(self._session.app, stored, self.window()).open()
                case _:
                    self._session.start(self._change(self._session.chat, action, number))

    async def _change(self, chat: Chat, action: str, number: int) -> None:
        await chat.edit_tasks(partial(_apply, action, number))
        if action == "retry":
            _run(chat)  # which may no longer be the one on screen
        self._refresh()
        if action in ("up", "down"):
            self.list.scrollTo(self.list.currentIndex())

    def _edit(self, number: int | None) -> None:
        from desktop_agent.ui.panels.task_dialog import TaskDialog

        TaskDialog(self._session.app, self._session.chat, number, self.window()).open()


def _run(chat: Chat) -> None:
    tasks = chat.conversation.tasks
    # A run that is under way takes up whatever becomes ready.
    if tasks.ready() and not any(task.state == "running" for task in tasks):
        chat.send("/run")


def _apply(action: str, number: int, tasks: Tasks) -> None:
    """Do what a row's button stands for."""
    if number not in tasks:  # an earlier click has deleted it
        return
    task = tasks[number]
    match action:
        case "tick":
            tasks.mark(number, "waiting" if task.finished else "done")
        case "skip":
            tasks.mark(number, "skipped")
        case "retry":
            tasks.mark(number, "waiting")
        case "delete":
            tasks.delete(number)
        case "up" | "down":
            tasks.move(number, list(tasks).index(task) + (1 if action == "down" else -1))
