"""One open conversation: the operations that a front end sends, and the turns that they start."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.app import compose
from desktop_agent.app.agents.overrides import Overrides
from desktop_agent.app.chat_dispatch import Dispatcher
from desktop_agent.app.chat_memory import stored_memory
from desktop_agent.app.chat_turns import TurnRunner
from desktop_agent.app.chat_warming import ClientLoader, ReadAhead, import_agent, warm_commands
from desktop_agent.app.message_box import MessageBox
from desktop_agent.app.request_cards import RequestCards
from desktop_agent.app.services import Services
from desktop_agent.app.timeline import Timeline
from desktop_agent.app.undo import Undo
from desktop_agent.app.usage import UsageMeter
from desktop_agent.app.writer_lock import WriterLock
from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Event, Failed, StateChanged, Working
from desktop_agent.core.gate import Gate
from desktop_agent.core.messages import Message
from desktop_agent.core.model import DEFAULT_EFFORT, EFFORTS, Effort, as_effort
from desktop_agent.core.protocols import Progress
from desktop_agent.core.resources import prompt
from desktop_agent.core.state import QueuedMessage
from desktop_agent.core.tasks import Tasks
from desktop_agent.core.text import counted
from desktop_agent.core.tools import Context
from desktop_agent.core.undo import RequestCard
from desktop_agent.documents.pictures import is_picture
from desktop_agent.documents.sources import is_address, resolved
from desktop_agent.memory.files import Memory
from desktop_agent.system.paths import default_workspace
from desktop_agent.workspace.output import KEPT_LOGS
from desktop_agent.workspace.shell import Shell

if TYPE_CHECKING:
    from desktop_agent.app.agents.runner import AgentRunner
    from desktop_agent.app.approvals.review import Review
    from desktop_agent.browser.session import BrowserSession

LONGEST_MESSAGE = 20_000_000  # characters


@dataclass(frozen=True, kw_only=True)
class CommandContext(Context):
    """What a built-in chat command gets."""

    chat: "Chat"
    enclosed: str = ""  # the data that came with the command, such as piped input


class Chat:
    """An open conversation. A turn runs in the background, and reports through events.

    `builtin_commands` gives the built-in chat commands. `attended` says that a person can answer
    a command's prompt.
    """

    def __init__(
        self,
        conversation: Conversation,
        services: Services,
        overrides: Overrides,
        undo: Undo,
        builtin_commands: Callable[[], Sequence[ChatCommand]],
        *,
        attended: bool,
    ) -> None:
        self.id = conversation.id
        self.conversation = conversation
        self.state = conversation.state
        self.services = services
        self.overrides = overrides
        self.progress: Progress | None = None  # what the turn is waiting for
        self.gate = Gate(
            services.permissions,
            conversation.emit,
            self.send,
            self._is_outdated,
            self._add_folders,
            scheduled=bool(self.state.schedule),
        )
        self.budget = self.gate.budget
        self.box = MessageBox(self.state)
        self.shell = Shell(
            services.home / "logs",
            lambda: conversation.emit(StateChanged("jobs")),
            logged=self._note_log,
        )
        self.memory = stored_memory(conversation, services, self.gate)
        self.meter = UsageMeter(conversation, services.spending)
        self.lock = WriterLock(
            conversation, services.history, services.lock_file(self.id), self._load_memory
        )
        self.undo = undo
        self._requests = RequestCards(conversation, services.changes, undo, lambda: self.busy)
        self.timeline = Timeline(
            conversation, services, undo, self._requests, self.lock, lambda: self.busy
        )
        self._builtin_commands = builtin_commands
        self._attended = attended and not self.state.schedule
        self.dispatcher = Dispatcher(
            conversation,
            services,
            self.box,
            lambda: self.runner,
            lambda: self.commands if overrides.check_commands else (),
            partial(CommandContext, chat=self),
            self.remember,
        )
        self.gate.steered = lambda: bool(self.steering)
        self._turns = TurnRunner(conversation.emit, self.box, self._turn, self.dispatcher.run_next)
        self._clients = ClientLoader(services)
        self._ahead = ReadAhead(self._draft_to_read, self._read_ahead)
        self.box.return_queue()
        conversation.subscribe(self._on_event)

    @cached_property
    def runner(self) -> "AgentRunner":
        """The agent that the person talks to. The window shows before its code is imported."""
        from desktop_agent.app.agents.context import RunnerContext
        from desktop_agent.app.agents.runner import AgentRunner
        from desktop_agent.app.agents.subagents import SubAgents

        context = RunnerContext(
            self.conversation,
            self.services,
            self.overrides,
            self.gate,
            self.meter,
            self.memory,
            self.shell,
            lambda: self.browser,
            self.undo,
            self.review,
            self._attended,
            self.dispatcher.hear,
            lambda: self.effort,
        )
        return AgentRunner(context, self.conversation, SubAgents)

    @cached_property
    def review(self) -> "Review":
        from desktop_agent.app.approvals.review import Review

        return Review(self.conversation, self.services)

    @cached_property
    def browser(self) -> "BrowserSession":
        return self.services.browser.session(
            lambda: self.conversation.emit(StateChanged("browser")),
            signed_in=not self.conversation.state.schedule,
        )

    @property
    def browsing(self) -> bool:
        """Whether it has a page open."""
        return "browser" in vars(self) and self.browser.has_tabs

    @property
    def busy(self) -> bool:
        return self._turns.busy

    @property
    def failure(self) -> Failed | None:
        """How the last turn ended, if badly."""
        return self._turns.failure

    @property
    def stopped(self) -> bool:
        return self._turns.stopped

    @property
    def idle(self) -> bool:
        """Whether nothing would be lost by closing it."""
        reading = any(entry.progress for entry in self.memory.entries)
        return not (self.busy or self.shell.jobs or self.budget.open or reading or self.browsing)

    @property
    def finishing(self) -> bool:
        """Whether the person has let the running request finish without asking."""
        return self.gate.finishing.allowed

    @property
    def model(self) -> str:
        return self.state.model or self.services.settings.now.model

    @property
    def effort(self) -> Effort | None:
        return as_effort(self.state.effort or self.services.settings.now.effort)

    @property
    def approval(self) -> Approval | None:
        """The approval that waits for `decide`."""
        return self.gate.pending

    @property
    def question(self) -> Question | None:
        """The question that waits for `answer`."""
        return self.gate.question

    @property
    def steering(self) -> list[QueuedMessage]:
        """The queued messages that the model will hear before its next action."""
        return self.dispatcher.steering()

    @property
    def commands(self) -> tuple[ChatCommand, ...]:
        extensions = self.services.extensions.commands()
        return (*self.overrides.commands, *self._builtin_commands(), *extensions)

    @property
    def requests(self) -> list[RequestCard]:
        """The cards of the requests that changed files, oldest first."""
        return self._requests.cards

    async def refresh_cards(self) -> None:
        """Bring the cards up to date with the record of changes."""
        with suppress(Problem):  # an Undo reports it
            await self._requests.refresh()

    def warning(self, draft: str) -> str:
        """A sentence if sending this would be expensive."""
        files = sum(entry.tokens for entry in self.memory.entries if entry.mode == "whole")
        return self.meter.warning(draft, self.services.settings.now.token_warning, files)

    async def completions(self, before: str) -> tuple[int, list[tuple[str, str]]]:
        """For the text before the cursor: how much to replace, and each choice with a hint."""
        root = self.conversation.workspace.root
        return await compose.completions(before, self.dispatcher.names, root)

    # Operations that start, answer or end a turn

    def send(self, text: str, data: str = "", *, later: bool = False) -> None:
        """Send a message or a chat command.

        While the agent works, a message steers it: the model hears it before its next action. One
        for `later` waits for the end of the turn, as most chat commands do.
        """
        if len(text) + len(data) > LONGEST_MESSAGE:
            raise Problem(
                f"A message can have {LONGEST_MESSAGE:,} characters. Drop it in as a file."
            )
        beside = self.busy and not later and self.dispatcher.run_at_once(text, data)
        if text.strip() and not beside:
            self.box.enqueue(text, data, later=later)
            self._turns.start_queued()

    def retry(self, message: str = "") -> None:
        """Have a reply written again, on a new branch; with none named, the one that failed."""

        async def retry() -> None:
            self.timeline.back_to_reply(message)
            await self.runner.answer(stronger=bool(message))

        self._turns.start(retry)

    def go_on(self, notice: str = "") -> None:
        """Take up the last request where it was cut off. What waited is prepared and asked anew."""

        async def go_on() -> None:
            await self.services.extensions.refresh()
            if waiting := self.runner.calls.left_waiting():
                await self.runner.calls.run_again(waiting)
            else:
                self.timeline.back_to_reply("")
            if notice:
                self.tell(notice)
            await self.runner.answer()

        self._turns.start(go_on)

    def resume(self) -> None:
        interrupted = any(task.state == "interrupted" for task in self.conversation.tasks)
        self.send("/run" if interrupted else "Continue.")

    def run(self, command: str) -> None:
        """Run a shell block of a reply, through the same gate as the model's own commands."""
        self._turns.start(partial(self.dispatcher.run_shell, "Run that.", command))

    def explain_and_fix(self, message: str) -> None:
        self.send(prompt("fix"), compose.outputs([self.conversation.message(message)]))

    def edit_command(
        self, approval: str, at: int, *, text: str | None = None, skipped: bool | None = None
    ) -> None:
        """Change a command of the pending plan, counted from 0, or whether any step is skipped."""
        self.gate.revise(approval, lambda pending: pending.with_step(at, text, skipped))

    def set_comment(self, approval: str, text: str) -> None:
        """Set what the model is told with the answer to the pending approval."""
        self.gate.revise(approval, lambda pending: replace(pending, comment=text))

    def decide(self, approval: str, decision: Decision) -> None:
        self.gate.decide(approval, decision)

    def answer(self, question: str, text: str) -> None:
        self.gate.answer(question, text)

    def stop(self) -> None:
        """End the turn, and withdraw the approved steps."""
        self.budget.withdraw()
        self._turns.stop()

    # Operations on the state

    def rename(self, title: str) -> None:
        self.state.title = title

    def pin(self, pinned: bool) -> None:
        self.state.pinned = pinned

    def set_model(self, name: str) -> None:
        self.state.model = name.strip()

    def set_effort(self, level: str) -> None:
        """Set how hard its models reason. An empty level changes nothing."""
        if (level := level.strip().lower()) not in ("", *EFFORTS, DEFAULT_EFFORT):
            raise Problem(f"The effort must be {', '.join(EFFORTS)} or {DEFAULT_EFFORT}.")
        self.state.effort = level or self.state.effort

    def set_folders(self, folders: Iterable[Path]) -> None:
        checked = (str(self.services.checked_folder(folder)) for folder in folders)
        self.state.folders = tuple(dict.fromkeys(checked))

    def set_project(self, id: str) -> None:
        """Have a project's instructions hold here. The folders and the memory stay as they are."""
        self.state.project = id

    async def set_agent(self, name: str) -> None:
        """Go on as another agent, with its model and pinned files."""
        profile = self.services.profiles.get(name)
        self.state.agent, self.state.model = profile.name, profile.model or self.model
        for source in profile.pinned:
            path = self.conversation.workspace.root / Path(source).expanduser()  # noqa: ASYNC240
            await self.remember(source if is_address(source) else str(path), pinned=True)

    async def edit_tasks(self, edit: Callable[[Tasks], object]) -> None:
        async with self.lock.held():
            edit(self.conversation.tasks)

    async def edit_memory(self, edit: Callable[[Memory], object]) -> None:
        async with self.lock.held():
            edit(self.memory)

    async def remember(self, source: str, *, pinned: bool = False) -> None:
        """Put what the person gave into memory; a picture waits for the next message instead."""
        if is_picture(Path(source)) and not is_address(source):
            picture = await self.services.picture(Path(resolved(source)))
            self.box.set_pictures((*self.state.images, picture))
            return
        if evicted := await self.memory.add(source, pinned=pinned, writing=self.lock.held):
            most = counted(self.services.settings.now.memory_limit, "unpinned file")
            names = ", ".join(entry.name for entry in evicted)
            async with self.lock.held():
                self.tell(f"Memory holds {most}, so {names} had to go.")

    def reset(self) -> None:
        """Start afresh on a new branch, in the same folders and with the same model."""
        self.budget.withdraw()
        self.conversation.update(self.state.defaults(lambda field: field.reset))
        self.memory.clear()
        self.conversation.branch([])

    def tell(self, text: str) -> None:
        """Add a notice for the person."""
        self.conversation.add(Message("notice", text))

    # Lifetime

    async def warm(self, *, commands: bool = True) -> None:
        """Do ahead what would slow the first send down, and then the first command."""
        await self._import_runner()
        await self.runner.warm(lambda: self.busy)
        if commands:
            await warm_commands(self.shell, self.services, self.conversation.workspace)

    def expect_message(self) -> None:
        """Load the model's SDK, or an embedded model, while the person types."""
        self._clients.load(self.model)
        self._ahead.wake()

    async def wait(self) -> None:
        """Until the turn, and any queued after it, is over."""
        await self._turns.wait()

    async def close(self) -> None:
        self.stop()
        await self.wait()
        self._requests.close()
        await self._clients.close()
        await self._ahead.close()
        await self.lock.wait_for_release()
        await self.shell.close()
        if self.browsing:
            await self.browser.close()

    # A turn

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """What comes before and after the work of every turn."""
        await self._import_runner()
        self.gate.begin_turn()
        self.meter.begin_turn()
        async with self.lock.held():
            root = self.conversation.workspace.root
            if root == default_workspace(self.services.home, None):
                await asyncio.to_thread(root.mkdir, parents=True, exist_ok=True)
            await self.timeline.wait()
            if self._requests.has_steps:
                await self.refresh_cards()  # so that the model hears of any Undo
            try:
                yield
            finally:
                await self.gate.finishing.end()
                with suppress(Problem):
                    await self._requests.end_turn()

    def _draft_to_read(self) -> str | None:
        wanted = self.model.startswith("local/") and not self.state.draft.startswith(("/", "!"))
        return self.state.draft if wanted and not self.busy else None

    async def _read_ahead(self) -> None:
        await self._import_runner()
        await self.runner.read_ahead(self._draft_to_read)

    async def _import_runner(self) -> None:
        if "runner" not in vars(self):
            await import_agent(self._builtin_commands)

    async def _is_outdated(self, approval: Approval) -> bool:
        return "review" in vars(self) and await self.review.is_outdated(approval)

    def _add_folders(self, folders: Sequence[Path]) -> None:
        self.state.folders = tuple(dict.fromkeys((*self.state.folders, *map(str, folders))))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Working):
            self.progress = event.progress
        elif event == StateChanged("draft") and self.state.draft:
            self.expect_message()
        elif event == StateChanged("queue"):
            self.gate.wake()
        elif event == StateChanged("budget") and self.budget.open:
            self.services.sandbox.warm(self.conversation.workspace)

    def _note_log(self, number: int) -> None:
        self.state.all_logs = (*self.state.all_logs[-KEPT_LOGS:], number)

    def _load_memory(self) -> None:
        self.memory.adopt(self.state.memory)
