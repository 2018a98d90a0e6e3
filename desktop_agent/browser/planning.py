"""Finds what each step is about, before any is taken, and words that for an approval."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.browser import input
from desktop_agent.browser.addresses import shown
from desktop_agent.browser.frame import Frame
from desktop_agent.browser.step import Step, Verb
from desktop_agent.browser.tab import Tab
from desktop_agent.core.errors import Problem

LONGEST_TEXT = 100_000

_BY_WORDS = {"click", "hover"}
_BY_MOUSE = {"click", "double_click", "right_click", "hover", "drag"}
_NEED_ELEMENT = {*_BY_MOUSE, "type", "select", "download", "upload"}
_ONLY_LOOK = {"scroll", "find", "read", "screenshot", "wait", "hover", "download"}
_ONLY_LOOK |= {"back", "tab", "close_tab", "dismiss"}
_SENTENCES = {
    "type": "Fill in {name}: {text}",
    "select": "Choose in {name}: {text}",
    "click": "Press {name}",
    "double_click": "Double-click {name}",
    "right_click": "Right-click {name}",
    "drag": "Drag {name}",
    "press": "Press the keys {text} in {name}",
    "accept": "Say yes to {name} {text}",
    "upload": "Give {name} the file {file}",
    "hand_over": "The browser's window opens, for you to do this yourself: {text}",
}
_WAYS = ("", "down", "up", "top", "bottom")


@dataclass(frozen=True)
class Planned:
    """A step, with the element that it is about as the page described it beforehand."""

    action: Verb
    text: str
    frame: Frame | None = None
    number: int = 0
    title: str = ""  # `button "Sign in"`
    link: str = ""  # where it leads, if a click on it does nothing else
    payment: bool = False
    is_frame: bool = False
    is_table: bool = False
    file: Path | None = None  # to upload
    by_words: bool = False  # its element is the one that shows `text` when its turn comes

    @property
    def name(self) -> str:
        """What the element is called, or else what it is."""
        return self.text if self.by_words else self.title.partition(" ")[2][1:-1] or self.title

    @property
    def only_looks(self) -> bool:
        """Whether leave to read the site covers it."""
        return self.action in _ONLY_LOOK or (self.action == "click" and bool(self.link))


async def plan(tab: Tab, steps: Sequence[Step]) -> list[Planned]:
    """Check the steps, and find their elements. Nothing happens on the page."""
    planned: list[Planned] = []
    for step in steps:
        by_words = step.action in _BY_WORDS and not step.ref and not input.places(step.text)
        if planned and by_words and step.text:
            planned.append(Planned(step.action, step.text, by_words=True))
        else:
            planned.append(await plan_step(tab, step))
    return planned


async def plan_step(tab: Tab, step: Step) -> Planned:
    action, text = step.action, step.text
    if len(text) > LONGEST_TEXT:
        raise Problem(f"A step's text can have {LONGEST_TEXT:,} characters.")
    if action == "press":
        input.keys(text)
    if action == "scroll" and text.lower() not in _WAYS:
        raise Problem(f"Scroll takes one of {', '.join(_WAYS[1:])} as its text, or a ref.")
    if action in ("find", "upload", "drag") and not text.strip():
        raise Problem(f"{action} needs a `text`.")
    if action in ("accept", "dismiss", "close_tab", "hand_over"):
        return Planned(action, text, title=tab.dialog.text if tab.dialog else "")
    if tab.dialog:
        raise Problem("The page has a dialog open. Accept or dismiss it first, in a call alone.")
    if step.ref:
        frame, number = locate(tab, step.ref)
    elif action in _BY_MOUSE and (places := input.places(text)):
        frame, (number, left, top) = tab.main, await tab.main.call("at", *places[0])
        text = " to ".join(f"{x - left:.1f},{y - top:.1f}" for x, y in places)
    elif action in _BY_WORDS and text:
        frame, number, text = tab.main, await tab.main.call("named", text), ""
    elif action in _NEED_ELEMENT:
        raise Problem(f"{action} needs a `ref`, such as e12.")
    else:
        return Planned(action, text, payment=action == "press" and (await focused(tab)).payment)
    facts = await frame.call("describe", number)
    if action == "download" and not (facts["link"] or facts["table"]):
        raise Problem(f"e{number} is no link or table. If it is a button, click it.")
    return Planned(
        *(action, text, frame, number),
        *(facts["title"], facts["link"], facts["payment"], facts["frame"], facts["table"]),
    )


def locate(tab: Tab, ref: str) -> tuple[Frame, int]:
    found = re.fullmatch(r"\[?@?e?(\d{1,9})\]?", ref.strip())
    if not found or not (frame := tab.owner.references.frames.get(int(found[1]))):
        raise Problem(f"There is no {ref}. Use a ref from the page, such as e12.")
    if not tab.holds(frame):
        raise Problem(f"{ref} is from {'an earlier page' if frame.replaced else 'another tab'}.")
    return frame, int(found[1])


async def focused(tab: Tab) -> Planned:
    """The element that a key would go to."""
    frame = tab.main
    while (facts := await frame.call("describe", 0))["frame"]:
        frame = await tab.child(frame, facts["number"])
    return Planned("press", "", frame, facts["number"], facts["title"], payment=facts["payment"])


async def describe(tab: Tab, steps: Sequence[Planned]) -> str:
    """The page, each step, and what its forms hold already and would send along."""
    lines = [_sentence(step, tab.main.site) for step in steps if step.action in _SENTENCES]
    filled: dict[int, str] = {}
    for step in steps:
        if step.frame and step.action in ("click", "press") and not step.link:
            filled |= dict(await step.frame.call("form", step.number))
    for step in steps:
        filled.pop(step.number, None)
    lines += ["", "The form also holds:", *filled.values()] if filled else []
    head = f"Page: {' '.join(tab.title.split())[:200]}\nAddress: {shown(tab.address)[:300]}"
    return "\n".join((head, "", *lines))


def _sentence(step: Planned, site: str) -> str:
    text = step.text.replace("\n", "\n    ")
    words = _SENTENCES[step.action].format(name=f"“{step.name}”", text=text, file=step.file)
    words = words.replace(" in “”", "").replace(" to “”", " to the page's question")
    return words + (
        f" (a part from {step.frame.site})" if step.frame and step.frame.site != site else ""
    )
