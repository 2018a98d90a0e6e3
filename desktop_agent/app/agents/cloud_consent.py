"""The question that is asked before a local conversation goes to a cloud model."""

import asyncio

from desktop_agent.core.gate import Gate
from desktop_agent.core.state import ConversationState


class CloudConsent:
    """Keeps a conversation that has been on a local model there, until the person consents."""

    def __init__(self, state: ConversationState, gate: Gate) -> None:
        self._state = state
        self._gate = gate
        self._asking = asyncio.Lock()

    async def permits(self, name: str, local: bool, *, picked: bool) -> bool:
        """Whether this model may be used. `picked` says that the person chose it themselves."""
        async with self._asking:
            state = self._state
            if picked or not state.locality:
                state.locality = "local" if local else "cloud"
            elif state.locality == "local" and not local:
                state.locality = "cloud" if await self._ask(name) else "local only"
            return local or state.locality == "cloud"

    async def _ask(self, name: str) -> bool:
        caution = "So far, this conversation and its memory have not left this computer."
        title = f"Send this conversation to {name}"
        return await self._gate.consents(title, caution=caution, personal=True)
