"""The words for a background job. Every front end takes them from here."""

import time
from collections.abc import Sequence

from desktop_agent.core.messages import Message
from desktop_agent.core.text import headline, visible
from desktop_agent.workspace.shell import Job

HEADING = "Background jobs"
SHOW_OUTPUT, BROWSE, STOP = "Show its output", "Open in the browser", "Stop"
LATEST_LINES = 200


def title(job: Job, messages: Sequence[Message]) -> str:
    """The reason that was given for it, or else its command."""
    cards = (message.card for message in reversed(messages) if message.card)
    reason = next((card.title for card in cards if card.command == job.command), "")
    return headline(visible(reason[:1000]) or command(job))


def command(job: Job) -> str:
    return visible(job.command[:1000])


def detail(job: Job) -> str:
    since = f"Since {time.strftime('%H:%M', time.localtime(job.started))}"
    return " · ".join((*(f"localhost:{port}" for port in job.ports[:1]), since))


def output_title(number: int) -> str:
    return f"Latest output of job {number}"
