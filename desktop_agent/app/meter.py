"""What a conversation has used: context, money and speed."""

from dataclasses import asdict

from desktop_agent.core.conversation import Conversation
from desktop_agent.core.events import Event, MessageAdded, MessageChanged
from desktop_agent.core.messages import Usage
from desktop_agent.core.sizes import whole_text


class Meter:
    def __init__(self, conversation: Conversation) -> None:
        self.window = 0  # of the model, once it has been opened
        self._conversation = conversation
        conversation.subscribe(self._heard)

    @property
    def spent(self) -> Usage:
        """On all branches."""
        return Usage(**self._conversation.state.get("usage", {"cost": 0}))

    @property
    def context(self) -> int:
        """About the size of the next request: the server's last count, and a guess for the rest."""
        since = 0
        for message in reversed(self._conversation.messages):
            if message.role == "assistant" and message.usage and message.usage.input:
                return message.usage.input + message.usage.output + since
            if message.role != "notice":
                since += (len(whole_text(message)) + len(message.data)) // 4
            if message.role == "summary":
                break
        return since

    @property
    def speed(self) -> float:
        """Tokens a second of the last reply; 0 if unknown."""
        replies = (m.usage for m in reversed(self._conversation.messages) if m.role == "assistant")
        usage = next(filter(None, replies), None)
        return usage.output / usage.seconds if usage and usage.seconds > 0.05 else 0

    def warning(self, draft: str, above: int) -> str:
        """A sentence if sending this would be expensive."""
        tokens = self.context + len(draft) // 4
        tokens = min(tokens, self.window or tokens)
        return f"This will send about {tokens:,} tokens." if 0 < above < tokens else ""

    def _heard(self, event: Event) -> None:
        if isinstance(event, MessageAdded | MessageChanged) and (usage := event.message.usage):
            self._conversation.set("usage", asdict(self.spent + usage))
