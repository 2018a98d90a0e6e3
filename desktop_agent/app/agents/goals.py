"""A goal: plan its tasks, run them, and report."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from desktop_agent.app.agents.runner import AgentRunner
from desktop_agent.core.actions import Question
from desktop_agent.core.errors import Problem, Steered
from desktop_agent.core.messages import Message
from desktop_agent.core.model import Model, Request
from desktop_agent.core.planning import Planner, plan_text
from desktop_agent.core.protocols import Progress
from desktop_agent.core.resources import prompt
from desktop_agent.core.tasks import Task
from desktop_agent.models.router import Needs

RUN, EDIT = "Run the plan", "Keep it, to edit first"
_YES = (RUN.lower(), "y", "yes", "ok", "run", "/run")
_NO = (EDIT.lower(), "n", "no", "cancel", "stop", "")


async def plan_and_run(runner: AgentRunner, goal: Message) -> None:
    conversation = runner.conversation
    conversation.add(goal)
    conversation.state.goal = goal.text

    def with_plan(planned: Sequence[Task]) -> list[Task]:
        return [*conversation.tasks, *(replace(task, goal=goal.text) for task in planned)]

    if planned := await _agree_on_plan(runner, with_plan):
        await _run(runner, first=planned[0].number)  # not what is left of a goal that was stopped


async def run(runner: AgentRunner) -> None:
    """Run what is waiting or was interrupted. With nothing else to do, retry what failed."""
    tasks = runner.conversation.tasks
    if not tasks.ready():
        tasks.replace(replace(t, state="waiting") if t.state == "failed" else t for t in tasks)
    if not tasks.ready():
        raise Problem("No task is ready to run.")
    _go_on(runner, "Run the tasks.")
    await _run(runner)


async def replan(runner: AgentRunner, number: int) -> None:
    """Put new tasks in the place of one that failed."""
    tasks = runner.conversation.tasks
    old = tasks[number]
    asked = prompt("replan").format(number=number, title=old.title, result=old.result or "none")
    _go_on(runner, asked)

    def with_plan(planned: Sequence[Task]) -> list[Task]:
        def rewired(task: Task) -> Task:
            after = (*task.after, *(t.number for t in planned if number in task.after))
            return replace(
                task, after=after, state="skipped" if task.number == number else task.state
            )

        new = (
            replace(
                task,
                after=(*old.after, *task.after),
                only=old.only,
                goal=old.goal,
                amendments=old.amendments,
            )
            for task in planned
        )
        return [*map(rewired, tasks), *new]

    if await _agree_on_plan(runner, with_plan):
        await _run(runner)


def _go_on(runner: AgentRunner, text: str) -> None:
    """Add a message that belongs to the unfinished goal's request, so that it has one Undo."""
    state = runner.conversation.state
    state.request = state.goal_request or state.request
    runner.conversation.add(Message("user", text), same_request=bool(state.goal_request))


async def _agree_on_plan(
    runner: AgentRunner, with_plan: Callable[[Sequence[Task]], list[Task]]
) -> list[Task]:
    """Plan until the person is content. Returns the new tasks, if they are to run now.

    `with_plan` gives the task list with a plan's tasks in it.
    """
    conversation, gate, remark = runner.conversation, runner.context.gate, ""
    while True:
        planned = await _plan(runner, remark)
        before = list(conversation.tasks)
        conversation.tasks.replace(with_plan(planned))
        conversation.state.goal_request = conversation.state.request
        numbers = tuple(task.number for task in planned)
        question = Question(f"The plan:\n{plan_text(planned)}", (RUN, EDIT), plan=numbers)
        with suppress(Steered):  # which is a wish for a change too
            gate.give_way()
            said = RUN if gate.budget.open else await gate.ask(question, droppable=True)
            if (word := said.strip(" .!").lower()) in _YES:
                return planned
            if word in _NO:
                told = "The plan waits in the task list. Edit it there or with /task, then run it."
                conversation.add(Message("notice", told))
                return []
            conversation.add(Message("user", said), same_request=True)
        edited = [t for t in conversation.tasks if t.number in numbers and not t.finished]
        remark = prompt("plan-again").format(plan=plan_text(edited))
        conversation.tasks.replace(before)


async def _plan(runner: AgentRunner, remark: str) -> list[Task]:
    services = runner.context.services
    known = {
        "tool": [tool.name for tool in runner.tools()],
        "agent": [profile.name for profile in services.profiles.all()],
        "model": services.settings.now.auto_models,
    }

    def planner(model: Model) -> Planner:
        return Planner(partial(runner.ask, model), known, model.info.weak)

    def instruction(model: Model) -> str:
        return f"{planner(model).instruction}\n\n{remark}".strip()

    async def plan(answer: str, model: Model, request: Request) -> list[Task]:
        if not answer:
            *earlier, goal = request.messages
            goal = replace(goal, text=f"{goal.text}\n\n{instruction(model)}")
            request = replace(request, messages=(*earlier, goal))
        runner.report(Progress("Planning"))
        return await planner(model).plan(request, runner.conversation.tasks.next_number, answer)

    await runner.loop.hear()
    runner.router.begin(Needs("hard", tools=True, tokens=runner.context.meter.context))
    try:
        answer, model = "", await runner.open()
        if model.info.native_tools and not model.info.weak:  # any other must be held to the schema
            with runner.attachments.instructing(instruction(model)):
                answer = await runner.look_and_answer()
        return await runner.loop.with_retries(partial(plan, answer))
    finally:
        runner.report(None)


async def _run(runner: AgentRunner, **arguments: int) -> None:
    await runner.call("run_tasks", **arguments)
    await runner.loop.turn()
