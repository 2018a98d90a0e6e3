"""Approvals and questions as JSON for the page."""

from dataclasses import asdict

from desktop_agent.app.approvals import step_wording, wording
from desktop_agent.app.approvals.choices import FINISH, choices, is_open, takes_place_of, yes
from desktop_agent.app.approvals.details import detail_text, split_details
from desktop_agent.app.approvals.emblem import emblem
from desktop_agent.app.approvals.outcome import has_preview
from desktop_agent.app.approvals.question_wording import question_words
from desktop_agent.app.approvals.review import Finding
from desktop_agent.app.change_wording import gravest_first
from desktop_agent.core.actions import Action, Approval, Question
from desktop_agent.core.text import visible
from desktop_agent.frontends.web import change_views
from desktop_agent.frontends.web.change_views import View


def question(asked: Question) -> View:
    return asdict(asked) | question_words(asked)._asdict()


def approval(pending: Approval, root: str) -> View:
    """What is to be approved, as the person has edited it."""
    first, *more = pending.actions
    is_plan = bool(first.command or more)
    return {
        "id": pending.id,
        "note": pending.note,
        "yes": yes(pending),
        "no": first.answers[1],
        "can_run": bool(pending.running),
        "hint": wording.COMMENT,
        "heading": wording.steps_heading(pending),
        "fold": (wording.FOLD[False], wording.FOLD[True]),
        "steps": [_step(pending, at) for at in range(len(pending.actions) * is_plan)],
        "details": None if is_plan else _lone(first, root, previewed=has_preview(pending)),
    }


def finding(pending: Approval, found: Finding) -> View:
    """What is known so far of where it would lead."""
    outcome, undo = found.outcome, found.undo
    return {
        "id": pending.id,
        "icon": emblem(pending, outcome),
        "title": outcome.title,
        "subtitle": outcome.subtitle,
        "tone": outcome.tone,
        "alerts": outcome.alerts,
        "counts": outcome.counts,
        "doubt": outcome.doubt,
        "changes": change_views.rows(outcome.changes),
        "waiting": wording.FINDING_OUT * (has_preview(pending) and not outcome.known),
        "needs_code": outcome.needs_code,
        "remade": wording.REMADE * found.remade,
        "undo": undo and {"text": undo.text, "tone": outcome.undo_tone(undo)},
        "choices": [
            {
                "key": choice.key,
                "label": choice.label,
                "terms": choice.terms,
                "button": choice.key == FINISH,
                "standing": bool(choice.always),
                "open": is_open(pending, choice),
                "replaces": takes_place_of(choice),
            }
            for choice in choices(pending, outcome.folder)
        ],
    }


def _step(pending: Approval, at: int) -> View:
    action, runs = pending.actions[at], pending.runs(at)
    command = action.command
    edited = bool(command and command.text != pending.proposed[at])
    return {
        "title": step_wording.title(action),
        "state": step_wording.state(runs=runs, edited=edited),
        "skipped": at in pending.skipped | pending.unfit,
        "details": None if command else _details(action),
        "command": command
        and {
            "text": command.text,
            "shown": visible(command.text),
            "summary": step_wording.summary(command),
            "facts": step_wording.facts(command),
        },
    }


def _lone(action: Action, root: str, *, previewed: bool) -> View:
    """An action that is no plan. Its own diff is whole, so the page shows that for an edit."""
    view = _details(action)
    if len(action.title) > 200:
        view["title"] = visible(action.title)
    if not previewed:
        view["changes"] = change_views.rows(gravest_first(action.changes), root)
    return view


def _details(action: Action) -> View:
    facts, texts = split_details(detail_text(action))
    prose = wording.is_prose(action)
    return {
        "facts": [(name, visible(value)) for name, value in facts.items() if value],
        "texts": [
            (visible(name), visible(text), prose and not name) for name, text in texts.items()
        ],
        "diff": change_views.diff(action.diff, len(action.diff)),
        "picture": change_views.picture(action.picture),
    }
