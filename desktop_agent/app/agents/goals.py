"""A goal: plan its tasks, run them, and report."""

from dataclasses import replace

from desktop_agent.app.agents.runner import Engine
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.model import Model, Request
from desktop_agent.core.planning import Planner
from desktop_agent.core.protocols import Progress
from desktop_agent.core.resources import prompt
from desktop_agent.core.tasks import Task
from desktop_agent.models.router import Needs


async def pursue(engine: Engine, goal: Message) -> None:
    conversation = engine.conversation
    conversation.add(goal)
    conversation.set("goal", goal.text)
    planned = [replace(task, goal=goal.text) for task in await _plan(engine)]
    conversation.tasks.replace([*conversation.tasks, *planned])
    await _run(engine, first=planned[0].number)  # not what is left of a goal that was stopped


async def run(engine: Engine) -> None:
    """Run what is waiting or was interrupted. With nothing else to do, retry what failed."""
    tasks = engine.conversation.tasks
    if not tasks.ready():
        tasks.replace(replace(t, state="waiting") if t.state == "failed" else t for t in tasks)
    if not tasks.ready():
        raise Problem("No task is ready to run.")
    engine.conversation.add(Message("user", "Run the tasks."))
    await _run(engine)


async def replan(engine: Engine, number: int) -> None:
    """Put new tasks in the place of one that failed."""
    tasks = engine.conversation.tasks
    old = tasks[number]
    asked = prompt("replan").format(number=number, title=old.title, result=old.result or "none")
    engine.conversation.add(Message("user", asked))
    new = [
        replace(task, after=(*old.after, *task.after), only=old.only, goal=old.goal)
        for task in await _plan(engine)
    ]

    def rewired(task: Task) -> Task:
        after = (*task.after, *(t.number for t in new)) if number in task.after else task.after
        return replace(task, after=after, state="skipped" if task.number == number else task.state)

    tasks.replace([*map(rewired, tasks), *new])
    await _run(engine)


async def _plan(engine: Engine) -> list[Task]:
    services = engine.team.services

    async def plan(model: Model, request: Request) -> list[Task]:
        known = {
            "tool": [tool.name for tool in engine.tools()],
            "agent": [profile.name for profile in services.profiles.all()],
            "model": services.settings.now.auto_models,
        }
        engine.report(Progress("Planning"))
        planner = Planner(lambda asked: engine.ask(model, asked), known, model.info.weak)
        return await planner.plan(request, engine.conversation.tasks.next_number)

    engine.chooser.begin(Needs("hard", tools=True, tokens=engine.team.meter.context))
    try:
        return await engine.loop.persist(plan)
    finally:
        engine.report(None)


async def _run(engine: Engine, **arguments: int) -> None:
    await engine.call("run_tasks", **arguments)
    await engine.loop.turn()
