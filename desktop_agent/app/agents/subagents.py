"""An agent's dealings with tasks, other agents and the person."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from desktop_agent.app.agents.runner import Engine
from desktop_agent.app.agents.task_runner import Assignment, told
from desktop_agent.app.subagent import brief, conversation_below, report_to
from desktop_agent.core.actions import Action, Question, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Usage
from desktop_agent.core.task_executor import Schedule
from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.core.text import dollars, headline

DEEPEST = 3  # agents below the one that the person talks to
MOST_SPAWNED = 100  # tasks that the tasks of one run may add


class Crew:
    """`task` is the number of the one that this agent is doing, and `most` the last it may add."""

    def __init__(self, engine: Engine, task: int = 0, most: int = 0) -> None:
        self._engine = engine
        self._team = engine.team
        self._task = task
        self._most = most

    @property
    def tasks(self) -> Tasks:
        return self._team.conversation.tasks

    def spawn(self, title: str, detail: str = "", after: Sequence[int] = ()) -> Task:
        """A task's new task comes after it, and before those that were waiting for it."""
        new = replace(self._new(title, detail), after=tuple(after))
        if self._task not in self.tasks:
            self.tasks.replace([*self.tasks, new])
            return new
        waiting = {t.number for t in self.tasks if self._task in t.after and t.number not in after}
        old = (
            replace(t, after=(*t.after, new.number)) if t.number in waiting else t
            for t in self.tasks
        )
        self.tasks.replace([*old, replace(new, after=(self._task, *after))])
        return new

    def unclaimed(self, number: int) -> int:
        if self.tasks[number].state == "running":
            raise Problem(f"Task {number} is running; its agent's last reply ends it.")
        return number

    async def ask(self, question: str, choices: Sequence[str]) -> str:
        asker = self._engine.conversation.asker
        return await self._team.gate.ask(Question(question, tuple(choices), asker))

    async def run_tasks(self, card: str, first: int) -> Result:
        if self._engine.parent:
            raise Problem("The tasks are run by the agent that the user talks to.")
        if not any(task.number >= first for task in self.tasks.ready()):
            raise Problem("No task is ready to run.")
        others = {task.number for task in self.tasks if task.finished or task.number < first}
        most = self.tasks.next_number + MOST_SPAWNED - 1

        async def do(task: Task) -> None:
            await (await self._assign(task, card, partial(schedule.claim, task.number), most)).do()

        width = self._team.services.settings.now.tasks_at_once
        schedule = Schedule(self._team.conversation, do, width, first)
        await schedule.run()
        return self._outcome([task for task in self.tasks if task.number not in others])

    async def delegate(self, card: str, agent: str, title: str, detail: str) -> Result:
        task = replace(self._new(title, detail), agent=self._named(agent), state="running")
        self.tasks.replace([*self.tasks, task])
        try:
            assignment = await self._assign(task, card, self._engine.claim, self._most)
            self._engine.conversation.change_card(
                card, title=f"Task for {task.agent}", exchange=assignment.conversation.id
            )
            await assignment.do()
        finally:
            if task.number in self.tasks and self.tasks[task.number].state == "running":
                self.tasks.mark(task.number, "interrupted")
        return self._outcome([self.tasks[task.number]])

    async def message(self, card: str, agent: str, text: str) -> Result:
        conversation, name = self._engine.conversation, self._named(agent)
        exchanges = conversation.state.get("exchanges", {})
        state = {"agent": name, "title": name}
        other = await conversation_below(self._engine, exchanges.get(name, ""), state)
        conversation.set("exchanges", exchanges | {name: other.id})
        conversation.change_card(card, title=f"Message to {name}", exchange=other.id)
        engine = Engine(
            self._team, other, partial(Crew, most=self._most), self._engine, self._engine.claim
        )
        report_to(engine, card)
        await brief(engine, text)
        return Result((await engine.loop.turn()).text)

    def _named(self, agent: str) -> str:
        if self._engine.depth >= DEEPEST:
            raise Problem(f"Agents can work {DEEPEST} deep, and no deeper. Do it yourself.")
        return self._team.services.profiles.get(agent).name

    def _new(self, title: str, detail: str) -> Task:
        """A task that can never use a tool that this agent lacks, whoever runs it later."""
        if 0 < self._most < self.tasks.next_number:
            raise Problem(f"This run has added {MOST_SPAWNED} tasks already. Do it yourself.")
        only = tuple(tool.name for tool in self._engine.tools()) if self._engine.limited else ()
        goal = self.tasks[self._task].goal if self._task in self.tasks else ""
        title = " ".join(title.split())
        return Task(self.tasks.next_number, title, detail=detail, only=only, goal=goal)

    async def _assign(
        self, task: Task, card: str, claim: Callable[[Action], Awaitable[None]] | None, most: int
    ) -> Assignment:
        families = [tool.family for tool in self._engine.tools() if tool.name in task.tools]
        state = {
            "title": task.title,
            "agent": task.agent,
            "model": task.model,
            "only": list(task.only),
            "families": [*families, "task"],
        }
        # Only an interrupted task goes on where it was. Any other starts afresh.
        stored = task.conversation if task.state == "interrupted" else ""
        conversation = await conversation_below(self._engine, stored, state)
        crew = partial(Crew, task=task.number, most=most)
        engine = Engine(self._team, conversation, crew, self._engine, claim)
        report_to(engine, card)
        return Assignment(engine, task)

    def _outcome(self, tasks: Sequence[Task]) -> Result:
        states = {t.number: t.state for t in tasks} | dict.fromkeys(self.tasks.blocked(), "blocked")
        done, cost = (
            sum(t.finished for t in tasks),
            sum((Usage(cost=t.cost) for t in tasks), Usage(cost=0)),
        )
        lines = (
            f"{t.number}. {t.title} ({states[t.number]}) {headline(t.result, 200)}" for t in tasks
        )
        # A long report loses its middle, which must not be where a failure is.
        failures_first = sorted(tasks, key=lambda task: (task.state != "failed", task.finished))
        return Result(
            "\n".join(told(task, states[task.number]) for task in failures_first),
            ok=done == len(tasks),
            status=f"{done} of {len(tasks)} done, {dollars(cost.cost)}",
            output="\n".join(lines),
        )
