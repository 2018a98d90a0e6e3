"""One conversation, wired up: the operations that a front end sends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.app import compose, drafts
from desktop_agent.app.agents.overrides import Persona
from desktop_agent.app.services import Services
from desktop_agent.app.timeline import Timeline
from desktop_agent.app.usage import Meter
from desktop_agent.core.actions import Decision
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.events import Done, Event, Failed, Started, StateChanged, Working
from desktop_agent.core.gate import Gate
from desktop_agent.core.messages import Message
from desktop_agent.core.protocols import Progress
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import counted, well_formed
from desktop_agent.documents.pictures import is_picture
from desktop_agent.documents.sources import is_address, resolved
from desktop_agent.memory.files import Memory
from desktop_agent.workspace.shell import Shell

if TYPE_CHECKING:
    from desktop_agent.app.approvals.review import Review
    from desktop_agent.app.turns import Turns

log = logging.getLogger(__name__)

LONGEST_MESSAGE = 20_000_000  # characters


@dataclass(frozen=True, slots=True)
class Queued:
    """A message that is sent but has not had its turn. It is stored, so a crash cannot lose it."""

    text: str
    data: str = ""


class Chat:
    """Operations return at once, and what comes of them arrives as the conversation's events."""

    def __init__(
        self, conversation: Conversation, services: Services, persona: Persona, *, attended: bool
    ) -> None:
        self.id = conversation.id
        self.conversation = conversation
        self.services = services
        self.persona = persona
        self.attended = attended
        self.progress: Progress | None = None  # what the turn is waiting for
        self.failure: Failed | None = None  # how the last turn ended, if badly
        self.stopped = False
        self.gate = Gate(services.trust, conversation.emit)
        self.shell = Shell(services.home / "logs", lambda: conversation.emit(StateChanged("jobs")))
        self.memory = self._memory()
        self.meter = Meter(conversation, services.spending)
        self.timeline = Timeline(conversation, services, lambda: self.busy)
        self._turn: asyncio.Task[None] | None = None
        self._unqueue()
        conversation.subscribe(self._heard)

    @cached_property
    def turns(self) -> "Turns":
        from desktop_agent.app.turns import Turns

        return Turns(self)

    @cached_property
    def review(self) -> "Review":
        from desktop_agent.app.approvals.review import Review

        return Review(self.conversation, self.services)

    @property
    def busy(self) -> bool:
        return self._turn is not None

    @property
    def idle(self) -> bool:
        """Nothing would be lost by closing it."""
        reading = any(entry.progress for entry in self.memory.entries)
        return not (self.busy or self.shell.jobs or self.gate.budget.open or reading)

    @property
    def model(self) -> str:
        return str(self.conversation.state.get("model") or self.services.settings.now.model)

    @property
    def draft(self) -> str:
        return str(self.conversation.state.get("draft", ""))

    @property
    def queue(self) -> list[Queued]:
        return [Queued(**queued) for queued in self.conversation.state.get("queue", ())]

    def send(self, text: str, data: str = "") -> None:
        """Send a message or a chat command; while the agent works, it waits its turn."""
        if len(text) + len(data) > LONGEST_MESSAGE:
            raise Problem(
                f"A message can have {LONGEST_MESSAGE:,} characters. Drop it in as a file."
            )
        if text.strip():
            data = data or drafts.take_data(self.conversation, text)
            self.set_queue([*self.queue, Queued(well_formed(text).strip("\n").rstrip(), data)])
            if not self.busy:
                self._start(lambda turns: turns.send_next())

    def set_queue(self, queue: list[Queued]) -> None:
        self.conversation.set("queue", [asdict(queued) for queued in queue])

    def decide(self, approval: str, decision: Decision) -> None:
        self.gate.decide(approval, decision)

    def answer(self, question: str, text: str) -> None:
        self.gate.answer(question, text)

    def stop(self) -> None:
        """End the turn, and withdraw the approved steps."""
        self.gate.budget.withdraw()
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()
            self._unqueue()

    def retry(self, message: str = "") -> None:
        """Have a reply written again, on a new branch; with none named, the one that failed."""
        self._start(lambda turns: turns.retry(message))

    def resume(self) -> None:
        interrupted = any(task.state == "interrupted" for task in self.conversation.tasks)
        self.send("/run" if interrupted else "Continue.")

    def run(self, command: str) -> None:
        """Run a shell block of a reply, through the same gate as the model's own commands."""
        self._start(lambda turns: turns.run(command))

    def explain_and_fix(self, message: str) -> None:
        self.send(prompt("fix"), compose.outputs([self.conversation.message(message)]))

    async def remember(self, source: str, *, pinned: bool = False) -> None:
        """Put what the person gave into memory; a picture waits for the next message instead."""
        if is_picture(Path(source)) and not is_address(source):
            picture = await self.services.picture(Path(resolved(source)))
            self.conversation.set("images", [*self.conversation.state.get("images", ()), picture])
        elif evicted := await self.memory.add(source, pinned=pinned):
            most = counted(self.services.settings.now.memory_limit, "unpinned file")
            self.tell(f"Memory holds {most}, so {', '.join(e.name for e in evicted)} had to go.")

    def warning(self, draft: str) -> str:
        """A sentence if sending this would be expensive."""
        files = sum(entry.tokens for entry in self.memory.entries if entry.mode == "whole")
        return self.meter.warning(draft, self.services.settings.now.token_warning, files)

    def tell(self, text: str) -> None:
        self.conversation.add(Message("notice", text))

    async def become(self, agent: str) -> None:
        """Go on as another agent, with its model and pinned files."""
        profile = self.services.profiles.get(agent)
        self.conversation.set("agent", profile.name)
        self.conversation.set("model", profile.model or self.model)
        for source in profile.pinned:
            path = self.conversation.workspace.root / Path(source).expanduser()  # noqa: ASYNC240
            await self.remember(source if is_address(source) else str(path), pinned=True)

    async def warm(self, *, commands: bool = True) -> None:
        """Do ahead what would slow the first send down, and then the first command."""
        await (await self._loaded()).warm()
        if commands:
            await self.turns.warm_commands()

    async def wait(self) -> None:
        """Until the turn, and any queued after it, is over."""
        while self._turn:
            await asyncio.wait([self._turn])

    async def close(self) -> None:
        self.stop()
        await self.wait()
        await self.shell.close()

    def _start(self, work: "Callable[[Turns], Awaitable[None]]") -> None:
        stopping = self._turn
        if stopping and not stopping.cancelling():
            raise Problem("Wait for the reply to end, or stop it first.")

        async def turn() -> None:
            self.failure = None
            turns = await self._loaded()
            await turns.begin()
            await self.timeline.settled()
            await work(turns)

        def begin(_: object = None) -> None:
            if not self.busy:
                self._turn = asyncio.create_task(turn())
                self._turn.add_done_callback(self._ended)
                self.conversation.emit(Started())

        if stopping:
            stopping.add_done_callback(begin)
        else:
            begin()

    def _ended(self, turn: asyncio.Task[None]) -> None:
        self._turn, self.stopped = None, turn.cancelled()
        error = None if turn.cancelled() else turn.exception()
        if error:
            problem = as_problem(error)
            log.warning("%s", problem, exc_info=None if problem is error else error)
            self.failure = Failed(str(problem), problem.fix)
            self._unqueue()
            self.conversation.emit(self.failure)
        self.conversation.emit(Done(self.stopped))
        if self.queue and not self.busy:
            self._start(lambda turns: turns.send_next())

    def _unqueue(self) -> None:
        """What could not be sent goes back into the message box."""
        for queued in reversed(self.queue):
            drafts.give_back(self.conversation, queued.text, queued.data)
        self.set_queue([])

    async def _loaded(self) -> "Turns":
        if "turns" not in vars(self):
            await asyncio.to_thread(lambda: import_module("desktop_agent.app.turns").load_tools())
        return self.turns

    def _heard(self, event: Event) -> None:
        if isinstance(event, Working):
            self.progress = event.progress
        elif isinstance(event, StateChanged) and event.part == "draft" and not self.draft:
            self.conversation.set("enclosed", {})

    def _memory(self) -> Memory:
        def changed() -> None:
            state: Any = self.memory.state()
            if state != self.conversation.state.get("memory", []):
                self.conversation.set("memory", state)
            else:
                self.conversation.emit(StateChanged("memory"))

        settings = self.services.settings
        return Memory(
            self.services.library,
            self.conversation.state.get("memory"),
            changed,
            lambda: settings.now.memory_limit,
            lambda: settings.now.line_numbers,
        )
