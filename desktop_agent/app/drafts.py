"""A message that goes back into the message box, and the data that waits there with it."""

from desktop_agent.core.conversation import Conversation


def give_back(conversation: Conversation, text: str, data: str = "") -> None:
    """Put it above whatever has been typed since."""
    if data:
        conversation.set("enclosed", conversation.state.get("enclosed", {}) | {text: data})
    conversation.set("draft", f"{text}\n\n{conversation.state.get('draft', '')}".strip())


def take_data(conversation: Conversation, text: str) -> str:
    """The data of the returned messages that this one repeats."""
    enclosed: dict[str, str] = conversation.state.get("enclosed", {})
    conversation.set("enclosed", {said: d for said, d in enclosed.items() if said not in text})
    return "\n\n".join(data for said, data in enclosed.items() if said in text)
