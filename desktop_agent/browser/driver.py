"""Carries out one call's steps in a conversation's tabs, and tells the model what came of them."""

import asyncio
import base64
import csv
import io
import shutil
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Protocol

from desktop_agent.browser import input, outline
from desktop_agent.browser.addresses import endpoint_of, shown, site_of
from desktop_agent.browser.chromium import LARGEST_DOWNLOAD, Download
from desktop_agent.browser.devtools import Refused
from desktop_agent.browser.frame import Frame
from desktop_agent.browser.planning import Planned, focused, locate, plan_step
from desktop_agent.browser.session import BrowserSession
from desktop_agent.browser.step import Step
from desktop_agent.browser.tab import Tab
from desktop_agent.browser.tables import Rows
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import marked
from desktop_agent.system.network.routes import PrivateAddress

READ_BUDGET = 20_000  # characters
WAIT_SECONDS = 20
STALLED_SECONDS = 60  # of a download
KEYRING_SECONDS = 300
LOCKED = (
    "The browser is waiting for the keyring, which protects its sign-ins. Look for a window that "
    "asks for its password."
)


class Saver(Protocol):
    """Offers a file to the workspace under a name, and says what became of it."""

    async def download(self, file: Path, name: str) -> str: ...

    async def table(self, rows: Rows, name: str) -> str: ...


