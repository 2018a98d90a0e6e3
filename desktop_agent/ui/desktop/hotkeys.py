"""Global shortcuts, which work in every program. There are none by default."""

import asyncio
import os
from importlib import import_module

from PySide6.QtWidgets import QApplication

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host
from desktop_agent.ui.desktop.key_combination import BY_COMMAND, KeyCallback, KeyCombination
from desktop_agent.ui.session import Session

PURPOSES = {"ask": "Quick ask", "talk": "Talk"}


class Hotkeys:
    def __init__(self, session: Session, pressed: KeyCallback) -> None:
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
        wanted = {
            name: KeyCombination.parse(text, PURPOSES[name]) for name, text in self._chosen.items()
        }
        if len({keys.trigger for keys in wanted.values()}) < len(wanted):
            raise Problem("Quick ask and Talk cannot have the same keys.")
        if host.is_freedesktop and os.environ.get("WAYLAND_DISPLAY"):
            from desktop_agent.ui.desktop import dbus

            await dbus.listen(wanted, self._pressed)
        elif QApplication.platformName() == "xcb":
            await asyncio.to_thread(import_module, "Xlib.display")
            from desktop_agent.ui.desktop import x11

            await x11.listen(wanted, self._pressed)
        else:
            raise Problem(f"The app cannot set global keys on this system. {BY_COMMAND}")
