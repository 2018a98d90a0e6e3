"""The dialog that adds or edits a task, and shows the result of its last run."""

from collections.abc import Coroutine
from typing import Any, get_args

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.tasks import Difficulty, Task
from desktop_agent.core.text import dollars, headline
from desktop_agent.ui.widgets.basic import IconLabel, row
from desktop_agent.ui.widgets.dialog_parts import Banner, Text, card, fit_dialog, line_edit
from desktop_agent.ui.widgets.forms import (
    Dropdown,
    FormDialog,
    ModelDropdown,
    TextArea,
    labelled,
    side_by_side,
)

MOST_NAMED = 5
RUNNING = "It is running. Changes count from its next attempt."
_STATE_ICONS = {"done": ("circle-check", "success"), "failed": ("circle-x", "danger")}


class TaskDialog(FormDialog):
    """Edits the task with this `number`, or adds one if that is None."""

    def __init__(
        self, app: App, chat: Chat, number: int | None, parent: QWidget | None = None
    ) -> None:
        self._chat = chat
        self._tasks, self._number = chat.conversation.tasks, number
        task = Task(0, "") if number is None else self._tasks[number]
        title, verb = ("New task", "Add") if number is None else (f"Task {number}", "Save")
        super().__init__(parent, title, verb)
        self.title = line_edit("Title", "What is to be done")
        self.title.setText(task.title)
        self.title.setCursorPosition(0)
        self.detail = TextArea("Detail", task.detail, "Anything that its agent needs to know")
        self.after = line_edit("After tasks", "Their numbers, such as 1, 3")
        self._earlier = Text(role="hint")
        self.after.textChanged.connect(self._name_earlier)
        self.after.setText(", ".join(map(str, task.after)))
        self._name_earlier()
        agents = {p.name: p.name.capitalize() for p in app.profiles.all()}
        self.agent = Dropdown("Agent", {"": "The usual"} | agents, task.agent)
        self.model = ModelDropdown(app.models, "The conversation's", task.model)
        levels = {level: level.capitalize() for level in get_args(Difficulty)}
        self.difficulty = Dropdown("Difficulty", levels, task.difficulty)
        self.difficulty.setToolTip("Auto gives a harder task to a stronger model")
        for line in (self.title, self.after):
            line.returnPressed.connect(self.submit)
        ran = bool(task.result or task.ran_on)
        self.fill(
            "list-checks",
            "An agent of its own does it, with the results of the tasks that it comes after.",
            Banner(RUNNING * (task.state == "running"), "info"),
            *([_outcome(task)] if ran else []),
            labelled("Title", self.title),
            labelled("Detail", self.detail),
            labelled("After tasks", self.after, self._earlier),
            side_by_side(
                labelled("Agent", self.agent),
                labelled("Model", self.model),
                labelled("Difficulty", self.difficulty),
            ),
        )
        self.title.setFocus()
        fit_dialog(self, 660, 690 if ran else 540)

    def save(self) -> Coroutine[Any, Any, None]:
        fields: dict[str, Any] = {
            "title": " ".join(self.title.text().split()),
            "detail": self.detail.toPlainText().strip(),
            "after": self._numbers(),
            "agent": self.agent.value,
            "model": self.model.value,
            "difficulty": self.difficulty.value,
        }
        if (number := self._number) is None:
            return self._chat.edit_tasks(lambda tasks: tasks.add(**fields))
        return self._chat.edit_tasks(lambda tasks: tasks.edit(number, **fields))

    def _numbers(self) -> tuple[int, ...]:
        try:
            return tuple(dict.fromkeys(map(int, self.after.text().replace(",", " ").split())))
        except ValueError:
            raise Problem("Name the earlier tasks by their numbers, such as 1, 3.") from None

    def _name_earlier(self) -> None:
        try:
            tasks = [self._tasks[number] for number in self._numbers()]
        except Problem as problem:
            self._earlier.show_text(str(problem))
            return
        lines = [f"{task.number}. {headline(task.title, 80)}" for task in tasks[:MOST_NAMED]]
        lines += [f"and {len(tasks) - MOST_NAMED:,} more"] * (len(tasks) > MOST_NAMED)
        self._earlier.show_text("\n".join(lines) or "With none, it can start at once.")


def _outcome(task: Task) -> QWidget:
    picture, color = _STATE_ICONS.get(task.state, ("clock", "muted"))
    state = Text(task.state.capitalize(), "strong", wrap=False)
    head = row(
        IconLabel(picture, color), state, None, Text(dollars(task.cost), "muted", wrap=False)
    )
    model = f"On {task.ran_on}" + (f": {task.reason}" if task.reason else "")
    result = Text(task.result)
    result.selectable()
    return card(head, Text(model * bool(task.ran_on), "hint"), result, spacing=6)
