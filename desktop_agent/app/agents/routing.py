"""The model for each reply: the pinned one, or with "Auto" the best of those enabled."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from desktop_agent.app.agents.cloud_consent import CloudConsent
from desktop_agent.app.services import Services
from desktop_agent.app.usage import UsageMeter
from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.model import Model
from desktop_agent.core.protocols import Report
from desktop_agent.models.router import Candidate, Needs, rank

AUTO = "auto"


class ModelRouter:
    """Chooses the model for one agent.

    `wanted` gives a model's name or "auto", and `picked` the person's own choice. `on_choice` is
    called with each model that Auto chooses, and the reason.
    """

    def __init__(
        self,
        services: Services,
        meter: UsageMeter,
        consent: CloudConsent,
        wanted: Callable[[], str],
        picked: Callable[[], str],
        report: Report,
        on_choice: Callable[[str, str], None],
    ) -> None:
        self.needs = Needs()
        self._services = services
        self._meter = meter
        self._consent = consent
        self._wanted = wanted
        self._picked = picked
        self._report = report
        self._on_choice = on_choice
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
            if not await self._consent.permits(
                name, model.info.local, picked=name == self._picked()
            ):
                raise Problem(
                    f"This conversation is to stay on this computer, so {name} cannot work on it.",
                    fix=Fix.MODEL,
                )
            return model
        self._ranked = self._ranked or await self._rank(self.needs)
        while self._ranked:
            candidate, reason = self._ranked[0]
            name = candidate.info.name
            if await self._consent.permits(name, candidate.info.local, picked=False):
                self._on_choice(name, self._outage or reason)
                return await self._services.models.open(name, self._report)
            del self._ranked[0]
        raise Problem(
            "Auto has no model that it may use. Enable some in Settings.", fix=Fix.SETTINGS
        )

    def fall_back(self, problem: Problem) -> bool:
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

    async def vision_model(self) -> str:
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
