"""The card of each request that changed files, as a message with Undo and Redo buttons."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from desktop_agent.app import undo_wording
from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Event, RequestChanged, RequestRemoved
from desktop_agent.core.undo import Conflicts, RequestCard, Step, Undone, UndoState
from desktop_agent.frontends.telegram.outbox import Buttons, Outbox, Press

STEP_BUTTONS = 8  # steps with buttons of their own; any other is undone by its number

Revert = Callable[[Conflicts], Awaitable[Undone]]


class Cards:
    """Sends a card when its request ends, and again whenever something of it is undone."""

    def __init__(self, chat: Chat, outbox: Outbox) -> None:
        self._chat = chat
        self._outbox = outbox
        self._buttons: dict[str, Buttons] = {}  # by request
        self._sent = {card.id: _undone(card) for card in chat.requests}
        self._acting: set[str] = set()  # requests whose card follows what came of a button

    def close(self) -> None:
        for id in list(self._buttons):
            self._withdraw(id)

    def on_event(self, event: Event) -> None:
        match event:
            case RequestChanged(card) if card.id not in self._acting:
                # A job that goes on adding steps is no news: the buttons cover those too.
                if self._sent.get(card.id) != _undone(card):
                    self._send(card)
            case RequestRemoved(id):
                self._sent.pop(id, None)
                self._withdraw(id)

    def show_last(self) -> None:
        for card in self._chat.requests[-1:]:
            self._send(card)

    async def revert_last(self, *, redo: bool) -> None:
        """`/undo` and `/redo`, with buttons for a conflict."""
        undo, id = self._chat.undo, self._chat.id
        steps = await (undo.last_undone(id) if redo else undo.last(id, whole_request=True))
        if not steps:
            raise Problem(f"There is nothing to {'redo' if redo else 'undo'}.")
        origin = steps[0].origin
        await self._revert(origin.request, self._of_steps(steps, origin.title, redo), redo)

    def _of_steps(self, steps: list[Step], title: str, redo: bool) -> Revert:
        async def revert(way: Conflicts) -> Undone:
            undone = await self._chat.undo.revert([step.id for step in steps], way, redo=redo)
            return replace(undone, title=title)

        return revert

    async def _revert(
        self, request: str, revert: Revert, redo: bool, way: Conflicts = "ask"
    ) -> None:
        self._acting.add(request)
        try:
            undone = await revert(way)
        except Problem as problem:
            return self._send_again(request, str(problem))
        finally:
            self._acting.discard(request)
        report = "\n".join(undo_wording.report(undone, redo=redo))
        if not (ways := undo_wording.choices(undone, redo=redo)):
            return self._send_again(request, report)
        again = partial(self._revert, request, revert, redo)
        choices = [(label, partial(again, way)) for way, label in ways.items()]
        buttons = self._offer(request, [*choices, ("Cancel", partial(self._cancel, request))])
        return self._outbox.say(report, buttons, code=True)

    async def _cancel(self, request: str) -> None:
        self._send_again(request, "Nothing was changed.")

    async def _show_diff(self, request: str) -> None:
        card = self._card(request)
        diff = undo_wording.diff(await self._chat.undo.changes(card.step_ids if card else ()))
        self._send_again(request, diff)

    def _card(self, request: str) -> RequestCard | None:
        return next((card for card in self._chat.requests if card.id == request), None)

    def _send_again(self, request: str, said: str) -> None:
        """Say something, and offer the card's buttons under it: a press has withdrawn them."""
        if card := self._card(request):
            self._send(card, said)
        else:
            self._outbox.say(said, code=True)

    def _send(self, card: RequestCard, said: str = "") -> None:
        self._sent[card.id] = _undone(card)
        text = "\n".join((said, "", *undo_wording.card(card))).lstrip("\n")
        self._outbox.say(text, self._offer(card.id, self._choices(card)), code=True)

    def _choices(self, card: RequestCard) -> list[tuple[str, Press]]:
        choices: list[tuple[str, Press]] = []
        for label, redo in undo_wording.directions(card.state).items():
            whole = partial(self._chat.undo.revert_request, card.id, redo=redo)
            choices.append((label, partial(self._revert, card.id, whole, redo)))
        steps = undo_wording.steps(card)
        for number, step in list(enumerate(steps, 1))[-STEP_BUTTONS:] if len(steps) > 1 else ():
            for label, redo in undo_wording.directions(step.state).items():
                one = self._of_steps([step], step.origin.label, redo)
                choices.append(
                    (f"{label} step {number}", partial(self._revert, card.id, one, redo))
                )
        return [*choices, ("Show the diff", partial(self._show_diff, card.id))]

    def _offer(self, request: str, choices: list[tuple[str, Press]]) -> Buttons:
        self._withdraw(request)
        self._buttons[request] = self._outbox.buttons(*choices)
        return self._buttons[request]

    def _withdraw(self, request: str) -> None:
        if buttons := self._buttons.pop(request, None):
            self._outbox.withdraw(buttons)


def _undone(card: RequestCard) -> dict[str, UndoState]:
    return {step.id: step.state for step in card.steps if step.state != "done"}
