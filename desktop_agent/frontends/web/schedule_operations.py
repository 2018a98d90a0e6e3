"""What the page can ask of the schedules, which belong to no conversation."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, validate_call

from desktop_agent.app.app import App
from desktop_agent.core.text import strip_markdown, well_formed
from desktop_agent.frontends.web.change_views import View
from desktop_agent.schedules import wording
from desktop_agent.schedules.book import MOST_STEPS, STEPS
from desktop_agent.schedules.records import Run, Schedule
from desktop_agent.schedules.triggers import Arrival, computer_zone

NAMES = ("overview", "details", "change", "check", "save")
MOST_IN_INBOX = 100


class Form(BaseModel):
    """A schedule as the person has filled it in. One with an `id` replaces that schedule."""

    id: str = ""
    kind: Literal["work", "reminder"] = "work"
    text: str = ""
    when: str = ""
    folders: str = ""  # one on each line
    model: str = ""
    steps: int = STEPS
    cost_cap: float = 0


class ScheduleOperations:
    """A new schedule starts with this workspace and model."""

    def __init__(self, app: App, workspace: Path, model: str) -> None:
        self._app = app
        self._scheduler = app.scheduler
        self._book = app.scheduler.book
        self._workspace = workspace
        self._model = model

    @validate_call
    async def overview(self) -> View:
        """A row for each schedule, and the words and first values of the form."""
        outlook, settings = self._scheduler.outlook, self._app.settings.now

        def rows() -> list[View]:
            zone = computer_zone()
            return [
                {
                    "id": each.id,
                    "title": wording.title(each),
                    "status": wording.status(each, outlook, zone),
                    "icon": wording.icon(each),
                }
                for each in outlook.schedules
            ]

        return {
            "rows": await asyncio.to_thread(rows),
            "empty": wording.EMPTY,
            "footnote": wording.NEEDS_THE_APP,
            "words": {
                "kinds": wording.KINDS,
                "when": wording.WHEN_HINT,
                "about": wording.ABOUT_RUNS,
            },
            "most_steps": MOST_STEPS,
            "form": Form(
                model=self._model or settings.model, cost_cap=settings.cost_cap
            ).model_dump(),
        }

    @validate_call
    async def details(self, id: str) -> View:
        schedule = await asyncio.to_thread(self._book.find, id)
        runs = await asyncio.to_thread(self._book.runs_of, id)
        changes = {} if isinstance(schedule.trigger, Arrival) else {"run_now": "Run now"}
        form = Form(id=id, kind="reminder", text=schedule.text, when=schedule.when)
        limits = {} if schedule.is_reminder else _limits(schedule)
        return {
            "text": schedule.text * (wording.title(schedule) != schedule.text),
            "terms": await asyncio.to_thread(wording.terms, schedule),
            "changes": changes | ({"resume": "Resume"} if schedule.paused else {"pause": "Pause"}),
            "removing": wording.REMOVING,
            "runs": [_run(run) | {"title": wording.past_run(run)} for run in runs],
            "form": form.model_dump(exclude_unset=True) | limits,
        }

    @validate_call
    async def change(
        self, id: str, how: Literal["run_now", "pause", "resume", "remove", "dismiss"]
    ) -> None:
        """`id` is that of a schedule, or for "dismiss" of a run in the inbox."""
        await self._scheduler.change(getattr(self._book, how), well_formed(id))

    @validate_call
    async def check(self, form: Form) -> list[tuple[str, str]]:
        """The terms that saving it would approve."""
        filled = form.model_copy(update={"text": form.text.strip() or "…"})
        return await asyncio.to_thread(lambda: wording.terms(self._draft(filled)))

    @validate_call
    async def save(self, form: Form) -> str:
        return (await self._scheduler.change(lambda: self._book.add(self._draft(form)))).id

    def _draft(self, form: Form) -> Schedule:
        before = self._book.find(form.id) if form.id else None
        when = (
            before if before and before.when == form.when else form.when
        )  # "in an hour" has passed
        if form.kind == "reminder":
            made = self._book.draft_reminder(when, form.text, self._workspace)
        else:
            names = filter(None, map(str.strip, form.folders.splitlines()))
            made = self._book.draft_work(
                when,
                form.text,
                self._workspace,
                model=form.model.strip(),
                folders=[self._workspace / os.path.expanduser(name) for name in names],
                steps=form.steps,
                cost_cap=form.cost_cap,
            )
        return replace(made, id=form.id) if before else made


def inbox(runs: Sequence[Run]) -> list[View]:
    return [
        _run(run)
        | {
            "title": wording.news(run)[0],
            "text": strip_markdown(wording.news(run)[1]),
            "verb": wording.verb(run),
            "dismissal": wording.dismissal(run),
            "pressing": wording.is_pressing(run),
        }
        for run in runs[:MOST_IN_INBOX]
    ]


def _run(run: Run) -> View:
    text, look = strip_markdown(run.note), wording.look_of(run)
    return {"id": run.id, "conversation": run.conversation, "text": text, "look": look}


def _limits(schedule: Schedule) -> View:
    named = {name: getattr(schedule, name) for name in ("model", "steps", "cost_cap")}
    return named | {"kind": "work", "folders": "\n".join(schedule.folders)}
