"""Tool calls as cards: what ran, what it printed, what it changed, and the way back."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QRect, QRectF, QSize

from desktop_agent.core.messages import Card, Message
from desktop_agent.core.text import counted, inert, visible
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat.diff import DiffLine, diff_counts, diff_lines, line_background
from desktop_agent.ui.chat.pictures import draw_media
from desktop_agent.ui.chat.shaping import LABEL, OUTPUT, SMALL, Run, Runs, shape
from desktop_agent.ui.chat.sheet import Block, Control, Sheet, guess_height, one_line
from desktop_agent.ui.chat.text import OutputLine, clipped, passages

T = TypeVar("T")

PADDING = 14
GLIMPSE = {"command": 6, "output": 8, "diff": 14, "files": 4}  # lines shown until more is asked
STATES = {  # icon, colour, and the status if the tool gave none
    "waiting": ("clock", "muted", "Waiting"),
    "running": ("", "muted", ""),
    "done": ("circle-check", "success", ""),
    "failed": ("circle-x", "danger", "Failed"),
    "rejected": ("ban", "muted", "Rejected"),
    "stopped": ("ban", "muted", "Stopped"),
    "interrupted": ("triangle-alert", "warning", "Interrupted"),
}
GOAL = "run_tasks"  # the tool whose card stands for a whole goal
GOAL_TITLES = {"running": "Working on the goal", "done": "Goal finished"}
MARKS = {
    "created": ("New", "success"),
    "modified": ("Edited", "muted"),
    "moved": ("Moved", "muted"),
    "deleted": ("Deleted", "danger"),
}


class CardView:
    """`flipped` names the folds that the person has turned from their default.

    `tally` is how many tasks are finished, and how many there are.
    """

    def __init__(
        self, message: Message, output: list[OutputLine], flipped: set[str], tally: tuple[int, int]
    ) -> None:
        self._message = message
        self._card = card = message.card or Card()
        self._title = card.title or (message.call.name if message.call else "Tool")
        self._goal = is_goal(message)
        self._tally = tally if self._goal and message.state == "running" and tally[1] else None
        if self._goal:
            self._title = GOAL_TITLES.get(message.state, "Goal not finished")
        self._output = output
        self._flipped = flipped
        self._answerable = message.state == "running" and bool(card.command)
        self._answering = self._answerable and "input" in flipped
        self._has_body = bool(card.command or card.diff or output)
        # What a tool merely read is there on request.
        telling = bool(card.command or card.diff) or message.state in ("running", "failed")
        self._open = self._has_body and telling != ("card" in flipped)

    def blocks(self) -> list[Block]:
        card = self._card
        parts = [Block(self._header, self._title, 40)]
        parts += [Block(partial(_bar, *self._tally), height=16)] if self._tally else []
        parts += self._body() if self._open else []
        parts += [Block(self._field)] if self._answering else []
        parts += [Block(partial(_media, path), height=200) for path in card.media]
        parts += [Block(self._exchange)] if card.exchange else []
        parts += self._changes() if card.changed or card.changes else []
        return [
            Block(
                partial(_framed, part, part is parts[0], part is parts[-1]),
                part.source,
                part.height,
            )
            for part in parts
        ]

    def _header(self, sheet: Sheet) -> None:
        card, state, top = self._card, self._message.state, sheet.height
        icon, color, status = STATES[state]
        if self._has_body:
            label = f"{'Hide' if self._open else 'Show'} details of {self._title}"
            toggle = Control("toggle", label, value="card", kind="area")
            sheet.place(toggle, QRect(0, top, sheet.width, 40))
            arrow = "chevron-down" if self._open else "chevron-right"
            sheet.icon(arrow, "muted", sheet.width - 27, top + 13, 14)
        if icon:
            sheet.icon(icon, color, PADDING, top + 12)
        else:
            sheet.place(Control("", "Running", kind="dots"), QRect(PADDING - 1, top + 12, 18, 16))
        end = sheet.width - (34 if self._has_body else PADDING)
        status = "{:,} of {:,} done".format(*self._tally) if self._tally else card.status or status
        if status:
            face = SMALL._replace(color="danger") if state == "failed" else SMALL
            words = one_line(visible(status), face, sheet.width // 3)
            end -= words.width
            sheet.label(words, end, top + 11)
            end -= 10
        if card.confined:
            badge = shape("Confined" if sheet.width > 480 else "", SMALL, 200)
            width = badge.width + 32 if badge.width else 26
            end -= width
            sheet.box(QRectF(end, top + 9, width, 22), "raised", radius=11)
            sheet.icon("shield-check", "muted", end + 7, top + 14, 12)
            sheet.label(badge, end + 23, top + 11)
        title = one_line(visible(self._title), LABEL._replace(weight=500), end - 48)
        sheet.label(title, 40, top + 10)
        sheet.height += 40

    def _body(self) -> Iterator[Block]:
        card = self._card
        if card.command:
            yield Block(_divider, height=10)
            lines = [part for line in card.command.split("\n") for part in passages(line)]
            shown = self._glimpse("command", lines)
            for number, batch in enumerate(_batches(shown, str)):
                yield _block(partial(_command, batch, not number), batch)
            yield from self._more("command", len(lines), "line")
        if self._output:
            yield Block(_space if card.command else _divider, height=10)
            size = len(self._glimpse("output", self._output))
            for printed in _batches(self._output[-size:], lambda line: line[0]):
                yield _block(partial(_output, printed), [text for text, _ in printed])
        if card.command or self._output:
            yield Block(self._tools)
        if card.diff:
            changed = list(diff_lines(card.diff))
            yield from _diff_blocks(self._glimpse("diff", changed))
            yield from self._more("diff", len(changed), "line")
            yield Block(_space, height=8)

    def _tools(self, sheet: Sheet) -> None:
        card, y = self._card, sheet.height + 4
        printed = card.output or "\n".join(text for text, _ in self._output)
        roomy = sheet.width > 560
        controls = []
        if self._answerable:
            caption = "Answer" if roomy else ""
            if "input" in sheet.offered:
                controls.append(Control("toggle", "Answer a prompt", "key", caption, "input"))
        elif printed and (card.command or self._message.state == "failed"):
            caption = "Explain and fix" if roomy else ""
            controls.append(Control("fix", "Explain and fix", "sparkles", caption, printed))
        if card.command:
            caption = "Copy command" if roomy else "Command"
            controls.append(Control("copy", "Copy command", "copy", caption, card.command))
        if printed:
            caption = "Copy output" if roomy else ""
            controls.append(Control("copy", "Copy output", "copy", caption, printed))
        if _folds("output", len(self._output)):
            sheet.buttons([self._fold("output", len(self._output), "line")], 5, y)
        sheet.buttons(controls, sheet.width - 5, y, leftwards=True)
        sheet.height += 36

    def _field(self, sheet: Sheet) -> None:
        if "input" in sheet.offered:
            field = Control("input", "Answer to the command's prompt", kind="field")
            sheet.place(field, QRect(PADDING, sheet.height, sheet.width - 2 * PADDING, 34))
            sheet.height += 34 + PADDING

    def _exchange(self, sheet: Sheet) -> None:
        if "exchange" in sheet.offered:
            words = "Open the exchange"
            control = Control("exchange", words, "bot", words, self._card.exchange, "outlined")
            sheet.buttons([control], PADDING, sheet.height)
            sheet.height += 38

    def _changes(self) -> Iterator[Block]:
        card = self._card
        yield Block(self._undo, height=44)
        if card.diff and len(card.changes) == 1 and not card.changes[0].uncertain:
            return  # the title and the diff have said it all
        shown = self._glimpse("files", card.changes)
        for change in shown:
            unfolded = f"file {change.path}" in self._flipped
            yield Block(partial(_change, change, unfolded), change.path, 26)
            yield from _diff_blocks(list(diff_lines(change.diff))) if unfolded else ()
        if len(shown) == len(card.changes) < card.changed:
            yield Block(partial(_aside, f"and {card.changed - len(shown):,} more"))
        yield from self._more("files", len(card.changes), "file")
        yield Block(_space, height=8)

    def _undo(self, sheet: Sheet) -> None:
        card, top = self._card, sheet.height
        sheet.rule(0, sheet.width, top)
        end = sheet.width - 7
        if card.checkpoints and self._message.state != "running":
            word = "Redo" if card.undone else "Undo"
            words = f"{word} the whole goal" if self._goal else word
            undo = Control("undo", words, word.lower(), words, card.checkpoints[-1], "outlined")
            end = sheet.buttons([undo], end, top + 9, leftwards=True)
        files = counted(max(card.changed, len(card.changes)), "file")
        summary = f"Changes to {files} undone" if card.undone else f"{files} changed"
        sheet.label(one_line(summary, LABEL._replace(weight=500), end - 20), PADDING, top + 12)
        sheet.height += 44

    def _glimpse(self, part: str, lines: Sequence[T]) -> Sequence[T]:
        folded = part not in self._flipped and _folds(part, len(lines))
        return lines[: GLIMPSE[part]] if folded else lines

    def _more(self, part: str, count: int, noun: str) -> Iterator[Block]:
        if _folds(part, count):
            yield Block(partial(_button, self._fold(part, count, noun)))

    def _fold(self, part: str, count: int, noun: str) -> Control:
        unfolded = part in self._flipped
        caption = "Show less" if unfolded else f"Show all {counted(count, noun)}"
        icon = "chevron-up" if unfolded else "chevron-down"
        return Control("toggle", f"{caption} of the {part}", icon, caption, part)


def is_goal(message: Message) -> bool:
    return bool(message.call and message.call.name == GOAL)


def _folds(part: str, count: int) -> bool:
    """The button takes the room of a line or two, so it never hides as few."""
    return count > GLIMPSE[part] + 2


def _bar(done: int, total: int, sheet: Sheet) -> None:
    track = QRectF(PADDING, sheet.height, sheet.width - 2 * PADDING, 4)
    sheet.box(track, "hover", radius=2)
    sheet.box(QRectF(PADDING, sheet.height, track.width() * done / total, 4), "accent", radius=2)
    sheet.height += 16


def _framed(part: Block, first: bool, last: bool, sheet: Sheet) -> None:
    top = sheet.height = 8 if first else 0
    part.draw(sheet)
    sheet.panel(0, top, "surface", first=first, last=last)


def _block(draw: Callable[[Sheet], None], lines: Sequence[str]) -> Block:
    source = "\n".join(lines)
    return Block(draw, source, guess_height(source) * 3 // 4)


def _batches(lines: Sequence[T], text: Callable[[T], str]) -> Iterator[Sequence[T]]:
    start = size = 0
    for end, line in enumerate(lines, 1):
        size += len(text(line)) + 100
        if size > 4_000 or end == len(lines):
            yield lines[start:end]
            start, size = end, 0


def _space(sheet: Sheet) -> None:
    sheet.height += 8


def _divider(sheet: Sheet) -> None:
    sheet.rule(0, sheet.width, sheet.height)
    sheet.height += 12


def _button(control: Control, sheet: Sheet) -> None:
    sheet.buttons([control], 5, sheet.height + 2)
    sheet.height += 28


def _aside(text: str, sheet: Sheet) -> None:
    sheet.height += 4
    sheet.write(text, SMALL, PADDING, sheet.width - 2 * PADDING)


def _command(lines: Sequence[str], first: bool, sheet: Sheet) -> None:
    if first:
        sheet.label(shape("$", OUTPUT._replace(color="accent"), 20), PADDING, sheet.height)
    for line in lines:
        sheet.write(visible(line), OUTPUT, PADDING + 15, sheet.width - 2 * PADDING - 15)


def _output(lines: Sequence[OutputLine], sheet: Sheet) -> None:
    for text, stderr in lines:
        top, face = sheet.height, OUTPUT._replace(color="warning" if stderr else "muted")
        line = sheet.write(inert(text), face, PADDING, sheet.width - 2 * PADDING)
        if stderr:
            sheet.box(QRectF(6, top, 2, line.height), "warning")


def _diff_blocks(lines: Sequence[DiffLine]) -> Iterator[Block]:
    for batch in _batches(lines, lambda line: line[0]):
        yield _block(partial(_diff, batch), [text for text, _ in batch])


def _diff(lines: Sequence[DiffLine], sheet: Sheet) -> None:
    for text, color in lines:
        top, face = sheet.height, OUTPUT._replace(color=color, leading=20)
        line = sheet.write(visible(clipped(text)), face, PADDING, sheet.width - 2 * PADDING)
        if background := line_background(color):
            sheet.box(QRectF(1, top, sheet.width - 2, line.height), background)


def _change(change: Change, unfolded: bool, sheet: Sheet) -> None:
    top, end = sheet.height, sheet.width - PADDING
    word, color = MARKS[change.kind]
    sheet.label(shape(word, SMALL._replace(color=color), 100), PADDING, top + 4)
    if change.diff:
        label = f"{'Hide' if unfolded else 'Show'} changes to {change.path}"
        toggle = Control("toggle", label, value=f"file {change.path}", kind="area")
        sheet.place(toggle, QRect(0, top, sheet.width, 26))
        sheet.icon("chevron-down" if unfolded else "chevron-right", "muted", end - 13, top + 6, 14)
        added, removed = diff_counts(change.diff)
        counts: Runs = (Run(f"+{added}", "success"), Run(f" −{removed}", "danger"))
        numbers = shape(counts, SMALL, 200)
        end -= numbers.width + 20
        sheet.label(numbers, end, top + 4)
    path = change.path + ("/" if change.folder else "")
    name = f"{change.moved_from}  →  {path}" if change.moved_from else path
    sheet.label(one_line(visible(name), LABEL, end - 84, middle=True), 74, top + 3)
    sheet.height += 26
    if change.uncertain:
        sheet.icon("triangle-alert", "warning", 74, sheet.height + 2, 13)
        warning = SMALL._replace(color="warning")
        sheet.write("This change may be someone else's", warning, 92, sheet.width - 100)
        sheet.height += 4


def _media(path: str, sheet: Sheet) -> None:
    name = visible(os.path.basename(path))
    controls = [
        Control("media", f"Open {name} in its app", "external-link", "Open", path),
        Control("save", f"Save a copy of {name}", "download", "Save", path),
    ]
    rect = draw_media(sheet, path, PADDING, QSize(min(480, sheet.width - 2 * PADDING), 360))
    if rect.right() + 150 < sheet.width:
        sheet.buttons(controls, rect.right() + 8, rect.bottom() - min(36, rect.height() - 2))
        sheet.height += rect.height() + PADDING
    else:
        sheet.buttons(controls, 5, rect.bottom() + 5)
        sheet.height += rect.height() + 36
