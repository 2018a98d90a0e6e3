"""The task list, which the person and the agent both keep."""

from PySide6.QtWidgets import QLineEdit

from desktop_agent.core.tasks import Task
from desktop_agent.ui.icons import icon
from desktop_agent.ui.panels.row import Act, Row
from desktop_agent.ui.panels.section import Section
from desktop_agent.ui.session import Session

_ACTS = (Act("delete", "Delete", "trash"),)


class TaskPanel(Section):
    def __init__(self, session: Session) -> None:
        super().__init__("Tasks", most=20)
        self._session = session
        self.field = QLineEdit(placeholderText="Add a task", maxLength=2000)
        self.field.setObjectName("task")
        self.field.setAccessibleName("Add a task")
        self.field.addAction(icon("plus", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.body.addWidget(self.field)
        self.field.returnPressed.connect(self._add)
        self.list.used.connect(self._use)
        session.follow(self._refresh, "tasks")

    def _refresh(self) -> None:
        rows = [_row(task) for task in self._session.chat.conversation.tasks]
        self.list.show_rows(rows)
        self.summary.setText(f"{sum(row.done for row in rows):,} of {len(rows):,}" if rows else "")

    def _add(self) -> None:
        if self.field.text().strip():
            self._session.chat.conversation.tasks.add(self.field.text())
            self.field.clear()
            self.list.scrollToBottom()

    def _use(self, act: str, number: int) -> None:
        tasks = self._session.chat.conversation.tasks
        if act == "delete":
            tasks.delete(number)
        else:
            done = any(task.number == number and task.state == "done" for task in tasks)
            tasks.mark(number, "waiting" if done else "done")


def _row(task: Task) -> Row:
    done = task.state == "done"
    glyph, color = ("circle-check", "success") if done else ("circle", "muted")
    return Row(task.number, task.title, "", glyph, color, state=task.state, acts=_ACTS, done=done)
