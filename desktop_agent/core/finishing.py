"""The person's leave to finish a job: the rest of one request runs confined, and unasked."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.workspace import Workspace


class Finishing:
    """Whether the running request may be finished unasked, and the folders lent to it for that."""

    def __init__(self) -> None:
        self.allowed = False
        self.lent: tuple[Path, ...] = ()  # beyond the workspace
        self.cleanup = AsyncExitStack()  # ends what could go on using those

    def allow(self, folders: Sequence[Path], workspace: Workspace) -> None:
        self.allowed = True
        self.lent += tuple(folder for folder in folders if not self.widen(workspace).holds(folder))

    def widen(self, workspace: Workspace) -> Workspace:
        return Workspace((*workspace.folders, *self.lent))

    async def end(self) -> None:
        self.allowed, self.lent = False, ()
        await self.cleanup.aclose()


def places_beyond(actions: Sequence[Action], workspace: Workspace) -> set[Path]:
    """The paths outside the workspace that these actions work in or name."""
    places = {folder for action in actions for folder in action.folders}
    for facts in (action.command.explanation for action in actions if action.command):
        for name in facts.outside:
            path = workspace.root / name
            places.add(path.parent if name in facts.deletes else path)
    return {place for place in places if not workspace.holds(place)}


def can_start_a_job(action: Action) -> bool:
    return action.effect in (Effect.EDIT, Effect.COMMAND) and not action.secret


def leave_notice(folders: Sequence[Path]) -> str:
    """What the model is told."""
    return (
        "[The user lets you finish this request: until you answer, edits and commands run unasked, "
        f"confined to {' and '.join(map(str, folders))}, with no network.]"
    )
