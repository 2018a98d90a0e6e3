"""The person's leave to finish a job: the rest of one request runs confined, and unasked."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from desktop_agent.core.actions import Action
from desktop_agent.core.operations import changed_paths
from desktop_agent.core.workspace import Workspace


class Finishing:
    """Whether the running request may be finished unasked, and the folders lent to it for that."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.allowed = False
        self._changed = changed  # called when `allowed` does
        self.lent: tuple[Path, ...] = ()  # beyond the workspace
        self.takes_back = False  # some of those are not the conversation's for good
        self.sites: set[str] = set()  # on which the browser may type and press buttons
        self._online = Workspace(())  # the folders for which the network was allowed
        self.cleanup = AsyncExitStack()  # ends what could go on using those

    def allow(self, folders: Sequence[Path], workspace: Workspace, *, network: bool) -> None:
        self.allowed = True
        self.takes_back |= not all(map(self.widen(workspace).holds, folders))
        self.lend(folders, workspace)
        if network:
            self._online = Workspace(tuple(folders))
        self._changed()

    def has_network(self, workspace: Workspace) -> bool:
        """Whether the network was allowed for all of these folders. One more ends that."""
        return all(map(self._online.holds, workspace.folders))

    def lend(self, folders: Sequence[Path], workspace: Workspace) -> None:
        self.lent += tuple(folder for folder in folders if not self.widen(workspace).holds(folder))

    def widen(self, workspace: Workspace) -> Workspace:
        return Workspace((*workspace.folders, *self.lent))

    async def end(self) -> None:
        was_allowed, self.allowed, self.takes_back = self.allowed, False, False
        self.lent, self._online = (), Workspace(())
        if was_allowed:
            self._changed()
        self.sites.clear()
        await self.cleanup.aclose()


def places_beyond(actions: Sequence[Action], workspace: Workspace) -> set[Path]:
    """The paths outside the workspace that these actions work in or name."""
    places = {place for action in actions for place in _places(action)}
    for facts in (action.command.explanation for action in actions if action.command):
        for name in facts.outside:
            path = workspace.root / name
            places.add(path.parent if name in facts.deletes else path)
    return {place for place in places if not workspace.holds(place)}


def can_start_a_job(action: Action) -> bool:
    """Whether it is a step or a read of files, and touches no secret."""
    return (action.is_step or bool(action.reads)) and not action.secret


def can_use_the_network(actions: Sequence[Action]) -> bool:
    """Whether a plan wants the network, and all its commands could run confined with it."""
    commands = [(action, action.command.explanation) for action in actions if action.command]
    return any(facts.needs_network or a.full_access for a, facts in commands) and not any(
        facts.privilege
        or (facts.needs_network and not facts.proxied)
        or (action.caution and not action.full_access)
        for action, facts in commands
    )


def leave_notice(folders: Sequence[Path], *, network: bool) -> str:
    """What the model is told."""
    reach = "with the network (HTTP and HTTPS)" if network else "with no network"
    return (
        "[The user lets you finish this request: until you answer, edits and commands run unasked, "
        f"confined to {' and '.join(map(str, folders))}, {reach}.]"
    )


def _places(action: Action) -> set[Path]:
    changed = {path.parent for each in action.operations for path in changed_paths(each)}
    return {*(changed or action.folders), *action.reads}
