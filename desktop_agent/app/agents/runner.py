"""One agent at work in one conversation: its tools, prompt, model and loop."""

import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from desktop_agent.app.agents.billing import Billed
from desktop_agent.app.agents.context import Team
from desktop_agent.app.agents.overrides import system_prompt
from desktop_agent.app.agents.routing import Chooser
from desktop_agent.core.actions import Action, Grant
from desktop_agent.core.calls import Calls
from desktop_agent.core.compaction import complete
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.events import StateChanged, Working
from desktop_agent.core.loop import Loop
from desktop_agent.core.messages import Attachment, Message, ToolCall, marked, new_id
from desktop_agent.core.model import Model, ModelInfo, Request
from desktop_agent.core.prompt import Prompt, Sources
from desktop_agent.core.protocols import Progress
from desktop_agent.core.toolbox import Toolbox
from desktop_agent.core.tools import Tool
from desktop_agent.models.server_model import ServerModel
from desktop_agent.storage.profiles import Profile
from desktop_agent.tools.builtin import FAMILIES, TOOLS
from desktop_agent.tools.context import Crew, ToolContext


class Engine:
    """`parent` is the agent that set this one to work."""

    def __init__(
        self,
        team: Team,
        conversation: Conversation,
        crew: "Callable[[Engine], Crew]",
        parent: "Engine | None" = None,
        claim: Callable[[Action], Awaitable[None]] | None = None,
    ) -> None:
        services, persona = team.services, team.persona
        self.team = team
        self.conversation = conversation
        self.parent = parent
        self.claim = claim
        self._progress: Progress | None = None
        self.info: ModelInfo | None = None  # of the model that it last used
        self.chooser = Chooser(
            services,
            team.meter,
            team.reach,
            lambda: self.model,
            lambda: team.model,
            self.report,
            self._chose,
        )
        self.kit = ToolContext(
            conversation=conversation,
            permit=self._permit,
            complete=self._complete,
            crew=crew(self),
            home=services.home,
            shell=team.shell,
            sandbox=services.sandbox,
            library=services.library,
            memory=team.memory,
            history=services.history,
            models=services.models,
            speech=lambda: services.speech,
            picture=services.picture,
            settings=lambda: services.settings.now,
            attended=team.attended and not parent,
        )
        self.toolbox = Toolbox(conversation, self.tools, self._families, lambda: self.profile.tools)
        sources = Sources(
            lambda model: system_prompt(self.profile, model, conversation.workspace),
            self._attachments,
            self.toolbox,
            services.tokens,
            None if parent else persona.history,
            None if parent else persona.schema,
        )
        self.prompt = Prompt(conversation, sources)
        self.calls = Calls(
            self.kit,
            self.toolbox,
            team.gate,
            services.checkpoints,
            lambda: services.settings.now.tool_output_limit,
            self.kit.crew.spawn,
            claim,
        )
        self.loop = Loop(
            conversation, self.prompt, self.calls, self, bool(parent) or persona.loop_back
        )

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def profile(self) -> Profile:
        if name := self.conversation.state.get("agent", ""):
            return self.team.services.profiles.get(name)
        if self.parent:
            return self.parent.profile
        given = self.team.persona.profile
        return given() if given else self.team.services.profiles.get("")

    @property
    def model(self) -> str:
        if not self.parent:
            return self.team.model
        own = self.profile.model if self.conversation.state.get("agent") else ""
        return str(self.conversation.state.get("model") or own or self.parent.model)

    @property
    def limited(self) -> bool:
        own = self.profile.tools or self.conversation.state.get("only")
        return bool(own or (self.parent and self.parent.limited))

    def tools(self) -> Iterable[Tool]:
        """Those of its profile, and never one that its parent lacks."""
        added = self.team.persona.tools
        known = (
            self.parent.tools()
            if self.parent
            else (*TOOLS, *self.team.services.extensions.tools(), *added)
        )
        tools = {tool.name: tool for tool in known}
        for allowed in filter(None, (self.profile.tools, self.conversation.state.get("only"))):
            names = {*allowed, "task", *(tool.name for tool in added if not self.parent)}
            tools = {name: tool for name, tool in tools.items() if {name, tool.family} & names}
        return tools.values()

    async def call(self, name: str, **arguments: object) -> Message:
        """Use a tool on the person's behalf, by the same path as the model does."""
        call = ToolCall(f"call_{new_id()}", name, json.dumps(arguments))
        self.conversation.add(Message("assistant", calls=(call,)))
        # The person may use any built-in tool, whatever the agent is limited to.
        toolbox = Toolbox(self.conversation, lambda: TOOLS, dict, tuple)
        return (await replace(self.calls, toolbox=toolbox).run([call], new_id()))[0]

    async def ask(self, model: Model, request: Request) -> str:
        """One reply outside the transcript, which still counts towards the cost."""
        text, usage = await complete(model, request)
        self.team.meter.add(model.info.name, usage)
        return text

    async def open(self) -> Model:
        await self.team.services.extensions.refresh()
        try:
            model = await self.chooser.open()
        finally:
            self.report(None)
        self.look_at(model.info)
        if isinstance(model, ServerModel) and not model.info.local:
            return Billed(model, self.team.meter)
        return model

    def look_at(self, model: ModelInfo) -> None:
        self.info = replace(model, window=self.prompt.window(model))
        if not self.parent and self.team.meter.model != self.info:
            self.team.meter.model = self.info
            self.team.memory.fit(self.prompt.room(model) // 2)
            self.conversation.emit(StateChanged("usage"))

    async def check_vision(self) -> None:
        """Raise unless the model can see, naming one that can."""
        if (await self.open()).info.vision:
            return
        seeing = await self.chooser.seeing()
        other = f"{seeing} can" if seeing else "Pick one that can"
        raise Problem(f"{self.model} cannot see pictures. {other}.", fix=Fix.MODEL)

    def sidestep(self, problem: Problem) -> bool:
        return self.chooser.sidestep(problem)

    def report(self, progress: Progress | None) -> None:
        if self.parent:
            self.parent.report(progress)
        elif progress != self._progress:
            self._progress = progress
            self.conversation.emit(Working(progress))

    async def _permit(self, action: Action) -> bool:
        conversation = self.conversation
        (ruling,) = await self.team.gate.check([action], conversation.workspace, conversation.asker)
        return isinstance(ruling, Grant)

    async def _complete(self, request: Request) -> str:
        if any(message.images for message in request.messages):
            await self.check_vision()
        return await self.ask(await self.open(), request)

    def _chose(self, model: str, reason: str) -> None:
        if self.conversation.state.get("chosen", [""])[0] != model:
            self.conversation.set("chosen", [model, reason])
            self.conversation.add(Message("notice", f"Auto chose {model}: {reason}.", model=model))

    def _families(self) -> dict[str, str]:
        agents = (f"{p.name} ({p.description})" for p in self.team.services.profiles.all())
        return (
            self.team.services.extensions.families()
            | FAMILIES
            | {"agents": f"{FAMILIES['agents']}: {', '.join(agents)}"}
        )

    async def _attachments(self, question: str, budget: int) -> list[Attachment]:
        sizes, notes = self.prompt.sizes, await self.team.services.history.notes()
        lists = {
            "notes": "\n".join(f"{note.number}. {note.text}" for note in notes),
            "tasks": str(self.conversation.tasks),
        }
        own = [
            Attachment(name, marked(name, await sizes.shorten(text, budget // 6)))
            for name, text in lists.items()
            if text
        ]
        skills = self.team.services.extensions.skills
        for found in await skills.attachments(self.conversation.workspace, question):
            own.append(Attachment(found.key, await sizes.shorten(found.text, budget // 4)))
        budget -= sum(await sizes.each([attachment.text for attachment in own], budget // 6))
        return [*own, *await self.team.memory.attachments(question, budget)]
