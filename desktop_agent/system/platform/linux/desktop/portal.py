"""The desktop's portals, through which a Wayland app asks for what it may not do itself."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, HeaderFields
from jeepney.io.asyncio import DBusRouter, open_dbus_router

from desktop_agent.core.messages import new_id
from desktop_agent.system.platform.linux.desktop import dbus, desktop_entry

_PLACE = ("/org/freedesktop/portal/desktop", "org.freedesktop.portal.Desktop")
_REGISTRY = DBusAddress(*_PLACE, "org.freedesktop.host.portal.Registry")
_CANCELLED = 1


class Refused(Exception):
    """A portal did not grant a request."""

    def __init__(self, *, by_person: bool) -> None:
        self.by_person = by_person


class Portal:
    """One portal. Its sessions and open dialogs end with the connection."""

    def __init__(self, router: DBusRouter, name: str) -> None:
        self.router = router
        self.interface = f"org.freedesktop.portal.{name}"

    async def call(self, method: str, signature: str, *arguments: object) -> Any:
        address = DBusAddress(*_PLACE, self.interface)
        return await dbus.call(self.router, address, method, signature, *arguments)

    async def request(
        self, method: str, signature: str, *arguments: object, **options: tuple[str, object]
    ) -> dict[str, Any]:
        """Call a method that may ask the person, and return its results. Options come last."""
        options["handle_token"] = ("s", f"request{new_id()}")
        async with dbus.signals(self.router, "org.freedesktop.portal.Request") as heard:
            (handle,) = await self.call(method, f"{signature}a{{sv}}", *arguments, options)
            while (response := await heard.get()).header.fields[HeaderFields.path] != handle:
                pass
        code, results = response.body
        if code:
            raise Refused(by_person=code == _CANCELLED)
        return {name: value for name, (_, value) in results.items()}

    async def new_session(self, **options: tuple[str, object]) -> str:
        token = ("s", f"session{new_id()}")
        made = await self.request("CreateSession", "", session_handle_token=token, **options)
        return str(made["session_handle"])


@asynccontextmanager
async def open_portal(name: str) -> AsyncIterator[Portal]:
    """Connect, and say who we are. Raises one of `dbus.ABSENT` if there is no bus."""
    async with open_dbus_router() as router:
        with suppress(OSError):  # the portal may still serve an app that it cannot name
            await asyncio.to_thread(desktop_entry.ensure_installed)
        with suppress(DBusErrorResponse):  # only newer portals need to be told
            await dbus.call(router, _REGISTRY, "Register", "sa{sv}", desktop_entry.APP_ID, {})
        yield Portal(router, name)
