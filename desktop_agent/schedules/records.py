"""A schedule, and one run of it."""

from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Literal

from desktop_agent.core.messages import new_id
from desktop_agent.schedules.triggers import Trigger, after_travel, named_zone, next_time

LATE = 120  # seconds after its time from which a run says so

RunState = Literal["running", "waiting", "done", "failed", "stopped"]


@dataclass(frozen=True, slots=True)
class Schedule:
    """What the person has approved, and how it has gone since."""

    when: str  # as it was written
    trigger: Trigger
    text: str
    zone: str = ""  # empty follows the computer's
    # The limits of each run
    model: str = ""  # with none, it is a reminder
    folders: tuple[str, ...] = ()
    steps: int = 0
    cost_cap: float = 0  # dollars; 0 is no cap

    id: str = field(default_factory=lambda: new_id()[:8])
    since: float = 0  # all that was due until then has been taken
    zone_then: str = ""  # the zone that it was in at that time
    failures: int = 0  # in a row
    paused: str = ""  # why, as a sentence

    @property
    def is_reminder(self) -> bool:
        return not self.model

    def zone_in_use(self, computer: tzinfo) -> tzinfo:
        return (named_zone(self.zone) if self.zone else None) or computer

    def next_time(self, computer: tzinfo) -> float | None:
        """When it is next due, which may have passed. None if it waits for a file, or is paused."""
        if self.paused:
            return None
        zone = self.zone_in_use(computer)
        since = after_travel(self.trigger, self.since, self.zone_then, zone)
        return next_time(self.trigger, since, zone)


@dataclass(frozen=True, slots=True)
class Run:
    """One run. It keeps the schedule as that was, so no later edit changes what it may do."""

    schedule: Schedule
    due: float
    files: tuple[str, ...] = ()  # that have arrived
    id: str = field(default_factory=lambda: new_id()[:8])
    state: RunState = "running"
    started: float = 0  # 0 until a process takes it
    conversation: str = ""
    note: str = ""  # what it waits for, why it failed, or the start of its answer
    unread: bool = False
    told: dict[str, str] = field(default_factory=dict)  # what each front end last announced
    attendant: str = ""  # the process in which the person last opened it
    crashes: int = 0  # times that a process has taken it up, and not put it down

    @property
    def unfinished(self) -> bool:
        return self.state in ("running", "waiting")

    @property
    def in_inbox(self) -> bool:
        return self.state == "waiting" or self.unread

    @property
    def late(self) -> bool:
        return self.started - self.due > LATE
