"""The list of changed files on a card, each with its diff folded beneath it."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from PySide6.QtCore import QRect

from desktop_agent.app import change_wording, document_wording
from desktop_agent.app.diff_wording import diff_lines
from desktop_agent.app.file_cards import FOLDED_ROWS, MOST_CARDS, SHOWN_EDITS, UNCERTAIN, has_card
from desktop_agent.core.text import counted, diff_counts
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat import card_parts
from desktop_agent.ui.chat.card_parts import PADDING
from desktop_agent.ui.chat.display_list import Block, Control, DisplayList, one_line
from desktop_agent.ui.chat.document_diff import document_blocks
from desktop_agent.ui.chat.file_card import file_blocks
from desktop_agent.ui.chat.paragraph import LABEL, SMALL, Run, Runs, layout_text

ROW_HEIGHT = 26
NAME_X = 80
_PICTURE = re.compile(r"!\[[^]\n]*\]\([^)\n]*\)")
_COLORS = {"created": "success", "deleted": "danger"}


def change_blocks(
    changes: Sequence[Change],
    total: int,
    toggled: Collection[str],
    *,
    request: str = "",
    root: str = "",
    undone: bool = False,
    reply: str = "",
) -> Iterator[Block]:
    """The first `changes` of `total`. Only those of a `request` can be seen in full elsewhere.

    A picture that the `reply` above shows is not drawn again.
    """
    total, fold = max(total, len(changes)), f"files {request}"
    elsewhere = bool(request) and total > len(changes)
    made = [change for change in changes if root and not undone and has_card(change)]
    carded = made if len(made) <= MOST_CARDS else []
    rows = [c for c in change_wording.gravest_first(changes) if not any(c is m for m in carded)]
    foldable = len(rows) > FOLDED_ROWS + 2  # the button itself takes a row or two
    folded = foldable and (elsewhere or fold not in toggled)
    shown = [*rows[: FOLDED_ROWS if folded else None], *carded]
    doubtful = len(changes) > 1 and all(change.uncertain for change in changes)
    if doubtful:
        yield Block(partial(card_parts.warning, "These changes may be someone else's", PADDING))
    for change in shown:
        key = f"file {request} {change.kind} {change.path}"
        unfolded, is_made = key in toggled, bool(root) and not undone and has_card(change)
        if is_made and carded:
            if change is not shown[0]:
                yield from (Block(card_parts.space, height=8), Block(card_parts.divider, height=9))
            drawn = f"{quote(posixpath.basename(change.path))})" in "".join(_PICTURE.findall(reply))
            yield from file_blocks(change, root, request, key, unfolded=unfolded, drawn=drawn)
        else:
            draw = partial(_row, change, root, key, unfolded, undone, is_made)
            yield Block(draw, change.path, ROW_HEIGHT)
            if unfolded and is_made:
                yield from file_blocks(change, root, request, key, unfolded=True)
            elif unfolded and change.document:
                yield from document_blocks(change, SHOWN_EDITS)
            elif unfolded:
                yield from card_parts.diff_blocks(list(diff_lines(change.diff)))
            elif not (undone or change.undone):
                for warning in document_wording.warnings(change):
                    yield Block(partial(card_parts.warning, warning, NAME_X))
        if change.uncertain and not doubtful:
            yield Block(partial(card_parts.warning, UNCERTAIN, NAME_X))
    if elsewhere:
        words = f"See all {counted(total, 'change')}"
        yield Block(partial(card_parts.button, Control("changes", words, "clock", words, request)))
        return
    if not folded and total > len(shown):
        yield Block(partial(card_parts.footnote, f"and {total - len(shown):,} more"))
    if foldable:
        words = f"Show all {counted(len(changes), 'change')}" if folded else "Show less"
        words = "Show more" if folded and total > len(changes) else words
        icon = "chevron-down" if folded else "chevron-up"
        yield Block(partial(card_parts.button, Control("toggle", words, icon, words, fold)))


def _row(
    change: Change,
    root: str,
    key: str,
    unfolded: bool,
    undone: bool,
    made: bool,
    display: DisplayList,
) -> None:
    top, end = display.height, display.width - PADDING
    # A card that is wholly undone says so once, and its rows still tell what had happened.
    told = replace(change, undone=False) if undone else change
    mark, name, place = change_wording.words(told, root)
    undone |= change.undone
    style = SMALL._replace(color="muted" if undone else _COLORS.get(change.kind, "muted"))
    display.label(layout_text(mark, style, 100), PADDING, top + 4)
    if change.diff or change.document or made:
        label = f"{'Hide' if unfolded else 'Show'} changes to {name}"
        toggle = Control("toggle", label, value=key, kind="area")
        display.place(toggle, QRect(0, top, display.width, ROW_HEIGHT))
        arrow = "chevron-down" if unfolded else "chevron-right"
        display.icon(arrow, "muted", end - 13, top + 6, 14)
        added, removed = diff_counts(change.diff)
        counts: Runs = (Run(f"+{added}", "success"), Run(f" −{removed}", "danger"))
        gist = one_line(document_wording.headline(change), SMALL, display.width // 3)
        numbers = layout_text(counts, SMALL, 200) if change.diff else gist
        display.label(numbers, end - numbers.width - 20, top + 4)
        end -= numbers.width + 30
    style = LABEL._replace(color="muted") if undone or change.group == "temporary" else LABEL
    words = one_line(name, style, end - NAME_X, middle=True)
    display.label(words, NAME_X, top + 3)
    if place and (room := end - NAME_X - words.width - 10) > 40:
        display.label(one_line(place, SMALL, room, middle=True), end - room, top + 4)
    display.height += ROW_HEIGHT
