"""A conversation's memory, kept the same as its stored state."""

from desktop_agent.app.services import Services
from desktop_agent.core.actions import Question
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.events import StateChanged
from desktop_agent.core.gate import Gate
from desktop_agent.memory.files import Memory


def stored_memory(conversation: Conversation, services: Services, gate: Gate) -> Memory:
    """The memory that the conversation's state describes. Its changes are stored there."""
    state, settings = conversation.state, services.settings

    def changed() -> None:
        if (entries := tuple(memory.state())) != state.memory:
            state.memory = entries
        else:  # only what is shown of it, such as progress
            conversation.emit(StateChanged("memory"))

    memory = Memory(
        services.library,
        state.memory,
        changed,
        lambda: settings.now.memory_limit,
        lambda: settings.now.line_numbers,
        lambda text: gate.ask(Question(text, secret=True)),
    )
    return memory
