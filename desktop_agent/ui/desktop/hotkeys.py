"""Global shortcuts, which work in every program. There are none by default."""

import asyncio
from collections.abc import Awaitable, Callable

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Desktop, KeyCallback
from desktop_agent.ui.desktop.key_combination import parse_keys
from desktop_agent.ui.session import Session

PURPOSES = {"ask": "Quick ask", "talk": "Talk"}


class Hotkeys:
    def __init__(
        self, session: Session, desktop: Callable[[], Awaitable[Desktop]], pressed: KeyCallback
    ) -> None:
        self._desktop = desktop
        self._session = session
        self._pressed = pressed
        self._chosen: dict[str, str] = {}
        self._listening: asyncio.Task[None] | None = None
        session.follow(self._refresh, "settings")
        self._refresh()

    def _refresh(self) -> None:
        settings = self._session.app.settings.now
        texts = {"ask": settings.quick_ask_keys.strip(), "talk": settings.talk_keys.strip()}
        if (chosen := {name: text for name, text in texts.items() if text}) != self._chosen:
            self._chosen = chosen
            self._listening = self._session.start(self._listen(self._listening))

    async def _listen(self, before: asyncio.Task[None] | None) -> None:
        if before:
            before.cancel()
            await asyncio.wait([before])
        if not self._chosen:
            return
        wanted = {name: parse_keys(text, PURPOSES[name]) for name, text in self._chosen.items()}
        if len({keys.trigger for keys in wanted.values()}) < len(wanted):
            raise Problem("Quick ask and Talk cannot have the same keys.")
        await (await self._desktop()).listen(wanted, self._pressed)
