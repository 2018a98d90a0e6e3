"""The model for each reply: the pinned one, or with "Auto" the best of those enabled."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from desktop_agent.app.services import Services
from desktop_agent.app.usage import Meter
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.gate import Gate
from desktop_agent.core.model import Model
from desktop_agent.core.protocols import Report
from desktop_agent.models.router import Candidate, Needs, rank

AUTO = "auto"


class Reach:
    """Keeps a conversation that has been on a local model there, until the person consents."""

    def __init__(self, conversation: Conversation, gate: Gate) -> None:
        self._conversation = conversation
        self._gate = gate
        self._asking = asyncio.Lock()

    async def permits(self, name: str, local: bool, *, picked: bool) -> bool:
        """`picked` says that the person chose this model for the conversation themselves."""
        async with self._asking:
            reach = self._conversation.state.get("reach")
            if picked or not reach:
                self._conversation.set("reach", "local" if local else "cloud")
            elif reach == "local" and not local:
                self._conversation.set("reach", "cloud" if await self._ask(name) else "local only")
            return local or self._conversation.state["reach"] == "cloud"

    async def _ask(self, name: str) -> bool:
        caution = "So far, this conversation and its memory have not left this computer."
        title = f"Send this conversation to {name}"
        return await self._gate.consents(title, caution=caution, personal=True)


class Chooser:
    """`wanted` gives a model's name or "auto". `told` hears each new choice with its reason."""

    def __init__(
        self,
        services: Services,
        meter: Meter,
        reach: Reach,
        wanted: Callable[[], str],
        picked: Callable[[], str],
        report: Report,
        told: Callable[[str, str], None],
    ) -> None:
        self.needs = Needs()
        self._services = services
        self._meter = meter
        self._reach = reach
        self._wanted = wanted
        self._picked = picked
        self._report = report
        self._told = told
        self._ranked: list[tuple[Candidate, str]] = []
        self._outage = ""

    def begin(self, needs: Needs) -> None:
        """Choose anew. Within a piece of work the model stays, and so does its cached prompt."""
        self.needs, self._ranked, self._outage = needs, [], ""

    async def open(self) -> Model:
        self._meter.check(self._services.settings.now.cost_cap)
        if (name := self._wanted()) != AUTO:
            self._ranked = []
            model = await self._services.models.open(name, self._report)
            if not await self._reach.permits(name, model.info.local, picked=name == self._picked()):
                raise Problem(
                    f"This conversation is to stay on this computer, so {name} cannot work on it.",
                    fix=Fix.MODEL,
                )
            return model
        self._ranked = self._ranked or await self._rank(self.needs)
        while self._ranked:
            candidate, reason = self._ranked[0]
            name = candidate.info.name
            if await self._reach.permits(name, candidate.info.local, picked=False):
                self._told(name, self._outage or reason)
                return await self._services.models.open(name, self._report)
            del self._ranked[0]
        raise Problem(
            "Auto has no model that it may use. Enable some in Settings.", fix=Fix.SETTINGS
        )

    def sidestep(self, problem: Problem) -> bool:
        outage = problem.retry_after is not None or problem.fix in (Fix.SETTINGS, Fix.MODEL)
        if not outage or len(self._ranked) < 2:
            return False
        failed, _ = self._ranked.pop(0)
        self._outage = f"in place of {failed.info.name}. {str(problem).rstrip('.')}"
        return True

    async def escalate(self) -> bool:
        """Move up from the model that has just failed, if Auto has a stronger one."""
        if not self._ranked:
            return False
        needs = replace(self.needs, above=self._ranked[0][0].strength)
        if stronger := await self._rank(needs):
            self.needs, self._ranked, self._outage = needs, stronger, ""
        return bool(stronger)

    async def seeing(self) -> str:
        """A model that is set up and can see, if there is one."""
        models, needs = self._services.models, Needs(vision=True)
        listed = await asyncio.gather(*map(models.list, models.providers()), return_exceptions=True)
        names = [name for found in listed if isinstance(found, list) for name in found[:5]]
        with suppress(Problem):
            ranked = await self._rank(needs, [*self._services.settings.now.auto_models, *names])
            return next(
                (candidate.info.name for candidate, _ in ranked if candidate.info.vision), ""
            )
        return ""

    async def _rank(self, needs: Needs, names: Sequence[str] = ()) -> list[tuple[Candidate, str]]:
        services = self._services
        names = names or services.settings.now.auto_models
        records = await services.spending.records()
        found = await asyncio.gather(*map(services.models.describe, names), return_exceptions=True)
        failures = [error for error in found if isinstance(error, BaseException)]
        if failures and len(failures) == len(found):
            raise failures[0]
        known = (facts for facts in found if not isinstance(facts, BaseException))
        return rank(
            [Candidate(info, price, *records.get(info.name, ())) for info, price in known], needs
        )
