"""The built-in chat commands."""

import json
import os
import re
from dataclasses import replace
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

from desktop_agent.app import saved_agent, undo_wording
from desktop_agent.app.agents import goals
from desktop_agent.app.chat import CommandContext
from desktop_agent.app.job_commands import jobs  # noqa: F401 (one of `COMMANDS`)
from desktop_agent.app.meaning import meaning, offer  # noqa: F401 (one of `COMMANDS`)
from desktop_agent.app.rewind_command import rewind  # noqa: F401 (one of `COMMANDS`)
from desktop_agent.core.commands import ChatCommand, command
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.text import counted, dollars, headline
from desktop_agent.core.token_counts import whole_text
from desktop_agent.core.undo import Conflicts, RequestCard
from desktop_agent.documents.sources import is_address


def _path(context: CommandContext, typed: str) -> Path:
    """A path as typed, or as a terminal spells a file that is dropped on it."""
    name = typed.strip("\"'")
    if name.startswith("file://"):
        from urllib.request import url2pathname

        name = url2pathname(urlsplit(name).path)
    elif os.sep == "/":
        name = re.sub(r"\\(\W)", r"\1", name)
    return context.workspace.root / os.path.expanduser(name)


@command(at_once=True)
async def help(context: CommandContext) -> str:
    """List the commands."""
    rows = [(command.usage, command.description) for command in context.chat.commands]
    rows += [(f"/{name} TEXT", about) for name, about in context.chat.dispatcher.openers().items()]
    rows += [
        ("@FILE", "Put a file of the workspace into memory."),
        ("--r [PATH]", "Put a file into this message."),
        ("--w [URL]", "Put a web page into this message."),
        ("--o", "Send the last command outputs for diagnosis."),
    ]
    return _table(rows)


@command(at_once=True)
async def info(context: CommandContext) -> str:
    """Show the model, workspace, memory, cost and any extension that does not load."""
    chat, budget, spent = context.chat, context.chat.budget, context.chat.meter.spent
    months = await chat.services.spending.months()
    month = sum((m.usage for m in months if m.month == f"{date.today():%Y-%m}"), Usage(cost=0))
    return _table(
        [
            ("Conversation", chat.id),
            ("Agent", chat.runner.profile.name),
            ("Model", chat.model or "none chosen"),
            ("Workspace", ", ".join(map(str, context.workspace.folders))),
            ("Memory", ", ".join(entry.name for entry in chat.memory.entries) or "empty"),
            ("Tasks", str(len(context.conversation.tasks))),
            ("Steps approved", "continuous" if budget.continuous else str(budget.left)),
            ("Sandbox", await chat.services.permissions.why_no_sandbox() or "available"),
            ("Tokens", chat.meter.counts),
            ("Cost", dollars(spent.cost)),
            ("This month", dollars(month.cost)),
            ("Data", str(chat.services.home)),
            *(
                (f"{each.kind.capitalize()} {each.name}", f"{each.state}. {each.error}")
                for each in chat.services.extensions.listed()
                if each.state in ("failed", "needs approval", "needs sign-in")
            ),
        ]
    )


@command
async def history(context: CommandContext) -> str:
    """List the messages so far."""
    said = [message for message in context.conversation.messages if message.role != "notice"]
    rows = [(f"{n}. {m.role}", headline(whole_text(m), 90)) for n, m in enumerate(said, 1)]
    return _table(rows) or "There are no messages yet."


@command
async def messages(context: CommandContext) -> str:
    """Show the next request exactly, with the tokens of each part."""
    chat = context.chat
    request = await chat.runner.prompt.peek((await chat.runner.open()).info)
    tools = (json.dumps([t.name, t.description, t.parameters]) for t in request.tools)
    parts = [("system", request.system), ("tools", "\n".join(tools))]
    parts += [(m.role, whole_text(m)) for m in request.messages if whole_text(m)]
    sizes = await chat.runner.prompt.sizes.each([text for _, text in parts])
    shown = (
        f"── {name}: {counted(n, 'token')}\n{text}"
        for (name, text), n in zip(parts, sizes, strict=True)
    )
    return f"{counted(sum(sizes), 'token')} in all\n\n" + "\n\n".join(shown)


