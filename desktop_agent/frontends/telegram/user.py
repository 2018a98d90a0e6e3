"""Handles what one paired user sends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aiogram.types import Message, Voice

from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.core.commands import find_command
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.messages import marked
from desktop_agent.frontends import uploads
from desktop_agent.frontends.telegram.client import BotClient
from desktop_agent.frontends.telegram.inbox import RunInbox
from desktop_agent.frontends.telegram.outbox import Outbox
from desktop_agent.frontends.telegram.pairing import Pairing
from desktop_agent.frontends.telegram.renderer import Renderer

log = logging.getLogger(__name__)

COMMANDS = {
    "new": "Start a new conversation",
    "stop": "Stop the reply",
    "undo": "Take back the last request's changes",
    "redo": "Bring back what was last undone",
    "inbox": "List what scheduled runs have left for you",
    "help": "List the chat commands",
    "unpair": "Withdraw this account's access",
}
WELCOME = "You are paired. Send a message, a file, a photo or a voice note.\n\n" + "\n".join(
    f"/{name}: {about}" for name, about in COMMANDS.items()
)


@dataclass(frozen=True, slots=True)
class BotContext:
    """What all users of one bot share."""

    app: App
    client: BotClient
    pairing: Pairing
    workspace: Path
    model: str


class PairedUser:
    """A paired account, with its inbox, outbox and conversation."""

    def __init__(self, user: int, bot: BotContext) -> None:
        self.outbox = Outbox(bot.client, user, self._report_unsent)
        self.inbox = asyncio.Queue[Message]()
        self._user = user
        self._bot = bot
        self._renderer: Renderer | None = None
        self._hide: Callable[[], None] = lambda: None
        self.runs = RunInbox(bot.app.scheduler, self.outbox, self._go_to)

    def is_in(self, conversation: str) -> bool:
        return bool(self._renderer and self._renderer.chat.id == conversation)

    async def read(self) -> None:
        """Handle messages in order, so that a file is in memory before the question on it."""
        while True:
            message = await self.inbox.get()
            await self.attempt(partial(self._read, message))

    async def attempt(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exception as error:
            problem = as_problem(error)
            log.warning("%s", problem, exc_info=None if problem is error else error)
            self.outbox.say(str(problem))

    def stop(self) -> None:
        if not (self._renderer and self._renderer.chat.busy):
            self.outbox.say("Nothing is running.")
        if self._renderer:
            self._renderer.chat.stop()

    async def leave(self) -> None:
        """End whatever goes on in the conversation. It stays in the history."""
        renderer, self._renderer = self._renderer, None
        if renderer:
            renderer.close()
            self._hide()
            if self._bot.app.scheduler.is_running(renderer.chat):  # it goes on, or is parked
                renderer.detach()
                return
            await renderer.chat.close()
            await self._bot.app.release(renderer.chat)

    async def _read(self, message: Message) -> None:
        if self._user not in self._bot.pairing.conversations:  # it waited behind /unpair
            return
        match "" if message.forward_origin else message.text:
            case "/start":
                self.outbox.say(WELCOME)
            case "/new":
                await self.leave()
                self._bot.pairing.assign(self._user, "")
                self.outbox.say("This is a new conversation.")
            case "/inbox":
                self.runs.show_all()
            case "/unpair":
                self._bot.pairing.remove(self._user)
                await self.leave()
                self.outbox.say("This account is no longer paired.")
            case "/undo" | "/redo" as typed:
                await (await self._opened()).cards.revert_last(redo=typed == "/redo")
            case _:
                await self._converse((await self._opened()).chat, message)

    async def _converse(self, chat: Chat, message: Message) -> None:
        text = message.text or message.caption or ""
        if message.voice and not message.forward_origin:
            text = f"{await self._transcribe(chat, message.voice)}\n{text}".strip()
        elif not message.text:
            await self._remember(chat, message, quietly=bool(text))
        if not text:
            return
        if message.forward_origin:  # someone else's words are neither orders nor an answer
            chat.send("I am forwarding this message.", marked("forwarded", text), later=True)
        elif question := chat.question:
            chat.answer(question.id, text)
        else:
            chat.send(text)
            if chat.approval and chat.steering:
                self.outbox.say("Only the buttons approve, so the agent gets your message instead.")

    async def _transcribe(self, chat: Chat, voice: Voice) -> str:
        sound = self._bot.client.download(voice.file_id, voice.file_size)
        path = await uploads.keep(self._bot.app.uploads(chat.id), "voice.ogg", sound)
        try:
            words = (await self._bot.app.speech.transcribe(path)).strip()
        finally:
            await uploads.discard(path)
        if not words:
            raise Problem("No words could be heard in that voice note.")
        self.outbox.say(f"Heard: {words}")
        # A chat command can approve steps, which speech never does.
        return f"“{words}”" if find_command(chat.commands, words) else words

    async def _remember(self, chat: Chat, message: Message, *, quietly: bool) -> None:
        photo = message.photo[-1] if message.photo else None
        file = photo or message.document or message.audio or message.voice or message.video
        if not file:
            raise Problem("The agent takes text, files, photos and voice notes.")
        name = getattr(file, "file_name", None) or ("photo.jpg" if photo else "recording.ogg")
        waiting = chat.state.images
        content = self._bot.client.download(file.file_id, file.file_size)
        path = await uploads.remember(chat, self._bot.app.uploads(chat.id), name, content)
        if not quietly:
            picture = chat.state.images != waiting
            fate = "goes with your next message" if picture else "is in memory"
            self.outbox.say(f"{path.name} {fate}.")

    async def _go_to(self, conversation: str) -> None:
        """Go on in the conversation of a scheduled run."""
        chat = self._renderer and self._renderer.chat
        if chat and not (chat.idle or self._bot.app.scheduler.is_running(chat)):
            raise Problem(
                "This conversation is still at work. Let it end or /stop it, then /inbox."
            )
        await self.leave()
        await self._bot.app.open_chat(conversation)
        self._bot.pairing.assign(self._user, conversation)
        (await self._opened()).catch_up()

    async def _opened(self) -> Renderer:
        if not self._renderer:
            setting, chat = self._bot, None
            with suppress(Problem):  # there is none yet, or it was deleted in another front end
                chat = await setting.app.open_chat(setting.pairing.conversations[self._user])
            chat = chat or setting.app.new_chat(setting.workspace, setting.model)
            if not chat.state.schedule:
                chat.set_model(setting.model or chat.model)
            setting.pairing.assign(self._user, chat.id)
            self._renderer = Renderer(chat, self.outbox)
            self._hide = setting.app.scheduler.show(chat)
            if chat.state.schedule:
                self.outbox.say(
                    f"This is the scheduled run “{chat.state.title}”. To leave it: /new"
                )
            elif (root := chat.conversation.workspace.root) != setting.workspace:
                self.outbox.say(f"This goes on in {root}. To work in {setting.workspace}: /new")
        return self._renderer

    def _report_unsent(self, error: Exception) -> None:
        self._bot.app.report(Problem(f"A message was not delivered. {as_problem(error)}"))
