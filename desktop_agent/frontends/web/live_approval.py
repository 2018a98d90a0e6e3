"""Reviews a conversation's pending approval once, for all the pages that show it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from desktop_agent.app.approvals.review import Finding
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval
from desktop_agent.core.errors import as_problem
from desktop_agent.frontends.web import approval_views, change_views
from desktop_agent.frontends.web.change_views import View

DEBOUNCE_SECONDS = 0.3  # after the last edit, before the plan is previewed again


class LiveApproval:
    """It works only while a page watches."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._watchers: list[Callable[[], None]] = []
        self._reviewed: Approval | None = None  # less its comment
        self._reviewing: asyncio.Task[None] | None = None
        self._stop_filming: Callable[[], None] | None = None
        self._parts: View = dict.fromkeys(("approval", "finding", "screen"))

    def watch(self, changed: Callable[[], None]) -> Callable[[], None]:
        """Call `changed` when more is found out. Returns what ends that."""

        def leave() -> None:
            self._watchers.remove(changed)
            if not self._watchers:
                self._review(None)

        self._watchers.append(changed)
        return leave

    def parts(self) -> View:
        """The approval as it is now, and never what was found out about an earlier form of it."""
        pending = self._chat.approval
        if (plain := pending and replace(pending, comment="")) != self._reviewed:
            self._review(plain)
        return self._parts | {"comment": pending and (pending.id, pending.comment)}

    def _review(self, pending: Approval | None) -> None:
        before, self._reviewed = self._reviewed, pending
        if self._reviewing:
            self._reviewing.cancel()
        if self._stop_filming:
            self._stop_filming()
        self._parts, self._stop_filming = dict.fromkeys(self._parts), None
        if not pending:
            return
        first = self._chat.review.first_look(pending)
        root = self._chat.conversation.workspace.root.as_posix()
        self._parts["approval"] = approval_views.approval(pending, root)
        self._parts["finding"] = approval_views.finding(pending, first)
        if pending.actions[0].on_page:
            view = self._chat.browser.view
            self._stop_filming = view(lambda jpeg: self._show(screen=change_views.picture(jpeg)))
        if pending.explained:  # or else it starts again once it is
            pause = DEBOUNCE_SECONDS if before and before.id == pending.id else 0
            self._reviewing = asyncio.create_task(self._find_out(pending, first, pause))

    async def _find_out(self, pending: Approval, last: Finding, pause: float) -> None:
        await asyncio.sleep(pause)
        try:
            async for found in self._chat.review.findings(pending):
                last = found
                self._show(finding=await asyncio.to_thread(approval_views.finding, pending, found))
        except Exception as error:
            why = str(as_problem(error))
            doubted = replace(last.outcome, doubt=why, needs_code=True, known=True)
            self._show(finding=approval_views.finding(pending, Finding(doubted)))

    def _show(self, **parts: object) -> None:
        self._parts |= parts
        for changed in self._watchers:
            changed()
