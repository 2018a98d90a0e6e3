"""The settings page for what is kept for Undo."""

from desktop_agent.app import undo_wording
from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import Page, list_card, option_row
from desktop_agent.ui.widgets.confirm import confirm
from desktop_agent.ui.widgets.dialog_parts import Banner, Button, Text

ABOUT = "Before the agent changes or deletes a file, the old version is kept on this computer."


class UndoPage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._undo = app.undo
        self._size = Text("Measuring…", "muted")
        self._clear = Button("Clear…", lambda: spawn(self, self._ask_to_clear(), self._failed))
        self._clear.setEnabled(False)
        self._problem = Banner()
        rows = (
            option_row("Kept for Undo", self._size, self._clear),
            option_row("How long", undo_wording.KEPT_FOR),
        )
        self.fill("Undo", self._problem, list_card(*rows), about=ABOUT)
        spawn(self, self._measure(), self._failed)

    async def _measure(self) -> None:
        size = await self._undo.size()
        self._size.show_text(undo_wording.kept(size))
        self._clear.setEnabled(size > 0)

    async def _ask_to_clear(self) -> None:
        if await confirm(self, "Clear all that is kept for Undo?", undo_wording.CLEARING, "Clear"):
            self._clear.setEnabled(False)
            self._size.show_text("Clearing…")
            try:
                await self._undo.clear()
            finally:
                await self._measure()

    def _failed(self, problem: Problem) -> None:
        self._problem.show_text(str(problem), "danger")