@dataclass
class Driver:
    """One call of one agent.

    `ask` gets leave to read a site. `approved` lets clicks reach the page; `paying` also on a
    payment form.
    """

    session: BrowserSession
    agent: str
    ask: Callable[[str], Awaitable[bool]]
    saver: Saver
    progress: Callable[[str], None]
    approved: bool = False
    paying: bool = False
    screenshots: list[bytes] = field(default_factory=list)
    _said: list[str] = field(default_factory=list)
    _moved: bool = False  # a step may have changed the page
    _sought: str = ""  # words whose places are given, if there are any, and not the outline

    @property
    def tab(self) -> Tab:
        return self.session.tab(self.agent)

    async def open(self, address: str, new_tab: bool, find: str = "") -> None:
        tab = await self.session.tab_for(self.agent, new_tab)
        if not await self.session.chromium.has_loaded_sign_ins(5):
            self.progress(f"{LOCKED}\n")
            if not await self.session.chromium.has_loaded_sign_ins(KEYRING_SECONDS):
                raise Problem(LOCKED)
        self._moved, self._sought, tab.shown, tab.named = True, find, (None, []), {}
        if tab.dialog:
            await tab.send("Page.handleJavaScriptDialog", accept=tab.dialog.kind == "beforeunload")
        async with tab.watched():
            await tab.navigate(address)
            await tab.settle()
            await tab.await_content()
        await self._take_downloads(tab, "")

    async def run(self, steps: Sequence[Planned]) -> bool:
        """Take the steps until one fails. False if one did."""
        site = site_of(self.tab.address)
        for number, step in enumerate(steps, 1):
            try:
                found = await self._found(step)
                if not step.only_looks and step.action != "hand_over":
                    await self._check_unchanged(found, site)
                await self._take(found, steps[number] if number < len(steps) else None)
            except Problem as problem:
                rest = " The steps after it were not taken." * (number < len(steps))
                self._said.append(f"Step {number} ({step.action}) failed: {problem}{rest}")
                self._moved = True
                return False
        return True

    async def report(self) -> str:
        """What the steps said, and the page as it is now, marked as data."""
        try:
            tab = self.tab
        except Problem as problem:
            text = "\n".join(self._said)
            return text if str(problem) in text else f"{text}\n{problem}".strip()
        async with tab.watched():
            lines = await self._look(tab) if self._moved else []
        said = [*self._said, *tab.notes, *self._tab_list(tab)]
        tab.notes.clear()
        facts = {"url": shown(tab.address)[:300], "title": tab.title[:150]}
        if tab.title in tab.address or site_of(tab.address) not in self.session.sites:
            del facts["title"]
        known, tab.named = facts == tab.named and len(self.session.tabs) == 1, facts
        return marked("page", "\n".join((*said, *lines)), **({} if known else facts))

    async def _found(self, step: Planned) -> Planned:
        if not step.by_words:
            return step
        async with self.tab.watched():
            return await plan_step(self.tab, Step(step.action, text=step.text))

    async def _take(self, step: Planned, following: Planned | None) -> None:
        tab = self.tab
        if step.action == "hand_over":
            self._moved = True
            self.progress("Waiting for you to hand the browser back.\n")
            await self.session.take_over(self.agent)
            return await self.session.handed_back()
        if step.frame and not tab.holds(step.frame):
            raise Problem(f"The page has changed, so e{step.number} is gone.")
        if step.action in ("find", "read", "screenshot", "wait"):
            await self._require(site_of(tab.address))
        elif step.link and step.action in ("click", "download"):
            await self._require(site_of(step.link))
        if step.action == "download" and step.frame and step.is_table:
            async with tab.watched():
                rows = await step.frame.call("table", step.number)
            await self._require(step.frame.site)
            return self._said.append(await self.saver.table(rows, step.text or "table.xlsx"))
        document = tab.main
        async with tab.watched():
            if step.action in ("find", "read", "screenshot"):
                return await tab.unless_dialog(self._read(tab, step))
            self._moved = True
            awaited = await _awaits_new_words(tab, following)
            tab.begin()
            doing = self._act(tab, step)
            await (doing if tab.dialog else tab.unless_dialog(doing))
            if not awaited:
                with suppress(Problem):  # a tab may close itself
                    await tab.settle()
        if self.session.has_tabs and (now := self.tab).main is not document:
            async with now.watched():
                await now.settle()
                await now.await_content()
        await self._take_downloads(tab, step.text if step.action == "download" else "")
        return None

    async def _act(self, tab: Tab, step: Planned) -> None:
        frame, number, text = step.frame or tab.main, step.number, step.text
        match step.action:
            case "download":
                await frame.call("follow", number, True)
                await tab.until(lambda: self.session.chromium.downloads, 10)
            case "click" if step.link and not self.approved:
                await frame.call("follow", number, False)
            case "click" | "double_click" | "right_click":
                at = await input.point(frame, number, input.place(text))
                button = "right" if step.action == "right_click" else "left"
                await input.click(tab, at, button, 1 + (step.action == "double_click"))
            case "hover":
                await input.hover(tab, await input.point(frame, number, input.place(text)))
            case "drag":
                await input.drag(tab, *await _drag_ends(tab, frame, number, text))
            case "type":
                if await frame.call("beginTyping", number, text):
                    await input.write(tab, text)
            case "select":
                await frame.call("select", number, text)
            case "press":
                await self._press(tab, step)
            case "scroll":
                await frame.call("scroll", number, text.lower() or ("" if number else "down"))
            case "wait":
                await _wait(tab, text)
            case "upload":
                await self._upload(tab, frame, step)
            case "back":
                await tab.go_back()
            case "tab" | "close_tab":
                self.session.choose(self.agent, text, close=step.action == "close_tab")
            case "accept" | "dismiss":
                if not tab.dialog:
                    raise Problem("The page has no dialog open.")
                text, tab.dialog = text or tab.dialog.default, None  # another may follow at once
                accept = step.action == "accept"
                await tab.send("Page.handleJavaScriptDialog", accept=accept, promptText=text)

    async def _check_unchanged(self, step: Planned, site: str) -> None:
        """Raise unless the step still does what was approved."""
        if site_of(self.tab.address) != site:
            raise Problem(f"The tab has left {site}, for which the steps were approved.")
        if step.frame and self.tab.holds(step.frame) and not self.tab.dialog:
            facts = await step.frame.call("describe", step.number)
            if facts["payment"] and not self.paying:
                raise Problem("It has become a payment form. Take the step in a call of its own.")

    async def _press(self, tab: Tab, step: Planned) -> None:
        if step.frame:
            await step.frame.call("focus", step.number)
        for key in input.keys(step.text):
            target = await focused(tab)
            assert target.frame
            if target.frame.site != (step.frame or tab.main).site or (
                target.payment and not self.paying
            ):
                raise Problem("The keys would go to a payment form or another site. Give a ref.")
            await input.press(tab, key)

    async def _read(self, tab: Tab, step: Planned) -> None:
        frame = step.frame or tab.main
        if step.action == "screenshot":
            if step.frame:
                await frame.call("reveal", step.number)
            picture = await tab.send("Page.captureScreenshot", format="jpeg", quality=80)
            self.screenshots.append(base64.b64decode(picture["data"]))
            return
        if step.is_frame:
            frame = await tab.child(frame, step.number)
            await frame.call("describe", 0)
            await self._require(frame.site)
        if step.action == "find":
            lines = await outline.places(frame, step.text)
        elif step.is_frame:
            lines = await outline.outline(tab, frame, self.session.sites.__contains__)
        elif step.is_table:
            table = io.StringIO()
            csv.writer(table, lineterminator="\n").writerows(await frame.call("table", step.number))
            lines = [_paged(table.getvalue(), step.text)]
        else:
            lines = [await frame.call("read", step.number, READ_BUDGET)]
        await self._require(frame.site)
        self._said += lines

    async def _look(self, tab: Tab) -> list[str]:
        lines: list[str] = []

        async def look() -> None:
            for attempt in range(3):
                try:
                    lines[:] = await self._outline(tab)
                    return
                except Refused:  # the page was replaced under it
                    if attempt == 2:
                        raise
                    await tab.settle()

        if not tab.dialog:
            await tab.unless_dialog(look())
        if dialog := tab.dialog:
            await self._require(site_of(tab.address))
            asks = dialog.text[:1000] or "Leave this page, and lose what is not saved?"
            return [f"[The page asks, and waits for accept or dismiss:] {asks}"]
        return lines

    async def _outline(self, tab: Tab) -> list[str]:
        failures, frame = self.session.chromium.failures, tab.main
        if tab.unreachable:
            why = failures.get(endpoint_of(tab.unreachable) or ("", 0)) or tab.error
            raise Problem(f"{shown(tab.unreachable)[:200]} could not be opened. {why}")
        await frame.call("describe", 0)
        if frame.address == "about:blank" and not frame.site:
            return []
        await self._require(frame.site)
        now = await outline.places(frame, self._sought) if self._sought else []
        if len(now) < 2:
            now += await outline.outline(tab, frame, self.session.sites.__contains__)
        await self._require(frame.site)
        (earlier, before), tab.shown = tab.shown, (frame, now)
        self.session.visited.add(tab.address)
        blocked = [e for e in tab.failed if isinstance(failures.get(e), PrivateAddress)]
        tab.failed.clear()
        notes = [f"[Not loaded: {failures[endpoint]}]" for endpoint in blocked[:3]]
        if earlier is frame:
            return [*notes, outline.news(before, now)]
        status = [f"[The site answered {tab.status}.]"] if tab.status >= 400 else []
        return [*status, *notes, *(now or ["[The page is empty.]"])]

    async def _require(self, site: str) -> None:
        if not site:
            raise Problem("That is no http or https page, so it is not read.")
        if site not in self.session.sites:
            if not await self.ask(site):
                raise Problem(f"The user does not let you read {site}.")
            self.session.sites.add(site)

    def _tab_list(self, current: Tab) -> list[str]:
        tabs = self.session.tabs
        names = (
            f"{at}. {'this one' if tab is current else site_of(tab.address) or 'empty'}"
            for at, tab in enumerate(tabs, 1)
        )
        return [f"[Tabs: {'; '.join(names)}]"] if len(tabs) > 1 else []

    async def _upload(self, tab: Tab, frame: Frame, step: Planned) -> None:
        """The page reads a file when it sends it, so it gets a copy of the one approved."""
        assert step.file
        folder = await asyncio.to_thread(mkdtemp, dir=self.session.chromium.staging)
        files = [str(await asyncio.to_thread(shutil.copy, step.file, folder))]
        if field := await frame.object("fileInput", step.number):
            await frame.send("DOM.setFileInputFiles", files=files, objectId=field)
            return
        await input.click(tab, await input.point(frame, step.number))
        await tab.until(lambda: tab.chooser, 3)
        if not tab.chooser:
            raise Problem(f"e{step.number} did not ask for a file.")
        session, node = tab.chooser
        devtools = self.session.chromium.devtools
        await devtools.send(session, "DOM.setFileInputFiles", files=files, backendNodeId=node)

    async def _take_downloads(self, tab: Tab, name: str) -> None:
        chromium = self.session.chromium
        for download in [d for d in chromium.downloads.values() if d.tab.owner is tab.owner]:
            try:
                self._said.append(await self._finish(download, name))
            finally:
                chromium.drop(download)

    async def _finish(self, download: Download, name: str) -> str:
        """Wait for a download, and offer it to the workspace."""
        size, still = -1, 0.0
        while download.state == "inProgress" and still < STALLED_SECONDS:
            size, still = download.size, (still + 0.02) * (download.size == size)
            await asyncio.sleep(0.02)
        if download.state == "completed":
            return await self.saver.download(download.path, name or download.name)
        if max(download.size, download.total) > LARGEST_DOWNLOAD:
            return f"{download.name} was not saved: the limit is {LARGEST_DOWNLOAD / 1e9:g} GB."
        return f"The download of {download.name} broke off, so nothing was saved."


