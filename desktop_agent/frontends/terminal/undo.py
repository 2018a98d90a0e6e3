"""`desktop-agent undo` and `redo`: they walk back and forth through a workspace's changes."""

from pathlib import Path

from desktop_agent.app import undo_wording
from desktop_agent.core.undo import Conflicts
from desktop_agent.frontends.terminal import console


def run(workspace: Path | None, conflicts: Conflicts, redo: bool, request: bool = False) -> int:
    async def main() -> int:
        async with console.opened() as app:
            # Not checked to exist: a command may have deleted it.
            root = (workspace or console.workspace_for(app, None)).resolve()
            if redo:
                undone = await app.undo.redo_last(root, conflicts)
            else:
                undone = await app.undo.undo_last(root, conflicts, whole_request=request)
        said = undo_wording.outcome(undone, redo=redo)
        if failed := bool(undone.conflicts and not undone.changes):
            console.say(said)
        else:
            print(said, *undo_wording.changes(undone.changes), sep="\n", flush=True)
        hints = undo_wording.hints(undone, "pass --{}", redo=redo)
        for line in (*undo_wording.conflicts(undone), *undo_wording.remarks(undone), *hints):
            console.say(line)
        return int(failed)

    return console.run(main)
