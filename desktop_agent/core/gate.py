"""The one place that decides whether an action runs, runs confined, or asks."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.core.actions import (
    APPROVE_OR_REJECT,
    Action,
    Approval,
    Decision,
    Effect,
    Grant,
    Result,
)
from desktop_agent.core.asking import Asking, Shown
from desktop_agent.core.budget import StepBudget
from desktop_agent.core.errors import Steered
from desktop_agent.core.events import (
    Event,
    StateChanged,
)
from desktop_agent.core.finishing import (
    Finishing,
    can_start_a_job,
    can_use_the_network,
    leave_notice,
    places_beyond,
)
from desktop_agent.core.messages import new_id
from desktop_agent.core.trust import Trust, TrustTable
from desktop_agent.core.workspace import Workspace

OUTDATED = "Files changed after the preview, so nothing was run. Check the new one."


@dataclass(frozen=True, slots=True)
class Refusal:
    """The gate's word that an action must not run."""

    text: str  # for the model
    comment: str = ""  # the person's


class Gate(Asking):
    """Checks actions against the trust table, and asks the person about the rest.

    `send` takes a comment that no tool result can carry to the model. `outdated` says whether a
    plan would now do something else than its preview showed; it is then asked about again.
    `add_folders` takes the folders that the person grants to the conversation.
    """

    def __init__(
        self,
        trust: Trust,
        emit: Callable[[Event], None],
        send: Callable[[str], None],
        outdated: Callable[[Approval], Awaitable[bool]],
        add_folders: Callable[[Sequence[Path]], None],
        *,
        scheduled: bool = False,
    ) -> None:
        super().__init__(emit)
        self.budget = StepBudget(self._budget_changed)
        self.finishing = Finishing(self._budget_changed)
        self._table = TrustTable(trust, self.budget, self.finishing, scheduled=scheduled)
        self._trust = trust
        self._send = send
        self._outdated = outdated
        self._add_folders = add_folders

    def begin_turn(self) -> None:
        self._table.refused_this_turn = self.budget.used_up = False

    def lets_edit(self, action: Action, workspace: Workspace) -> bool:
        """Whether this action, which is no command, would run with no question."""
        return bool(self._table.grant(action, self.finishing.widen(workspace), sandboxed=False))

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
        try:
            return await self._check(actions, workspace, asker, shown)
        except Steered as steered:
            return [Refusal(str(steered))]

    async def _check(
        self, actions: Sequence[Action], workspace: Workspace, asker: str, shown: Shown | None
    ) -> list[Grant | Refusal]:
        sandboxed = any(action.command for action in actions) and await self._trust.sandboxed()
        self.give_way()

        def automatic() -> Grant | None:
            reach = self.finishing.widen(workspace)
            grants = [self._table.grant(action, reach, sandboxed) for action in actions]
            if not all(grants):
                return None
            if not (_is_free(actions[0]) or self.finishing.allowed or actions[0].site):
                if self.budget.used_up:
                    return None
                self.budget.spend()
            return grants[0]

        if grant := automatic():
            return [grant]
        async with self._asking:
            approval = await self._approval(actions, workspace, asker, sandboxed)
            note = approval.note
            answer, approval = await self._ask(approval, automatic, shown)
            while (
                isinstance(answer, Decision) and answer.approved and await self._outdated(approval)
            ):
                again = replace(approval, id=new_id(), note=f"{note} {OUTDATED}".strip())
                again = replace(again, comment=answer.comment, repeated=True)
                answer, approval = await self._ask(again, automatic, shown)
        return [answer] if isinstance(answer, Grant) else self._apply(approval, answer, workspace)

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
            decision, _ = await self._ask(Approval((action,)), lambda: None, droppable=False)
        approved = isinstance(decision, Decision) and decision.approved
        if approved and decision.comment:
            self._send(decision.comment)
        return approved

    async def _approval(
        self, actions: Sequence[Action], workspace: Workspace, asker: str, sandboxed: bool
    ) -> Approval:
        """The question about these actions, with all that its answer can grant."""
        note = f"This is for “{asker}”. " if asker else ""
        note += "The approved steps are used up." if self.budget.used_up else ""
        offers = self._table.offers(actions, workspace, sandboxed)
        proposed = tuple(action.command.text if action.command else "" for action in actions)
        approval = Approval(tuple(actions), offers, note.strip(), proposed=proposed)
        reach = self.finishing.widen(workspace)
        if not all(map(can_start_a_job, actions)):
            return approval
        if (more := await self._trust.lendable(places_beyond(actions, reach))) is None:
            return approval
        approval, folders = replace(approval, new_folders=more), (*reach.folders, *more)
        holds_a_disk = any(folder == folder.parent for folder in folders)  # which no sandbox can
        if self._table.refused_this_turn or holds_a_disk or not await self._trust.sandboxed():
            return approval
        if more or not (self.finishing.allowed or self.budget.continuous):
            approval = replace(approval, job_folders=folders)
        if can_use_the_network(actions) and await self._trust.can_confine_network():
            approval = replace(approval, network_folders=folders)
        return approval

    def _apply(
        self, approval: Approval, decision: Decision, workspace: Workspace
    ) -> list[Grant | Refusal]:
        """A ruling for each action, once all that the decision grants has been granted."""
        notice = self._grant_more(approval, decision, workspace) if decision.approved else ""
        confined = decision.network and approval.can_allow_network
        rulings: list[Grant | Refusal] = []
        for at, action in enumerate(approval.actions):
            runs = decision.approved and approval.runs(at)
            self._table.note_answer(action, workspace, approved=runs)
            if not runs:
                rulings.append(Refusal(_why_not(approval, at, decision)))
                continue
            if not (command := action.command):
                grant = Grant(restated=action if action.restate else None)
            elif confined:
                grant = self._table.confined(command, Workspace(approval.network_folders))
            else:
                grant = Grant(command.text, folder=command.folder)
            rulings.append(replace(grant, notice=notice))
            notice = ""
        rulings[0] = replace(rulings[0], comment=decision.comment)
        return rulings

    def _grant_more(self, approval: Approval, decision: Decision, workspace: Workspace) -> str:
        """Grant what was both offered and chosen with a yes. Returns a notice for the model."""
        self.budget.used_up = False
        if decision.always in approval.offers and not approval.altered:
            if decision.always.kind == "site":
                self.finishing.sites.add(decision.always.value)
            else:
                self._trust.allow(decision.always)
        if decision.folders and approval.new_folders:
            self._add_folders(approval.new_folders)
            self.finishing.lend(approval.new_folders, workspace)  # to the agents at work already
        network = decision.network and approval.can_allow_network
        if not (network or (decision.finish and approval.can_finish)):
            return ""
        folders = approval.network_folders if network else approval.job_folders
        self.finishing.allow(folders, workspace, network=network)
        return leave_notice(folders, network=self.finishing.has_network(Workspace(folders)))

    def _budget_changed(self) -> None:
        self._woken.set()
        self._emit(StateChanged("budget"))


def _why_not(approval: Approval, at: int, decision: Decision) -> str:
    if decision.approved and at in approval.unfit:
        return "Not done: it builds on a step that the user skipped."
    return f"Not done: the user {'skipped' if decision.approved else 'rejected'} this."


def _is_free(action: Action) -> bool:
    """Whether it costs no step."""
    reads = action.command.explanation.read_only if action.command else action.effect is Effect.READ
    return reads or action.free
