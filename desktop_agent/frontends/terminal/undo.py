"""`desktop-agent undo`: takes back the last change in a workspace."""

from dataclasses import replace
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.text import headline, visible
from desktop_agent.core.workspace import Workspace
from desktop_agent.frontends import wording
from desktop_agent.frontends.terminal import console
from desktop_agent.storage.history import History

SEARCHED = 20  # of the newest conversations, for the one that made a change


def run(workspace: Path | None, skip: bool, force: bool) -> int:
    async def main() -> int:
        async with console.opened() as app:
            # Not checked to exist: a command may have deleted it.
            root = (workspace or console.workspace_for(app, None)).resolve()
            checkpoints = app.services.checkpoints
            if not (last := await checkpoints.last(Workspace((root,)))):
                raise Problem(f"There is nothing to undo in {root}.")
            conversation, message = await _maker(app.services.history, root, last.id)
            # A goal's card is undone whole, as in the window: it cannot show half an undo.
            card = message and message.card
            steps = card.checkpoints[::-1] if card else (last.id,)
            undone = await checkpoints.undo(steps, skip=skip, force=force)
            if undone.id and message and card:  # the model is told, and the card offers Redo
                marked = replace(card, checkpoints=(undone.id,), undone=not card.undone)
                app.services.history.put_message(conversation, replace(message, card=marked))
        for path, why in undone.conflicts:
            console.say(visible(f"{path}: {why}"))
        if undone.conflicts and not (skip or force):
            raise Problem(
                "Nothing was undone: pass --skip to leave those, or --force to revert them."
            )
        label = card.title if card and len(steps) > 1 else last.label
        print(f"Undid {visible(headline(label, 100))}", *wording.changes(undone.changes), sep="\n")
        return 0

    return console.run(main)


async def _maker(history: History, root: Path, checkpoint: str) -> tuple[str, Message | None]:
    """The conversation, and the message whose card made a change."""
    here = [each for each in await history.conversations() if each.workspace == str(root)]
    for conversation in here[:SEARCHED]:
        for message in await history.messages(conversation.id):
            if message.card and checkpoint in message.card.checkpoints:
                return conversation.id, message
    return "", None
