"""`desktop-agent schedule`: make, list and run schedules, and answer what they ask."""

import asyncio
import json
import shlex
import sys
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline, inert, well_formed
from desktop_agent.frontends.terminal import console
from desktop_agent.schedules import login as login_item
from desktop_agent.schedules import wording
from desktop_agent.schedules.book import STEPS, reminder_in
from desktop_agent.schedules.due import Outlook
from desktop_agent.schedules.records import Run, Schedule
from desktop_agent.schedules.triggers import Arrival, computer_zone

ANSWER = "Answer it in the window, or with: desktop-agent schedule answer {}"


def add(
    when: str,
    text: str,
    workspace: Path | None,
    model: str,
    steps: int | None,
    cost_cap: float | None,
    reminder: bool,
) -> int:
    """The id goes to stdout, and what was made to stderr."""
    for_work = bool(model) or steps is not None or cost_cap is not None
    if reminder and for_work:
        raise Problem("A reminder takes no --model, --steps or --cost-cap.")

    async def main(app: App) -> int:
        console.check_home(app)
        book, base = app.scheduler.book, console.workspace_for(app, workspace)
        if reminder or (reminder_in(text) and not for_work):
            draft = book.draft_reminder(when, reminder_in(text) or text, base)
        else:
            console.check_model(app, model)
            draft = book.draft_work(
                when,
                text,
                base,
                model=model or app.settings.now.model,
                folders=[base] if workspace else [],
                steps=STEPS if steps is None else steps,
                cost_cap=app.settings.now.cost_cap if cost_cap is None else cost_cap,
            )
        added = book.add(draft)
        print(added.id, flush=True)
        console.say(f"{wording.described(added)}\n\n{wording.NEEDS_THE_APP}")
        return 0

    return _with_app(main)


def show(as_json: bool) -> int:
    async def main(app: App) -> int:
        book, zone = app.scheduler.book, computer_zone()
        outlook = Outlook(tuple(book.schedules()), tuple(book.open_runs()))
        if as_json:
            rows = [_schedule_json(s, book.runs_of(s.id), zone) for s in outlook.schedules]
            print(json.dumps(rows, indent=2))
            return 0
        for each in outlook.schedules:
            facts = f"{wording.when(each, zone)} · {wording.status(each, outlook, zone)}"
            print(f"{each.id}  {wording.title(each)}\n{'':10}{facts}")
        if not outlook.schedules:
            console.say("There are no schedules.")
        if waiting := len(outlook.inbox):
            console.say(f"{waiting:,} in the inbox: desktop-agent schedule inbox")
        return 0

    return _with_app(main)


def change(operation: str, id: str) -> int:
    """`operation` is that of the book: remove, pause, resume or dismiss."""

    async def main(app: App) -> int:
        book = app.scheduler.book
        if operation == "dismiss":
            _run(app, id)
        getattr(book, operation)(id)
        return 0

    return _with_app(main)


def inbox(as_json: bool) -> int:
    async def main(app: App) -> int:
        runs = Outlook(runs=tuple(app.scheduler.book.open_runs())).inbox
        if as_json:
            print(json.dumps([_run_json(run) for run in runs], indent=2))
        elif not runs:
            console.say("The inbox is empty.")
        else:
            for run in runs:
                _print_run(run)
        return 0

    return _with_app(main)


def run_due() -> int:
    """Fails if a run has failed. One that waits for the person is no failure."""

    async def main(app: App) -> int:
        console.check_home(app)
        ended: list[Run] = []

        def report(run: Run) -> None:
            ended.append(run)
            _print_run(run)

        await app.scheduler.run_due(report)
        for trouble in app.scheduler.outlook.troubles.values():
            console.say(trouble)
        return int(app.scheduler.troubled or any(run.state == "failed" for run in ended))

    return _with_app(main)


def answer(id: str) -> int:
    from desktop_agent.frontends.terminal.ask import Approver, ReplyPrinter

    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise Problem("Answering needs a terminal. The window, the page and Telegram can too.")

    async def main(app: App) -> int:
        if (run := _run(app, id)).state != "waiting":
            raise Problem("That run does not wait for an answer.")
        chat, ended = await app.open_chat(run.conversation), asyncio.Future[Run]()
        undo = "desktop-agent undo --request --workspace " + shlex.quote(run.schedule.folders[0])
        chat.conversation.subscribe(ReplyPrinter(chat.stop))
        chat.conversation.subscribe(console.ProgressPrinter())
        chat.conversation.subscribe(console.RequestPrinter(chat, undo))
        chat.conversation.subscribe(Approver(chat, yes=False))
        app.scheduler.show(chat)
        app.scheduler.start(only_shown=ended.set_result)
        if (run := await ended).state != "done":
            _print_run(run)
        return int(run.state == "failed")

    return _with_app(main)


def login(switch: str | None) -> int:
    if switch:
        login_item.set_enabled(switch == "on")
    print(f"Desktop Agent {'starts' if login_item.is_enabled() else 'does not start'} at login.")
    return 0


def _with_app(main: Callable[[App], Awaitable[int]]) -> int:
    async def opened() -> int:
        async with console.opened() as app:
            return await main(app)

    return console.run(opened)


def _run(app: App, id: str) -> Run:
    if not (run := app.scheduler.book.run(well_formed(id))):
        raise Problem(f"There is no run with the id “{headline(id)}”.")
    return run


def _print_run(run: Run) -> None:
    heading, text = wording.news(run)
    lines = (*text.splitlines(), *[ANSWER.format(run.id)] * (run.state == "waiting"))
    print(inert(f"\n{'':10}".join((f"{run.id}  {heading}", *lines))), flush=True)


def _schedule_json(schedule: Schedule, runs: list[Run], computer: tzinfo) -> dict[str, object]:
    zone, watch = schedule.zone_in_use(computer), schedule.trigger
    return {
        "id": schedule.id,
        "when": schedule.when,
        "text": schedule.text,
        "next": _iso(schedule.next_time(computer), zone),
        "zone": str(zone),
        "watches": watch.folder if isinstance(watch, Arrival) else None,
        "reminder": schedule.is_reminder,
        "folders": schedule.folders,
        "model": schedule.model or None,
        "steps": schedule.steps,
        "cost_cap": schedule.cost_cap,
        "paused": schedule.paused or None,
        "failures": schedule.failures,
        "last_run": _run_json(runs[0]) if runs else None,
    }


def _run_json(run: Run) -> dict[str, object]:
    return {
        "id": run.id,
        "schedule": run.schedule.id,
        "text": run.schedule.text,
        "state": run.state,
        "note": run.note,
        "due": _iso(run.due),
        "started": _iso(run.started),
        "late": run.late,
        "files": run.files,
        "conversation": run.conversation or None,
    }


def _iso(at: float | None, zone: tzinfo | None = None) -> str | None:
    return (
        datetime.fromtimestamp(at, UTC).astimezone(zone).isoformat("T", "seconds") if at else None
    )