async def _drag_ends(
    tab: Tab, frame: Frame, number: int, text: str
) -> tuple[input.Point, input.Point]:
    """`text` is another ref, a distance, or two places within the element."""
    if len(places := input.places(text)) == 2:
        start, end = [await input.point(frame, number, place) for place in places]
        return start, end
    x, y = await input.point(frame, number)
    if distance := input.place(text):
        return (x, y), (x + distance[0], y + distance[1])
    return (x, y), await input.point(*locate(tab, text), reveal=False)


async def _awaits_new_words(tab: Tab, step: Planned | None) -> bool:
    """Whether a step waits for words that are not there yet, which then say when to go on."""
    if not step or step.action != "wait" or tab.dialog:
        return False
    return not _has(await tab.main.call("text"), step.text)


def _has(page: str, words: str) -> bool:
    return " ".join(words.lower().split()) in page


async def _wait(tab: Tab, words: str) -> None:
    """Until the page shows these words; with none, until it changes."""
    before = await tab.main.call("text")
    for _ in range(WAIT_SECONDS * 25):
        with suppress(Refused):
            now = await tab.main.call("text")
            if _has(now, words) if words else now != before:
                return
        await asyncio.sleep(0.04)
    raise Problem(f"It did not {'appear' if words else 'change'} within {WAIT_SECONDS} seconds.")


def _paged(table: str, first: str) -> str:
    """The rows that fit, from the one that `first` numbers."""
    rows = table.splitlines()
    start = end = max(int(first) - 1, 0) if first.isdecimal() else 0
    left = READ_BUDGET
    while end < len(rows) and (left := left - len(rows[end]) - 1) > 0:
        end += 1
    end = max(end, start + 1)
    more = f"[{len(rows):,} rows. Read with text {end + 1} for more, or download it as a whole.]"
    return "\n".join((*rows[start:end], *([more] if end < len(rows) else [])))
