"""How a task looks in the list, and what can be done with it."""

from desktop_agent.core.tasks import Task
from desktop_agent.core.text import clip, dollars, headline
from desktop_agent.ui.widgets.action_row import Row, RowAction

_STATE_ICONS = {
    "waiting": ("circle", "muted"),
    "running": ("loader", "accent"),
    "done": ("circle-check", "success"),
    "failed": ("circle-x", "danger"),
    "skipped": ("skip-forward", "muted"),
    "interrupted": ("pause", "warning"),
    "blocked": ("lock", "warning"),
}
_RETRY = RowAction("retry", "Try again", "refresh")
_REPLAN = RowAction("replan", "Find another way", "sparkles")
_EXCHANGE = RowAction("exchange", "Open its conversation", "bot")
_EDIT = RowAction("edit", "Edit…", "pencil", "Return")
_TICK = RowAction("tick", "Mark as done", "check", "Space")
_UNTICK = RowAction("tick", "Mark as not done", "circle", "Space")
_SKIP = RowAction("skip", "Skip", "skip-forward")
_MOVES = (
    RowAction("up", "Move up", "arrow-up", "Ctrl+Up"),
    RowAction("down", "Move down", "arrow-down", "Ctrl+Down"),
)
_DELETE = RowAction("delete", "Delete", "trash", "Del")
_MORE = RowAction("more", "More", "ellipsis")


def task_row(task: Task, *, blocked: bool) -> Row:
    state = "blocked" if blocked else task.state
    recovery = (_RETRY, _REPLAN) if state == "failed" else ()
    opening = (_EXCHANGE,) if task.conversation else ()
    ending = (_UNTICK,) if task.finished else (_TICK, _SKIP)
    return Row(
        task.number,
        f"{task.number}. {task.title}",
        _detail(task, state),
        *_STATE_ICONS[state],
        aside=_cost(task),
        state=state,
        tip=_tip(task, state),
        actions=(*(recovery or opening or (_DELETE,)), _MORE),
        done=state == "skipped" or (state == "done" and not task.ran_on),
        menu=(*recovery, *opening, _EDIT, *ending, *_MOVES, _DELETE),
        ticks=state != "running",
    )


def _detail(task: Task, state: str) -> str:
    model = (task.ran_on or task.model).rpartition("/")[2]
    match state:
        case "waiting":
            parts = ["Undone" if task.undone else _after(task).capitalize(), task.agent, task.model]
        case "blocked":
            parts = ["Blocked", _after(task)]
        case "done":
            parts = [model, headline(task.result, 120)]
        case "failed":
            parts = ["Failed", headline(task.result, 120)]
        case _:
            parts = [state.capitalize(), model]
    return " · ".join(filter(None, parts))


def _after(task: Task) -> str:
    return f"after {', '.join(map(str, task.after[:20]))}" if task.after else ""


def _cost(task: Task) -> str:
    if task.cost is None:
        return "$ ?"
    return dollars(task.cost).replace("under ", "<") if task.cost else ""


def _tip(task: Task, state: str) -> str:
    model = f"On {task.ran_on}" + (f": {task.reason}" if task.reason else "")
    facts = (state.capitalize(), _after(task), task.agent, task.ran_on and dollars(task.cost))
    lines = (
        clip(task.title, 200),
        " · ".join(filter(None, facts)),
        task.ran_on and model,
        clip(task.result or task.detail, 500),
    )
    return "\n".join(filter(None, lines))
