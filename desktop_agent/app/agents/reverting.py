"""The action behind the model's `undo` and `redo` tools."""

from dataclasses import replace

from desktop_agent.app import undo_wording
from desktop_agent.app.undo import Undo
from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import Conflicts


async def reverting(undo: Undo, conversation: str, redo: bool) -> Action:
    """Describe taking back the conversation's last request that changed files, or its last Undo.

    Only a person can approve it. It is bound to the steps that it shows, and never forces.
    """
    verb = "redo" if redo else "undo"
    if redo:
        steps = await undo.last_undone(conversation)
    else:
        steps = await undo.last(conversation, whole_request=True)
    if not steps:
        raise Problem(f"There is nothing to {verb} in this conversation.")
    ids, title = [step.id for step in steps], steps[0].origin.title
    expected = await undo.rehearse(ids, redo=redo)
    left = undo_wording.conflicts(expected)
    advice = f"Only the user can overrule that, with /{verb} force." * expected.forceable
    if left and not expected.changes:
        raise Problem("\n".join((*undo_wording.report(expected, redo=redo), advice)).strip())

    async def run(_: Grant) -> Result:
        way: Conflicts = "skip" if left else "ask"  # the person was shown what stays
        undone = replace(await undo.revert(ids, way, redo=redo), title=title)
        told = "\n".join(undo_wording.report(undone, redo=redo))
        if undone.conflicts:
            status = "conflict" if undone.refused else "in part"
            text = f"{told}\nTell the user, and do not put these files back another way."
            return Result(text, not undone.refused, status, told)
        return Result(told)

    staying = ["These stay as they are:", *left] if left else []
    return Action(
        Effect.SENSITIVE,
        f"{verb.capitalize()} “{title}”",
        run,
        "\n".join((*staying, *undo_wording.remarks(expected))),
        changes=expected.changes,
        undo_note="Undo takes it back again." if redo else "Redo brings it back again.",
    )