@command
async def read(context: CommandContext, path: str) -> str:
    """Put a file, folder or web address into memory."""
    if not path:
        raise Problem("Name what to read, as in /read notes.txt.")
    await context.chat.remember(path if is_address(path) else str(_path(context, path)))
    offered = offer(context.chat)
    return f"{path} is in memory." + (offered and f"\n{offered} To have it, type /meaning on.")


@command
async def goal(context: CommandContext, text: str) -> None:
    """Split a goal into tasks, and run them."""
    if not text:
        raise Problem("State the goal, as in /goal sort my photos by year.")
    chat = context.chat
    await goals.plan_and_run(
        chat.runner, await chat.dispatcher.user_message(text, context.enclosed)
    )


@command
async def run(context: CommandContext) -> None:
    """Run the tasks that are waiting or were interrupted; with none, those that failed."""
    await goals.run(context.chat.runner)


@command(at_once=True)
async def task(context: CommandContext, number: str, text: str) -> str:
    """List the tasks; or give one a new text, or "skip" or "delete" it."""
    tasks = context.conversation.tasks
    if number and not (number.isdecimal() and text):
        raise Problem("Use /task 2 NEW TEXT, /task 2 skip or /task 2 delete.")
    if text == "delete":
        tasks.delete(int(number))
    elif text == "skip":
        tasks.mark(int(number), "skipped")
    elif text:
        title, _, detail = text.partition("\n")
        tasks.edit(int(number), title=title, detail=detail)
    return str(tasks) or "There are no tasks."


@command
async def replan(context: CommandContext, number: str) -> None:
    """Find another way for a task that failed."""
    if not number.isdecimal():
        raise Problem("Give the task's number, as in /replan 2.")
    await goals.replan(context.chat.runner, int(number))


@command(at_once=True)
async def steps(context: CommandContext, number: str) -> str:
    """Approve more steps; or "continuous", or 0 to withdraw them."""
    budget = context.chat.budget
    if number == "continuous":
        budget.run_continuous()
        return "Running continuous."
    if not number.isdecimal():
        raise Problem("Give a number of steps, as in /steps 10.")
    if int(number):
        budget.grant(int(number))
    else:
        budget.withdraw()
    return f"{counted(budget.left, 'step')} approved."


@command(at_once=True)
async def later(context: CommandContext, text: str) -> None:
    """Send a message once the agent has finished, instead of steering it now."""
    if not text:
        raise Problem("Add the message, as in /later run the tests.")
    context.chat.send(text, context.enclosed, later=True)


@command
async def changes(context: CommandContext) -> str:
    """Show the steps and the diff of the last request that changed files."""
    card = _last_card(context)
    diff = undo_wording.diff(await context.chat.undo.changes(card.step_ids))
    return "\n".join((*undo_wording.card(card), "", diff)).strip()


@command
async def undo(context: CommandContext, how: str) -> str:
    """Take back the last request, or a step by number. Add "skip" or "force" for conflicts."""
    return await _revert(context, "undo", how.split())


@command
async def redo(context: CommandContext, how: str) -> str:
    """Bring back what was last undone, or a step by number. It takes "skip" and "force" too."""
    return await _revert(context, "redo", how.split())


async def _revert(context: CommandContext, name: str, words: list[str]) -> str:
    chat, redo = context.chat, name == "redo"
    number = words.pop(0) if words and words[0].isdecimal() else ""
    ways: dict[str, Conflicts] = {"": "ask", "skip": "skip", "force": "force"}
    if not (way := ways.get(" ".join(words))):
        raise Problem(f"Use /{name}, /{name} skip or /{name} force; for one step, /{name} 2.")
    if number:
        steps = dict(enumerate(undo_wording.steps(_last_card(context)), 1))
        if not (step := steps.get(int(number))):
            raise Problem(f"The last request has {counted(len(steps), 'step')}: see /changes.")
        undone = replace(await chat.undo.revert([step.id], way, redo=redo), title=step.origin.label)
    elif redo:
        undone = await chat.undo.redo_last(chat.id, way)
    else:
        undone = await chat.undo.undo_last(chat.id, way, whole_request=True)
    hints = undo_wording.hints(undone, f"/{name} {number}".strip() + " {}", redo=redo)
    return "\n".join((*undo_wording.report(undone, redo=redo), *hints))


