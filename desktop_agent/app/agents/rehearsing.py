"""Lets a weak model's procedure see real names and try its calls, within the rules of trust."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from desktop_agent.app.approvals.review import Review
from desktop_agent.core.actions import Command, Effect
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.history import parse_arguments
from desktop_agent.core.messages import ToolCall
from desktop_agent.core.model import Model, Part, Request
from desktop_agent.core.protocols import Progress
from desktop_agent.core.rehearsal import RealPaths, Rehearsal
from desktop_agent.core.toolbox import Toolbox
from desktop_agent.tools.context import ToolContext
from desktop_agent.workspace.named_paths import named_paths

_KNOWN_TO_PREPARE = (Effect.EDIT, Effect.COMMAND)


@dataclass(frozen=True)
class DiskRehearser:
    """Only a model inside the app, `embedded`, learns anything of folders that were not granted."""

    context: ToolContext
    toolbox: Toolbox
    review: Review
    embedded: bool

    async def paths(self, wish: str) -> RealPaths:
        workspace, attached = self.context.workspace, self.context.conversation.attached
        return await asyncio.to_thread(
            named_paths, wish, workspace, attached, usual_too=self.embedded
        )

    async def rehearse(self, calls: Sequence[ToolCall]) -> Rehearsal:
        """Only the first call is tried: the later ones may rest on what it does."""
        try:
            tool = self.toolbox.find(calls[0].name)
            if tool.effect not in _KNOWN_TO_PREPARE:
                return Rehearsal()
            action = await tool.prepare(parse_arguments(calls[0]), self.context)
        except (Problem, OSError) as error:
            return Rehearsal(await self._masked(str(as_problem(error))))
        if action.command:
            return await self._try(action.command)
        # Why an edit does not fit can tell of a file's content, which takes an approval.
        told = action.effect is Effect.READ or (self.embedded and not action.secret)
        return Rehearsal(await self._masked(action.refusal) if told else "")

    async def _try(self, command: Command) -> Rehearsal:
        facts = command.explanation
        by_its_text = Rehearsal(deleted=tuple(p for p in facts.deletes if p not in facts.moves))
        if facts.network or facts.privilege or facts.secrets or facts.beyond:
            return by_its_text
        preview = await self.review.preview([command])
        elsewhere = facts.outside or preview.folders or preview.read_elsewhere
        if elsewhere and not self.embedded:
            return by_its_text
        if preview.failed and not facts.opaque:  # a script's failure may be what is asked for
            # Its last words could be those of a file that was not granted.
            why = "The command fails." if preview.read_elsewhere else preview.incomplete
            return Rehearsal(await self._masked(why))
        if preview.incomplete and all(change.predicted for change in preview.files):
            return by_its_text
        if not preview.files and (facts.writes or facts.deletes):
            return Rehearsal("The command would change nothing.")
        files = [c for c in preview.files if not c.folder and "/.git/" not in f"/{c.path}"]
        return Rehearsal(
            deleted=tuple(change.path for change in files if change.kind == "deleted"),
            overwritten=tuple(change.path for change in files if change.kind == "modified"),
        )

    async def _masked(self, text: str) -> str:
        return (await asyncio.to_thread(self.context.secrets.current))(text) if text else ""


class Assisted:
    """Gives a model's requests a rehearser, and shows their progress until the reply begins."""

    def __init__(
        self, model: Model, rehearser: DiskRehearser, report: Callable[[Progress | None], None]
    ) -> None:
        self.info = model.info
        self._model = model
        self._rehearser = rehearser
        self._report = report

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        shown = False

        def report(progress: Progress | None) -> None:
            nonlocal shown
            if progress or shown:
                self._report(progress)
            shown = bool(progress)

        request = replace(request, report=report, rehearser=self._rehearser)
        try:
            async with aclosing(self._model.stream(request)) as parts:
                async for part in parts:
                    report(None)
                    yield part
        finally:
            report(None)
