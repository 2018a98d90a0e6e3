"""The trust table of docs/internals/trust.md: what may run with no question, and how."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from desktop_agent.core.actions import (
    Action,
    Command,
    Effect,
    Grant,
    Permission,
)
from desktop_agent.core.budget import StepBudget
from desktop_agent.core.finishing import Finishing
from desktop_agent.core.offers import standing_offers
from desktop_agent.core.workspace import Workspace


class Trust(Protocol):
    """What the person has settled for good, and what this system can enforce."""

    @property
    def permissions(self) -> Collection[Permission]: ...

    @property
    def unconfined(self) -> bool:
        """With no sandbox, may a command run unasked at all?"""

    @property
    def ask_read_only(self) -> bool:
        """Does a read-only command need approval, as any other does?"""

    def allow(self, permission: Permission) -> None: ...

    async def sandboxed(self) -> bool: ...

    async def can_confine_network(self) -> bool:
        """Can a confined command be given the network?"""

    async def lendable(self, places: Collection[Path]) -> tuple[Path, ...] | None:
        """The folders of these places; None if one of them may not be lent to a request."""


class TrustTable:
    """Rules on actions by the settings, the approved steps, and what the person has refused.

    In a `scheduled` run, no standing permission holds or is offered.
    """

    def __init__(
        self, trust: Trust, budget: StepBudget, finishing: Finishing, *, scheduled: bool = False
    ) -> None:
        self._scheduled = scheduled
        self.refused_this_turn = False
        self._trust = trust
        self._budget = budget
        self._finishing = finishing
        self._refused_paths: set[Path] = set()

    def note_answer(self, action: Action, workspace: Workspace, *, approved: bool) -> None:
        """Protect the files of a refused action from unattended work, until one is approved."""
        if approved:
            self._refused_paths -= _written(action, workspace)
        else:
            self._refused_paths |= _written(action, workspace)
            self.refused_this_turn = True

    def grant(self, action: Action, workspace: Workspace, sandboxed: bool) -> Grant | None:
        """How the action may run with no question; None if it needs approval."""
        if action.effect in (Effect.READ, Effect.AGENT):
            return Grant()
        if action.effect is Effect.PRIVATE and action.reads and not action.secret:
            # Its folder may have been granted while it waited behind another question.
            return Grant() if all(map(workspace.holds, action.reads)) else None
        if action.caution or self._refused_paths & _written(action, workspace):
            return None
        if action.site:
            return Grant() if action.site in self._finishing.sites else None
        offers = self.offers([action], workspace, sandboxed)
        allowed = any(offer in self._trust.permissions for offer in offers)
        if command := action.command:
            looks = sandboxed and not self._trust.ask_read_only and _only_looks(command, workspace)
            return self._command_grant(command, workspace, allowed or looks, sandboxed)
        may_edit = (
            self._unattended
            and not self.refused_this_turn
            and all(map(workspace.holds, action.writes))
        )
        if action.effect is Effect.EDIT:
            return Grant() if may_edit else None
        return Grant() if allowed and (may_edit or not action.writes) else None

    def confined(self, command: Command, workspace: Workspace) -> Grant:
        """The grant under which a command runs in the sandbox."""
        finishing, read_only = self._finishing, command.explanation.read_only
        network = workspace.folders if finishing.has_network(workspace) and not read_only else ()
        grant = Grant(command.text, True, tuple(self._refused_paths), read_only, command.folder)
        cleanup = finishing.cleanup if finishing.takes_back or network else None
        return replace(grant, network=network, cleanup=cleanup)

    def offers(
        self, actions: Sequence[Action], workspace: Workspace, sandboxed: bool
    ) -> tuple[Permission, ...]:
        """The standing permissions on offer; for a plan, those that cover its commands."""
        commands = [action for action in actions if action.command]
        if self._scheduled or (commands and not (sandboxed or self._trust.unconfined)):
            return ()
        return standing_offers(commands or actions, workspace, sandboxed)

    @property
    def _unattended(self) -> bool:
        """Whether edits and confined commands are approved in advance."""
        return self._budget.open or self._finishing.allowed

    def _command_grant(
        self, command: Command, workspace: Workspace, allowed: bool, sandboxed: bool
    ) -> Grant | None:
        facts = command.explanation
        if sandboxed and facts.proxied and self._finishing.has_network(workspace):
            facts = replace(facts, network=False)
        if not facts.confinable or (self.refused_this_turn and not facts.read_only):
            return None
        if not (allowed or self._unattended):
            return None
        if sandboxed:
            return self.confined(command, workspace)
        unconfined = Grant(command.text, protect=tuple(self._refused_paths), folder=command.folder)
        return unconfined if self._trust.unconfined else None


def _only_looks(command: Command, workspace: Workspace) -> bool:
    """Whether it only reads, and names nothing beyond the folders, not even a system file."""
    facts = command.explanation
    return facts.read_only and all(workspace.holds(workspace.root / name) for name in facts.reads)


def _written(action: Action, workspace: Workspace) -> set[Path]:
    facts = action.command.explanation if action.command else None
    named = (*facts.writes, *facts.deletes) if facts else ()
    return {*action.writes, *(workspace.root / name for name in named)} - {workspace.root}
