"""What an agent runner is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from desktop_agent.app.agents.cloud_consent import CloudConsent
from desktop_agent.app.agents.overrides import Overrides
from desktop_agent.app.approvals.review import Review
from desktop_agent.app.services import Services
from desktop_agent.app.undo import Undo
from desktop_agent.app.usage import UsageMeter
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.gate import Gate
from desktop_agent.core.model import Effort
from desktop_agent.memory.files import Memory
from desktop_agent.workspace.shell import Shell

if TYPE_CHECKING:
    from desktop_agent.browser.session import BrowserSession


@dataclass(frozen=True)
class RunnerContext:
    """What all the agents of one conversation share.

    They have one gate and one budget, so that none has more permission than the first.
    """

    conversation: Conversation  # the one that the person is in
    services: Services
    overrides: Overrides
    gate: Gate
    meter: UsageMeter
    memory: Memory
    shell: Shell
    browser: "Callable[[], BrowserSession]"
    undo: Undo
    review: Review
    attended: bool  # someone can answer a command's prompt
    hear: Callable[[], Awaitable[None]]  # adds the messages that the person has sent meanwhile
    effort: Callable[[], Effort | None]  # how hard the person wants its models to reason

    @property
    def model(self) -> str:
        """The model that the person chose."""
        return self.conversation.state.model or self.services.settings.now.model

    @cached_property
    def consent(self) -> CloudConsent:
        return CloudConsent(self.conversation.state, self.gate)
