"""The settings page for the browser."""

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import Page, list_card, option_row
from desktop_agent.ui.settings.section_page import section_card
from desktop_agent.ui.widgets.confirm import confirm
from desktop_agent.ui.widgets.dialog_parts import Banner, Button

ABOUT = "The agent's browser is apart from your own, with its own sign-ins and no history of yours."
CLEARING = "Its open pages close, and its cookies and all else that sites have stored are deleted."


class BrowserPage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._app = app
        self.clear = Button("Clear…", lambda: spawn(self, self._ask_to_clear(), self._failed))
        self.result = Banner()
        sign_ins = option_row("Sign-ins", "They last until you clear them here.", self.clear)
        cards = list_card(sign_ins), section_card(app, "Browser")
        self.fill("Browser", self.result, *cards, about=ABOUT)

    async def _ask_to_clear(self) -> None:
        if await confirm(self, "Sign the browser out of every site?", CLEARING, "Clear"):
            await self._app.clear_browser()
            self.result.show_text("The browser is signed out everywhere.", "success")

    def _failed(self, problem: Problem) -> None:
        self.result.show_text(str(problem), "danger")
