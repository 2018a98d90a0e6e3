"""One tab: what the browser reports of it, and waiting until its page is ready."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from desktop_agent.browser.addresses import Endpoint, endpoint_of
from desktop_agent.browser.devtools import DevTools, Json, Refused
from desktop_agent.browser.frame import WORLD, Frame, References, script
from desktop_agent.core.errors import Problem

LOAD_SECONDS = 30  # for a document's own text
REST_SECONDS = 2  # for its pictures and styles
REQUEST_SECONDS = 6  # a request that takes longer is taken for one that stays open
UNREADY_SECONDS = 5
HUNG_SECONDS = 15
_AWAITED = {"Document", "Fetch", "XHR", "Script", "Stylesheet"}
_ACTIVITY = "window[Symbol.for('activity')]"
CRASHED = "The page crashed, so its tab was closed. Open it again."
HUNG = "The page stopped responding, so its tab was closed."


class Owner(Protocol):
    """The conversation that a tab belongs to."""

    references: References
    private: set[Endpoint]  # the private addresses that the person has given

    @property
    def taken_over(self) -> bool: ...

    def opened(self, tab: "Tab", opener: "Tab") -> None: ...

    def changed(self, tab: "Tab") -> None: ...


@dataclass(frozen=True, slots=True)
class Dialog:
    kind: str
    text: str
    default: str = ""


class Tab:
    """Follows a page's events. `notes` gathers sentences for the model's next look."""

    def __init__(self, devtools: DevTools, id: str, session: str, owner: Owner) -> None:
        self.id = id
        self.session = session
        self.owner = owner
        self.address = self.title = ""
        self.endpoint: Endpoint | None = None  # of the page that it shows or is loading
        self.sent_to: Endpoint | None = None  # where the app itself has just sent it
        self.unreachable = ""  # the address, while it shows the browser's error page
        self.status = 0
        self.error = ""  # the browser's name for why its last page failed
        self.dismisses_dialogs = False
        self.dialog: Dialog | None = None
        self.chooser: tuple[str, int] | None = None  # the session and node that asked for a file
        self.failed: dict[Endpoint, None] = {}
        self.notes: list[str] = []
        self.shown: tuple[Frame | None, list[str]] = None, []  # what the model last saw
        self.named: dict[str, str] = {}  # the address and title that it was last told
        self.gone: Problem | None = None
        self.frame_ids = {id}
        self.on_picture: Callable[[str], None] | None = None
        self._devtools = devtools
        self._sessions: dict[str, str] = {}  # of the frames that run in other processes
        self._frames: dict[str, Frame] = {}
        self._requests: dict[str, tuple[float, str]] = {}  # until when each is awaited; address
        self._loading_until = 0.0
        self._awaits_site = False  # it answers no command until its next page arrives
        self._event = asyncio.Event()
        self.ready = self._set_up(session)
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def send(self, method: str, /, **params: object) -> asyncio.Future[Json]:
        return self._devtools.send(self.session, method, **params)

    @property
    def main(self) -> Frame:
        return self._frame(self.id, self.session, None)

    async def child(self, parent: Frame, number: int) -> Frame:
        """The document in an iframe."""
        id = await parent.child_id(number)
        return self._frame(id, self._sessions.get(id, parent.session), (parent, number))

    def set_title(self, title: str) -> None:
        if title != self.title:
            self.title = title
            self.owner.changed(self)

    def holds(self, frame: Frame) -> bool:
        return self._frames.get(frame.id) is frame

    def begin(self) -> None:
        """An action follows: only what starts from now on is waited for."""
        self._requests.clear()
        self.chooser = None
        for session in (self.session, *self._sessions.values()):
            self._devtools.send(session, "Runtime.evaluate", expression=f"{_ACTIVITY}?.begin()")

    def expect_loading(self, seconds: float = 1) -> None:
        self._loading_until = max(self._loading_until, time.monotonic() + seconds)

    async def navigate(self, address: str) -> None:
        self.begin()
        self.sent_to = endpoint_of(address)
        self.expect_loading(LOAD_SECONDS)
        going = self.send("Page.navigate", url=address)
        await self.unless_dialog(going)
        if not self.dialog and "loaderId" not in going.result():  # within the same page
            self._loading_until = 0

    async def go_back(self) -> None:
        history = await self.send("Page.getNavigationHistory")
        earlier = history["entries"][: history["currentIndex"]]
        if not earlier or not (endpoint := endpoint_of(earlier[-1]["url"])):
            raise Problem("This tab has no earlier page.")
        self.sent_to = endpoint
        self.expect_loading()
        await self.send("Page.navigateToHistoryEntry", entryId=earlier[-1]["id"])

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        """Meanwhile, give up on a site that does not answer, and close a page that hangs."""

        async def watch() -> None:
            answered = time.monotonic()
            while not self.gone:
                await asyncio.sleep(1)
                sessions = (self.session, *self._sessions.values())
                pings = [
                    self._devtools.send(s, "Runtime.evaluate", expression="0") for s in sessions
                ]
                while (await asyncio.wait(pings, timeout=1))[1]:
                    waited = time.monotonic() - answered
                    if self.dialog or (self._awaits_site and waited > LOAD_SECONDS):
                        answered = time.monotonic()
                        self._stop_waiting_for_site()
                    elif waited > HUNG_SECONDS and not self._awaits_site:
                        self.end(Problem(HUNG))
                answered = time.monotonic()

        watching = asyncio.create_task(watch())
        try:
            yield
        finally:
            watching.cancel()

    def _stop_waiting_for_site(self) -> None:
        if not self.dialog:
            self.notes.append(f"[The site did not answer within {LOAD_SECONDS} seconds.]")
            self.send("Page.stopLoading")

    async def unless_dialog(self, command: Awaitable[object]) -> None:
        """Wait for a command, unless it makes the page open a dialog, which holds it up."""
        running = asyncio.ensure_future(command)
        try:
            await self.until(running.done, None, running)
            if running.done():
                running.result()
        finally:
            running.cancel()

    async def until(
        self,
        condition: Callable[[], object],
        seconds: float | None,
        also: "asyncio.Future[object] | asyncio.Future[Json] | None" = None,
    ) -> None:
        """Wait for a condition, a dialog or the time. It is tested after each event, or `also`."""
        if also:
            also.add_done_callback(self.wake)
        with suppress(TimeoutError):
            async with asyncio.timeout(None if condition() else seconds):
                while not (condition() or self.dialog or self.gone):
                    self._event.clear()
                    await self._event.wait()
        if self.gone:
            raise self.gone

    def wake(self, _: object = None) -> None:
        self._event.set()

    async def settle(self) -> None:
        """Wait for what the last action has set going: loading, requests, timers, animation."""
        started = time.monotonic()
        while not self.dialog:
            while (left := self._busy_until - time.monotonic()) > 0 and not self.dialog:
                if time.monotonic() > started + LOAD_SECONDS + REQUEST_SECONDS:
                    return
                await self.until(lambda: self._busy_until < time.monotonic(), min(left, 1))
            main = self.main
            with suppress(Refused):  # the document has been replaced meanwhile
                await self.unless_dialog(self._timers())
            if time.monotonic() > started + REQUEST_SECONDS + REST_SECONDS:
                return
            if self._busy_until < time.monotonic() and not main.replaced:
                return

    async def await_content(self) -> None:
        """Give a page that is empty, or says that it is loading, some more time."""
        limit = time.monotonic() + UNREADY_SECONDS
        with suppress(Refused):
            while not self.dialog and await self.main.call("looksUnready"):
                if time.monotonic() > limit:
                    return
                await asyncio.sleep(0.05)
                await self.settle()

    def end(self, why: Problem) -> None:
        """The tab has gone, or must."""
        if not self.gone:
            self.gone = why
            self._devtools.send("", "Target.closeTarget", targetId=self.id)
            for session in (self.session, *self._sessions.values()):
                self._devtools.drop(session, why)
            for frame in self._frames.values():
                frame.replaced = True
            self.wake()
            self.owner.changed(self)

    @property
    def _busy_until(self) -> float:
        return max([self._loading_until, *(until for until, _ in self._requests.values())])

    async def _timers(self) -> None:
        expression = f"{_ACTIVITY}?.settled()"
        await asyncio.gather(
            *(
                self._devtools.send(s, "Runtime.evaluate", expression=expression, awaitPromise=True)
                for s in {self.session, *(frame.session for frame in self._frames.values())}
            )
        )

    def _frame(self, id: str, session: str, holder: tuple[Frame, int] | None) -> Frame:
        if id not in self._frames:
            self._frames[id] = Frame(self._devtools, session, id, self.owner.references, holder)
        return self._frames[id]

    def _set_up(self, session: str) -> asyncio.Future[Json]:
        def send(method: str, **params: object) -> asyncio.Future[Json]:
            return self._devtools.send(session, method, **params)

        self._devtools.listeners[session] = lambda name, event: self._hear(session, name, event)
        add = "Page.addScriptToEvaluateOnNewDocument"
        send("Page.enable")
        send("Network.enable", maxTotalBufferSize=0, maxResourceBufferSize=0, maxPostDataSize=0)
        send(add, source=script("activity"), runImmediately=True)
        own = script("elements", "outline", "actions")
        send(add, source=own, worldName=WORLD, runImmediately=True)
        send("Page.setInterceptFileChooserDialog", enabled=not self.owner.taken_over)
        send(
            "Target.setAutoAttach",
            autoAttach=True,
            waitForDebuggerOnStart=True,
            flatten=True,
            filter=[{"type": "iframe"}],
        )
        return send("Runtime.runIfWaitingForDebugger")

    def _hear(self, session: str, name: str, event: Json) -> None:
        domain, _, name = name.partition(".")
        if domain == "Network":
            self._hear_network(name, event)
        elif name == "attachedToTarget":
            self._sessions[event["targetInfo"]["targetId"]] = event["sessionId"]
            self._replace(event["targetInfo"]["targetId"])
            self._set_up(event["sessionId"])
        elif name == "detachedFromTarget":
            self._devtools.drop(event["sessionId"], Refused("The frame has gone."))
            if self._sessions.get(event["targetId"]) == event["sessionId"]:
                del self._sessions[event["targetId"]]
                self._replace(event["targetId"])
        elif name == "targetCrashed" and session == self.session:
            self.end(Problem(CRASHED))
        elif name == "screencastFrame":
            self.send("Page.screencastFrameAck", sessionId=event["sessionId"])
            if self.on_picture and not self.owner.taken_over:
                self.on_picture(event["data"])
        else:
            self._hear_page(session, name, event)
        self.wake()

    def _hear_page(self, session: str, name: str, event: Json) -> None:
        main = event.get("frameId") == self.id
        if name == "frameAttached":
            self.frame_ids.add(event["frameId"])
        elif name == "frameDetached":
            self._replace(event["frameId"])
        elif name == "frameNavigated":
            frame = event["frame"]
            self._replace(frame["id"])
            if frame["id"] == self.id:
                self.unreachable = frame.get("unreachableUrl", "")
                self.address = self.unreachable or frame["url"] + frame.get("urlFragment", "")
                self.endpoint = endpoint_of(frame["securityOrigin"]) or endpoint_of(frame["url"])
                self.sent_to, self._awaits_site = None, False
                self._requests.clear()
                self.owner.changed(self)
        elif name == "navigatedWithinDocument" and main:
            self.address, self._loading_until = event["url"], 0
            self.owner.changed(self)
        elif name == "frameRequestedNavigation" and event["disposition"] == "currentTab":
            self.expect_loading(1 if main else 0.05)
        elif name == "frameStartedLoading" and main:
            self.expect_loading(LOAD_SECONDS)
            self._awaits_site = True
        elif name == "domContentEventFired" and session == self.session:
            self._loading_until = time.monotonic() + REST_SECONDS
        elif name == "frameStoppedLoading" and main:
            self._loading_until, self._awaits_site = 0, False
        elif name == "windowOpen":
            self._requests[name] = time.monotonic() + 0.1, ""  # until the browser tells of the tab
        elif name == "fileChooserOpened":
            self.chooser = session, event.get("backendNodeId", 0)
        elif name == "javascriptDialogClosed":
            self.dialog = None
        elif name == "javascriptDialogOpening":
            if self.dismisses_dialogs:
                self.send("Page.handleJavaScriptDialog", accept=False)
            elif event["type"] == "alert" and not self.owner.taken_over:
                self.notes[5:] = [f"The page said: {event['message'][:1000]}"]
                self.send("Page.handleJavaScriptDialog", accept=True)
            else:
                self.dialog = Dialog(event["type"], event["message"], event["defaultPrompt"])

    def _hear_network(self, name: str, event: Json) -> None:
        if name == "requestWillBeSent":
            until = time.monotonic() + REQUEST_SECONDS * (event.get("type") in _AWAITED)
            self._requests[event["requestId"]] = until, event["request"]["url"]
        elif name == "responseReceived":
            if event["type"] == "Document" and event.get("frameId") == self.id:
                self.status = event["response"]["status"]
            elif event["response"]["mimeType"] == "text/event-stream":
                self._requests.pop(event["requestId"], None)
        elif name in ("loadingFinished", "loadingFailed"):
            _, address = self._requests.pop(event["requestId"], (0, ""))
            if name == "loadingFailed" and (endpoint := endpoint_of(address)):
                self.failed[endpoint] = None
            if event.get("type") == "Document":
                self.error = event["errorText"]

    def _replace(self, id: str) -> None:
        """Forget a frame's document, and those inside it."""
        if old := self._frames.pop(id, None):
            old.replaced = True
            for inner in [f for f in self._frames.values() if f.holder and f.holder[0] is old]:
                self._replace(inner.id)
