"""The Bot API client. Its URLs hold the token, so every error is reworded before it leaves."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from aiogram import Bot, exceptions
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.methods import GetFile, GetUpdates, TelegramMethod
from aiogram.types import Update
from aiogram.utils.token import TokenValidationError
from aiohttp import ClientError

from desktop_agent.core.errors import Problem

T = TypeVar("T")

LARGEST_FILE = 20 * 2**20  # bytes that the Bot API hands to a bot
POLL = 25  # seconds that Telegram holds a request for updates
FIRST_WAIT, LONGEST_WAIT = 1.0, 30.0  # seconds between tries while it cannot be reached

_TRANSIENT = (
    exceptions.TelegramNetworkError,
    exceptions.TelegramServerError,
    exceptions.ClientDecodeError,
)


class BadToken(Problem):
    """The bot token is malformed, or Telegram rejects it."""


class BotClient:
    """Calls the Bot API, with retries."""

    def __init__(self, address: str, token: str, say: Callable[[str], None]) -> None:
        self._say = say
        try:
            self._bot = Bot(token, AiohttpSession(api=TelegramAPIServer.from_base(address)))
        except TokenValidationError:
            raise BadToken("That is not a bot token: one looks like 123456:ABC-DEF.") from None

    async def call(self, method: TelegramMethod[T], *, retry: bool = True) -> T:
        """Call a method, waiting out flood limits and, with `retry`, network failures."""
        wait = FIRST_WAIT
        while True:
            try:
                return await self._bot(method)
            except exceptions.TelegramRetryAfter as error:
                await asyncio.sleep(error.retry_after)
            except exceptions.TelegramEntityTooLarge:
                raise Problem("That file is too large for Telegram.") from None
            except _TRANSIENT:
                if not retry:
                    raise Problem("Telegram cannot be reached.") from None
                if wait == FIRST_WAIT:
                    self._say("Telegram cannot be reached. Trying again…")
                await asyncio.sleep(wait)
                wait = min(2 * wait, LONGEST_WAIT)
            except exceptions.TelegramUnauthorizedError:
                raise BadToken("Telegram does not accept that bot token.") from None
            except exceptions.TelegramConflictError:
                raise Problem("Another program or a webhook is using this bot.") from None
            except exceptions.TelegramAPIError as error:
                cause = str(error.message).replace(self._bot.token, "…").rstrip(".")
                raise Problem(f"Telegram refused: {cause}.") from None

    async def updates(self) -> AsyncIterator[Update]:
        offset, kinds = None, ["message", "callback_query"]
        while True:
            asked = GetUpdates(offset=offset, timeout=POLL, allowed_updates=kinds)
            for update in await self.call(asked):
                offset = update.update_id + 1
                yield update

    async def download(self, file: str, size: int | None) -> AsyncIterator[bytes]:
        if size and size > LARGEST_FILE:
            raise Problem(f"Telegram gives a bot files of up to {LARGEST_FILE // 2**20} MB.")
        session, found = self._bot.session, await self.call(GetFile(file_id=file))
        address = session.api.file_url(self._bot.token, found.file_path or "")
        try:
            async for chunk in session.stream_content(address, timeout=300):
                yield chunk
        except (ClientError, TimeoutError):
            raise Problem("The file could not be fetched from Telegram. Send it again.") from None

    async def close(self) -> None:
        await self._bot.session.close()
