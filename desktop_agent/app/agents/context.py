"""What all the agents of one conversation share."""

from dataclasses import dataclass

from desktop_agent.app.agents.overrides import Persona
from desktop_agent.app.agents.routing import Reach
from desktop_agent.app.services import Services
from desktop_agent.app.usage import Meter
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.gate import Gate
from desktop_agent.memory.files import Memory
from desktop_agent.workspace.shell import Shell


@dataclass(frozen=True)
class Team:
    """One gate and one budget: no agent can have more permission than the first."""

    conversation: Conversation  # the one that the person is in
    services: Services
    persona: Persona
    gate: Gate
    meter: Meter
    reach: Reach
    memory: Memory
    shell: Shell
    attended: bool

    @property
    def model(self) -> str:
        return str(self.conversation.state.get("model") or self.services.settings.now.model)
