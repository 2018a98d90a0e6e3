"""The undocumented calls that these tests need. Results use the names that the release stored."""

import json
from dataclasses import asdict

from desktop_agent.core.state import FIELDS


def plain(value):
    return json.loads(json.dumps(value, default=asdict))


async def listed(app):
    return await app.services.history.conversations()


async def found(app, text):
    """The conversations that a search finds."""
    return {each.conversation for each in await app.services.history.search(text)}


async def all_messages(app, id):
    """Those of every branch, oldest first."""
    return plain(await app.services.history.messages(id))


async def state(app, id):
    """As an open conversation holds it; a sub-agent's as it is read to go on."""
    stored = await app.services.history.state(id)
    state = stored if stored.owner else (await app.open_chat(id)).state
    return plain({field.key: getattr(state, name) for name, field in FIELDS.items()})


def messages(chat):
    return chat.conversation.messages


def tasks(chat):
    return [(task.title, task.state, task.after) for task in chat.conversation.tasks]


def memory(chat):
    return [(entry.name, entry.pinned) for entry in chat.memory.entries]


async def undo(chat, message, conflicts="ask"):
    """A card's Undo button, which is Redo once it is undone."""
    redo = chat.conversation.message(message).card.undone
    return await chat.timeline.undo_card(message, conflicts, redo=redo)


async def branch_ends(chat):
    return await chat.timeline.branches()


async def switch_branch(chat, message):
    await chat.timeline.switch(message)


def settings(app):
    return plain(app.settings.now)


async def notes(app):
    return [note.text for note in await app.services.history.notes()]


async def spending(app):
    return plain(await app.services.spending.months())


async def extensions(app):
    await app.services.extensions.refresh()
    return {(each.kind, each.name): each.state for each in app.services.extensions.listed()}
