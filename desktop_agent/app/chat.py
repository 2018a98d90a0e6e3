"""One conversation, wired up: the operations that a front end sends."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from desktop_agent.app import compose
from desktop_agent.app.chat_commands import COMMANDS, ChatContext
from desktop_agent.app.meter import Meter
from desktop_agent.app.persona import Persona
from desktop_agent.app.review import Review
from desktop_agent.app.services import Services
from desktop_agent.app.timeline import Timeline
from desktop_agent.core.actions import Decision
from desktop_agent.core.calls import Calls
from desktop_agent.core.commands import find_command
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.events import Done, Failed, Started, StateChanged, Working
from desktop_agent.core.gate import Gate
from desktop_agent.core.loop import Loop
from desktop_agent.core.messages import Attachment, Message, ToolCall, marked, new_id
from desktop_agent.core.model import Model
from desktop_agent.core.ports import Progress
from desktop_agent.core.prompt import Prompt, Sources
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import counted, headline, well_formed
from desktop_agent.core.toolbox import Toolbox
from desktop_agent.memory.files import Memory
from desktop_agent.system.paths import default_workspace
from desktop_agent.tools.builtin import FAMILIES, TOOLS
from desktop_agent.workspace.shell import Shell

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
        self.progress: Progress | None = None
        self.failure: Failed | None = None  # how the last turn ended, if badly
        self.stopped = False
        self.gate = Gate(services.trust, conversation.emit)
        self.shell = Shell(services.home / "logs", lambda: conversation.emit(StateChanged("jobs")))
        self.memory = self._memory()
        self.review = Review(conversation, services)
        self.timeline = Timeline(conversation, services, lambda: self.busy)
        self.meter = Meter(conversation)
        self.context = ChatContext(
            conversation=conversation,
            chat=self,
            home=services.home,
            shell=self.shell,
            sandbox=services.sandbox,
            library=services.library,
            memory=self.memory,
            history=services.history,
            attended=attended,
        )
        self.commands = (*persona.commands, *COMMANDS)
        self.toolbox = Toolbox(conversation, lambda: (*TOOLS, *persona.tools), lambda: FAMILIES)
        sources = Sources(
            lambda model: persona.system(model, conversation.workspace),
            self._attachments,
            self.toolbox,
            services.tokens,
        )
        self.prompt = Prompt(conversation, sources)
        limit = services.settings
        self._calls = Calls(
            self.context,
            self.toolbox,
            self.gate,
            services.checkpoints,
            lambda: limit.now.tool_output_limit,
        )
        self._loop = Loop(conversation, self.prompt, self._calls, self.open_model)
        self._turn: asyncio.Task[None] | None = None
        self._unqueue()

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
            self.set_queue([*self.queue, Queued(well_formed(text).strip("\n").rstrip(), data)])
            if not self.busy:
                self._start(self._send_next)

    def set_queue(self, queue: list[Queued]) -> None:
        self.conversation.set("queue", [asdict(queued) for queued in queue])

    def decide(self, approval: str, decision: Decision) -> None:
        self.gate.decide(approval, decision)

    def stop(self) -> None:
        """End the turn, and withdraw the approved steps."""
        self.gate.budget.withdraw()
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()
            self._unqueue()

    def retry(self, message: str = "") -> None:
        """Have a reply written again, on a new branch; with none named, the one that failed."""

        async def retry() -> None:
            self.timeline.back_to_reply(message)
            await self._loop.turn()

        self._start(retry)

    def resume(self) -> None:
        self.send("Continue.")

    def run(self, command: str) -> None:
        """Run a shell block of a reply, through the same gate as the model's own commands."""

        async def run() -> None:
            call = ToolCall(f"call_{new_id()}", "run_command", json.dumps({"command": command}))
            self.conversation.add(Message("user", "Run that."))
            self.conversation.add(Message("assistant", calls=(call,)))
            await self._calls.run([call], new_id())

        self._start(run)

    def explain_and_fix(self, message: str) -> None:
        self.send(prompt("fix"), compose.outputs([self.conversation.message(message)]))

    async def remember(self, source: str, *, pinned: bool = False) -> None:
        """Put a file, folder or address that the person gave into memory."""
        if evicted := await self.memory.add(source, pinned=pinned):
            most = counted(self.services.settings.now.memory_limit, "unpinned file")
            self.tell(f"Memory holds {most}, so {', '.join(e.name for e in evicted)} had to go.")

    def tell(self, text: str) -> None:
        self.conversation.add(Message("notice", text))

    async def open_model(self) -> Model:
        try:
            model = await self.services.models.open(self.model, self._report)
        finally:
            self._report(None)
        self.meter.window = self.prompt.window(model.info)
        return model

    async def warm(self) -> None:
        """Do ahead what would slow the first send down."""
        await self.services.models.warm(self.model)
        await asyncio.to_thread(lambda: [tool.spec for tool in TOOLS])
        with suppress(Problem):  # told when it matters
            await self.prompt.warm()

    async def wait(self) -> None:
        """Until the turn, and any queued after it, is over."""
        while self._turn:
            await asyncio.wait([self._turn])

    async def close(self) -> None:
        self.stop()
        await self.wait()
        await self.shell.close()

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        stopping = self._turn
        if stopping and not stopping.cancelling():
            raise Problem("Wait for the reply to end, or stop it first.")

        async def turn() -> None:
            self.failure = None
            self.gate.begin_turn()
            if (root := self.conversation.workspace.root) == default_workspace(
                self.services.home, None
            ):
                await asyncio.to_thread(root.mkdir, parents=True, exist_ok=True)
            await work()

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
            self._start(self._send_next)

    def _unqueue(self) -> None:
        """What could not be sent goes back into the message box."""
        if queue := self.queue:
            texts = (*(queued.text for queued in queue), self.draft)
            self.conversation.set("draft", "\n\n".join(texts).strip())
            self.set_queue([])

    async def _send_next(self) -> None:
        if not (queued := next(iter(self.queue), None)):
            return
        if command := find_command(self.commands, queued.text):
            said = await command.run(queued.text, self.context)
            self._dequeue(queued)
            if said:
                self.tell(said)
            return
        try:
            message = await compose.message(queued.text, queued.data, self, self._report)
        finally:
            self._report(None)
        self._dequeue(queued)
        self.conversation.add(message)
        if not self.conversation.state.get("title"):
            self.conversation.set("title", headline(queued.text))
        await self._loop.turn()

    def _dequeue(self, queued: Queued) -> None:
        queue = self.queue
        if queued in queue:
            queue.remove(queued)
        self.set_queue(queue)

    def _report(self, progress: Progress | None) -> None:
        if progress != self.progress:
            self.progress = progress
            self.conversation.emit(Working(progress))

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

    async def _attachments(self, question: str, budget: int) -> list[Attachment]:
        notes = "\n".join(f"{n.number}. {n.text}" for n in await self.services.history.notes())
        lists = {"notes": notes, "tasks": str(self.conversation.tasks)}
        own = [
            Attachment(name, marked(name, await self.prompt.sizes.shorten(text, budget // 6)))
            for name, text in lists.items()
            if text
        ]
        budget -= sum(await self.prompt.sizes.each([a.text for a in own], budget // 6))
        return [*own, *await self.memory.attachments(question, budget)]
