"""The parts of messages other than Markdown and cards."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QRect, QRectF, QSize

from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.text import counted
from desktop_agent.ui.chat.display_list import (
    Block,
    Control,
    DisplayList,
    PlacedText,
    guess_height,
    one_line,
)
from desktop_agent.ui.chat.paragraph import BODY, LABEL, OUTPUT, SMALL, TextStyle, layout_text
from desktop_agent.ui.chat.pictures import draw_media
from desktop_agent.ui.chat.text import split_text

FOLDED_LINES = 10
FOLDED_CHARACTERS = 900
ASIDE = TextStyle(13, 21, "muted")
ENDINGS = {
    "stopped": ("ban", "muted", "Stopped"),
    "interrupted": ("triangle-alert", "warning", "Interrupted before it was finished"),
    "failed": ("triangle-alert", "danger", "This reply was cut short"),
}


def user_blocks(message: Message, toggled: set[str]) -> Iterator[Block]:
    yield space(14)
    for start in range(0, len(message.images), 2):
        yield Block(partial(_thumbnails, message.images[start : start + 2]), height=130)
    text = message.text.strip("\n")
    opening = "\n".join(text[:FOLDED_CHARACTERS].split("\n")[:FOLDED_LINES])
    long, unfolded = len(text) > len(opening) + 80, "text" in toggled
    parts = list(split_text(text)) if unfolded or not long else [opening.rstrip() + " …"]
    for number, part in enumerate(parts if text else [], 1):
        last = number == len(parts)
        caption = "Show less" if unfolded else "Show all"
        icon = "chevron-up" if unfolded else "chevron-down"
        fold = Control("toggle", caption, icon, caption, "text") if long and last else None
        yield Block(partial(_bubble, part, long, number == 1, last, fold), part, guess_height(part))
    if message.data:
        yield Block(partial(_chip, message.data, "data" in toggled))
        yield from _aside_blocks(message.data) if "data" in toggled else ()
    yield Block(partial(_user_buttons, message.text))


def folded(title: str, text: str, name: str, toggled: set[str]) -> Iterator[Block]:
    """A heading that expands to show a text."""
    yield Block(partial(_fold, title, name, name in toggled))
    if name in toggled:
        yield from _aside_blocks(text.strip())
        yield space(10)


def summary_blocks(message: Message, toggled: set[str]) -> Iterator[Block]:
    yield Block(partial(_divider, bool(message.text), "summary" in toggled), height=56)
    yield from _aside_blocks(message.text) if "summary" in toggled else ()


def notice_blocks(message: Message) -> Iterator[Block]:
    yield space(12)
    parts = list(split_text(message.text))
    for number, part in enumerate(parts, 1):
        listing = partial(_command_output, part, number == 1, number == len(parts))
        draw = listing if "\n" in message.text else partial(_notice, part)
        yield Block(draw, part, guess_height(part))
    yield space(6)


def space(height: int) -> Block:
    def draw(display: DisplayList) -> None:
        display.height += height

    return Block(draw, height=height)


def typing(display: DisplayList) -> None:
    display.place(Control("", "Writing a reply", kind="dots"), QRect(0, 0, 30, 24))
    display.height += 24


def ending(state: str, display: DisplayList) -> None:
    icon, color, words = ENDINGS[state]
    display.height += 10
    display.icon(icon, color, 0, display.height + 3, 14)
    display.write(words, LABEL._replace(color=color), 21, display.width - 21, "\n\n")


def footer(message: Message, usages: list[Usage], display: DisplayList) -> None:
    """Draw a reply's buttons, model and cost. `usages` are those of the whole turn."""
    controls = [
        Control("copy-reply", "Copy reply", "copy", value=message.text),
        Control("speak", "Read aloud", "volume", value=message.text),
    ]
    tokens = sum(usage.input + usage.output for usage in usages)
    tip = f"Try again\nThis try took {counted(tokens, 'token')}." if tokens else ""
    retry = Control("retry", "Try again", "refresh", tip=tip)
    end = display.buttons([*controls, retry] if message.text else [retry], -6, 8) + 8
    facts = [message.model] if message.model else []
    costs = [usage.cost for usage in usages if usage.cost is not None]
    if len(costs) == len(usages) and (cost := sum(costs)):
        facts.append(f"${cost:.2f}" if cost >= 0.1 else f"${max(cost, 0.0001):.4f}")
    display.label(one_line(" · ".join(facts), SMALL, display.width - end), end, 12)
    display.height += 38


