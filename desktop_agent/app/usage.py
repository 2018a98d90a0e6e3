"""What a conversation has used: context, money and speed."""

from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.events import Event, MessageAdded, MessageChanged
from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.token_counts import PER_TOKEN, whole_text
from desktop_agent.storage.spending import Spending

# Dollars a token, in, out and cached, that the cap assumes where the price is unknown.
ASSUMED_PRICE = (5e-6, 25e-6, 0.5e-6)


class CapReached(Problem):
    """The turn has cost as much as the person allows."""


class UsageMeter:
    """Adds up the usage of a conversation and its sub-agents, and holds it to the cost cap."""

    def __init__(self, conversation: Conversation, spending: Spending) -> None:
        self.model: ModelInfo | None = None  # once it has been looked at
        self.cap: float | None = None  # dollars, in place of the setting
        self.carried = 0.0  # dollars that count towards it from earlier turns
        self._conversation = conversation
        self._spending = spending
        self._turn = 0.0  # dollars
        self._guessed = False
        self._sized: list[Message] = []  # the last message when the context was measured
        self._size = 0
        self.follow(conversation)

    @property
    def window(self) -> int:
        return self.model.window if self.model else 0

    @property
    def spent(self) -> Usage:
        """On all branches, and by all its agents."""
        return self._conversation.state.usage

    @property
    def turn_cost(self) -> float | None:
        """Dollars that the last turn has cost; None if a price is unknown."""
        return None if self._guessed else self._turn

    @property
    def counted(self) -> float:
        """Dollars that count towards the cap, with a guess where a price is unknown."""
        return self.carried + self._turn

    @property
    def counts(self) -> str:
        """The tokens that were spent, in words."""
        spent = self.spent
        written = f", {spent.written:,} written to the cache" if spent.written else ""
        return f"{spent.input:,} in ({spent.cached:,} cached{written}), {spent.output:,} out"

    @property
    def context(self) -> int:
        """About the size of the next request: the server's last count, and a guess for the rest."""
        messages = self._conversation.messages
        if messages[-1:] != self._sized:  # the window asks at each keystroke
            self._sized, self._size = messages[-1:], self._measure(messages)
        return self._size

    @staticmethod
    def _measure(messages: list[Message]) -> int:
        since = 0
        for message in reversed(messages):
            usage = message.usage if message.role == "assistant" else None
            if usage and usage.input and not usage.aside:
                return usage.input + usage.output + since
            if message.role != "notice":
                since += (len(whole_text(message)) + len(message.data)) // PER_TOKEN
            if message.role == "summary":
                break
        return since

    @property
    def speed(self) -> float:
        """Tokens a second of the last reply that could be timed; 0 if unknown."""
        replies = (m.usage for m in reversed(self._conversation.messages) if m.role == "assistant")
        return next((u.output / u.seconds for u in replies if u and u.seconds > 0.05), 0)

    def warning(self, draft: str, above: int, memory: int = 0) -> str:
        """A sentence if sending this, with `memory` tokens of files, would be expensive."""
        tokens = max(self.context, memory) + len(draft) // PER_TOKEN
        tokens = min(tokens, self.window or tokens)
        free = self.model and self.model.local
        return f"This will send about {tokens:,} tokens." if 0 < above < tokens and not free else ""

    def follow(self, conversation: Conversation) -> None:
        def on_event(event: Event) -> None:
            if isinstance(event, MessageAdded | MessageChanged) and event.message.usage:
                self.add(event.message.model, event.message.usage)

        conversation.subscribe(on_event)

    def add(self, model: str, usage: Usage) -> None:
        self._guessed |= usage.cost is None
        counts = (usage.input - usage.cached, usage.output, usage.cached)
        guess = sum(count * price for count, price in zip(counts, ASSUMED_PRICE, strict=True))
        self._turn += guess if usage.cost is None else usage.cost
        self._spending.add(model, usage)
        self._conversation.state.usage += usage

    def begin_turn(self) -> None:
        self._turn, self._guessed = 0, False

    def check(self, cap: float) -> None:
        cap = cap if self.cap is None else self.cap
        if 0 < cap <= self.counted:
            verb = "may have reached" if self._guessed else "has reached"
            raise CapReached(
                f"Paused: this run {verb} its cost cap of ${cap:,.2f}.", fix=Fix.CONTINUE
            )
