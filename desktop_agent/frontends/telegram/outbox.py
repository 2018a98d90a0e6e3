"""Sends to one user: in order, within Telegram's rate limit, with buttons that work once."""

import asyncio
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from aiogram.methods import (
    DeleteMessage,
    EditMessageReplyMarkup,
    SendDocument,
    SendMessage,
    SendMessageDraft,
    TelegramMethod,
)
from aiogram.types import (
    BufferedInputFile,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    MessageEntity,
)

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline, units, well_formed
from desktop_agent.frontends.telegram.client import BotClient
from desktop_agent.frontends.telegram.formatting import Formatted, Style, formatted
from desktop_agent.frontends.telegram.splitting import fitting_tail, split_text

T = TypeVar("T")
Press = Callable[[], Awaitable[None]]

PACE = 1.0  # seconds between messages to one chat, which is what Telegram asks
MOST_PIECES = 12  # a longer text goes as a file

_DOTTED = re.compile(r"(?<!\S)\S+[.:]\S+")  # which every address is


@dataclass(eq=False)
class Buttons:
    """The buttons under one message. Pressing one disables them all."""

    choices: Sequence[tuple[str, Press]]
    key: str = field(default_factory=secrets.token_urlsafe)
    message: int = 0  # that carries them, once it is sent


class Outbox:
    """The queue of messages to one user.

    `post` and `withdraw` return at once. The coroutines that send are for posted jobs.
    """

    def __init__(self, client: BotClient, user: int, failed: Callable[[Exception], None]) -> None:
        self._client = client
        self._user = user
        self._failed = failed
        self._live: dict[str, Buttons] = {}
        self._jobs = asyncio.Queue[Callable[[], Awaitable[object]]]()
        self._next = 0.0
        self._drafting = False  # a draft waits in the queue

    async def run(self) -> None:
        while True:
            job = await self._jobs.get()
            try:
                await job()
            except Exception as error:  # one message's failure must not hold up the rest
                self._failed(error)

    def post(self, job: Callable[[], Awaitable[object]]) -> None:
        self._jobs.put_nowait(job)

    def say(self, text: str, buttons: Buttons | None = None, *, code: bool = False) -> None:
        self.post(lambda: self.send(text, buttons, code=code))

    def reply(self, markdown: str) -> None:
        async def send() -> None:
            await self._send(await asyncio.to_thread(formatted, markdown), markdown)

        self.post(send)

    def draft(self, text: Callable[[], str]) -> None:
        """Show a reply that is being written, as it is when its turn comes. A message ends that."""

        async def show() -> None:
            await asyncio.sleep(self._next - time.monotonic())
            self._drafting = False
            shown = fitting_tail((await asyncio.to_thread(formatted, text())).text)
            if not shown.strip():
                return
            # A draft has no switch for link previews, but code is never a link.
            code = [
                MessageEntity(type="code", offset=units(shown[: m.start()]), length=units(m[0]))
                for m in _DOTTED.finditer(shown)
            ]
            draft = SendMessageDraft(chat_id=self._user, draft_id=1, text=shown, entities=code)
            with suppress(Problem):  # the reply itself follows in any case
                await self._paced(draft, retry=False)

        if not self._drafting:
            self._drafting = True
            self.post(show)

    def buttons(self, *choices: tuple[str, Press]) -> Buttons:
        buttons = Buttons(choices)
        self._live[buttons.key] = buttons
        return buttons

    def is_live(self, buttons: Buttons) -> bool:
        return buttons.key in self._live

    def take(self, data: str) -> tuple[str, Press] | None:
        """The label and action of a pressed button, if it still works."""
        key, _, number = data.partition(" ")
        if not (buttons := self._live.get(key)):
            return None
        if choice := {str(n): c for n, c in enumerate(buttons.choices)}.get(number):
            self.withdraw(buttons)
        return choice

    def withdraw(self, buttons: Buttons) -> None:
        async def remove() -> None:
            if buttons.message:
                edit = EditMessageReplyMarkup(chat_id=self._user, message_id=buttons.message)
                await self._client.call(edit)

        if self._live.pop(buttons.key, None):
            self.post(remove)

    def delete(self, buttons: Buttons) -> None:
        """Withdraw the buttons, and delete their message."""

        async def remove() -> None:
            if buttons.message:
                await self._client.call(
                    DeleteMessage(chat_id=self._user, message_id=buttons.message)
                )

        self._live.pop(buttons.key, None)
        self.post(remove)

    async def send(self, text: str, buttons: Buttons | None = None, *, code: bool = False) -> None:
        """Send plain text, in which nothing is markup. With `code`, not even a link."""
        text = well_formed(text)
        await self._send(Formatted(text, [Style("pre", 0, len(text))] * code), text, buttons)

    async def _send(self, whole: Formatted, source: str, buttons: Buttons | None = None) -> None:
        cut, end = list(islice(split_text(whole.text), MOST_PIECES + 1)), 0
        if len(cut) > MOST_PIECES:
            await self._document("message.txt", well_formed(source).encode())
            whole = Formatted("That was too long for messages, so all of it is in the file above.")
            cut = [whole.text]
        for number, piece in enumerate(cut, 1):
            offered = buttons if buttons and number == len(cut) and self.is_live(buttons) else None
            start = whole.text.index(piece, end)
            end = start + len(piece)
            sent = await self._paced(
                SendMessage(
                    chat_id=self._user,
                    text=piece,
                    entities=whole.entities(start, end) or None,
                    link_preview_options=LinkPreviewOptions(is_disabled=True),
                    reply_markup=_keyboard(offered) if offered else None,
                )
            )
            if offered:
                offered.message = sent.message_id

    async def send_file(self, path: Path) -> None:
        await self._document(path.name, await asyncio.to_thread(path.read_bytes))

    async def _document(self, name: str, data: bytes) -> None:
        await self._paced(SendDocument(chat_id=self._user, document=BufferedInputFile(data, name)))

    async def _paced(self, method: TelegramMethod[T], *, retry: bool = True) -> T:
        await asyncio.sleep(self._next - time.monotonic())
        try:
            return await self._client.call(method, retry=retry)
        finally:
            self._next = time.monotonic() + PACE


def _keyboard(buttons: Buttons) -> InlineKeyboardMarkup:
    rows = [
        [InlineKeyboardButton(text=headline(label) or "…", callback_data=f"{buttons.key} {number}")]
        for number, (label, _) in enumerate(buttons.choices)
    ]
    return InlineKeyboardMarkup(inline_keyboard=rows)
