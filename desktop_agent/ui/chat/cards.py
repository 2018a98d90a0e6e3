"""Tool calls as cards: what ran, and what it printed."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QRect, QRectF

from desktop_agent.app import card_wording, undo_wording
from desktop_agent.app.diff_wording import diff_lines
from desktop_agent.app.output_tail import OutputLine
from desktop_agent.core.messages import Card, Message
from desktop_agent.core.text import counted
from desktop_agent.ui.chat import card_parts
from desktop_agent.ui.chat.card_parts import PADDING
from desktop_agent.ui.chat.change_list import change_blocks
from desktop_agent.ui.chat.display_list import Block, Control, DisplayList, one_line
from desktop_agent.ui.chat.paragraph import LABEL, SMALL, layout_text
from desktop_agent.ui.chat.request_card import RequestCards, undo_controls
from desktop_agent.ui.chat.text import is_known_prompt, split_text

T = TypeVar("T")

FOLDED_LINES = {"command": 6, "output": 8, "diff": 14}  # shown until more is asked for
STATE_STYLES = {  # icon and colour
    "waiting": ("clock", "muted"),
    "running": ("", "muted"),
    "done": ("circle-check", "success"),
    "failed": ("circle-x", "danger"),
    "rejected": ("ban", "muted"),
    "stopped": ("ban", "muted"),
    "interrupted": ("triangle-alert", "warning"),
}


class CardView:
    """Turns a tool message into blocks.

    `toggled` names the folds that the person has opened or closed.
    `task_counts` is how many tasks are finished, and how many there are.
    `shows_code` is whether a command starts unfolded.
    """

    def __init__(
        self,
        message: Message,
        output: list[OutputLine],
        toggled: set[str],
        task_counts: tuple[int, int],
        requests: RequestCards,
        shows_code: bool,
    ) -> None:
        self._requests = requests
        self._message = message
        self._card = card = message.card or Card()
        self._title = card_wording.title(message)
        self._goal = card_wording.is_goal(message)
        self._task_counts = (
            task_counts if self._goal and message.state == "running" and task_counts[1] else None
        )
        self._output = output
        self._toggled = toggled
        self._answerable = message.state == "running" and bool(card.command)
        self._answering = self._answerable and "input" in toggled
        self._has_body = bool(card.command or card.diff or output)
        self._open = self._has_body and is_unfolded(message, toggled, shows_code)
        self._peeks = card_wording.folds_code(message) and card_wording.shows_output(message)

    def blocks(self) -> list[Block]:
        card = self._card
        parts = [Block(self._header, self._title, 40)]
        parts += (
            [Block(partial(card_parts.progress_bar, *self._task_counts), height=16)]
            if self._task_counts
            else []
        )
        parts += self._body() if self._open or self._peeks else []
        parts += [Block(self._field)] if self._answering else []
        parts += [Block(partial(card_parts.media, path), height=200) for path in card.media]
        parts += [Block(self._exchange)] if card.exchange else []
        parts += self._changes() if card.changed or card.changes else []
        return card_parts.in_frame(parts)

    def _header(self, display: DisplayList) -> None:
        card, state, top = self._card, self._message.state, display.height
        icon, color = STATE_STYLES[state]
        if self._has_body:
            label = f"{'Hide' if self._open else 'Show'} details of {self._title}"
            tip = card_wording.tip(card)
            toggle = Control("toggle", label, value="card", kind="area", tip=tip)
            display.place(toggle, QRect(0, top, display.width, 40))
            arrow = "chevron-down" if self._open else "chevron-right"
            display.icon(arrow, "muted", display.width - 27, top + 13, 14)
        if icon:
            display.icon(icon, color, PADDING, top + 12)
        else:
            display.place(Control("", "Running", kind="dots"), QRect(PADDING - 1, top + 12, 18, 16))
        end = display.width - (34 if self._has_body else PADDING)
        status = (
            "{:,} of {:,} done".format(*self._task_counts)
            if self._task_counts
            else card_wording.status(self._message)
        )
        if status:
            text_style = SMALL._replace(color="danger") if state == "failed" else SMALL
            words = one_line(status, text_style, display.width // 3)
            end -= words.width
            display.label(words, end, top + 11)
            end -= 10
        if card.confined:
            badge = layout_text(card_wording.LIMITED * (display.width > 480), SMALL, 200)
            width = badge.width + 32 if badge.width else 26
            end -= width
            display.box(QRectF(end, top + 9, width, 22), "raised", radius=11)
            display.icon("shield-check", "muted", end + 7, top + 14, 12)
            display.label(badge, end + 23, top + 11)
        title = one_line(self._title, LABEL._replace(weight=500), end - 48)
        display.label(title, 40, top + 10)
        if (reason := card_wording.reason(card)) and (room := end - 58 - title.width) > 60:
            display.label(one_line(reason, SMALL, room), 50 + title.width, top + 11)
        display.height += 40

    def _body(self) -> Iterator[Block]:
        card = self._card
        if code := bool(card.command) and self._open:
            yield Block(card_parts.divider, height=10)
            lines = [part for line in card.command.split("\n") for part in split_text(line)]
            shown = self._visible_lines("command", lines)
            for number, batch in enumerate(card_parts.batches(shown, str)):
                whole = "" if number else card.command
                yield card_parts.block(partial(card_parts.command_lines, batch, whole), batch)
            yield from self._more("command", len(lines), "line")
        if self._output:
            yield Block(card_parts.space if code else card_parts.divider, height=10)
            prose = card_wording.is_prose(self._message)
            size = len(self._visible_lines("output", self._output))
            for printed in card_parts.batches(self._output[-size:], lambda line: line[0]):
                yield card_parts.block(
                    partial(card_parts.output_lines, printed, prose), [text for text, _ in printed]
                )
        if self._answerable or self._output:
            yield Block(self._tools)
        elif code:
            yield Block(card_parts.space, height=8)
        if card.diff:
            changed = list(diff_lines(card.diff))
            yield from card_parts.diff_blocks(self._visible_lines("diff", changed))
            yield from self._more("diff", len(changed), "line")
            yield Block(card_parts.space, height=8)

    def _tools(self, display: DisplayList) -> None:
        card, y = self._card, display.height + 4
        printed = card.output or "\n".join(text for text, _ in self._output)
        roomy = display.width > 440
        controls = []
        if self._answerable:
            caption = "Answer" if roomy else ""
            if "input" in display.offered:
                controls.append(Control("toggle", "Answer a prompt", "key", caption, "input"))
        elif printed and (card.command or self._message.state == "failed") and not self._goal:
            caption = "Explain and fix" if roomy else ""
            controls.append(Control("fix", "Explain and fix", "sparkles", caption, printed))
        if printed:
            caption = "Copy output" if roomy else ""
            controls.append(Control("copy", "Copy output", "copy", caption, printed))
        if _needs_fold("output", len(self._output)):
            display.buttons([self._fold("output", len(self._output), "line")], 5, y)
        display.buttons(controls, display.width - 5, y, leftwards=True)
        display.height += 36

    def _field(self, display: DisplayList) -> None:
        if "input" in display.offered:
            prompt = "".join(text for text, _ in self._output[-1:] if is_known_prompt(text))
            field = Control("input", "Answer to the command's prompt", value=prompt, kind="field")
            display.place(field, QRect(PADDING, display.height, display.width - 2 * PADDING, 34))
            display.height += 34 + PADDING

    def _exchange(self, display: DisplayList) -> None:
        if "exchange" in display.offered:
            words = "Open its conversation"
            control = Control("exchange", words, "bot", words, self._card.exchange, "outlined")
            display.buttons([control], PADDING, display.height)
            display.height += 38

    def _changes(self) -> Iterator[Block]:
        """What it did to files, where no request's card tells: while that runs, or in a fork."""
        card, rewind = self._card, bool(self._message.covers)
        told_by_diff = card.diff and len(card.changes) == 1 and not card.changes[0].uncertain
        if not rewind and (told_by_diff or self._requests.cover(card.checkpoints)):
            return
        yield Block(self._changes_header, height=40)
        if rewind or "changes" in self._toggled:
            yield from change_blocks(card.changes, card.changed, self._toggled)
            yield Block(card_parts.space, height=8)

    def _changes_header(self, display: DisplayList) -> None:
        card, top, end = self._card, display.height, display.width - 7
        summary = undo_wording.summary(card.changes, card.changed)
        summary = "What changed" if summary == self._title else summary
        display.rule(0, display.width, top)
        if not self._message.covers:
            unfolded = "changes" in self._toggled
            label = f"{'Hide' if unfolded else 'Show'} the files of {self._title}"
            toggle = Control("toggle", label, value="changes", kind="area")
            display.place(toggle, QRect(0, top, display.width, 40))
            arrow = "chevron-down" if unfolded else "chevron-right"
            display.icon(arrow, "muted", display.width - 27, top + 13, 14)
            end -= 24
        elif card.checkpoints:  # a rewind is no request, so it has an Undo of its own
            controls = undo_controls(
                self._message.id, card_wording.undo_state(card), self._requests.working
            )
            end = display.buttons(controls, end, top + 7, leftwards=True)
        display.label(one_line(summary, LABEL, end - 20), PADDING, top + 10)
        display.height += 40

    def _visible_lines(self, part: str, lines: Sequence[T]) -> Sequence[T]:
        folded = part not in self._toggled and _needs_fold(part, len(lines))
        return lines[: FOLDED_LINES[part]] if folded else lines

    def _more(self, part: str, count: int, noun: str) -> Iterator[Block]:
        if _needs_fold(part, count):
            yield Block(partial(card_parts.button, self._fold(part, count, noun)))

    def _fold(self, part: str, count: int, noun: str) -> Control:
        unfolded = part in self._toggled
        caption = "Show less" if unfolded else f"Show all {counted(count, noun)}"
        icon = "chevron-up" if unfolded else "chevron-down"
        return Control("toggle", f"{caption} of the {part}", icon, caption, part)


def is_unfolded(message: Message, toggled: set[str], shows_code: bool) -> bool:
    return card_wording.starts_unfolded(message, shows_code) != ("card" in toggled)


def _needs_fold(part: str, count: int) -> bool:
    """Whether a part is long enough to fold. The button itself takes a line or two."""
    return count > FOLDED_LINES[part] + 2
