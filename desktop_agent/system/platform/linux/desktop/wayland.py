"""The `Desktop` of Wayland. It tells no app about other windows, and all else goes by portal."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import (
    BY_COMMAND,
    Desktop,
    KeyCallback,
    KeyCombination,
    Program,
    Shortcut,
)
from desktop_agent.system.platform.linux.desktop import dbus
from desktop_agent.system.platform.linux.desktop.portal import Portal, Refused, open_portal

_BY_PASTING = "Take one with the Print key, and paste it into the message box."
_KEYBOARD = 1  # among the devices of RemoteDesktop
_UNTIL_REVOKED = 2
# The kernel's codes for keys that lie alike in every layout, as V does not.
_CONTROL, _SHIFT, _INSERT, _F19 = 29, 42, 110, 189
_KEYS = {
    Shortcut.COPY: (_CONTROL, _INSERT),
    Shortcut.PASTE: (_SHIFT, _INSERT),
    Shortcut.UNUSED: (_F19,),
}


class Wayland(Desktop):
    has_primary_selection = True
    takes_screenshots = True
    clipboard_needs_focus = True

    def __init__(self, folder: Path) -> None:
        self._token_file = folder / "keyboard-token"  # with it, the desktop need not ask again
        self._keyboard: tuple[Portal, str] | None = None
        self._remembered = False
        self._connection = AsyncExitStack()

    async def listen(self, wanted: Mapping[str, KeyCombination], pressed: KeyCallback) -> None:
        """The desktop asks first, and may assign other keys."""
        shortcuts = [
            (name, {"description": ("s", keys.purpose), "preferred_trigger": ("s", keys.trigger)})
            for name, keys in wanted.items()
        ]
        try:
            async with (
                open_portal("GlobalShortcuts") as portal,
                dbus.signals(portal.router, portal.interface) as heard,
            ):
                session = await portal.new_session()
                await portal.request("BindShortcuts", "oa(sa{sv})s", session, shortcuts, "")
                while signal := await heard.get():
                    change = dbus.name_of(signal)
                    if signal.body[0] == session and change in ("Activated", "Deactivated"):
                        pressed(signal.body[1], change == "Activated")
        except Refused:
            raise Problem(f"The desktop did not grant the global keys. {BY_COMMAND}") from None
        except dbus.ABSENT:
            raise Problem(f"This desktop lets no app set global keys. {BY_COMMAND}") from None

    async def front(self) -> Program:
        return Program(pastes_primary=True)  # it may be a terminal

    @asynccontextmanager
    async def keyboard(self) -> AsyncIterator[None]:
        """The leave is given back at once, unless the desktop would then ask every time."""
        if not self._keyboard:
            await self._connect_keyboard()
        try:
            yield
        finally:
            if self._remembered:
                await self.close()

    async def press(self, shortcut: Shortcut, program: Program) -> None:
        assert self._keyboard, "it is called within `keyboard`"
        (portal, session), keys = self._keyboard, _KEYS[shortcut]
        try:
            for state, order in ((1, keys), (0, keys[::-1])):
                for key in order:
                    await portal.call("NotifyKeyboardKeycode", "oa{sv}iu", session, {}, key, state)
        except dbus.ABSENT:
            await self.close()
            raise Problem("The desktop has stopped the app from typing.") from None

    async def screenshot(self, *, choose: bool) -> bytes | None:
        try:
            async with open_portal("Screenshot") as portal:
                made = await portal.request("Screenshot", "s", "", interactive=("b", choose))
                path = Path(unquote(urlsplit(made["uri"]).path, errors="surrogateescape"))
        except Refused as refusal:
            if refusal.by_person and choose:
                return None
            raise Problem(f"The desktop gave no screenshot. {_BY_PASTING}") from None
        except dbus.ABSENT:
            raise Problem(f"This desktop lets no app take a screenshot. {_BY_PASTING}") from None
        return await asyncio.to_thread(_take_file, path)

    async def close(self) -> None:
        self._keyboard, self._remembered = None, False
        with suppress(*dbus.ABSENT):
            await self._connection.aclose()

    async def _connect_keyboard(self) -> None:
        try:
            async with AsyncExitStack() as connection:
                portal = await connection.enter_async_context(open_portal("RemoteDesktop"))
                self._keyboard = portal, await self._start_keyboard(portal)
                self._connection = connection.pop_all()
        except Refused:
            raise Problem("The desktop did not let the app type into other programs.") from None
        except dbus.ABSENT:
            raise Problem("This desktop lets no app type into another.") from None

    async def _start_keyboard(self, portal: Portal) -> str:
        options: dict[str, tuple[str, object]] = {"persist_mode": ("u", _UNTIL_REVOKED)}
        with suppress(OSError):
            options["restore_token"] = ("s", await asyncio.to_thread(self._token_file.read_text))
            await asyncio.to_thread(self._token_file.unlink)  # it is good for one use
        session = await portal.new_session()
        await portal.request("SelectDevices", "o", session, types=("u", _KEYBOARD), **options)
        granted = await portal.request("Start", "os", session, "")
        if not granted.get("devices", 0) & _KEYBOARD:
            raise Refused(by_person=True)
        if token := granted.get("restore_token"):
            with suppress(OSError):
                await asyncio.to_thread(self._token_file.write_text, token)
                self._remembered = True
        return session


def _take_file(path: Path) -> bytes:
    """The portal leaves its picture among the person's own, though it was made only for us."""
    data = path.read_bytes()
    with suppress(OSError):
        path.unlink()
    return data
