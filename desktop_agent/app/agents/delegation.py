"""How an agent sets another to work: its conversation, its briefing and its progress."""

from typing import Any

from desktop_agent.app.agents.runner import AgentRunner
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.events import Event, MessageChanged, Output, Retrying, StateChanged
from desktop_agent.core.messages import CHANGES_ON_CARD, Card, Message, marked, new_id
from desktop_agent.core.state import ConversationState
from desktop_agent.core.text import headline


async def subagent_conversation(parent: AgentRunner, id: str, **fields: Any) -> Conversation:
    """The stored conversation with this id, if it belongs here, or else a new one."""
    root, history = parent.context.conversation, parent.context.services.history
    fields |= parent.conversation.state.select(lambda field: field.inherited)
    stored = await history.conversation(id) if id else None
    if stored and stored.state.owner == root.id:
        stored.update(fields)
        return stored
    return Conversation(new_id(), history, ConversationState(owner=root.id, **fields))


async def brief(runner: AgentRunner, text: str) -> None:
    """Give an agent a message; at first, with its pinned files that its parent may read."""
    context, data = runner.context, []
    first = runner.conversation.state.agent and not runner.conversation.messages
    for name in runner.profile.pinned if first else ():
        path = await runner.tool_context.resolve(name)
        if path.is_file() and not (
            runner.tool_context.caution(path) or context.memory.covers(path)
        ):
            data.append(
                marked("file", (await context.services.library.read(path)).for_model, name=name)
            )
    runner.conversation.add(Message("user", text, data="\n\n".join(data)))


def report_to(runner: AgentRunner, card: str) -> None:
    """Show an agent's steps and file changes on the card of the call that it serves.

    Undoing that card then undoes all that the agent did.
    """
    assert runner.parent
    above, title = runner.parent.conversation, headline(runner.conversation.state.title, 30)
    counted: dict[str, int] = {}  # changes, by message

    def on_event(event: Event) -> None:
        if isinstance(event, Retrying) or event == StateChanged("notes"):
            above.emit(event)
        if not (isinstance(event, MessageChanged) and (step := event.message.card)):
            return
        id = event.message.id
        if event.message.state == "running" and id not in counted:
            counted[id] = 0
            above.append(Output(card, f"{title}: {headline(step.command or step.title, 100)}\n"))
        whole, known = above.message(card).card or Card(), counted.get(id, 0)
        new = [each for each in step.checkpoints if each not in whole.checkpoints]
        if new or step.changed > known:
            counted[id] = step.changed
            above.change_card(
                card,
                checkpoints=(*whole.checkpoints, *new),
                changes=(*whole.changes, *step.changes[known:])[:CHANGES_ON_CARD],
                changed=whole.changed + step.changed - known,
            )

    runner.context.meter.follow(runner.conversation)
    runner.conversation.subscribe(on_event)
