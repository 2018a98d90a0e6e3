"""What every provider offers, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from desktop_agent.core.model import Model, ModelInfo
from desktop_agent.core.protocols import Report
from desktop_agent.models.prices import Prices
from desktop_agent.models.runtime.catalogue import Catalogue
from desktop_agent.models.servers import Servers


@dataclass(frozen=True, slots=True)
class ProviderContext:
    """What the providers share."""

    servers: Servers
    prices: Prices
    catalogue: Catalogue


class Provider(ABC):
    """Gives the models of one API, by their full names. The app has at most one of each kind."""

    def __init__(self, context: ProviderContext) -> None:
        self.context = context

    @abstractmethod
    async def open(self, name: str, report: Report) -> Model:
        """Return the model ready for a request, after any download or loading that it needs."""

    @abstractmethod
    async def describe(self, name: str) -> tuple[ModelInfo, float | None]:
        """Return its profile and its dollars for a million tokens of work, without loading it."""

    async def unload(self, name: str) -> None:  # noqa: B027 (most providers load nothing)
        """Release a model's files, which are about to be deleted."""

    @abstractmethod
    async def close(self) -> None:
        """Let go of every model that was opened. They can be opened again afterwards."""
