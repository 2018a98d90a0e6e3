"""The one place that decides whether an action runs, runs confined, or asks."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from desktop_agent.core.actions import (
    APPROVE_OR_REJECT,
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
    ApprovalChanged,
    ApprovalClosed,
    ApprovalNeeded,
    Event,
    QuestionAsked,
    StateChanged,
)
from desktop_agent.core.finishing import Finishing, can_start_a_job, leave_notice, places_beyond
from desktop_agent.core.messages import new_id
from desktop_agent.core.offers import standing_offers
from desktop_agent.core.workspace import Workspace

Shown = Callable[[Iterable[Path]], Awaitable[None]]

OUTDATED = "Files changed after the preview, so nothing was run. Check the new one."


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

    async def lendable(self, places: Collection[Path]) -> tuple[Path, ...] | None:
        """The folders of these places; None if one of them may not be lent to a request."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """The gate's word that an action must not run."""

    text: str  # for the model
    comment: str = ""  # the person's


class Gate:
    """Checks actions against the budget and permissions, and asks the person about the rest.

    `send` takes a comment that no tool result can carry to the model. `outdated` says whether a
    plan would now do something else than its preview showed; it is then asked about again.
    """

    def __init__(
        self,
        trust: Trust,
        emit: Callable[[Event], None],
        send: Callable[[str], None],
        outdated: Callable[[Approval], Awaitable[bool]] | None = None,
    ) -> None:
        self.budget = StepBudget(self._budget_changed)
        self.finishing = Finishing()
        self.pending: Approval | None = None
        self.question: Question | None = None
        self._trust = trust
        self._emit = emit
        self._send = send
        self._outdated = outdated
        self._asking = asyncio.Lock()
        self._decision: Decision | None = None
        self._answer: str | None = None
        self._woken = asyncio.Event()
        self._refused_paths: set[Path] = set()
        self._refused_this_turn = False

    def begin_turn(self) -> None:
        self._refused_this_turn = self.budget.used_up = False

    async def check(
        self,
        actions: Sequence[Action],
        workspace: Workspace,
        asker: str = "",
        shown: Shown | None = None,
    ) -> list[Grant | Refusal]:
        """Rule on the first action; or, where any of them has to ask, on all of them at once.

        `shown` is told of the folders that the person's edits bring into the plan.
        """
        sandboxed = any(action.command for action in actions) and await self._trust.sandboxed()

        def automatic() -> Grant | None:
            reach = self.finishing.widen(workspace)
            grants = [self._automatic_grant(action, reach, sandboxed) for action in actions]
            if not all(grants):
                return None
            if not (_is_free(actions[0]) or self.finishing.allowed):
                if self.budget.used_up:
                    return None
                self.budget.spend()
            return grants[0]

        if grant := automatic():
            return [grant]
        async with self._asking:
            offers = self._offers(actions, workspace, sandboxed)
            note = f"This is for “{asker}”. " if asker else ""
            note += "The approved steps are used up." if self.budget.used_up else ""
            proposed = tuple(action.command.text for action in actions if action.command)
            approval = Approval(tuple(actions), offers, note.strip(), proposed=proposed)
            approval = replace(approval, job_folders=await self._job_folders(actions, workspace))
            answer, approval = await self._ask(approval, automatic, shown)
            while await self._must_ask_again(answer, approval):
                again = replace(approval, id=new_id(), note=f"{note} {OUTDATED}".strip())
                again = replace(again, comment=answer.comment, repeated=True)
                answer, approval = await self._ask(again, automatic, shown)
        if isinstance(answer, Grant):
            return [answer]
        if answer.approved and answer.always in offers and not approval.altered:
            self._trust.allow(answer.always)
        rulings = self._apply_decision(approval, answer, workspace)
        if answer.finish and approval.can_finish and isinstance(rulings[0], Grant):
            self.finishing.allow(approval.job_folders, workspace)
            rulings[0] = replace(rulings[0], notice=leave_notice(approval.job_folders))
        return rulings

    async def consents(
        self,
        title: str,
        detail: str = "",
        *,
        caution: str = "",
        personal: bool = False,
        answers: tuple[str, str] = APPROVE_OR_REJECT,
    ) -> bool:
        """Ask about something that is no tool call, and that nothing allows in advance."""
        effect = Effect.SENSITIVE if personal else Effect.PRIVATE
        action = Action(
            effect,
            title,
            lambda _: asyncio.sleep(0, Result()),
            detail,
            caution=caution,
            answers=answers,
        )
        async with self._asking:
            decision, _ = await self._ask(Approval((action,)), lambda: None)
        approved = isinstance(decision, Decision) and decision.approved
        if approved and decision.comment:
            self._send(decision.comment)
        return approved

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

    def revise(self, approval: str, change: Callable[[Approval], Approval]) -> None:
        """Change the pending approval. Any other, or one that is answered, stays as it is."""
        before = self.pending
        if before and before.id == approval and not self._decision:
            self.pending = after = change(before)
            if after != before:
                self._woken.set()
                self._emit(ApprovalChanged(after))

    async def _ask(
        self, approval: Approval, automatic: Callable[[], Grant | None], shown: Shown | None = None
    ) -> tuple[Decision | Grant, Approval]:
        """Wait for the person's decision, or for steps that make it needless.

        Returns it with the approval as it then stood.
        """
        if grant := automatic():
            return grant, approval
        self.pending, self._decision = approval, None
        try:
            self._emit(ApprovalNeeded(approval))
            while True:
                self._woken.clear()
                approval = self.pending
                # Steps never release an altered plan: its edit may be half typed.
                if answer := self._decision or (None if approval.altered else automatic()):
                    comment = answer.comment.strip() or approval.comment.strip()
                    return replace(answer, comment=comment), approval
                await (self._woken.wait() if approval.explained else self._explain(approval, shown))
        finally:
            self.pending = None
            self._emit(ApprovalClosed(approval.id))

    async def _job_folders(
        self, actions: Sequence[Action], workspace: Workspace
    ) -> tuple[Path, ...]:
        """Where "finish the job" would work; nowhere if it could not be kept, or adds nothing."""
        if self._refused_this_turn or not all(map(can_start_a_job, actions)):
            return ()
        reach = self.finishing.widen(workspace)
        if any(folder == folder.parent for folder in reach.folders):  # no sandbox holds a disk
            return ()
        more = await self._trust.lendable(places_beyond(actions, reach))
        if more is None or (not more and (self.finishing.allowed or self.budget.continuous)):
            return ()
        return (*reach.folders, *more) if await self._trust.sandboxed() else ()

    @property
    def _unattended(self) -> bool:
        """Whether edits and confined commands are approved in advance."""
        return self.budget.open or self.finishing.allowed

    async def _must_ask_again(self, answer: Decision | Grant, approval: Approval) -> bool:
        approved = isinstance(answer, Decision) and answer.approved
        return bool(approved and self._outdated and await self._outdated(approval))

    async def _explain(self, edited: Approval, shown: Shown | None) -> None:
        """Bring the explanations and folders up to date, unless it is edited again meanwhile."""
        actions = await asyncio.to_thread(_described, edited)
        if shown:
            await shown([folder for action in actions for folder in action.folders])

        def explained(now: Approval) -> Approval:
            same = (now.actions, now.skipped) == (edited.actions, edited.skipped)
            return replace(now, actions=actions, explained=True) if same else now

        self.revise(edited.id, explained)

    def _apply_decision(
        self, approval: Approval, decision: Decision, workspace: Workspace
    ) -> list[Grant | Refusal]:
        rulings: list[Grant | Refusal] = []
        for at, action in enumerate(approval.actions):
            if decision.approved and approval.runs(at):
                self._refused_paths -= _written(action, workspace)
                command = action.command
                rulings.append(Grant(command.text, folder=command.folder) if command else Grant())
            else:
                self._refused_paths |= _written(action, workspace)
                self._refused_this_turn = True
                verb = "skipped" if decision.approved else "rejected"
                rulings.append(Refusal(f"Not done: the user {verb} this."))
        if decision.approved:
            self.budget.used_up = False
        rulings[0] = replace(rulings[0], comment=decision.comment)
        return rulings

    def _automatic_grant(
        self, action: Action, workspace: Workspace, sandboxed: bool
    ) -> Grant | None:
        """How the action may run with no question; None if it needs approval."""
        if action.effect in (Effect.READ, Effect.AGENT):
            return Grant()
        if action.caution or self._refused_paths & _written(action, workspace):
            return None
        offers = self._offers([action], workspace, sandboxed)
        allowed = any(offer in self._trust.permissions for offer in offers)
        if command := action.command:
            looks = sandboxed and not self._trust.ask_read_only and _only_looks(command, workspace)
            return self._automatic_command_grant(command, allowed or looks, sandboxed)
        may_edit = (
            self._unattended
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
        if (allowed or self._unattended) and (sandboxed or self._trust.unconfined):
            protect = tuple(self._refused_paths)
            read_only = sandboxed and facts.read_only
            grant = Grant(command.text, sandboxed, protect, read_only, command.folder)
            return replace(grant, cleanup=self.finishing.cleanup) if self.finishing.lent else grant
        return None

    def _offers(
        self, actions: Sequence[Action], workspace: Workspace, sandboxed: bool
    ) -> tuple[Permission, ...]:
        if actions[0].command and not (sandboxed or self._trust.unconfined):
            return ()
        return standing_offers(actions, workspace, sandboxed)

    def _budget_changed(self) -> None:
        self._woken.set()
        self._emit(StateChanged("budget"))


def _described(plan: Approval) -> tuple[Action, ...]:
    """The plan's actions, each explained in the folder where the one before it ends. Blocks."""
    actions, folder = list(plan.actions), None
    for at, action in enumerate(plan.actions):
        if action.command and action.describe:
            command = action.describe(action.command.text, folder or action.command.folder)
            folder = command.then if plan.runs(at) else command.folder
            actions[at] = replace(action, command=command)
    return tuple(actions)


def _is_free(action: Action) -> bool:
    """Whether it costs no step."""
    reads = action.command.explanation.read_only if action.command else action.effect is Effect.READ
    return reads or action.free


def _only_looks(command: Command, workspace: Workspace) -> bool:
    """Whether it only reads, and names nothing beyond the folders, not even a system file."""
    facts = command.explanation
    return facts.read_only and all(workspace.holds(workspace.root / name) for name in facts.reads)


def _written(action: Action, workspace: Workspace) -> set[Path]:
    facts = action.command.explanation if action.command else None
    named = (*facts.writes, *facts.deletes) if facts else ()
    return {*action.writes, *(workspace.root / name for name in named)} - {workspace.root}
