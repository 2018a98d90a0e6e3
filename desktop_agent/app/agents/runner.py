"""One agent at work in one conversation: its tools, prompt, model and loop."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from desktop_agent.app.agents.attachments import Attachments
from desktop_agent.app.agents.billing import UsageEstimating
from desktop_agent.app.agents.context import RunnerContext
from desktop_agent.app.agents.history_access import HistoryAccess
from desktop_agent.app.agents.looking import ReadOnly
from desktop_agent.app.agents.rehearsing import Assisted, DiskRehearser
from desktop_agent.app.agents.reverting import reverting
from desktop_agent.app.agents.routing import AUTO, ModelRouter
from desktop_agent.app.agents.system_prompt import facts, system_prompt
from desktop_agent.core.actions import Action, Grant
from desktop_agent.core.calls import CallRunner
from desktop_agent.core.compaction import complete
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.events import StateChanged, Working
from desktop_agent.core.history import alternating
from desktop_agent.core.loop import Loop
from desktop_agent.core.messages import Message, ToolCall, new_id
from desktop_agent.core.model import Model, ModelInfo, Request
from desktop_agent.core.prompt import PromptBuilder, PromptSources
from desktop_agent.core.protocols import Progress
from desktop_agent.core.toolbox import Toolbox
from desktop_agent.core.tools import Tool
from desktop_agent.models.router import Needs
from desktop_agent.models.server_model import ServerModel
from desktop_agent.storage.profiles import Profile
from desktop_agent.system.masking import SecretFinder
from desktop_agent.tools.builtin import FAMILIES, NOT_ON_A_SCHEDULE, TOOLS
from desktop_agent.tools.context import SubAgents, ToolContext
from desktop_agent.tools.history import search_history
from desktop_agent.tools.undo import redo, undo

READ_AHEAD = 1000  # characters of a draft


class AgentRunner:
    """Wires one agent's loop together, and runs it.

    `parent` is the agent that set this one to work. `claim` waits until an action's files are free.
    """

    def __init__(
        self,
        context: RunnerContext,
        conversation: Conversation,
        subagents: "Callable[[AgentRunner], SubAgents]",
        parent: "AgentRunner | None" = None,
        claim: Callable[[Action], Awaitable[None]] | None = None,
    ) -> None:
        services, overrides = context.services, context.overrides
        self.context = context
        self.conversation = conversation
        self.parent = parent
        self.claim = claim
        self._progress: Progress | None = None
        self.info: ModelInfo | None = None  # of the model that it last used
        self.router = ModelRouter(
            services,
            context.meter,
            context.consent,
            lambda: self.model,
            lambda: context.model,
            self.report,
            self._announce_choice,
        )
        secrets = SecretFinder(
            services.home,
            lambda: context.gate.finishing.widen(conversation.workspace).folders,
            services.keys.in_use,
            lambda: [entry["source"] for entry in context.conversation.state.memory],
        )
        self.tool_context = ToolContext(
            conversation=conversation,
            permit=self._permit,
            ask=partial(context.gate.ask, droppable=True),
            complete=self._complete,
            secrets=secrets,
            subagents=subagents(self),
            home=services.home,
            shell=context.shell,
            sandbox=services.sandbox,
            library=services.library,
            memory=context.memory,
            history=services.history,
            history_access=HistoryAccess(context, self._readers, secrets),
            models=services.models,
            browser=context.browser,
            speech=lambda: services.speech,
            schedules=lambda: services.schedules,
            maker=lambda: services.maker,
            pages=lambda: services.pages,
            report=self.report,
            picture=services.picture,
            sees=lambda: bool(self.info and self.info.vision),
            screen=lambda: services.screen,
            settings=lambda: services.settings.now,
            sent=lambda: self.prompt.sent,
            reverting=partial(reverting, context.undo, conversation.id),
            scan_scope=context.review.scan_scope,
            attended=context.attended and not parent,
        )
        self.toolbox = Toolbox(conversation, self.tools, self._families, lambda: self.profile.tools)
        self.attachments = Attachments(
            context, conversation, self.tool_context.secrets, lambda: self.profile
        )
        sources = PromptSources(
            lambda model, facts: system_prompt(self.profile, model, conversation.workspace, facts),
            lambda: facts(conversation.workspace),
            self.attachments,
            self.toolbox,
            services.tokens,
            None if parent else overrides.history,
            None if parent else overrides.schema,
            context.effort,
        )
        self.prompt = PromptBuilder(conversation, sources)
        self.calls = CallRunner(
            self.tool_context,
            self.toolbox,
            context.gate,
            services.changes,
            lambda: services.settings.now.tool_output_limit,
            self.tool_context.subagents.add_task,
            claim,
        )
        self.loop = Loop(
            conversation,
            self.prompt,
            self.calls,
            self,
            self._hear,
            bool(parent) or overrides.loop_back,
        )

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def profile(self) -> Profile:
        if name := self.conversation.state.agent:
            return self.context.services.profiles.get(name)
        if self.parent:
            return self.parent.profile
        given = self.context.overrides.profile
        return given() if given else self.context.services.profiles.get("")

    @property
    def model(self) -> str:
        if not self.parent:
            return self.context.model
        own = self.profile.model if self.conversation.state.agent else ""
        return self.conversation.state.model or own or self.parent.model

    @property
    def limited(self) -> bool:
        own = self.profile.tools or self.conversation.state.allowed_tools
        return bool(own or (self.parent and self.parent.limited))

    def tools(self) -> Iterable[Tool]:
        """The tools of its profile. A sub-agent has none that its parent lacks, nor Undo."""
        added = self.context.overrides.tools
        known = (
            [tool for tool in self.parent.tools() if tool not in (undo, redo)]
            if self.parent
            else (*TOOLS, *self.context.services.extensions.tools(), *added)
        )
        scheduled = self.conversation.state.schedule
        withheld = NOT_ON_A_SCHEDULE if scheduled else ()
        tools = {tool.name: tool for tool in known if tool.family not in withheld}
        searches = self.context.services.settings.now.search_history and not scheduled
        if not searches and tools.get(search_history.name) is search_history:
            del tools[search_history.name]
        for allowed in filter(None, (self.profile.tools, self.conversation.state.allowed_tools)):
            names = {*allowed, "task", *(tool.name for tool in added if not self.parent)}
            tools = {name: tool for name, tool in tools.items() if {name, tool.family} & names}
        return tools.values()

    async def answer(self, *, stronger: bool = False) -> None:
        """Work on the last message. With `stronger`, Auto moves up from its last model."""
        if self.model == AUTO and not (stronger and await self.router.escalate()):
            vision = any(message.images for message in self.conversation.messages)
            self.router.begin(Needs(tools=True, vision=vision, tokens=self.context.meter.context))
        await self.loop.turn()

    async def warm(self, busy: Callable[[], bool]) -> None:
        """Do ahead what would slow the first request down. A failure waits until it matters."""
        services = self.context.services

        async def count_history() -> None:
            with suppress(Problem):
                await self.prompt.warm()

        async def load() -> None:
            await services.models.warm("" if self.model == AUTO else self.model)
            with suppress(Problem):
                await services.extensions.refresh()
                if self.model != AUTO and not busy():
                    self._note_model((await services.models.describe(self.model))[0])

        await asyncio.gather(count_history(), load())  # a child process counts meanwhile

    async def call(self, name: str, **arguments: object) -> Message:
        """Use a tool on the person's behalf, by the same path as the model does."""
        call = ToolCall(f"call_{new_id()}", name, json.dumps(arguments))
        self.conversation.add(Message("assistant", calls=(call,)))
        # The person may use any built-in tool, whatever the agent is limited to.
        toolbox = Toolbox(self.conversation, lambda: TOOLS, dict, tuple)
        return (await replace(self.calls, toolbox=toolbox).run([call]))[0]

    async def look_and_answer(self) -> str:
        """Have the model answer outside the transcript, after any reads that it wants."""
        toolbox = Toolbox(
            self.conversation, lambda: map(ReadOnly, self.tools()), self._families, tuple
        )
        calls = replace(self.calls, toolbox=toolbox)
        return (await replace(self.loop, calls=calls, loop_back=True, quiet=True).turn()).text

    async def ask(self, model: Model, request: Request) -> str:
        """One reply outside the transcript, which still counts towards the cost."""
        text, usage = await complete(model, request)
        self.context.meter.add(model.info.name, usage)
        return text

    async def open(self) -> Model:
        await self.context.services.extensions.refresh()
        try:
            model = await self.router.open()
        finally:
            self.report(None)
        self._note_model(model.info)
        if isinstance(model, ServerModel) and not model.info.local:
            model = UsageEstimating(model, self.context.meter)
        return self._assisted(model)

    async def read_ahead(self, draft: Callable[[], str | None]) -> None:
        """Load the embedded model if it is downloaded, and have it read what is being typed."""
        models = self.context.services.models
        if not models.find(self.model).installed:
            return
        model = await models.open(self.model, lambda _: None)
        await self.context.services.extensions.refresh()
        request = await self.prompt.peek(model.info)
        if (text := draft()) is not None:
            messages = alternating([*request.messages, Message("user", text[:READ_AHEAD] or "?")])
            await complete(self._assisted(model), replace(request, messages=messages, ahead=True))

    def _readers(self) -> list[ModelInfo | None]:
        """Its model, and those of the agents that it reports to."""
        return [self.info, *(self.parent._readers() if self.parent else ())]

    def _assisted(self, model: Model) -> Model:
        # A stranger's file name must not steer a scheduled run.
        scheduled = self.context.conversation.state.schedule
        embedded = model.info.name.startswith("local/") and not scheduled
        rehearser = DiskRehearser(self.tool_context, self.toolbox, self.context.review, embedded)
        return Assisted(model, rehearser, self.report)

    def _note_model(self, model: ModelInfo) -> None:
        self.info = replace(model, window=self.prompt.window(model))
        if not self.parent and self.context.meter.model != self.info:
            self.context.meter.model = self.info
            self.context.memory.fit(self.prompt.room(model) // 2)
            self.conversation.emit(StateChanged("usage"))

    async def check_vision(self) -> None:
        """Raise unless the model can see, naming one that can."""
        if (await self.open()).info.vision:
            return
        seeing = await self.router.vision_model()
        other = f"{seeing} can" if seeing else "Pick one that can"
        raise Problem(f"{self.model} cannot see pictures. {other}.", fix=Fix.MODEL)

    def fall_back(self, problem: Problem) -> bool:
        return self.router.fall_back(problem)

    def report(self, progress: Progress | None) -> None:
        if self.parent:
            self.parent.report(progress)
        elif progress != self._progress:
            self._progress = progress
            self.conversation.emit(Working(progress))

    async def _hear(self) -> None:
        """The person's messages go to the agent that they talk to. A sub-agent pauses for that."""
        if self.parent:
            self.context.gate.give_way()
        else:
            await self.context.hear()

    async def _permit(self, action: Action) -> bool:
        conversation = self.conversation
        (ruling,) = await self.context.gate.check(
            [action], conversation.workspace, conversation.asker
        )
        return isinstance(ruling, Grant)

    async def _complete(self, request: Request) -> str:
        if any(message.images for message in request.messages):
            await self.check_vision()
        return await self.ask(await self.open(), request)

    def _announce_choice(self, model: str, reason: str) -> None:
        if self.conversation.state.auto_choice[:1] != (model,):
            self.conversation.state.auto_choice = (model, reason)
            self.conversation.add(Message("notice", f"Auto chose {model}: {reason}.", model=model))

    def _families(self) -> dict[str, str]:
        agents = (f"{p.name} ({p.description})" for p in self.context.services.profiles.all())
        return (
            self.context.services.extensions.families()
            | FAMILIES
            | {"agents": f"{FAMILIES['agents']}: {', '.join(agents)}"}
        )
