"""Hands each update to the person who sent it. Anyone else gets no answer of any kind."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path

from aiogram.methods import AnswerCallbackQuery, GetMe, SetMyCommands
from aiogram.types import BotCommand, CallbackQuery, Message

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline, visible
from desktop_agent.frontends.telegram.client import Line
from desktop_agent.frontends.telegram.pairing import Pairing
from desktop_agent.frontends.telegram.user import COMMANDS, WELCOME, Person, Setting


async def serve(
    app: App, workspace: Path, model: str, address: str, token: str, say: Callable[[str], None]
) -> None:
    """Until cancelled."""
    line = Line(address, token, say)
    try:
        me = await line.call(GetMe(), patient=False)
        pairing = Pairing(app.services.home / f"telegram-{me.id}.json", say)
        menu = [BotCommand(command=name, description=about) for name, about in COMMANDS.items()]
        await line.call(SetMyCommands(commands=menu))
        say(f"@{me.username} is working in {workspace}. Ctrl+C stops.")
        pairing.offer()
        await _Switchboard(Setting(app, line, pairing, workspace, model)).run()
    finally:
        await line.close()


class _Switchboard:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._people: dict[int, Person] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        try:
            async for update in self._setting.line.updates():
                if update.message:
                    self._message(update.message)
                elif update.callback_query:
                    self._pressed(update.callback_query)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for person in self._people.values():
                await person.leave()

    def _message(self, message: Message) -> None:
        user, pairing = message.from_user, self._setting.pairing
        if not user or user.is_bot or message.chat.type != "private":
            return
        if user.id not in pairing.conversations:
            if pairing.admit(user.id, visible(headline(user.full_name)), message.text or ""):
                self._person(user.id).outbox.say(WELCOME)
        elif message.text == "/stop":  # it does not wait its turn
            self._person(user.id).stop()
        else:
            self._person(user.id).inbox.put_nowait(message)

    def _pressed(self, query: CallbackQuery) -> None:
        if query.from_user.id not in self._setting.pairing.conversations:
            return
        person = self._person(query.from_user.id)
        label, press = person.outbox.take(query.data or "") or ("That no longer works.", None)
        self._start(self._acknowledge(query, headline(label)))
        if press:
            self._start(person.attempt(press))

    async def _acknowledge(self, query: CallbackQuery, text: str) -> None:
        with suppress(Problem):  # an old press can no longer be answered
            await self._setting.line.call(
                AnswerCallbackQuery(callback_query_id=query.id, text=text)
            )

    def _person(self, user: int) -> Person:
        if user not in self._people:
            person = self._people[user] = Person(user, self._setting)
            self._start(person.read())
            self._start(person.outbox.run())
        return self._people[user]

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
