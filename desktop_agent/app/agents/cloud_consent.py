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
        self._refused_for: tuple[str, ...] | None = None  # a request, which is not asked again

    async def permits(self, name: str, local: bool, *, picked: bool) -> bool:
        """Whether this model may be used. `picked` says that the person chose it themselves."""
        async with self._asking:
            state = self._state
            # Picking a model speaks for this conversation, and not for others that it has read.
            if picked and not local and state.holds_local_history:
                state.locality = "cloud" if await self._ask(name) else "local only"
            elif picked or not state.locality:
                state.locality = "local" if local else "cloud"
            elif state.locality == "local" and not local:
                state.locality = "cloud" if await self._ask(name) else "local only"
            return local or state.locality == "cloud"

    async def shares(self, name: str, passages: str) -> bool:
        """Whether a cloud model may have these passages of other, local conversations."""
        async with self._asking:
            if self._refused_for == self._state.request:
                return False
            shared = await self._gate.consents(
                f"Share these earlier conversations with {name}?",
                passages,
                caution="They may never have left this computer. Only what is shown here is sent.",
                personal=True,
                answers=("Share", "Leave them out"),
            )
            self._refused_for = None if shared else self._state.request
            return shared

    async def _ask(self, name: str) -> bool:
        caution = "So far, this conversation and its memory have not left this computer."
        if self._state.holds_local_history:
            caution = "It holds passages of other conversations, which have not left this computer."
        title = f"Send this conversation to {name}"
        if sent := await self._gate.consents(title, caution=caution, personal=True):
            self._state.holds_local_history = False
        return sent
