"""A conversation's task list."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from desktop_agent.core.errors import Problem

TaskState = Literal["waiting", "done"]


@dataclass(frozen=True, slots=True)
class Task:
    number: int
    title: str
    state: TaskState = "waiting"


class Tasks:
    def __init__(self, tasks: Iterable[Task], changed: Callable[[tuple[Task, ...]], None]) -> None:
        self._tasks = {task.number: task for task in tasks}
        self._last = max(self._tasks, default=0)
        self._changed = changed

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks.values())

    def __len__(self) -> int:
        return len(self._tasks)

    def __str__(self) -> str:
        return "\n".join(f"{task.number}. [{task.state}] {task.title}" for task in self)

    def add(self, title: str) -> Task:
        if not title.strip():
            raise Problem("A task needs a title.")
        self._last += 1
        return self._put(Task(self._last, " ".join(title.split())))

    def mark(self, number: int, state: TaskState) -> Task:
        return self._put(replace(self._get(number), state=state))

    def delete(self, number: int) -> Task:
        task = self._tasks.pop(self._get(number).number)
        self._changed(tuple(self))
        return task

    def replace(self, tasks: Iterable[Task]) -> None:
        self._tasks = {task.number: task for task in tasks}
        self._last = max(self._tasks, default=0)
        self._changed(tuple(self))

    def _get(self, number: int) -> Task:
        if number not in self._tasks:
            raise Problem(f"There is no task {number}.")
        return self._tasks[number]

    def _put(self, task: Task) -> Task:
        self._tasks[task.number] = task
        self._changed(tuple(self))
        return task
