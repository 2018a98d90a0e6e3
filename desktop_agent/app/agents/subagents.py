"""What the task and agent tools do: add tasks, run them, delegate, and ask the person."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from desktop_agent.app.agents.delegation import brief, report_to, subagent_conversation
from desktop_agent.app.agents.runner import AgentRunner
from desktop_agent.app.agents.task_runner import TaskRunner, task_report
from desktop_agent.core.actions import Action, Question, Result
from desktop_agent.core.errors import Problem, Steered
from desktop_agent.core.messages import Usage
from desktop_agent.core.resources import prompt
from desktop_agent.core.task_executor import TaskExecutor
from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.core.text import dollars, headline

DEEPEST = 3  # agents below the one that the person talks to
MOST_SPAWNED = 100  # tasks that the tasks of one run may add


class SubAgents:
    """The tasks and sub-agents of one agent.

    `task` is the number of the one that this agent is doing, and `most` the last that it may add.
    """

    def __init__(self, runner: AgentRunner, task: int = 0, most: int = 0) -> None:
        self._runner = runner
        self._context = runner.context
        self._task = task
        self._most = most

    @property
    def tasks(self) -> Tasks:
        return self._context.conversation.tasks

    def add_task(self, title: str, detail: str = "", after: Sequence[int] = ()) -> Task:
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

    def check_not_running(self, number: int) -> None:
        if self.tasks[number].state == "running":
            raise Problem(f"Task {number} is running; its agent's last reply ends it.")

    async def ask(self, question: str, choices: Sequence[str]) -> str:
        asker = self._runner.conversation.asker
        return await self._context.gate.ask(
            Question(question, tuple(choices), asker), droppable=True
        )

    async def run_tasks(self, card: str, first: int) -> Result:
        if self._runner.parent:
            raise Problem("The tasks are run by the agent that the user talks to.")
        if not any(task.number >= first for task in self.tasks.ready()):
            raise Problem("No task is ready to run.")
        others = {task.number for task in self.tasks if task.finished or task.number < first}
        most = self.tasks.next_number + MOST_SPAWNED - 1

        async def do(task: Task) -> None:
            await (await self._assign(task, card, partial(executor.claim, task.number), most)).run()

        width = self._context.services.settings.now.tasks_at_once
        executor = TaskExecutor(
            self._context.conversation, do, width, first, self._context.gate.steered
        )
        state = self._context.conversation.state
        state.goal_request = state.request
        await executor.run()
        if all(task.finished for task in self.tasks):
            state.goal_request = ()
        return self._outcome([task for task in self.tasks if task.number not in others])

    async def delegate(self, card: str, agent: str, title: str, detail: str) -> Result:
        task = replace(self._new(title, detail), agent=self._named(agent), state="running")
        self.tasks.replace([*self.tasks, task])
        try:
            task_runner = await self._assign(task, card, self._runner.claim, self._most)
            self._runner.conversation.change_card(
                card, title=f"Task for {task.agent}", exchange=task_runner.conversation.id
            )
            with suppress(Steered):
                await task_runner.run()
        finally:
            if task.number in self.tasks and self.tasks[task.number].state == "running":
                self.tasks.mark(task.number, "interrupted")
        return self._outcome([self.tasks[task.number]])

    async def message(self, card: str, agent: str, text: str) -> Result:
        conversation, name = self._runner.conversation, self._named(agent)
        stored = conversation.state.exchanges.get(name, "")
        other = await subagent_conversation(self._runner, stored, agent=name, title=name)
        conversation.state.exchanges = {**conversation.state.exchanges, name: other.id}
        conversation.change_card(card, title=f"Message to {name}", exchange=other.id)
        runner = AgentRunner(
            self._context,
            other,
            partial(SubAgents, most=self._most),
            self._runner,
            self._runner.claim,
        )
        report_to(runner, card)
        await brief(runner, text)
        try:
            return Result((await runner.loop.turn()).text)
        except Steered:
            told = f"{name} has paused for a message of the user's. Message it again to go on."
            return Result(told, status="paused", output="")

    def _named(self, agent: str) -> str:
        if self._runner.depth >= DEEPEST:
            raise Problem(f"Agents can work {DEEPEST} deep, and no deeper. Do it yourself.")
        return self._context.services.profiles.get(agent).name

    def _new(self, title: str, detail: str) -> Task:
        """A task that can never use a tool that this agent lacks, whoever runs it later."""
        if 0 < self._most < self.tasks.next_number:
            raise Problem(f"This run has added {MOST_SPAWNED} tasks already. Do it yourself.")
        only = tuple(tool.name for tool in self._runner.tools()) if self._runner.limited else ()
        new = Task(self.tasks.next_number, " ".join(title.split()), detail=detail, only=only)
        if self._task not in self.tasks:
            return new
        own = self.tasks[self._task]
        return replace(new, goal=own.goal, amendments=own.amendments)

    async def _assign(
        self, task: Task, card: str, claim: Callable[[Action], Awaitable[None]] | None, most: int
    ) -> TaskRunner:
        families = [tool.family for tool in self._runner.tools() if tool.name in task.tools]
        # Only an interrupted task goes on where it was. Any other starts afresh.
        conversation = await subagent_conversation(
            self._runner,
            task.conversation if task.state == "interrupted" else "",
            title=task.title,
            agent=task.agent,
            model=task.model,
            allowed_tools=task.only,
            families=(*families, "task"),
        )
        subagents = partial(SubAgents, task=task.number, most=most)
        runner = AgentRunner(self._context, conversation, subagents, self._runner, claim)
        report_to(runner, card)
        return TaskRunner(runner, task)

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
        told = [task_report(task, states[task.number]) for task in failures_first]
        left = [t.number for t in tasks if states[t.number] in ("waiting", "interrupted")]
        if paused := bool(left) and self._context.gate.steered():
            state = self._runner.conversation.state
            state.families = tuple(dict.fromkeys((*state.families, "agents")))  # for run_tasks
            told.append(prompt("paused").format(first=min(left)))
        return Result(
            "\n".join(told),
            ok=paused or done == len(tasks),
            status=f"{'paused, ' * paused}{done} of {len(tasks)} done, {dollars(cost.cost)}",
            output="\n".join(lines),
        )