def _widest_bubble(display: DisplayList) -> int:
    return max(display.width * 4 // 5, min(display.width, 340))


def _bubble(
    text: str, long: bool, first: bool, last: bool, fold: Control | None, display: DisplayList
) -> None:
    room = _widest_bubble(display) - 32
    paragraph = layout_text(text, BODY, room, "start")
    if not long and paragraph.width < room:  # so that right-to-left text ends up inside it too
        room = paragraph.width + 1
        paragraph = layout_text(text, BODY, room, "start")
    left = display.width - room - 32
    display.height += 10 if first else 0
    display.texts.append(
        PlacedText(left + 16, display.height, paragraph, "\n\n" if first else "\n")
    )
    display.height += paragraph.height
    if fold:
        display.buttons([fold], left + 7, display.height + 4)
        display.height += 28
    display.height += 10 if last else 0
    display.panel(left, 0, "raised", first=first, last=last, border="", radius=16)


def _thumbnails(paths: tuple[str, ...], display: DisplayList) -> None:
    right, tallest = display.width, 0
    for path in reversed(paths):
        room = QSize(min(200, display.width // 2 - 4), 130)
        rect = draw_media(display, path, right, room, leftwards=True)
        right, tallest = rect.left() - 8, max(tallest, rect.height())
    display.height += tallest + 8


def _chip(data: str, unfolded: bool, display: DisplayList) -> None:
    label = f"{'Hide' if unfolded else 'Show'} the attached text"
    caption = f"Attached text · {counted(max(1, data.count(chr(10)) - 1), 'line')}"
    chip = Control("toggle", label, "paperclip", caption, "data", "outlined")
    display.buttons([chip], display.width + 2, 6, leftwards=True)
    display.height += 38 if unfolded else 32


def _user_buttons(text: str, display: DisplayList) -> None:
    controls = [
        Control("copy", "Copy message", "copy", value=text, kind="on-hover"),
        Control("edit", "Edit message; files stay", "pencil", value=text, kind="on-hover"),
        Control("rewind", "Rewind to here, files too", "rewind", value=text, kind="on-hover"),
    ]
    display.buttons(controls, display.width, 2, leftwards=True)
    display.height += 28


def _fold(title: str, name: str, unfolded: bool, display: DisplayList) -> None:
    label = f"{'Hide' if unfolded else 'Show'} {name}"
    icon = "chevron-down" if unfolded else "chevron-right"
    display.buttons([Control("toggle", label, icon, title, name)], -11, 0)
    display.height += 30


def _aside_blocks(text: str) -> Iterator[Block]:
    for part in split_text(text):
        yield Block(partial(_aside, part), part, guess_height(part))


def _aside(text: str, display: DisplayList) -> None:
    display.write(text, ASIDE, 18, display.width - 18)
    display.box(QRectF(3, 0, 2, display.height), "border")


def _divider(summarised: bool, unfolded: bool, display: DisplayList) -> None:
    if summarised:
        title = "Earlier messages were summarised"
        control = Control(
            "toggle", title, "chevron-down" if unfolded else "chevron-right", title, "summary"
        )
        left = (display.width - control.width) // 2
        display.buttons([control], left, 16)
    else:
        words = layout_text(
            "The model no longer sees what is above", SMALL._replace(weight=500), 300
        )
        left = (display.width - words.width) // 2 - 8
        display.label(words, left + 8, 20)
    display.rule(0, left - 8, 29)
    display.rule(display.width - left + 8, left - 8, 29)
    display.height += 52


def _notice(text: str, display: DisplayList) -> None:
    paragraph = layout_text(text, ASIDE, display.width, "center")
    display.texts.append(PlacedText(0, 0, paragraph, "\n\n"))
    display.height += paragraph.height


def _command_output(text: str, first: bool, last: bool, display: DisplayList) -> None:
    """Draw the output of a chat command, whose columns are lined up with spaces."""
    display.height += 14 if first else 0
    text_style, room = OUTPUT._replace(leading=20), display.width - 28
    for line in text.split("\n"):
        start, gap, rest = line.rpartition("  ")
        indent = layout_text("x" * len(start + gap), text_style, 10_000).width
        if not start.strip() or indent > room * 0.6:
            display.write(line, text_style, 14, room)
        else:  # the last column wraps within itself
            display.texts.append(
                PlacedText(14, display.height, layout_text(start + gap, text_style, room), "\n")
            )
            display.write(rest, text_style, 14 + indent, room - indent, "")
    display.height += 14 if last else 0
    display.panel(0, 0, "code", first=first, last=last)