def _last_card(context: CommandContext) -> RequestCard:
    if not (cards := context.chat.requests):
        raise Problem("No request here has changed files.")
    return cards[-1]


@command
async def agent(context: CommandContext, name: str) -> str:
    """Talk to another agent, or list them."""
    if not name:
        return _table([(p.name, p.description) for p in context.chat.services.profiles.all()])
    await context.chat.set_agent(name)
    return f"You are talking to {context.chat.runner.profile.name}."


@command
async def model(context: CommandContext, name: str) -> str:
    """Go on with another model, or show the present one."""
    context.chat.set_model(name or context.chat.model)
    return f"The model is {context.chat.model or 'not chosen yet'}."


@command
async def effort(context: CommandContext, level: str) -> str:
    """Set how hard the model reasons: low, medium, high or default."""
    context.chat.set_effort(level)
    return f"The reasoning effort is {context.chat.effort or 'the default of the model'}."


@command
async def save(context: CommandContext, file: str) -> str:
    """Save this agent, with no key, as one JSON file."""
    path = _path(context, file or saved_agent.DEFAULT_NAME)
    await saved_agent.save(context.chat, path)
    return f"Saved as {path}."


@command
async def load(context: CommandContext, file: str) -> str:
    """Go on from a saved agent."""
    saved = await saved_agent.read(path := _path(context, file or saved_agent.DEFAULT_NAME))
    remarks = await saved_agent.load(context.chat, saved)
    return " ".join(
        (f"Loaded {counted(len(saved.messages), 'message')} from {path.name}.", *remarks)
    )


@command
async def reset(context: CommandContext) -> str:
    """Clear the history, memory, tasks and approved steps."""
    context.chat.reset()
    return "Started afresh."


@command
async def clear_memory(context: CommandContext) -> str:
    """Take every file out of memory."""
    context.chat.memory.clear()
    return "Memory is empty."


@command
async def clear_history(context: CommandContext) -> str:
    """Start a new branch with no messages."""
    context.conversation.branch([])
    return "History cleared."


@command(pattern=r"--c|(?i:/clear(?: context)?)")
async def clear_context(context: CommandContext) -> None:
    """Keep the messages on screen, but send them no more. Also --c."""
    if said := context.conversation.messages:
        context.conversation.add(Message("summary", covers=said[-1].id))


@command
async def compact(context: CommandContext) -> None:
    """Have the earlier messages summarised now, to make room."""
    runner = context.chat.runner
    await runner.loop.with_retries(lambda model, _: runner.prompt.compact(model))


@command(pattern=r"(?s)(?:(?i:/shell)(?!\S)|!(?![!?=\[]|\Z))(.*)")
async def shell(context: CommandContext, command: str) -> None:
    """Run a command of your own, whose output the model then has. Also !COMMAND."""
    if not command:
        raise Problem("Add the command, as in !git status.")
    await context.chat.dispatcher.run_shell(f"!{command}", command)


@command
async def log(context: CommandContext, level: str) -> str:
    """Set how much is logged: debug, info, warning or error."""
    services = context.chat.services
    services.settings.change(log_level=level.lower() or services.settings.now.log_level)
    return f"Logging at {services.settings.now.log_level} level, into {services.log_file}."


def _table(rows: list[tuple[str, str]]) -> str:
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:{width}}  {text}".rstrip() for name, text in rows)


COMMANDS = tuple(value for value in globals().copy().values() if isinstance(value, ChatCommand))
