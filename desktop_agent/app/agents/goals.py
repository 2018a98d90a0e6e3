"""A goal: plan its tasks, run them, and report."""

from dataclasses import replace

from desktop_agent.app.agents.runner import AgentRunner
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.model import Model, Request
from desktop_agent.core.planning import Planner
from desktop_agent.core.protocols import Progress
from desktop_agent.core.resources import prompt
from desktop_agent.core.tasks import Task
from desktop_agent.models.router import Needs


async def plan_and_run(runner: AgentRunner, goal: Message) -> None:
    conversation = runner.conversation
    conversation.add(goal)
    conversation.state.goal = goal.text
    planned = [replace(task, goal=goal.text) for task in await _plan(runner)]
    conversation.tasks.replace([*conversation.tasks, *planned])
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
    new = [
        replace(task, after=(*old.after, *task.after), only=old.only, goal=old.goal)
        for task in await _plan(runner)
    ]

    def rewired(task: Task) -> Task:
        after = (*task.after, *(t.number for t in new)) if number in task.after else task.after
        return replace(task, after=after, state="skipped" if task.number == number else task.state)

    tasks.replace([*map(rewired, tasks), *new])
    await _run(runner)


def _go_on(runner: AgentRunner, text: str) -> None:
    """Add a message that belongs to the unfinished goal's request, so that it has one Undo."""
    state = runner.conversation.state
    state.request = state.goal_request or state.request
    runner.conversation.add(Message("user", text), same_request=bool(state.goal_request))


async def _plan(runner: AgentRunner) -> list[Task]:
    services = runner.context.services

    async def plan(model: Model, request: Request) -> list[Task]:
        known = {
            "tool": [tool.name for tool in runner.tools()],
            "agent": [profile.name for profile in services.profiles.all()],
            "model": services.settings.now.auto_models,
        }
        runner.report(Progress("Planning"))
        planner = Planner(lambda asked: runner.ask(model, asked), known, model.info.weak)
        return await planner.plan(request, runner.conversation.tasks.next_number)

    runner.router.begin(Needs("hard", tools=True, tokens=runner.context.meter.context))
    try:
        return await runner.loop.with_retries(plan)
    finally:
        runner.report(None)


async def _run(runner: AgentRunner, **arguments: int) -> None:
    await runner.call("run_tasks", **arguments)
    await runner.loop.turn()
