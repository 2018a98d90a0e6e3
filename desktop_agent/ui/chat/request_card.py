"""A request's card: what it did to files, its Undo, and its steps."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QRect

from desktop_agent.app import card_wording, change_wording, undo_wording
from desktop_agent.core.messages import Message
from desktop_agent.core.text import counted, visible
from desktop_agent.core.undo import RequestCard, Step, UndoState
from desktop_agent.ui.chat import card_parts
from desktop_agent.ui.chat.card_parts import PADDING
from desktop_agent.ui.chat.change_list import change_blocks
from desktop_agent.ui.chat.display_list import Block, Control, DisplayList, one_line
from desktop_agent.ui.chat.paragraph import LABEL, SMALL, layout_text

TITLE_X = 40
NARROWEST_TITLE = 170  # with less room beside them, the buttons go below

# What is being undone or redone, by the id of its request or step: whether that is a Redo.
Working = Mapping[str, bool]


class RequestCards:
    """The cards that a transcript shows, each after one of its messages."""

    def __init__(self, cards: Iterable[RequestCard], messages: Sequence[Message]) -> None:
        self._messages = messages
        self.working: Working = {}
        self.by_id: dict[str, RequestCard] = {}
        self._by_message: dict[str, dict[str, RequestCard]] = {}
        self._steps: set[str] = set()
        for card in cards:
            self.put(card)

    def put(self, card: RequestCard) -> None:
        self.remove(card.id)
        self.by_id[card.id] = self._by_message.setdefault(card.after, {})[card.id] = card
        self._steps.update(card.step_ids)

    def remove(self, id: str) -> None:
        if card := self.by_id.pop(id, None):
            del self._by_message[card.after][id]
            self._steps.difference_update(card.step_ids)

    def cover(self, steps: Iterable[str]) -> bool:
        """Whether a card shows any of these steps."""
        return not self._steps.isdisjoint(steps)

    def blocks_after(self, message: Message, toggled: Collection[str]) -> list[Block]:
        cards = self._by_message.get(message.id, {}).values()
        return [block for card in cards for block in self._blocks(card, toggled, message.text)]

    def _blocks(self, card: RequestCard, toggled: Collection[str], reply: str) -> list[Block]:
        parts = _summary(card, toggled, self.working, reply)
        steps, fold = undo_wording.steps(card), f"steps {card.id}"
        if len(steps) > 1:  # else the card's own Undo is that of its step
            words = counted(len(steps), "step")
            parts.append(Block(partial(_steps_fold, words, fold, fold in toggled)))
            if fold in toggled:
                parts += self._step_blocks(steps)
        return card_parts.in_frame(parts)

    def _step_blocks(self, steps: Sequence[Step]) -> Iterator[Block]:
        reasons = card_wording.step_titles(self._messages)
        for number, step in enumerate(steps, 1):
            title = reasons.get(step.id) or step.origin.label
            yield Block(partial(_step, step, title, number, self.working), height=42)
        yield Block(card_parts.space, height=8)


def _summary(
    card: RequestCard, toggled: Collection[str], working: Working, reply: str
) -> list[Block]:
    parts = [Block(partial(_header, card, working), height=48)]
    if card.changes:
        root, undone = change_wording.root(card), card.state == "undone"
        parts.append(Block(card_parts.divider, height=9))
        parts += change_blocks(
            card.changes,
            card.changed,
            toggled,
            request=card.id,
            root=root,
            undone=undone,
            reply=reply,
        )
    parts += [Block(partial(card_parts.warning, gap, PADDING)) for gap in undo_wording.gaps(card)]
    if len(parts) > 1:
        parts.append(Block(card_parts.space, height=8))
    return parts


def undo_controls(
    target: str, state: UndoState, working: Working, *, step: int = 0
) -> list[Control]:
    """The buttons of a request, or of its step with this number."""
    if target in working:
        redo = working[target]
        buttons = {undo_wording.working(redo=redo): redo}
    else:
        buttons = undo_wording.directions(state)
    return [
        Control(
            name := "redo" if redo else "undo",
            f"{words}: step {step}" if step else words,
            "loader" if target in working else name,
            words,
            target,
            "quiet" if step else "outlined",
        )
        for words, redo in buttons.items()
    ]


def _header(card: RequestCard, working: Working, display: DisplayList) -> None:
    top, undone = display.height, card.state == "undone"
    if card.id in working:
        display.place(Control("", "Working", kind="dots"), QRect(PADDING - 1, top + 16, 18, 16))
    elif card.state == "done":
        display.icon("file-text", "accent", PADDING, top + 16)
    else:
        display.icon("undo", "muted", PADDING, top + 16)
    undoable = any(step.changed for step in card.steps)
    controls = undo_controls(card.id, card.state, working) if undoable else []
    room = display.width - TITLE_X - sum(control.width + 2 for control in controls) - 20
    if beside := room >= NARROWEST_TITLE:
        display.buttons(controls, display.width - 9, top + 11, leftwards=True)
    else:
        room = display.width - TITLE_X - PADDING
    display.height += 14
    style = LABEL._replace(weight=600, color="muted" if undone else "text")
    display.write(undo_wording.headline(card), style, TITLE_X, room)
    if state := undo_wording.state(card.state):
        display.write(state, SMALL._replace(color="accent", weight=500), TITLE_X, room)
    if controls and not beside:
        display.buttons(controls, TITLE_X, display.height + 8)
        display.height += 32
    display.height += 14


def _steps_fold(words: str, fold: str, unfolded: bool, display: DisplayList) -> None:
    top = display.height
    display.rule(0, display.width, top)
    toggle = Control("toggle", f"{'Hide' if unfolded else 'Show'} {words}", value=fold, kind="area")
    display.place(toggle, QRect(0, top, display.width, 34))
    display.icon("chevron-down" if unfolded else "chevron-right", "muted", PADDING, top + 10, 14)
    display.label(layout_text(words, SMALL._replace(weight=500), 200), TITLE_X, top + 8)
    display.height += 34


def _step(step: Step, title: str, number: int, working: Working, display: DisplayList) -> None:
    top = display.height
    controls = undo_controls(step.id, step.state, working, step=number) if step.changed else []
    room = display.buttons(controls, display.width - 9, top + 7, leftwards=True) - TITLE_X - 8
    display.label(layout_text(str(number), SMALL, 30), PADDING + 3, top + 3)
    style = LABEL._replace(color="muted") if step.state == "undone" else LABEL
    display.label(one_line(visible(title[:500]), style, room), TITLE_X, top + 2)
    display.label(one_line(undo_wording.step_facts(step), SMALL, room), TITLE_X, top + 21)
    display.height += 42
