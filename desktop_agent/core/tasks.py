"""A conversation's tasks, and the order that their dependencies put them in."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.core.text import clip

TaskState = Literal["waiting", "running", "done", "failed", "skipped", "interrupted"]
Difficulty = Literal["easy", "medium", "hard"]

MOST_TASKS = 5000
LONGEST_AMENDMENT = 4000  # characters


@dataclass(frozen=True, slots=True)
class Task:
    number: int
    title: str
    state: TaskState = "waiting"
    detail: str = ""
    after: tuple[int, ...] = ()  # the tasks that must be finished first, whose results it gets
    files: tuple[str, ...] = ()  # that it expects to change
    tools: tuple[str, ...] = ()  # that it expects to use
    difficulty: Difficulty = "medium"
    agent: str = ""
    model: str = ""  # pinned
    only: tuple[str, ...] = ()  # the tools that it is limited to, if the agent that added it was
    goal: str = ""  # that it was planned for
    amendments: tuple[str, ...] = ()  # what the person has said since, to steer the work
    # Once it has run
    conversation: str = ""  # where it did
    ran_on: str = ""
    reason: str = ""  # for that model
    cost: float | None = 0
    result: str = ""
    steps: tuple[str, ...] = ()  # in the record of changes
    undone: tuple[str, ...] = ()  # the undone steps that it was unticked for
    id: str = field(default_factory=new_id, compare=False)  # its key in the history

    @property
    def finished(self) -> bool:
        return self.state in ("done", "skipped")

    @classmethod
    def restored(cls, record: Mapping[str, Any]) -> "Task":
        task = cls(**record)
        state = "interrupted" if task.state == "running" else task.state
        lists = {name: tuple(value) for name, value in record.items() if isinstance(value, list)}
        return replace(task, state=state, **lists)  # type: ignore[arg-type]


class Tasks:
    """The task list, in the order that the person sees, which is also the order of starting."""

    def __init__(self, tasks: Iterable[Task], changed: Callable[[tuple[Task, ...]], None]) -> None:
        self._tasks = {task.number: task for task in tasks}
        self._last = max(self._tasks, default=0)
        self._changed = changed

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks.values())

    def __len__(self) -> int:
        return len(self._tasks)

    def __contains__(self, number: int) -> bool:
        return number in self._tasks

    def __getitem__(self, number: int) -> Task:
        if number not in self._tasks:
            raise Problem(f"There is no task {number}.")
        return self._tasks[number]

    def __str__(self) -> str:
        blocked = self.blocked()
        return "\n".join(
            f"{task.number}. [{'blocked' if task.number in blocked else task.state}] {task.title}"
            + (f" (after {', '.join(map(str, task.after))})" if task.after else "")
            for task in self
        )

    @property
    def next_number(self) -> int:
        return self._last + 1

    def add(self, title: str, **fields: Any) -> Task:
        task = Task(self.next_number, " ".join(title.split()), **fields)
        self.replace([*self, task])
        return task

    def edit(self, number: int, **fields: Any) -> Task:
        task = replace(self[number], **fields)
        tasks = self._tasks | {number: task}
        if not fields.keys().isdisjoint(("title", "after")):  # a run makes thousands of the others
            check(tasks)
        self._tasks = tasks
        self._changed(tuple(self))
        return task

    def mark(self, number: int, state: TaskState) -> Task:
        return self.edit(number, state=state)

    def amend(self, said: str) -> None:
        """Pass a message of the person's on to the agents of the unfinished tasks."""
        said = clip(said, LONGEST_AMENDMENT)
        self.replace(
            task if task.finished else replace(task, amendments=(*task.amendments, said))
            for task in self
        )

    def follow_undo(self, undone: Mapping[str, bool]) -> None:
        """Untick the tasks whose steps are undone, and tick them again once those are redone.

        A task that changed no file goes with those that it came after.
        """
        if not any(step in undone for task in self for step in task.steps):
            return
        tasks = dict(self._tasks)
        for number in _in_order(tasks):
            task = tasks[number]
            own = (step for step in task.steps if undone.get(step, step in task.undone))
            earlier = (step for other in task.after for step in tasks[other].undone)
            gone, state = tuple(dict.fromkeys(own if task.steps else earlier)), task.state
            if state == "done" and gone and not task.undone:
                state = "waiting"
            elif state == "waiting" and task.undone and not gone:
                state = "done"
            elif not task.undone:  # it was not ticked, so Redo must not tick it
                continue
            tasks[number] = replace(task, state=state, undone=gone)
        if tasks != self._tasks:
            self.replace(tasks.values())

    def move(self, number: int, place: int) -> None:
        tasks = [task for task in self if task.number != number]
        tasks.insert(max(place, 0), self[number])
        self.replace(tasks)

    def delete(self, number: int) -> Task:
        """Remove a task. Those that came after it now come after its own dependencies."""
        gone = self[number]

        def without(task: Task) -> Task:
            after = dict.fromkeys(n for n in (*task.after, *gone.after) if n != number)
            return replace(task, after=tuple(after)) if number in task.after else task

        self.replace([without(task) for task in self if task is not gone])
        return gone

    def replace(self, tasks: Iterable[Task]) -> None:
        """Set the whole list. If it is not valid, raise `Problem` and change nothing."""
        new = {task.number: task for task in tasks}
        check(new)
        self._tasks, self._last = new, max(self._last, *new, 0)
        self._changed(tuple(self))

    def ready(self) -> list[Task]:
        unfinished = {task.number for task in self if not task.finished}
        # Skipping a task does not let those after it overtake those before it.
        skipped = {task.number: task for task in self if task.state == "skipped"}
        for number in _in_order(skipped):
            if number in skipped and not unfinished.isdisjoint(skipped[number].after):
                unfinished.add(number)
        waiting = (task for task in self if task.state in ("waiting", "interrupted"))
        return [task for task in waiting if unfinished.isdisjoint(task.after)]

    def blocked(self) -> set[int]:
        """The tasks that cannot start until a failed one is retried, replanned or skipped."""
        stuck = {task.number for task in self if task.state == "failed"}
        for task in map(self.__getitem__, _in_order(self._tasks) if stuck else ()):
            if task.state not in ("running", "done") and not stuck.isdisjoint(task.after):
                stuck.add(task.number)
        return {number for number in stuck if self[number].state not in ("failed", "skipped")}


def check(tasks: Mapping[int, Task]) -> None:
    if len(tasks) > MOST_TASKS:
        raise Problem(f"A conversation can have {MOST_TASKS:,} tasks.")
    for task in tasks.values():
        if not task.title.strip():
            raise Problem("A task needs a title.")
        for number in task.after:
            if number not in tasks:
                raise Problem(f"Task {task.number} is to come after {number}, which is no task.")
    if any(number >= task.number for task in tasks.values() for number in task.after):
        _in_order(tasks)  # with every dependency on a lower number, there can be no cycle


def _in_order(tasks: Mapping[int, Task]) -> list[int]:
    try:
        return list(TopologicalSorter({n: task.after for n, task in tasks.items()}).static_order())
    except CycleError as error:
        cycle = " → ".join(map(str, error.args[1]))
        raise Problem(f"These tasks wait for each other in a cycle: {cycle}.") from None
