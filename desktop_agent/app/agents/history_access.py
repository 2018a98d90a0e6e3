"""What an agent may be shown of earlier conversations."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from desktop_agent.app.agents.context import RunnerContext
from desktop_agent.core.masks import Mask
from desktop_agent.core.model import ModelInfo
from desktop_agent.system.masking import Masker, SecretFinder


class HistoryAccess:
    """`readers` gives the models of one agent and of those that it reports to."""

    def __init__(
        self,
        context: RunnerContext,
        readers: Callable[[], Sequence[ModelInfo | None]],
        secrets: SecretFinder,
    ) -> None:
        self._context = context
        self._readers = readers
        self._secrets = secrets

    def leaves_computer(self) -> bool:
        """Whether what the agent reads could reach a cloud model with no further question."""
        all_local = all(model and model.local for model in self._readers())
        return not all_local or self._context.conversation.state.locality == "cloud"

    async def permits_local(self, passages: str) -> bool:
        """Whether it may have these passages of conversations that have stayed on this computer."""
        if not self.leaves_computer():
            self._context.conversation.state.holds_local_history = True
            return True
        cloud = (model.name for model in self._readers() if model and not model.local)
        return await self._context.consent.shares(next(cloud, "a cloud model"), passages)

    async def mask(self, folders: Sequence[str]) -> Mask:
        """Masks the agent's own secrets, and those of the folders where the others worked."""

        def find() -> Mask:
            there = [folder for folder in map(Path, set(folders)) if folder.is_dir()]
            theirs = SecretFinder(self._context.services.home, lambda: there, tuple, tuple)
            return Masker(self._secrets.current().secrets | theirs.current().secrets)

        return await asyncio.to_thread(find)
