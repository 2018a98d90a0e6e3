"""The one place that decides whether an action runs, runs confined, or asks."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from desktop_agent.core.actions import (
    Action,
    Approval,
    Command,
    Decision,
    Effect,
    Grant,
    Permission,
    Question,
    Result,
)
from desktop_agent.core.budget import StepBudget
from desktop_agent.core.events import (
    ApprovalClosed,
    ApprovalNeeded,
    Event,
    QuestionAsked,
    StateChanged,
)
from desktop_agent.core.workspace import Workspace


class Trust(Protocol):
    """What the person has settled for good, and what this system can enforce."""

    @property
    def permissions(self) -> Collection[Permission]: ...

    @property
    def unconfined(self) -> bool:
        """With no sandbox, may approved steps run any command?"""

    def allow(self, permission: Permission) -> None: ...

    async def sandboxed(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class Refusal:
    """The gate's word that an action must not run."""

    text: str  # for the model


class Gate:
    """Checks actions against the budget and permissions, and asks the person about the rest."""

    def __init__(self, trust: Trust, emit: Callable[[Event], None]) -> None:
        self.budget = StepBudget(self._budget_changed)
        self.pending: Approval | None = None
        self.question: Question | None = None
        self._trust = trust
        self._emit = emit
        self._asking = asyncio.Lock()
        self._decision: Decision | None = None
        self._answer: str | None = None
        self._woken = asyncio.Event()
        self._refused_paths: set[Path] = set()
        self._refused_this_turn = False

    def begin_turn(self) -> None:
        self._refused_this_turn = self.budget.used_up = False

    async def check(
        self, actions: Sequence[Action], workspace: Workspace, asker: str = ""
    ) -> list[Grant | Refusal]:
        """Rule on the first action; or, where any of them has to ask, on all of them at once."""
        sandboxed = any(action.command for action in actions) and await self._trust.sandboxed()

        def automatic() -> Grant | None:
            grants = [self._automatic_grant(action, workspace, sandboxed) for action in actions]
            if self.budget.used_up or not all(grants):
                return None
            if not actions[0].free:
                self.budget.spend()
            return grants[0]

        if grant := automatic():
            return [grant]
        async with self._asking:
            offers = _offers(actions, workspace, sandboxed)
            note = f"This is for “{asker}”. " if asker else ""
            note += "The approved steps are used up." if self.budget.used_up else ""
            answer = await self._ask(Approval(tuple(actions), offers, note.strip()), automatic)
        if isinstance(answer, Grant):
            return [answer]
        if answer.approved and answer.always in offers:
            self._trust.allow(answer.always)
        return self._apply_decision(actions, answer, workspace)

    async def consents(
        self, title: str, detail: str = "", *, caution: str = "", personal: bool = False
    ) -> bool:
        """Ask about something that is no tool call, and that nothing allows in advance."""
        effect = Effect.SENSITIVE if personal else Effect.PRIVATE
        action = Action(
            effect, title, lambda _: asyncio.sleep(0, Result()), detail, caution=caution
        )
        async with self._asking:
            decision = await self._ask(Approval((action,)), lambda: None)
        return isinstance(decision, Decision) and decision.approved

    async def ask(self, question: Question) -> str:
        async with self._asking:
            self.question, self._answer = question, None
            try:
                self._emit(QuestionAsked(question))
                while self._answer is None:
                    self._woken.clear()
                    await self._woken.wait()
                return self._answer
            finally:
                self.question = None
                self._emit(ApprovalClosed(question.id))

    def answer(self, question: str, text: str) -> None:
        if self.question and self.question.id == question and self._answer is None:
            self._answer = text
            self._woken.set()

    def decide(self, approval: str, decision: Decision) -> None:
        """Answer the pending approval. An answer to any other, or a second one, does nothing."""
        if self.pending and self.pending.id == approval and not self._decision:
            self._decision = decision
            self._woken.set()

    async def _ask(
        self, approval: Approval, automatic: Callable[[], Grant | None]
    ) -> Decision | Grant:
        """Wait for the person's decision, or for steps that make it needless."""
        if grant := automatic():
            return grant
        self.pending, self._decision = approval, None
        try:
            self._emit(ApprovalNeeded(approval))
            while not (answer := self._decision or automatic()):
                self._woken.clear()
                await self._woken.wait()
            return answer
        finally:
            self.pending = None
            self._emit(ApprovalClosed(approval.id))

    def _apply_decision(
        self, actions: Sequence[Action], decision: Decision, workspace: Workspace
    ) -> list[Grant | Refusal]:
        comment = f" They said: {decision.comment}" if decision.comment else ""
        edited = decision.commands or [a.command.text if a.command else "" for a in actions]
        rulings: list[Grant | Refusal] = []
        for action, command in zip(actions, edited, strict=True):
            if decision.approved and command is not None:
                self._refused_paths -= _written(action, workspace)
                rulings.append(Grant(command))
            else:
                self._refused_paths |= _written(action, workspace)
                self._refused_this_turn = True
                verb = "skipped" if decision.approved else "rejected"
                rulings.append(Refusal(f"Not done: the user {verb} this.{comment}"))
        if decision.approved:
            self.budget.used_up = False
        return rulings

    def _automatic_grant(
        self, action: Action, workspace: Workspace, sandboxed: bool
    ) -> Grant | None:
        """How the action may run with no question; None if it needs approval."""
        if action.effect in (Effect.READ, Effect.AGENT):
            return Grant()
        if action.caution or self._refused_paths & _written(action, workspace):
            return None
        allowed = any(p in self._trust.permissions for p in _offers([action], workspace, sandboxed))
        if action.command:
            return self._automatic_command_grant(action.command, allowed, sandboxed)
        may_edit = (
            self.budget.open
            and not self._refused_this_turn
            and all(map(workspace.holds, action.writes))
        )
        if action.effect is Effect.EDIT:
            return Grant() if may_edit else None
        return Grant() if allowed and (may_edit or not action.writes) else None

    def _automatic_command_grant(
        self, command: Command, allowed: bool, sandboxed: bool
    ) -> Grant | None:
        facts = command.explanation
        if not facts.confinable or (self._refused_this_turn and not facts.read_only):
            return None
        if allowed or (
            self.budget.open
            and (sandboxed or _safe_without_sandbox(command) or self._trust.unconfined)
        ):
            read_only = sandboxed and _safe_without_sandbox(command)
            return Grant(command.text, sandboxed, tuple(self._refused_paths), read_only)
        return None

    def _budget_changed(self) -> None:
        self._woken.set()
        self._emit(StateChanged("budget"))


def _safe_without_sandbox(command: Command) -> bool:
    """Whether it only reads. git may not: a repository's configuration can make it run anything."""
    return command.explanation.read_only and "git" not in command.explanation.programs


def _written(action: Action, workspace: Workspace) -> set[Path]:
    facts = action.command.explanation if action.command else None
    named = (*facts.writes, *facts.deletes) if facts else ()
    return {*action.writes, *(workspace.root / name for name in named)} - {workspace.root}


def _offers(
    actions: Sequence[Action], workspace: Workspace, sandboxed: bool
) -> tuple[Permission, ...]:
    """The standing permissions that would let these actions run unasked."""
    root, first = str(workspace.root), actions[0]
    if first.effect is Effect.EXTERNAL and first.scope:
        return (Permission(root, "scope", first.scope),)
    commands = [action.command for action in actions if action.command and not action.caution]
    if len(commands) < len(actions) or not all(
        command.explanation.confinable and (sandboxed or _safe_without_sandbox(command))
        for command in commands
    ):
        return ()
    offers = [Permission(root, "command", commands[0].text)] if len(commands) == 1 else []
    if all(command.explanation.read_only for command in commands):
        offers.append(Permission(root, "read-only"))
    return tuple(offers)
