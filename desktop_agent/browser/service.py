"""The app's browser, started on demand, and pages rendered for readers."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from desktop_agent.browser.addresses import Endpoint, endpoint_of
from desktop_agent.browser.chromium import TAB_CLOSED, Chromium
from desktop_agent.browser.frame import References
from desktop_agent.browser.launch import find_browser
from desktop_agent.browser.session import BrowserSession
from desktop_agent.browser.tab import Tab
from desktop_agent.core.errors import Problem
from desktop_agent.system.environment import command_environment
from desktop_agent.system.network.routes import is_private
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host

IDLE_SECONDS = 60  # with no tab, after which the browser quits
IN_USE = "Another Desktop Agent is using the browser. Close its page, and try again in a minute."


class _OnDemand:
    """A browser that starts when asked for, and quits when it has had no tab for a while.

    With no `profile`, or while another process has that, it gets one that is thrown away.
    """

    def __init__(self, profile: Path | None, program: Callable[[], str]) -> None:
        self._profile = profile
        self._program = program
        self._chromium: Chromium | None = None
        self._lock = asyncio.Lock()
        self._held = ExitStack()
        self._idling: asyncio.Task[None] | None = None

    async def get(self) -> Chromium:
        """A start that is cancelled goes on, or nobody would end that browser."""
        return await asyncio.shield(self._started())

    async def _started(self) -> Chromium:
        async with self._lock:
            if not (self._chromium and self._chromium.running):
                await self._quit()
                program = await asyncio.to_thread(find_browser, self._program())
                chromium = await asyncio.to_thread(self._with_profile)
                await chromium.start(program)
                self._chromium = chromium
            if self._idling:
                self._idling.cancel()
            self._idling = asyncio.create_task(self._quit_when_idle(self._chromium))
            return self._chromium

    async def close(self) -> None:
        async with self._lock:
            if self._idling:
                self._idling.cancel()
            await self._quit()

    async def _quit_when_idle(self, chromium: Chromium) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        while chromium.has_tabs:  # noqa: ASYNC110 (the wait is the point)
            await asyncio.sleep(IDLE_SECONDS)
        async with self._lock:
            await asyncio.shield(self._quit())

    async def _quit(self) -> None:
        chromium, self._chromium = self._chromium, None
        if chromium:
            await chromium.close()
        await asyncio.to_thread(self._held.close)

    def _with_profile(self) -> Chromium:
        visible = bool(self._profile) and host.has_screen(command_environment())
        if self._profile and _lock(self._profile, self._held):
            return Chromium(self._profile, visible=visible, signed_out=False)
        scratch = TemporaryDirectory(prefix="desktop-agent-", ignore_cleanup_errors=True)
        return Chromium(Path(self._held.enter_context(scratch)), visible=visible, signed_out=True)


class _Reading:
    """The owner of a tab that only renders a page. It keeps no window that the page opens."""

    taken_over = False

    def __init__(self, private: set[Endpoint]) -> None:
        self.references = References()
        self.private = private

    def opened(self, tab: Tab, opener: Tab) -> None:
        tab.end(Problem(TAB_CLOSED))

    def changed(self, tab: Tab) -> None:
        pass


class Browser:
    """`profile` is where sign-ins are kept. `program` gives the person's choice of browser."""

    def __init__(self, profile: Path, program: Callable[[], str]) -> None:
        self._profile = profile
        self._own = _OnDemand(profile, program)
        self._reader = _OnDemand(None, program)

    def session(self, changed: Callable[[], None], *, signed_in: bool) -> BrowserSession:
        return BrowserSession((self._own if signed_in else self._reader).get, changed)

    async def render(self, address: str, asked: bool) -> str:
        """A page's HTML once its scripts have run, with no cookies. `asked` is as for `fetch`."""
        endpoint = endpoint_of(address)
        given = endpoint and asked and await asyncio.to_thread(is_private, endpoint[0])
        chromium = await self._reader.get()
        context = await chromium.new_context()
        try:
            tab = await chromium.new_tab(
                _Reading({endpoint} if endpoint and given else set()), context
            )
            tab.dismisses_dialogs = True
            async with tab.watched():
                await tab.navigate(address)
                await tab.settle()
                await tab.await_content()
                if tab.unreachable:
                    raise Problem(f"The page's scripts led to {tab.unreachable}, which failed.")
                return str(await tab.main.call("html"))
        finally:
            chromium.end_context(context)

    async def clear(self) -> None:
        """Sign out everywhere: delete the profile."""

        def delete() -> None:
            with ExitStack() as held:
                if not _lock(self._profile, held):
                    raise Problem(IN_USE)
                shutil.rmtree(private_folder(self._profile))

        await self._own.close()
        await asyncio.to_thread(delete)

    async def close(self) -> None:
        await asyncio.gather(self._own.close(), self._reader.close())


def _lock(profile: Path, held: ExitStack) -> bool:
    """Take a profile for this process, unless another has it."""
    file = held.enter_context((private_folder(profile.parent / "locks") / profile.name).open("ab"))
    try:
        host.lock(file.fileno())
    except (BlockingIOError, PermissionError):
        return False
    return True
