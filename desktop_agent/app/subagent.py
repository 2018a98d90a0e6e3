"""An agent that works for another, in a conversation of its own."""

from typing import Any

from desktop_agent.app.agents.runner import Engine
from desktop_agent.core.conversation import Conversation, branch_to
from desktop_agent.core.events import Event, MessageChanged, Output, Retrying, StateChanged
from desktop_agent.core.messages import CHANGES_ON_CARD, Card, Message, marked, new_id
from desktop_agent.core.text import headline


async def conversation_below(parent: Engine, id: str, state: dict[str, Any]) -> Conversation:
    """The stored one, if it belongs here, or else a new one."""
    root, history = parent.team.conversation, parent.team.services.history
    stored = await history.state(id) if id else {}
    if stored.get("owner") != root.id:
        id, stored = new_id(), {}
    messages = branch_to(await history.messages(id), stored.get("head")) if stored else []
    shared = {name: parent.conversation.state.get(name, []) for name in ("folders", "addresses")}
    return Conversation(id, history, stored | state | shared | {"owner": root.id}, messages)


async def brief(engine: Engine, text: str) -> None:
    """Give an agent a message; at first, with its pinned files that its parent may read."""
    team, data = engine.team, []
    first = engine.conversation.state.get("agent") and not engine.conversation.messages
    for name in engine.profile.pinned if first else ():
        path = await engine.kit.resolve(name)
        if path.is_file() and not (engine.kit.caution(path) or team.memory.covers(path)):
            data.append(
                marked("file", (await team.services.library.read(path)).for_model, name=name)
            )
    engine.conversation.add(Message("user", text, data="\n\n".join(data)))


def report_to(engine: Engine, card: str) -> None:
    """Show an agent's steps and file changes on the card of the call that it serves.

    Undoing that card then undoes all that the agent did.
    """
    assert engine.parent
    above, title = engine.parent.conversation, headline(engine.conversation.state["title"], 30)
    counted: dict[str, int] = {}  # changes, by message

    def heard(event: Event) -> None:
        if isinstance(event, Retrying) or event == StateChanged("notes"):
            above.emit(event)
        if not (isinstance(event, MessageChanged) and (step := event.message.card)):
            return
        id = event.message.id
        if event.message.state == "running" and id not in counted:
            counted[id] = 0
            above.grow(Output(card, f"{title}: {headline(step.command or step.title, 100)}\n"))
        whole, known = above.message(card).card or Card(), counted.get(id, 0)
        new = [checkpoint for checkpoint in step.checkpoints if checkpoint not in whole.checkpoints]
        if new or step.changed > known:
            counted[id] = step.changed
            above.change_card(
                card,
                checkpoints=(*whole.checkpoints, *new),
                changes=(*whole.changes, *step.changes[known:])[:CHANGES_ON_CARD],
                changed=whole.changed + step.changed - known,
            )

    engine.team.meter.follow(engine.conversation)
    engine.conversation.subscribe(heard)
