"""Runs a task graph: side by side where tasks cannot trample each other's files."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from pathlib import Path

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem, Steered
from desktop_agent.core.events import Event, TasksChanged
from desktop_agent.core.tasks import Task
from desktop_agent.core.workspace import Workspace


class TaskExecutor:
    """Starts each task of a conversation once it is ready, up to `width` at a time.

    `work` does a task and marks it done or failed. What it raises ends the whole run, but
    `Steered` only interrupts its task. None starts while `paused`, nor any below `first`.
    """

    def __init__(
        self,
        conversation: Conversation,
        work: Callable[[Task], Awaitable[None]],
        width: int,
        first: int = 1,
        paused: Callable[[], bool] = lambda: False,
    ) -> None:
        self._conversation = conversation
        self._tasks = conversation.tasks
        self._work = work
        self._width = width
        self._paused = paused
        self._first = first
        self._running: dict[int, asyncio.Task[None]] = {}
        self._woken = asyncio.Event()
        self._claimed: dict[int, set[Path]] = {}  # by each running task, until it ends
        self._changed_by_others: dict[
            int, set[Path]
        ] = {}  # what others have changed since it began
        self._waits: dict[int, int] = {}

    async def run(self) -> None:
        """Until nothing more can start. The person may change the tasks meanwhile."""
        unsubscribe = self._conversation.subscribe(self._on_event)
        try:
            while True:
                self._collect_finished()
                if not self._paused():
                    self._start_ready()
                if not self._running:
                    return
                self._woken.clear()
                await self._woken.wait()
        finally:
            unsubscribe()
            for running in self._running.values():
                running.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)
            for number in filter(self._is_running, self._running):
                self._tasks.mark(number, "interrupted")

    async def claim(self, number: int, action: Action) -> None:
        """Wait until no other running task holds what the action may change, then hold it.

        A holder that waits for this very task does nothing meanwhile, so this one goes first.
        """
        paths = _changed_by(action, self._conversation.workspace)
        while other := next((n for n in self._holders(paths) if not self._behind(n, number)), 0):
            self._waits[number] = other
            try:
                await asyncio.wait([self._running[other]])
            finally:
                del self._waits[number]
        self._claimed[number] |= paths
        for other, unseen in self._changed_by_others.items():
            if other != number:
                unseen.update(paths)
        if stale := self._changed_by_others[number].intersection(action.writes):
            self._changed_by_others[number] -= stale
            raise Problem(f"Another task has changed {stale.pop().name} meanwhile. Read it again.")

    def _behind(self, task: int, other: int) -> bool:
        """Whether `task` is `other`, or waits for it, directly or through further tasks."""
        while task != other and task in self._waits:
            task = self._waits[task]
        return task == other

    def _holders(self, paths: Collection[Path]) -> Iterable[int]:
        holding = (n for n, held in self._claimed.items() if not self._running[n].done())
        return (number for number in holding if _overlap(paths, self._claimed[number]))

    def _expected(self, task: Task) -> set[Path]:
        return {self._conversation.workspace.root / name for name in task.files}

    def _start_ready(self) -> None:
        for task in self._tasks.ready() if len(self._running) < self._width else ():
            wanted = task.number >= self._first and task.number not in self._running
            if wanted and not any(self._holders(self._expected(task))):
                self._start(task)
                if len(self._running) == self._width:
                    break

    def _start(self, task: Task) -> None:
        async def work() -> None:
            try:
                await self._work(task)
            except Steered:
                if self._is_running(task.number):
                    self._tasks.mark(task.number, "interrupted")

        self._claimed[task.number], self._changed_by_others[task.number] = (
            self._expected(task),
            set(),
        )
        self._running[task.number] = asyncio.create_task(work())
        self._running[task.number].add_done_callback(lambda _: self._woken.set())
        self._tasks.mark(task.number, "running")

    def _collect_finished(self) -> None:
        for number, running in list(self._running.items()):
            if running.done():
                if not running.cancelled():
                    running.result()
                del self._running[number], self._claimed[number], self._changed_by_others[number]
            elif not (self._is_running(number) or running.cancelling()):
                running.cancel()  # the person has skipped or deleted it

    def _is_running(self, number: int) -> bool:
        return number in self._tasks and self._tasks[number].state == "running"

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TasksChanged):
            self._woken.set()


def _changed_by(action: Action, workspace: Workspace) -> set[Path]:
    """A command that names nothing may change anything."""
    if action.command is None:
        return set(action.writes) if action.effect is Effect.EDIT else set()
    facts = action.command.explanation
    named = {workspace.root / name for name in (*facts.writes, *facts.deletes)}
    return set() if facts.read_only else named or set(workspace.folders)


def _overlap(these: Collection[Path], those: Collection[Path]) -> bool:
    return any(a.is_relative_to(b) or b.is_relative_to(a) for a in these for b in those)
