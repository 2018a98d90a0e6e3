"""The mouse and the keyboard, as real events that a page cannot tell from a person's."""

import asyncio
import re
from dataclasses import dataclass

from desktop_agent.browser.frame import Frame
from desktop_agent.browser.tab import Tab
from desktop_agent.core.errors import Problem

Point = tuple[float, float]

_MODIFIERS = {"alt": 1, "control": 2, "ctrl": 2, "meta": 4, "cmd": 4, "shift": 8}
_CODES = {
    "Backspace": 8,
    "Tab": 9,
    "Enter": 13,
    "Escape": 27,
    "Space": 32,
    "Delete": 46,
    "PageUp": 33,
    "PageDown": 34,
    "End": 35,
    "Home": 36,
    "ArrowLeft": 37,
    "ArrowUp": 38,
    "ArrowRight": 39,
    "ArrowDown": 40,
    **{f"F{number}": 111 + number for number in range(1, 13)},
}
_KEYS = {name.lower(): name for name in _CODES} | {"esc": "Escape", "return": "Enter"}
_KEYS |= {name.removeprefix("arrow"): key for name, key in _KEYS.items()}
_TYPED = {"Enter": "\r", "Space": " "}
_DRAG_STEPS = 8
_MOST_TYPED = 20  # letters: enough for a code, a date or a telephone number
MOST_KEYS = 200


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    modifiers: int = 0

    @classmethod
    def parse(cls, text: str) -> "Key":
        """From "Enter" or "Control+a"."""
        *held, name = re.split(r"\+(?=.)", text)
        key = name if len(name) == 1 else _KEYS.get(name.lower())
        if not key or not all(each.lower() in _MODIFIERS for each in held):
            raise Problem(f"{text} is no key. Keys are named like Enter, ArrowDown or Control+a.")
        parsed = cls(key, sum({_MODIFIERS[each.lower()] for each in held}))
        if parsed.modifiers & 6 and key.lower() in "cvx":
            raise Problem("The clipboard is the user's own. Type the text instead.")
        return parsed


def keys(text: str) -> list[Key]:
    """The keys of a text such as "Tab Tab Enter"."""
    if not 0 < len(names := text.split()) <= MOST_KEYS:
        raise Problem(f"Name 1 to {MOST_KEYS} keys in `text`, such as Enter.")
    return list(map(Key.parse, names))


def place(text: str) -> Point | None:
    """The point that a text such as "20,35" names, if it names one."""
    found = re.fullmatch(r"\s*(-?\d+(?:\.\d+)?)\s*,\s*(-?\d+(?:\.\d+)?)\s*", text)
    return (float(found[1]), float(found[2])) if found else None


def places(text: str) -> list[Point]:
    """The points of a text such as "20,35 to 80,35"; none unless it is only points."""
    found = [place(part) for part in text.split(" to ")]
    return list(filter(None, found)) if all(found) else []


async def point(frame: Frame, number: int, at: Point | None = None, reveal: bool = True) -> Point:
    """Where the mouse reaches an element, in the tab's own measure."""
    if frame.holder and reveal:
        await frame.holder[0].call("reveal", frame.holder[1])
    x, y = await frame.call("point", number, at, reveal)
    framed = bool(frame.holder)
    while frame.holder:
        frame, number = frame.holder
        left, top = await frame.call("corner", number)
        x, y = x + left, y + top
    if framed:  # the browser finds a frame under the mouse by what was last drawn
        drawn = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        await frame.send("Runtime.evaluate", expression=drawn, awaitPromise=True)
    return x, y


async def hover(tab: Tab, at: Point) -> None:
    await _mouse(tab, "mouseMoved", at)


async def click(tab: Tab, at: Point, button: str = "left", count: int = 1) -> None:
    events = [_mouse(tab, "mouseMoved", at)]
    for number in range(1, count + 1):
        events.append(_mouse(tab, "mousePressed", at, button=button, clickCount=number))
        events.append(_mouse(tab, "mouseReleased", at, button=button, clickCount=number))
    await asyncio.gather(*events)


async def drag(tab: Tab, start: Point, end: Point) -> None:
    await _mouse(tab, "mouseMoved", start)
    await _mouse(tab, "mousePressed", start, button="left", clickCount=1)
    for step in (*range(1, _DRAG_STEPS + 1), _DRAG_STEPS):
        x, y = (a + (b - a) * step / _DRAG_STEPS for a, b in zip(start, end, strict=True))
        await _mouse(tab, "mouseMoved", (x, y), button="left", buttons=1)
    await _mouse(tab, "mouseReleased", end, button="left", clickCount=1)


async def press(tab: Tab, key: Key) -> None:
    name, single = key.name, len(key.name) == 1
    text = "" if key.modifiers & 7 else _TYPED.get(name, name * single)
    plain = single and name.isascii() and name.isalnum()
    event = {
        "key": " " if name == "Space" else name,
        "code": f"{'Digit' if name.isdigit() else 'Key'}{name.upper()}" if plain else name,
        "windowsVirtualKeyCode": _CODES.get(name, ord(name.upper()[0]) if plain else 0),
        "modifiers": key.modifiers,
    }
    down = {"type": "keyDown", "text": text} if text else {"type": "rawKeyDown"}
    await asyncio.gather(
        tab.send("Input.dispatchKeyEvent", **event, **down),
        tab.send("Input.dispatchKeyEvent", **event, type="keyUp"),
    )


async def write(tab: Tab, text: str) -> None:
    """Replace the selection. Its end is typed key by key, for fields that listen to keys."""
    end = re.split(r"[^ -~]", text[-_MOST_TYPED:])[-1]
    if start := text.removesuffix(end):
        await tab.send("Input.insertText", text=start)
    await asyncio.gather(*(press(tab, Key(name)) for name in (end if text else ["Backspace"])))


def _mouse(tab: Tab, kind: str, at: Point, **more: object) -> "asyncio.Future[dict[str, object]]":
    return tab.send("Input.dispatchMouseEvent", type=kind, x=at[0], y=at[1], **more)
