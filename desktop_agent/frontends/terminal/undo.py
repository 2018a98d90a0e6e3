"""`desktop-agent undo`: takes back the last change in a workspace."""

from pathlib import Path

from desktop_agent.app.approvals import wording
from desktop_agent.app.timeline import Conflicts
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline, visible
from desktop_agent.frontends.terminal import console


def run(workspace: Path | None, skip: bool, force: bool) -> int:
    async def main() -> int:
        async with console.opened() as app:
            # Not checked to exist: a command may have deleted it.
            root = (workspace or console.workspace_for(app, None)).resolve()
            conflicts: Conflicts = "force" if force else "skip" if skip else "ask"
            label, undone = await app.undo_last(root, conflicts, console.ProgressPrinter())
        for path, why in undone.conflicts:
            console.say(visible(f"{path}: {why}"))
        if undone.conflicts and not (skip or force):
            raise Problem(
                "Nothing was undone: pass --skip to leave those, or --force to revert them."
            )
        print(f"Undid {visible(headline(label, 100))}", *wording.changes(undone.changes), sep="\n")
        return 0

    return console.run(main)
