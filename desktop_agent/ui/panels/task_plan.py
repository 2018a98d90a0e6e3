"""The dialog that shows a goal's plan, to be edited before it runs."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.core.actions import Question
from desktop_agent.core.events import Event, TasksChanged
from desktop_agent.core.tasks import Task, TaskState
from desktop_agent.core.text import clip, counted
from desktop_agent.ui.approval.agent_prompt import AgentPrompt
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.approval.typing_guard import TypingGuard
from desktop_agent.ui.panels.task_dialog import TaskDialog
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    IconTile,
    Text,
    card,
    dialog_header,
    dialog_layout,
    fit_dialog,
    line_edit,
    stretch_row,
)

WIDTH = 680


class PlanDialog(AgentPrompt):
    """Answers the question whether to run a plan. Edits go straight into the task list."""

    def __init__(self, session: Session, question: Question, parent: QWidget) -> None:
        super().__init__(session.chat, question.id, parent)
        self.setWindowTitle("Plan")
        self._session = session
        self._question = question
        self._tasks = session.chat.conversation.tasks
        self.cards = {n: _TaskCard(n, self._edit, self._skip) for n in question.plan}
        self._title = Text(role="title")
        self.field = line_edit("What to change", "Or say what to change, then Enter")
        self.field.returnPressed.connect(self._ask_for_change)
        self.run = Button(
            question.choices[0], partial(self._answer, question.choices[0]), "primary"
        )
        later = Button("Not now", self.reject, "quiet")
        later.setToolTip("Keep it in the task list (Esc)")
        self._refresh()  # first, since a layout that is not shown keeps the sizes it began with
        area = ReviewArea(list(self.cards.values()))
        area.setAccessibleName("The plan")
        subtitle = Text(
            "Nothing has been changed yet. You are still asked before any change.", "muted"
        )
        head = dialog_header(IconTile("list-checks"), self._title, subtitle)
        self.setLayout(dialog_layout(head, area, later, self.field, self.run))
        fit_dialog(self, WIDTH, min(area.height_at(WIDTH - 40) + 160, 700))
        typing = TypingGuard(self)
        typing.approved.connect(self._submit)
        (area if typing.interrupted else self.field).setFocus()

    def reject(self) -> None:
        self._answer("")

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TasksChanged):
            self._refresh()
        super()._on_event(event)

    def _refresh(self) -> None:
        tasks = [task for task in self._tasks if task.number in self.cards]
        for task in tasks:
            self.cards[task.number].show_task(task)
        count = sum(not task.finished for task in tasks)
        self._title.show_text(f"A plan of {counted(count, 'task')}")
        self.run.setEnabled(bool(count))

    def _edit(self, number: int) -> None:
        TaskDialog(self._session.app, self._chat, number, self).open()

    def _skip(self, number: int) -> None:
        state: TaskState = "waiting" if self._tasks[number].finished else "skipped"
        self._session.start(self._chat.edit_tasks(lambda tasks: tasks.mark(number, state)))

    def _ask_for_change(self) -> None:
        if text := self.field.text().strip():
            self._answer(text)

    def _submit(self) -> None:
        (self._ask_for_change if self.field.text().strip() else self.run.click)()

    def _answer(self, text: str) -> None:
        self._chat.answer(self._question.id, text)
        self.done(QDialog.DialogCode.Accepted if text else QDialog.DialogCode.Rejected)


class _TaskCard(QWidget):
    def __init__(
        self, number: int, edit: Callable[[int], None], skip: Callable[[int], None]
    ) -> None:
        super().__init__()
        self._title, self._detail, self._facts = Text(role="strong"), Text(), Text(role="hint")
        self._edit = Button("Edit", partial(edit, number), "quiet", "pencil")
        self._edit.setAccessibleName(f"Edit task {number}")
        self._skip = Button("Skip", partial(skip, number), "quiet", "skip-forward")
        head = stretch_row(None, self._title, self._edit, self._skip)
        self.setLayout(column(card(head, self._detail, self._facts, spacing=2)))

    def show_task(self, task: Task) -> None:
        facts = (
            f"After {', '.join(map(str, task.after))}" * bool(task.after),
            f"Changes {clip(', '.join(task.files), 200)}" * bool(task.files),
            task.agent,
            task.model,
        )
        verb = "Include" if task.finished else "Skip"
        self._title.show_text(f"{task.number}. {clip(task.title, 400)}")
        self._detail.show_text("" if task.finished else clip(task.detail, 2000))
        self._facts.show_text("Skipped" if task.finished else " · ".join(filter(None, facts)))
        self._edit.setEnabled(not task.finished)
        self._skip.setText(f" {verb}")
        self._skip.setAccessibleName(f"{verb} task {task.number}")
