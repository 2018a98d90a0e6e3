"""`desktop-agent undo`: takes back the last change in a workspace."""

from pathlib import Path

from desktop_agent.app.approvals import wording
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline, visible
from desktop_agent.core.undo import Conflicts
from desktop_agent.frontends.terminal import console


def run(workspace: Path | None, skip: bool, force: bool) -> int:
    async def main() -> int:
        async with console.opened() as app:
            # Not checked to exist: a command may have deleted it.
            root = (workspace or console.workspace_for(app, None)).resolve()
            conflicts: Conflicts = "force" if force else "skip" if skip else "ask"
            undone = await app.undo.undo_last(root, conflicts)
        for path, why in undone.conflicts:
            console.say(visible(f"{path}: {why}"))
        if undone.refused:
            raise Problem(
                "Nothing was undone: pass --skip to leave those, or --force to revert them."
            )
        print(
            f"Undid {visible(headline(undone.title, 100))}",
            *wording.changes(undone.changes),
            sep="\n",
        )
        return 0

    return console.run(main)
