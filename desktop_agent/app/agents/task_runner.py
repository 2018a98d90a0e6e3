"""One task, done by an agent of its own."""

from pathlib import PurePath
from typing import Any

from desktop_agent.app.agents.delegation import brief
from desktop_agent.app.agents.runner import AgentRunner
from desktop_agent.app.usage import CapReached
from desktop_agent.core.actions import Effect
from desktop_agent.core.errors import Problem, Steered
from desktop_agent.core.events import Event, MessageChanged
from desktop_agent.core.messages import Message, Usage, marked, steps_of
from desktop_agent.core.resources import prompt
from desktop_agent.core.tasks import Task
from desktop_agent.core.text import clip
from desktop_agent.core.token_counts import PER_TOKEN
from desktop_agent.documents.pictures import is_picture
from desktop_agent.models.router import Needs
from desktop_agent.tools.tasks import confirm_task

LONGEST_RESULT = 4000  # characters
LONGEST_DATA = 4000  # of the files and input that came with the goal; it fits any window


class TaskRunner:
    """Has a sub-agent do one task, and keeps the task's entry in the list up to date."""

    def __init__(self, runner: AgentRunner, task: Task) -> None:
        self._runner = runner
        self.conversation = runner.conversation
        self._tasks = runner.context.conversation.tasks
        self._task = task
        self._paid = {message.id for message in self.conversation.messages}  # in the task's cost

    async def run(self) -> None:
        """Mark the task done or failed. The cost cap and `Steered` do neither, and are raised."""
        self.conversation.subscribe(self._on_event)
        self._update(conversation=self.conversation.id, result="", undone=())
        passed, result = await self._attempt()
        self._update(
            state="done" if passed else "failed",
            result=clip(result, LONGEST_RESULT),
            steps=steps_of(self.conversation.messages),
        )

    async def _attempt(self) -> tuple[bool, str]:
        """Whether it is done, and its result. A failure moves up to a stronger model."""
        runner, task, briefing = self._runner, self._task, self._briefing()
        pictures = "describe_image" in task.tools or any(
            is_picture(PurePath(f)) for f in task.files
        )
        tokens = len(briefing) // PER_TOKEN
        runner.router.begin(Needs(task.difficulty, len(task.tools) > 1, pictures, tokens))
        text = prompt("resume") if self.conversation.messages else briefing
        if task.amendments:
            text += "\n\n" + prompt("amended").format(said="\n\n".join(task.amendments))
        while True:
            try:
                await brief(runner, text)
                answer = (await runner.loop.turn()).text
            except (CapReached, Steered):
                raise
            except Problem as problem:
                if problem.retry_after is not None or not runner.info:
                    return False, str(problem)  # an outage says nothing about the model
                failure = str(problem)
            else:
                failure = self.conversation.state.failure
                if step := self._unmended():
                    if step.state == "rejected":
                        return False, f"A step was rejected. {answer}"
                    failure = failure or f"A step failed. {answer}\n{clip(step.text, 500)}"
            assert runner.info
            runner.context.services.spending.judge(runner.info.name, not failure)
            if not failure:
                return True, answer
            if not await runner.router.escalate():
                return False, failure
            self.conversation.state.failure = ""
            text = prompt("again").format(failure=failure)

    def _unmended(self) -> Message | None:
        """The step that shows the task to be unfinished, whatever its agent says in words.

        That is a last step which failed, a failed command after which only reads followed, or a
        failed edit after which no file was changed. `confirm_task` overrules them.
        """
        tools, followed, commanded = {t.name: t for t in self._runner.tools()}, False, False
        for step in reversed(self.conversation.messages):
            if not (step.call and step.card) or step.state not in ("done", "failed", "rejected"):
                continue
            tool = tools.get(step.call.name)
            effect = tool.effect if tool else None
            if step.state == "done":
                if step.card.changed or tool is confirm_task:
                    break
                followed, commanded = True, commanded or effect is not Effect.READ
            elif not followed or effect is Effect.EDIT or not (effect is Effect.READ or commanded):
                return step
        return None

    def _briefing(self) -> str:
        task, above = self._task, self._runner.context.conversation
        parts = []
        if goal := task.goal or above.state.goal:
            given = (m.data for m in reversed(above.messages) if (m.role, m.text) == ("user", goal))
            parts = [clip(next(given, ""), LONGEST_DATA), marked("goal", goal)]
        parts += [
            task_report(self._tasks[number]) for number in task.after if number in self._tasks
        ]
        parts.append(prompt("task").format(task=f"{task.title}\n{task.detail}".strip()))
        return "\n\n".join(filter(None, parts))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, MessageChanged) and event.message.usage:
            self._update()

    def _update(self, **fields: Any) -> None:
        number, runner = self._task.number, self._runner
        if number in self._tasks and self._tasks[number].state == "running":
            new = (m.usage for m in self.conversation.messages if m.id not in self._paid)
            spent = sum(filter(None, new), Usage(cost=self._task.cost))
            model, reason = self.conversation.state.auto_choice or (runner.model, "")
            self._tasks.edit(number, ran_on=model, reason=reason, cost=spent.cost, **fields)


def task_report(task: Task, state: str = "") -> str:
    """A task and its result, for a model."""
    return marked(
        "task", task.result, number=task.number, title=task.title, state=state or task.state
    )
