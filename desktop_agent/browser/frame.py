"""One document in a tab, and calls to the app's scripts in it (resources/browser/)."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from desktop_agent.browser.addresses import site_of
from desktop_agent.browser.devtools import DevTools, Json, Refused
from desktop_agent.core.errors import Problem
from desktop_agent.core.resources import resource

WORLD = "desktop-agent"
_CLICKS = {"click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup", "dragstart"}
_MOST_LISTENED = 400  # new ones in one look


@cache
def script(*names: str) -> str:
    return "\n".join(resource(f"browser/{name}.js").read_text("utf-8") for name in names)


@dataclass
class References:
    """The numbers of elements, such as the 12 of e12. None is used twice in a conversation."""

    next: int = 1
    frames: "dict[int, Frame]" = field(default_factory=dict)


class Frame:
    """A document. `holder` is its parent and the number of its iframe there, if it has one."""

    def __init__(
        self,
        devtools: DevTools,
        session: str,
        id: str,
        references: References,
        holder: "tuple[Frame, int] | None" = None,
    ) -> None:
        self.id = id
        self.session = session
        self.holder = holder
        self.site = ""  # as of the last call
        self.address = ""
        self.replaced = False  # by another document
        self._devtools = devtools
        self._references = references
        self._world = 0
        self._document = ""
        self._listened: set[int] = set()

    def send(self, method: str, /, **params: object) -> Awaitable[Json]:
        return self._devtools.send(self.session, method, **params)

    async def call(self, name: str, *arguments: object, objects: tuple[str, ...] = ()) -> Any:
        """Run an operation of actions.js. What it refuses is a `Problem`."""
        first = self._references.next
        answer = (await self._run("operate", (name, first, *arguments), objects, True))["value"]
        self.address = answer["address"]
        inherited = self.holder[0].site if self.holder else ""
        self.site = site_of(answer["origin"]) or site_of(self.address) or inherited
        self._references.frames |= dict.fromkeys(range(first, answer["next"]), self)
        self._references.next = max(self._references.next, answer["next"])
        if "refusal" in answer:
            raise Problem(answer["refusal"])
        return answer.get("value")

    async def object(self, name: str, *arguments: Any) -> str:
        """The browser's id of the element that an operation gives; empty if it gives none."""
        return str((await self._run("lookUp", (name, *arguments), (), False)).get("objectId", ""))

    async def child_id(self, number: int) -> str:
        """The id of the frame in this iframe."""
        node = await self.send("DOM.describeNode", objectId=await self.object("element", number))
        return str(node["node"].get("frameId", ""))

    async def outline(self, budget: int) -> Json:
        """The outline, with what only the browser can tell: listeners, and closed shadow roots."""
        self._document = self._document or await self._own_document()
        found = await self.send(
            "DOMDebugger.getEventListeners", objectId=self._document, depth=-1, pierce=True
        )
        nodes = (each["backendNodeId"] for each in found["listeners"] if each["type"] in _CLICKS)
        if new := [n for n in dict.fromkeys(nodes) if n not in self._listened][:_MOST_LISTENED]:
            self._listened.update(new)
            objects = await asyncio.gather(*map(self._resolve, new))
            await self.call("listen", objects=tuple(filter(None, objects)))
        outline: Json = await self.call("outline", budget)
        if any(await asyncio.gather(*map(self._open_root, range(outline["unopened"])))):
            return await self.outline(budget)
        return outline

    async def _own_document(self) -> str:
        """The document in the page's world. Asking for listeners from ours crashes the page."""
        node = await self.send("DOM.describeNode", objectId=await self.object("document"))
        found = await self.send("DOM.resolveNode", backendNodeId=node["node"]["backendNodeId"])
        return str(found["object"]["objectId"])

    async def _open_root(self, at: int) -> bool:
        node = await self.send("DOM.describeNode", objectId=await self.object("unopened", at))
        for root in node["node"].get("shadowRoots", ()):
            if root["shadowRootType"] == "closed":
                await self.call("open", objects=(await self._resolve(root["backendNodeId"]),))
                return True
        return False

    async def _resolve(self, node: int) -> str:
        with suppress(Refused):  # it has just been removed
            found = await self.send(
                "DOM.resolveNode", backendNodeId=node, executionContextId=self._world
            )
            return str(found["object"].get("objectId", ""))
        return ""

    async def _run(
        self, function: str, values: tuple[Any, ...], objects: tuple[str, ...], by_value: bool
    ) -> Json:
        if not self._world:
            world = await self.send("Page.createIsolatedWorld", frameId=self.id, worldName=WORLD)
            self._world = world["executionContextId"]
        answer = await self.send(
            "Runtime.callFunctionOn",
            functionDeclaration=f"(...given) => {function}(...given)",
            executionContextId=self._world,
            arguments=[*({"value": v} for v in values), *({"objectId": o} for o in objects)],
            returnByValue=by_value,
            userGesture=values[0] == "follow",
        )
        if failure := answer.get("exceptionDetails"):
            thrown = failure.get("exception", {})
            cause = thrown.get("value") or thrown.get("description", "").partition("\n")[0]
            raise Refused(f"The page could not be read ({cause}).")
        result: Json = answer["result"]
        return result
