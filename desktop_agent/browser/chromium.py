"""A running browser: its process, its tabs and its downloads."""

import asyncio
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from desktop_agent.browser.addresses import Endpoint
from desktop_agent.browser.devtools import CLOSED, DevTools, Json
from desktop_agent.browser.guard import Guard
from desktop_agent.browser.launch import HEIGHT, WIDTH, launch
from desktop_agent.browser.tab import CRASHED, Owner, Tab
from desktop_agent.core.errors import Problem
from desktop_agent.system.paths import private_folder

START_SECONDS = 40
QUIT_SECONDS = 5
LARGEST_DOWNLOAD = 2_000_000_000  # bytes
KEEP_SIGN_INS = 400 * 24 * 3600  # seconds; no cookie may live longer
TAB_CLOSED = "The tab was closed."


@dataclass
class Download:
    """A file that a page hands over. It waits at `path` until it is saved or dropped."""

    tab: Tab
    name: str
    path: Path
    size: int = 0
    total: int = 0
    state: str = "inProgress"


class Chromium:
    """Use `start`. With `visible`, its windows are real ones, which stay minimised."""

    _process: subprocess.Popen[bytes]
    _guard: Guard
    _cookies: asyncio.Future[Json]  # answered once the system's keyring has unlocked them
    devtools: DevTools

    def __init__(self, profile: Path, *, visible: bool, signed_out: bool) -> None:
        self.visible = visible
        self.signed_out = signed_out  # its profile is one that is thrown away
        self.staging = profile / "Transfers"  # downloads and uploads on their way
        self.downloads: dict[str, Download] = {}
        self._profile = profile
        self._tabs: dict[str, Tab] = {}
        self._unclaimed: dict[str, str] = {}  # the sessions of new tabs, by their ids

    async def start(self, program: Path) -> None:
        self.devtools = DevTools(*await asyncio.to_thread(self._launch, program))
        self.devtools.listeners[""] = self._hear
        self.follow_tabs()
        self.catch_downloads(True)
        attach = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        self._send("Target.setDiscoverTargets", discover=True, filter=[{"type": "page"}])
        try:
            async with asyncio.timeout(START_SECONDS):
                await self._send("Target.setAutoAttach", **attach, filter=[{"type": "page"}])
        except (Problem, TimeoutError):
            await self.close()
            raise Problem(f"The browser {program} did not start.") from None
        self._cookies = self._send("Storage.getCookies")

    async def has_loaded_sign_ins(self, seconds: float) -> bool:
        """Wait this long for them. No page loads before they have."""
        return bool((await asyncio.wait([self._cookies], timeout=seconds))[0])

    @property
    def running(self) -> bool:
        return not self.devtools.ended.is_set()

    @property
    def has_tabs(self) -> bool:
        return bool(self._tabs)

    @property
    def failures(self) -> dict[Endpoint, Problem]:
        return self._guard.proxy.failures

    async def new_tab(self, owner: Owner, context: str = "") -> Tab:
        """A blank tab in a window of its own. `context` is one that `new_context` gave."""
        size = {"windowState": "minimized"} if self.visible else {"width": WIDTH, "height": HEIGHT}
        where = size | ({"browserContextId": context} if context else {})
        made = await self._send(
            "Target.createTarget", url="about:blank", newWindow=True, background=True, **where
        )
        id = made["targetId"]
        tab = self._tabs[id] = Tab(self.devtools, id, self._unclaimed.pop(id), owner)
        await tab.ready
        return tab

    async def new_context(self) -> str:
        """A place for tabs that shares no cookies and keeps none."""
        context = (await self._send("Target.createBrowserContext"))["browserContextId"]
        self._send("Browser.setDownloadBehavior", behavior="deny", browserContextId=context)
        return str(context)

    def end_context(self, context: str) -> None:
        self._send("Target.disposeBrowserContext", browserContextId=context)

    def follow_tabs(self) -> None:
        self._guard.update(self.devtools)

    def catch_downloads(self, catch: bool) -> None:
        """Have downloads wait for the agent, or go to the person's own folder."""
        self._send(
            "Browser.setDownloadBehavior",
            behavior="allowAndName" if catch else "default",
            downloadPath=str(self.staging),
            eventsEnabled=catch,
        )

    def drop(self, download: Download) -> None:
        self.downloads.pop(download.path.name, None)
        if download.state == "inProgress":
            self._send("Browser.cancelDownload", guid=download.path.name)
        download.path.unlink(missing_ok=True)

    async def show_window(self, tab: Tab, shown: bool) -> None:
        window = (await self._send("Browser.getWindowForTarget", targetId=tab.id))["windowId"]
        bounds = {"windowState": "normal" if shown else "minimized"}
        await self._send("Browser.setWindowBounds", windowId=window, bounds=bounds)
        if shown:
            await self._send("Target.activateTarget", targetId=tab.id)

    def hide_soon(self, tab: Tab) -> None:
        """Put away the window of a tab that a page has opened."""

        def hide(found: asyncio.Future[Json]) -> None:
            if not found.exception():
                window, bounds = found.result()["windowId"], {"windowState": "minimized"}
                self._send("Browser.setWindowBounds", windowId=window, bounds=bounds)

        self._send("Browser.getWindowForTarget", targetId=tab.id).add_done_callback(hide)

    async def is_minimised(self, tab: Tab) -> bool:
        window = await self._send("Browser.getWindowForTarget", targetId=tab.id)
        return bool(window["bounds"]["windowState"] == "minimized")

    async def keep_sign_ins(self) -> None:
        """Make the cookies that would end with the browser last."""
        lasting = {"expires": time.time() + KEEP_SIGN_INS}
        with suppress(Problem, TimeoutError):
            async with asyncio.timeout(QUIT_SECONDS):
                cookies = (await self._send("Storage.getCookies"))["cookies"]
                if passing := [cookie | lasting for cookie in cookies if cookie["session"]]:
                    await self._send("Storage.setCookies", cookies=passing)

    async def close(self) -> None:
        await self.keep_sign_ins()
        self._end_tabs(Problem(TAB_CLOSED))
        self._send("Browser.close")
        self.devtools.close()
        await asyncio.to_thread(self._reap)
        with suppress(TimeoutError):  # so that its reader does not outlive the event loop
            await asyncio.wait_for(self.devtools.ended.wait(), QUIT_SECONDS)

    def _launch(self, program: Path) -> list[FileIO]:
        shutil.rmtree(self.staging, ignore_errors=True)
        private_folder(self._profile)
        private_folder(self.staging)
        self._guard = Guard(self._tabs.values())
        try:
            port = self._guard.proxy.port
            self._process, *pipes = launch(
                program, self._profile, port, visible=self.visible, keyring=not self.signed_out
            )
        except OSError:
            self._guard.proxy.close()
            raise
        return pipes

    def _reap(self) -> None:
        try:
            self._process.wait(QUIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._guard.proxy.close()
        shutil.rmtree(self.staging, ignore_errors=True)

    def _send(self, method: str, /, **params: object) -> asyncio.Future[Json]:
        return self.devtools.send("", method, **params)

    def _end_tabs(self, why: Problem) -> None:
        while self._tabs:
            self._tabs.popitem()[1].end(why)

    def _hear(self, name: str, event: Json) -> None:
        name, info = name.rpartition(".")[2], event.get("targetInfo", event)
        tab = self._tabs.get(info.get("targetId"))
        if name == "requestPaused":
            self._guard.rule(self.devtools, event)
        elif name == "attachedToTarget":
            self._attach(info, event["sessionId"])
        elif name == "targetInfoChanged" and tab:
            tab.set_title(info["title"])
        elif name in ("targetCrashed", "targetDestroyed") and tab:
            del self._tabs[tab.id]
            tab.end(Problem(CRASHED if name == "targetCrashed" else TAB_CLOSED))
            self.follow_tabs()
        elif name == "downloadWillBegin":
            self._begin_download(event)
        elif name == "downloadProgress" and (download := self.downloads.get(event["guid"])):
            download.size, download.total = event["receivedBytes"], event["totalBytes"]
            download.state = event["state"]
            if max(download.size, download.total) > LARGEST_DOWNLOAD:
                self._send("Browser.cancelDownload", guid=event["guid"])
            download.tab.wake()
        elif name == "ended":
            self._end_tabs(Problem(CLOSED))

    def _attach(self, info: Json, session: str) -> None:
        """Give a new tab to the owner of the one that opened it, or to a person at work."""
        id, by_hand = info["targetId"], (t for t in self._tabs.values() if t.owner.taken_over)
        if opener := self._tabs.get(info.get("openerId", "")) or next(by_hand, None):
            tab = self._tabs[id] = Tab(self.devtools, id, session, opener.owner)
            tab.endpoint = opener.endpoint
            tab.expect_loading()
            opener.owner.opened(tab, opener)
        else:
            self._unclaimed[id] = session
            self.devtools.send(session, "Runtime.runIfWaitingForDebugger")

    def _begin_download(self, event: Json) -> None:
        tab = next((t for t in self._tabs.values() if event["frameId"] in t.frame_ids), None)
        if not tab or len(self.downloads) >= 10:
            self._send("Browser.cancelDownload", guid=event["guid"])
            return
        name, path = event["suggestedFilename"], self.staging / event["guid"]
        self.downloads[event["guid"]] = Download(tab, name, path)
        tab.wake()
