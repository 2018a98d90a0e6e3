"""Shows one user what scheduled runs have left in the inbox."""

from collections.abc import Awaitable, Callable
from functools import partial

from desktop_agent.app.schedules.scheduler import Scheduler
from desktop_agent.frontends.telegram.outbox import Buttons, Outbox, Press
from desktop_agent.schedules import wording
from desktop_agent.schedules.records import Run

LISTED = 10


class RunInbox:
    """A message for each run, with buttons. `open` goes to a conversation, given its id."""

    def __init__(
        self, scheduler: Scheduler, outbox: Outbox, open: Callable[[str], Awaitable[None]]
    ) -> None:
        self._scheduler = scheduler
        self._outbox = outbox
        self._open = open
        self._buttons: dict[str, Buttons] = {}  # by run

    def announce(self, run: Run) -> None:
        """What a run said or wants to do is sent only once the user opens it."""
        heading, text = wording.news(run)
        if not run.schedule.is_reminder:
            text = wording.lateness(run) if run.state != "failed" else text
        dismiss = partial(self._scheduler.change, self._scheduler.book.dismiss, run.id)
        choices: list[tuple[str, Press]] = [(wording.dismissal(run), dismiss)]
        if run.conversation:
            choices.insert(0, (wording.verb(run), partial(self._open, run.conversation)))
        self._withdraw(run.id)
        self._buttons[run.id] = self._outbox.buttons(*choices)
        self._outbox.say(f"{heading}\n{text}".strip(), self._buttons[run.id])

    def show_all(self) -> None:
        runs = self._scheduler.outlook.inbox
        for run in runs[:LISTED]:
            self.announce(run)
        if len(runs) > LISTED:
            self._outbox.say(f"{len(runs) - LISTED:,} more are in the inbox.")
        elif not runs:
            self._outbox.say("The inbox is empty.")

    def withdraw_stale(self) -> None:
        """Take the buttons from what has been dealt with, here or elsewhere."""
        for id in self._buttons.keys() - {run.id for run in self._scheduler.outlook.inbox}:
            self._withdraw(id)

    def _withdraw(self, id: str) -> None:
        if buttons := self._buttons.pop(id, None):
            self._outbox.withdraw(buttons)
