"""Runs the bot: passes each update to the paired user who sent it, and ignores strangers."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path

from aiogram.methods import AnswerCallbackQuery, GetMe, SetMyCommands
from aiogram.types import BotCommand, CallbackQuery, Message

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Event, StateChanged
from desktop_agent.core.text import headline, visible
from desktop_agent.frontends.telegram.client import BotClient
from desktop_agent.frontends.telegram.pairing import Pairing
from desktop_agent.frontends.telegram.user import COMMANDS, WELCOME, BotContext, PairedUser

LONGEST_MENU = 100  # commands


async def serve(
    app: App, workspace: Path, model: str, address: str, token: str, say: Callable[[str], None]
) -> None:
    """Run the bot until cancelled."""
    # What a search finds would go to Telegram, and to whichever account is paired.
    app.settings.override(search_history=False)
    client = BotClient(address, token, say)
    try:
        me = await client.call(GetMe(), retry=False)
        pairing = Pairing(app.home / f"telegram-{me.id}.json", say)
        await client.call(SetMyCommands(commands=_menu(app)))
        say(f"@{me.username} is working in {workspace}. Ctrl+C stops.")
        pairing.offer()
        await _Dispatcher(BotContext(app, client, pairing, workspace, model)).run()
    finally:
        await client.close()


def _menu(app: App) -> list[BotCommand]:
    """The bot's commands and the saved prompts. Anyone can see it, so it has none of their text."""
    names = (name.replace("-", "_") for name in app.prompts.all())
    saved = {name: "A saved prompt" for name in names if re.fullmatch(r"[a-z0-9_]{1,32}", name)}
    listed = [*COMMANDS.items(), *(each for each in saved.items() if each[0] not in COMMANDS)]
    return [BotCommand(command=name, description=about) for name, about in listed[:LONGEST_MENU]]


class _Dispatcher:
    """Routes messages and button presses to paired users."""

    def __init__(self, bot: BotContext) -> None:
        self._bot = bot
        self._users: dict[int, PairedUser] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        unsubscribe = self._bot.app.subscribe(self._on_event)
        self._bot.app.scheduler.start()
        try:
            async for update in self._bot.client.updates():
                if update.message:
                    self._message(update.message)
                elif update.callback_query:
                    self._pressed(update.callback_query)
        finally:
            unsubscribe()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for paired in self._users.values():
                await paired.leave()

    def _on_event(self, event: Event) -> None:
        if event == StateChanged("schedules"):
            self._start(self._announce())

    async def _announce(self) -> None:
        """Tell every paired user what has come into the inbox."""
        for paired in self._users.values():
            paired.runs.withdraw_stale()
        if not self._bot.pairing.conversations:
            return
        with suppress(Problem):  # the scheduler reports a store that fails
            for run in await self._bot.app.scheduler.take_news("telegram"):
                for paired in map(self._paired, self._bot.pairing.conversations):
                    if not paired.is_in(run.conversation):
                        paired.runs.announce(run)

    def _message(self, message: Message) -> None:
        user, pairing = message.from_user, self._bot.pairing
        if not user or user.is_bot or message.chat.type != "private":
            return
        if user.id not in pairing.conversations:
            if pairing.admit(user.id, visible(headline(user.full_name)), message.text or ""):
                self._paired(user.id).outbox.say(WELCOME)
                self._start(self._announce())
        elif message.text == "/stop":  # it does not wait its turn
            self._paired(user.id).stop()
        else:
            self._paired(user.id).inbox.put_nowait(message)

    def _pressed(self, query: CallbackQuery) -> None:
        if query.from_user.id not in self._bot.pairing.conversations:
            return
        paired = self._paired(query.from_user.id)
        label, press = paired.outbox.take(query.data or "") or ("That no longer works.", None)
        self._start(self._acknowledge(query, headline(label)))
        if press:
            self._start(paired.attempt(press))

    async def _acknowledge(self, query: CallbackQuery, text: str) -> None:
        with suppress(Problem):  # an old press can no longer be answered
            await self._bot.client.call(AnswerCallbackQuery(callback_query_id=query.id, text=text))

    def _paired(self, user: int) -> PairedUser:
        if user not in self._users:
            paired = self._users[user] = PairedUser(user, self._bot)
            self._start(paired.read())
            self._start(paired.outbox.run())
        return self._users[user]

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
