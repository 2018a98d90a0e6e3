"""The parts of messages other than Markdown and cards."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QRect, QRectF, QSize

from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.text import counted
from desktop_agent.ui.chat.display_list import Block, Control, Sheet, Text, guess_height, one_line
from desktop_agent.ui.chat.paragraph import BODY, LABEL, OUTPUT, SMALL, Face, shape
from desktop_agent.ui.chat.pictures import draw_media
from desktop_agent.ui.chat.text import passages

FOLDED_LINES = 10
FOLDED_CHARACTERS = 900
ASIDE = Face(13, 21, "muted")
ENDINGS = {
    "stopped": ("ban", "muted", "Stopped"),
    "interrupted": ("triangle-alert", "warning", "Interrupted before it was finished"),
    "failed": ("triangle-alert", "danger", "This reply was cut short"),
}


def user_blocks(message: Message, flipped: set[str]) -> Iterator[Block]:
    yield space(14)
    for start in range(0, len(message.images), 2):
        yield Block(partial(_thumbnails, message.images[start : start + 2]), height=130)
    text = message.text.strip("\n")
    opening = "\n".join(text[:FOLDED_CHARACTERS].split("\n")[:FOLDED_LINES])
    long, unfolded = len(text) > len(opening) + 80, "text" in flipped
    parts = list(passages(text)) if unfolded or not long else [opening.rstrip() + " …"]
    for number, part in enumerate(parts if text else [], 1):
        last = number == len(parts)
        caption = "Show less" if unfolded else "Show all"
        icon = "chevron-up" if unfolded else "chevron-down"
        fold = Control("toggle", caption, icon, caption, "text") if long and last else None
        yield Block(partial(_bubble, part, long, number == 1, last, fold), part, guess_height(part))
    if message.data:
        yield Block(partial(_chip, message.data, "data" in flipped))
        yield from _aside_blocks(message.data) if "data" in flipped else ()
    yield Block(partial(_user_buttons, message.text))


def folded(title: str, text: str, name: str, flipped: set[str]) -> Iterator[Block]:
    """A quiet heading that opens to show a text."""
    yield Block(partial(_fold, title, name, name in flipped))
    if name in flipped:
        yield from _aside_blocks(text.strip())
        yield space(10)


def summary_blocks(message: Message, flipped: set[str]) -> Iterator[Block]:
    yield Block(partial(_divider, bool(message.text), "summary" in flipped), height=56)
    yield from _aside_blocks(message.text) if "summary" in flipped else ()


def notice_blocks(message: Message) -> Iterator[Block]:
    yield space(12)
    parts = list(passages(message.text))
    for number, part in enumerate(parts, 1):
        listing = partial(_listing, part, number == 1, number == len(parts))
        draw = listing if "\n" in message.text else partial(_notice, part)
        yield Block(draw, part, guess_height(part))
    yield space(6)


def space(height: int) -> Block:
    def draw(sheet: Sheet) -> None:
        sheet.height += height

    return Block(draw, height=height)


def typing(sheet: Sheet) -> None:
    sheet.place(Control("", "Writing a reply", kind="dots"), QRect(0, 0, 30, 24))
    sheet.height += 24


def ending(state: str, sheet: Sheet) -> None:
    icon, color, words = ENDINGS[state]
    sheet.height += 10
    sheet.icon(icon, color, 0, sheet.height + 3, 14)
    sheet.write(words, LABEL._replace(color=color), 21, sheet.width - 21, "\n\n")


def footer(message: Message, usages: list[Usage], sheet: Sheet) -> None:
    """`usages` are those of the whole turn."""
    controls = [
        Control("copy", "Copy reply", "copy", value=message.text),
        Control("speak", "Read aloud", "volume", value=message.text),
    ]
    retry = Control("retry", "Try again", "refresh")
    end = sheet.buttons([*controls, retry] if message.text else [retry], -6, 8) + 8
    facts = [message.model] if message.model else []
    if tokens := sum(usage.input + usage.output for usage in usages):
        facts.append(counted(tokens, "token"))
    costs = [usage.cost for usage in usages if usage.cost is not None]
    if len(costs) == len(usages) and (cost := sum(costs)):
        facts.append(f"${cost:.2f}" if cost >= 0.1 else f"${max(cost, 0.0001):.4f}")
    sheet.label(one_line(" · ".join(facts), SMALL, sheet.width - end), end, 12)
    sheet.height += 38


def _widest_bubble(sheet: Sheet) -> int:
    return max(sheet.width * 4 // 5, min(sheet.width, 340))


def _bubble(
    text: str, long: bool, first: bool, last: bool, fold: Control | None, sheet: Sheet
) -> None:
    room = _widest_bubble(sheet) - 32
    paragraph = shape(text, BODY, room, "start")
    if not long and paragraph.width < room:  # so that right-to-left text ends up inside it too
        room = paragraph.width + 1
        paragraph = shape(text, BODY, room, "start")
    left = sheet.width - room - 32
    sheet.height += 10 if first else 0
    sheet.texts.append(Text(left + 16, sheet.height, paragraph, "\n\n" if first else "\n"))
    sheet.height += paragraph.height
    if fold:
        sheet.buttons([fold], left + 7, sheet.height + 4)
        sheet.height += 28
    sheet.height += 10 if last else 0
    sheet.panel(left, 0, "raised", first=first, last=last, border="", radius=16)


def _thumbnails(paths: tuple[str, ...], sheet: Sheet) -> None:
    right, tallest = sheet.width, 0
    for path in reversed(paths):
        room = QSize(min(200, sheet.width // 2 - 4), 130)
        rect = draw_media(sheet, path, right, room, leftwards=True)
        right, tallest = rect.left() - 8, max(tallest, rect.height())
    sheet.height += tallest + 8


def _chip(data: str, unfolded: bool, sheet: Sheet) -> None:
    label = f"{'Hide' if unfolded else 'Show'} the attached text"
    caption = f"Attached text · {counted(max(1, data.count(chr(10)) - 1), 'line')}"
    chip = Control("toggle", label, "paperclip", caption, "data", "outlined")
    sheet.buttons([chip], sheet.width + 2, 6, leftwards=True)
    sheet.height += 38 if unfolded else 32


def _user_buttons(text: str, sheet: Sheet) -> None:
    controls = [
        Control("copy", "Copy message", "copy", value=text, kind="on-hover"),
        Control("edit", "Edit message", "pencil", value=text, kind="on-hover"),
        Control("rewind", "Rewind to here", "rewind", value=text, kind="on-hover"),
    ]
    sheet.buttons(controls, sheet.width, 2, leftwards=True)
    sheet.height += 28


def _fold(title: str, name: str, unfolded: bool, sheet: Sheet) -> None:
    label = f"{'Hide' if unfolded else 'Show'} {name}"
    icon = "chevron-down" if unfolded else "chevron-right"
    sheet.buttons([Control("toggle", label, icon, title, name)], -11, 0)
    sheet.height += 30


def _aside_blocks(text: str) -> Iterator[Block]:
    for part in passages(text):
        yield Block(partial(_aside, part), part, guess_height(part))


def _aside(text: str, sheet: Sheet) -> None:
    sheet.write(text, ASIDE, 18, sheet.width - 18)
    sheet.box(QRectF(3, 0, 2, sheet.height), "border")


def _divider(summarised: bool, unfolded: bool, sheet: Sheet) -> None:
    if summarised:
        title = "Earlier messages were summarised"
        control = Control(
            "toggle", title, "chevron-down" if unfolded else "chevron-right", title, "summary"
        )
        left = (sheet.width - control.width) // 2
        sheet.buttons([control], left, 16)
    else:
        words = shape("Context cleared", SMALL._replace(weight=500), 300)
        left = (sheet.width - words.width) // 2 - 8
        sheet.label(words, left + 8, 20)
    sheet.rule(0, left - 8, 29)
    sheet.rule(sheet.width - left + 8, left - 8, 29)
    sheet.height += 52


def _notice(text: str, sheet: Sheet) -> None:
    paragraph = shape(text, ASIDE, sheet.width, "center")
    sheet.texts.append(Text(0, 0, paragraph, "\n\n"))
    sheet.height += paragraph.height


def _listing(text: str, first: bool, last: bool, sheet: Sheet) -> None:
    """A notice of several lines answers a chat command, in columns lined up with spaces."""
    sheet.height += 14 if first else 0
    face, room = OUTPUT._replace(leading=20), sheet.width - 28
    for line in text.split("\n"):
        start, gap, rest = line.rpartition("  ")
        indent = shape("x" * len(start + gap), face, 10_000).width
        if not start.strip() or indent > room * 0.6:
            sheet.write(line, face, 14, room)
        else:  # the last column wraps within itself
            sheet.texts.append(Text(14, sheet.height, shape(start + gap, face, room), "\n"))
            sheet.write(rest, face, 14 + indent, room - indent, "")
    sheet.height += 14 if last else 0
    sheet.panel(0, 0, "code", first=first, last=last)
