"""`desktop-agent explain` and `undo`."""

import json
from dataclasses import replace
from pathlib import Path

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline, visible
from desktop_agent.core.workspace import Preview, Workspace
from desktop_agent.frontends import console, wording
from desktop_agent.storage.history import History

SEARCHED = 20  # of the newest conversations, for the one that made a change


def explain(command: str, preview: bool, workspace: Path | None, as_json: bool) -> int:
    async def tell(chat: Chat, text: str) -> None:
        plan = await chat.review.explain([text], chat.conversation.workspace.root)
        trial = await chat.review.preview(plan) if preview else None
        if as_json:
            facts = {"command": text, **wording.plain(plan[0].explanation)}
            print(json.dumps(facts | (_files(trial) if trial else {})), flush=True)
        else:
            tried = wording.preview(trial, diffs=True) if trial else ()
            print(wording.command(plan[0]), *tried, sep="\n", flush=True)

    async def main() -> int:
        async with console.opened() as app:
            chat = app.new_chat(console.workspace_for(app, workspace))
            if command == "-":
                async for line in console.lines():
                    await tell(chat, line)
            else:
                await tell(chat, command)
        return 0

    return console.run(main)


def undo(workspace: Path | None, skip: bool, force: bool) -> int:
    async def main() -> int:
        async with console.opened() as app:
            # Not checked to exist: a command may have deleted it.
            root = (workspace or console.workspace_for(app, None)).resolve()
            checkpoints = app.services.checkpoints
            if not (last := await checkpoints.last(Workspace((root,)))):
                raise Problem(f"There is nothing to undo in {root}.")
            undone = await checkpoints.undo([last.id], skip=skip, force=force)
            if undone.id:
                await _mark_undone(app.services.history, root, last.id, undone.id)
        for path, why in undone.conflicts:
            console.say(visible(f"{path}: {why}"))
        if undone.conflicts and not (skip or force):
            raise Problem(
                "Nothing was undone: pass --skip to leave those, or --force to revert them."
            )
        print(
            f"Undid {visible(headline(last.label, 100))}",
            *wording.changes(undone.changes),
            sep="\n",
        )
        return 0

    return console.run(main)


async def _mark_undone(history: History, root: Path, checkpoint: str, undoing: str) -> None:
    """On the card that made the change, so that the model is told and the card offers Redo."""
    here = [each for each in await history.conversations() if each.workspace == str(root)]
    for conversation in here[:SEARCHED]:
        for message in await history.messages(conversation.id):
            if (card := message.card) and card.checkpoints == (checkpoint,):
                card = replace(card, checkpoints=(undoing,), undone=not card.undone)
                history.put_message(conversation.id, replace(message, card=card))
                return


def _files(trial: Preview) -> dict[str, object]:
    """A moved file counts as created at its new path and deleted at its old one."""
    files = [change for change in trial.changes if not change.folder]
    moved = [change for change in files if change.kind == "moved"]

    def paths(*kinds: str) -> list[str]:
        return sorted(change.path for change in files if change.kind in kinds)

    return {
        "created": paths("created", "moved"),
        "modified": paths("modified"),
        "deleted": sorted([*paths("deleted"), *(change.moved_from for change in moved)]),
        "moved": [{"from": change.moved_from, "to": change.path} for change in moved],
        "changes": [wording.plain(change) for change in trial.changes],
        "incomplete": trial.incomplete,
    }
