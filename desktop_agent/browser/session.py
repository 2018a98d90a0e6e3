"""One conversation's part of the browser: its tabs, its sites, and the person taking over."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress

from desktop_agent.browser.addresses import Endpoint, shown, site_of
from desktop_agent.browser.chromium import TAB_CLOSED, Chromium
from desktop_agent.browser.frame import References
from desktop_agent.browser.tab import Tab
from desktop_agent.core.errors import Problem

MOST_TABS = 20
NO_PAGE = "No page is open. Open one with browser_open."
NO_WINDOW = (
    "There is no screen here for the browser's window. The user can sign in from the app's "
    "window on this computer; sign-ins last."
)


class BrowserSession:
    """`start` gives the running browser. `changed` hears when what the card shows has changed."""

    chromium: Chromium  # from the first tab on

    def __init__(
        self, start: Callable[[], Awaitable[Chromium]], changed: Callable[[], None]
    ) -> None:
        self.references = References()
        self.private: set[Endpoint] = set()
        self.sites: set[str] = set()  # that the model may read
        self.visited: set[str] = set()
        self.tabs: list[Tab] = []
        self.front: Tab | None = None  # the one that was used last
        self._start = start
        self._changed = changed
        self._current: dict[str, Tab] = {}  # by agent
        self._free = asyncio.Event()
        self._free.set()
        self._viewers: list[Callable[[bytes], None]] = []
        self._filmed: Tab | None = None
        self._watching: asyncio.Task[None] | None = None

    @property
    def has_tabs(self) -> bool:
        return bool(self.tabs)

    @property
    def taken_over(self) -> bool:
        return not self._free.is_set()

    @property
    def caption(self) -> tuple[str, str]:
        """The title and the site of the front tab, unless the person has it."""
        if not self.front or self.taken_over:
            return "", ""
        return shown(self.front.title), site_of(self.front.address)

    def tab(self, agent: str) -> Tab:
        """The tab that an agent works in."""
        tab = self._current.get(agent)
        if not tab or tab.gone:
            raise tab.gone if tab and tab.gone else Problem(NO_PAGE)
        return tab

    async def tab_for(self, agent: str, new: bool) -> Tab:
        chromium = self.chromium = await self._start()
        if new or (tab := self._current.get(agent)) is None or tab.gone:
            if len(self.tabs) >= MOST_TABS:
                raise Problem(f"{MOST_TABS} tabs are open. Close some first.")
            self.tabs.append(tab := await chromium.new_tab(self))
        self._use(agent, tab)
        return tab

    async def has_link(self, agent: str, address: str) -> bool:
        """Whether the agent's page links to this address."""
        with suppress(Problem):
            if not (tab := self.tab(agent)).dialog:
                async with tab.watched():
                    return bool(await tab.main.call("hasLink", address))
        return False

    def choose(self, agent: str, number: str, *, close: bool) -> None:
        """Go to the tab of this number, or close it. With no number, it is the agent's own."""
        if number and not (number.isdecimal() and 0 < int(number) <= len(self.tabs)):
            raise Problem(f"There is no tab {number}: they are numbered 1 to {len(self.tabs)}.")
        tab = self.tabs[int(number) - 1] if number else self.tab(agent)
        if close:
            tab.end(Problem(TAB_CLOSED))
        else:
            tab.shown = None, []
            self._use(agent, tab)

    def opened(self, tab: Tab, opener: Tab) -> None:
        self.tabs.append(tab)
        if len(self.tabs) > MOST_TABS:
            return tab.end(Problem(TAB_CLOSED))
        for agent in [agent for agent, own in self._current.items() if own is opener]:
            self._use(agent, tab)
        if self.chromium.visible and not self.taken_over:
            self.chromium.hide_soon(tab)
        return None

    def changed(self, tab: Tab) -> None:
        if tab.gone and tab in self.tabs:
            self.tabs.remove(tab)
            last = self.tabs[-1] if self.tabs else None
            if last and str(tab.gone) == TAB_CLOSED:
                last.shown = None, []
                self._current = {a: last if t is tab else t for a, t in self._current.items()}
            self.front = last if self.front is tab else self.front
            if not self.tabs:
                self._give_back()
            self._film()
        self.chromium.follow_tabs()
        self._changed()

    def view(self, show: Callable[[bytes], None]) -> Callable[[], None]:
        """Have JPEG pictures of the front tab shown as it changes. Returns what ends that."""

        def stop() -> None:
            self._viewers.remove(show)
            self._film()

        self._viewers.append(show)
        self._film(again=True)
        return stop

    async def take_over(self, agent: str = "") -> None:
        """Bring up the real window. Nothing of it is read or pictured until it is handed back."""
        if not (tab := self.tab(agent) if agent else self.front):
            raise Problem("No page is open.")
        if not self.chromium.visible:
            raise Problem(NO_WINDOW)
        self._free.clear()
        self._set_hands(person=True)
        await self.chromium.show_window(tab, True)
        self._watching = self._watching or asyncio.create_task(self._until_minimised())

    async def hand_back(self) -> None:
        if not self.taken_over:
            return
        await self.chromium.keep_sign_ins()
        with suppress(Problem):
            for tab in self.tabs:
                await self.chromium.show_window(tab, False)
        self._give_back()

    async def handed_back(self) -> None:
        await self._free.wait()

    async def close(self) -> None:
        """Close its tabs. What it may read stays."""
        if self.tabs:
            await self.chromium.keep_sign_ins()
        while self.tabs:
            self.tabs[-1].end(Problem(f"The page was closed. {NO_PAGE}"))

    def _use(self, agent: str, tab: Tab) -> None:
        self._current[agent] = self.front = tab
        self._film()
        self._changed()

    def _give_back(self) -> None:
        if self.taken_over:
            self._free.set()
            self._set_hands(person=False)
        if self._watching and self._watching is not asyncio.current_task():
            self._watching.cancel()
        self._watching = None

    def _set_hands(self, *, person: bool) -> None:
        self.chromium.catch_downloads(not person)
        for tab in self.tabs:
            tab.send("Page.setInterceptFileChooserDialog", enabled=not person)
            tab.shown = None, []
        self._film()
        self._changed()

    async def _until_minimised(self) -> None:
        """Take it as handed back when the person puts the window away."""
        was_up = False  # a busy desktop takes its time to bring it up
        while self.front:
            with suppress(Problem):
                if not await self.chromium.is_minimised(self.front):
                    was_up = True
                elif was_up:
                    return await self.hand_back()
            await asyncio.sleep(0.5)
        return None

    def _film(self, *, again: bool = False) -> None:
        wanted = self.front if self._viewers and not self.taken_over else None
        if self._filmed is wanted and not again:
            return
        if self._filmed:
            self._filmed.on_picture = None
            self._filmed.send("Page.stopScreencast")
        self._filmed = wanted
        if wanted:
            wanted.on_picture = self._show
            wanted.send("Page.startScreencast", format="jpeg", quality=70, maxWidth=960)

    def _show(self, data: str) -> None:
        picture = base64.b64decode(data)
        for show in self._viewers:
            show(picture)
