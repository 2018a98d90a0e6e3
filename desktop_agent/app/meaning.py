"""Offering search by meaning, and the chat command for it."""

from desktop_agent.app.chat import Chat, CommandContext
from desktop_agent.core.commands import command
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Working
from desktop_agent.memory.meaning.model import MEGABYTES

WORTH_OFFERING = 10_000  # tokens that are searched


def offer(chat: Chat) -> str:
    """The offer, the first time that memory is large enough to gain from it; or else nothing."""
    settings = chat.services.settings
    searched = sum(entry.tokens for entry in chat.memory.entries if entry.mode == "searched")
    if settings.now.search_by_meaning or settings.now.meaning_offered or searched < WORTH_OFFERING:
        return ""
    settings.change(meaning_offered=True)
    return (
        "Search by meaning too? It finds passages that use other words or another language, with"
        f" a model of {MEGABYTES} MB that is downloaded once and runs on this computer."
    )


def turn_on(chat: Chat) -> None:
    chat.services.settings.change(search_by_meaning=True, meaning_offered=True)
    chat.services.library.meaning.switch(True)


@command
async def meaning(context: CommandContext, choice: str) -> str:
    """Search memory by meaning too: on, off, or wait until it is indexed."""
    chat, search = context.chat, context.chat.services.library.meaning
    match choice.lower():
        case "on":
            turn_on(chat)
            return "Search by meaning is on. Until memory is indexed, words are still searched."
        case "off":
            chat.services.settings.change(search_by_meaning=False, meaning_offered=True)
        case "wait":
            turn_on(chat)
            await _wait(chat)
        case "":
            pass
        case _:
            raise Problem("Choose on, off or wait, as in /meaning on.")
    return search.status or f"Search by meaning is {'on' if search.on else 'off'}."


async def _wait(chat: Chat) -> None:
    search = chat.services.library.meaning

    def report() -> None:
        chat.conversation.emit(Working(search.progress))

    await chat.memory.refresh()
    search.listeners.append(report)
    try:
        await search.wait()
    finally:
        search.listeners.remove(report)
        chat.conversation.emit(Working(None))
    if search.error:
        raise Problem(search.status)
