"""The one approval or question that waits for the person, and their edits to it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.actions import (
    Action,
    Approval,
    Decision,
    Grant,
    Question,
)
from desktop_agent.core.errors import Steered
from desktop_agent.core.events import (
    ApprovalChanged,
    ApprovalClosed,
    ApprovalNeeded,
    Event,
    QuestionAsked,
)

Shown = Callable[[Iterable[Path]], Awaitable[None]]


class Asking:
    """Puts one approval or question at a time before the person, and takes their answer.

    `steered` says that a message of theirs waits for the model. What is `droppable` then closes,
    and raises `Steered`.
    """

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self.pending: Approval | None = None
        self.question: Question | None = None
        self.steered: Callable[[], bool] = lambda: False
        self._emit = emit
        self._asking = asyncio.Lock()
        self._decision: Decision | None = None
        self._answer: str | None = None
        self._woken = asyncio.Event()

    def wake(self) -> None:
        """Have the open approval or question check whether it is still needed."""
        self._woken.set()

    def give_way(self, droppable: bool = True) -> None:
        if droppable and self.steered():
            raise Steered

    async def ask(self, question: Question, *, droppable: bool = False) -> str:
        async with self._asking:
            self.give_way(droppable)
            self.question, self._answer = question, None
            try:
                self._emit(QuestionAsked(question))
                while self._answer is None:
                    self.give_way(droppable)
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
        self,
        approval: Approval,
        automatic: Callable[[], Grant | None],
        shown: Shown | None = None,
        *,
        droppable: bool = True,
    ) -> tuple[Decision | Grant, Approval]:
        """Wait for the person's decision, or for steps that make it needless.

        Returns it with the approval as it then stood.
        """
        self.give_way(droppable)
        if grant := automatic():
            return grant, approval
        self.pending, self._decision = approval, None
        try:
            self._emit(ApprovalNeeded(approval))
            while True:
                self._woken.clear()
                approval = self.pending
                self.give_way(droppable and not self._decision)
                # Steps never release an altered plan: its edit may be half typed.
                if answer := self._decision or (None if approval.altered else automatic()):
                    comment = answer.comment.strip() or approval.comment.strip()
                    return replace(answer, comment=comment), approval
                await (self._woken.wait() if approval.explained else self._explain(approval, shown))
        finally:
            self.pending = None
            self._emit(ApprovalClosed(approval.id))

    async def _explain(self, edited: Approval, shown: Shown | None) -> None:
        """Bring the steps' descriptions up to date, unless the plan is edited again meanwhile."""
        described = await _restated(
            replace(edited, actions=await asyncio.to_thread(_described, edited))
        )
        if shown:
            await shown([folder for action in described.actions for folder in action.folders])

        def explained(now: Approval) -> Approval:
            if (now.actions, now.skipped) != (edited.actions, edited.skipped):
                return now
            return replace(now, actions=described.actions, unfit=described.unfit, explained=True)

        self.revise(edited.id, explained)


def _described(plan: Approval) -> tuple[Action, ...]:
    """The plan's actions, each explained in the folder where the one before it ends. Blocks."""
    actions, folder = list(plan.actions), None
    for at, action in enumerate(plan.actions):
        if action.command and action.describe:
            command = action.describe(action.command.text, folder or action.command.folder)
            folder = command.then if plan.runs(at) else command.folder
            actions[at] = replace(action, command=command)
    return tuple(actions)


async def _restated(plan: Approval) -> Approval:
    """The plan, with each edit that builds on earlier ones described after those that still run."""
    actions, unfit, earlier = list(plan.actions), set[int](), list[Action]()
    plan = replace(plan, unfit=frozenset())
    for at, action in enumerate(plan.actions):
        if not plan.runs(at):
            continue
        if action.restate:
            if not (again := await action.restate(earlier)):
                unfit.add(at)
                continue
            actions[at] = replace(again, restate=action.restate)
        earlier.append(actions[at])
    return replace(plan, actions=tuple(actions), unfit=frozenset(unfit))
