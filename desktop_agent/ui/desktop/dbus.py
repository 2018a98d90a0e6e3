"""What a Linux desktop offers over D-Bus: notifications, and Wayland's portal for global keys."""

import asyncio
import html
import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, HeaderFields, MatchRule, new_method_call
from jeepney.bus_messages import message_bus
from jeepney.io.asyncio import DBusRouter, open_dbus_router
from jeepney.io.common import RouterClosed
from jeepney.wrappers import unwrap_msg

from desktop_agent.core.errors import Problem
from desktop_agent.core.resources import resource
from desktop_agent.ui.desktop.key_combination import BY_COMMAND, KeyCallback, KeyCombination

log = logging.getLogger(__name__)

_NOTIFIER = "org.freedesktop.Notifications"
_NOTIFICATIONS = DBusAddress("/org/freedesktop/Notifications", _NOTIFIER, _NOTIFIER)
_PORTAL = ("/org/freedesktop/portal/desktop", "org.freedesktop.portal.Desktop")
_SHORTCUTS = DBusAddress(*_PORTAL, "org.freedesktop.portal.GlobalShortcuts")
_REGISTRY = DBusAddress(*_PORTAL, "org.freedesktop.host.portal.Registry")
# No bus, an address that jeepney cannot use, a bus that went away, or nobody there to answer.
_ABSENT = (KeyError, RuntimeError, ValueError, OSError, EOFError, RouterClosed, DBusErrorResponse)


async def notify(title: str, text: str, clicked: Callable[[], object]) -> None:
    """Show a notification until it is closed. Cancelling withdraws it."""
    try:
        async with open_dbus_router() as router, _signals(router, _NOTIFIER) as heard:
            (abilities,) = await _call(router, _NOTIFICATIONS, "GetCapabilities")
            body = html.escape(text, quote=False) if "body-markup" in abilities else text
            icon, hints = str(resource("icons/app.svg")), {"desktop-entry": ("s", "desktop-agent")}
            shown = ("Desktop Agent", 0, icon, title, body, ["default", "Open"], hints, -1)
            (number,) = await _call(router, _NOTIFICATIONS, "Notify", "susssasa{sv}i", *shown)
            try:
                while signal := await heard.get():
                    if signal.body[0] == number and _name(signal) == "ActionInvoked":
                        clicked()
                    elif signal.body[0] == number and _name(signal) == "NotificationClosed":
                        break
            finally:
                await router.send(
                    new_method_call(_NOTIFICATIONS, "CloseNotification", "u", (number,))
                )
    except _ABSENT as error:
        log.info("No notification was shown: %r", error)


async def listen(wanted: Mapping[str, KeyCombination], pressed: KeyCallback) -> None:
    """Report global keys until cancelled. The desktop asks first, and may assign other keys."""
    shortcuts = [
        (name, {"description": ("s", keys.purpose), "preferred_trigger": ("s", keys.trigger)})
        for name, keys in wanted.items()
    ]
    try:
        async with open_dbus_router() as router, _signals(router, _SHORTCUTS.interface) as heard:
            with suppress(DBusErrorResponse):  # only newer portals need to be told the app's name
                await _call(router, _REGISTRY, "Register", "sa{sv}", "desktop-agent", {})
            options = {"session_handle_token": ("s", f"keys{os.getpid()}")}
            made = await _request(router, "CreateSession", "a{sv}", options)
            session = made["session_handle"][1]
            await _request(router, "BindShortcuts", "oa(sa{sv})sa{sv}", session, shortcuts, "", {})
            while signal := await heard.get():
                if signal.body[0] == session and _name(signal) in ("Activated", "Deactivated"):
                    pressed(signal.body[1], _name(signal) == "Activated")
    except _ABSENT:
        raise Problem(f"This desktop lets no app set global keys. {BY_COMMAND}") from None


async def _request(router: DBusRouter, method: str, signature: str, *arguments: object) -> Any:
    async with _signals(router, "org.freedesktop.portal.Request") as heard:
        (handle,) = await _call(router, _SHORTCUTS, method, signature, *arguments)
        while (response := await heard.get()).header.fields[HeaderFields.path] != handle:
            pass
    refused, results = response.body
    if refused:
        raise Problem(f"The desktop did not grant the global keys. {BY_COMMAND}")
    return results


async def _call(
    router: DBusRouter, to: DBusAddress, method: str, signature: str = "", *arguments: object
) -> Any:
    message = new_method_call(to, method, signature or None, arguments)
    return unwrap_msg(await router.send_and_get_reply(message))


@asynccontextmanager
async def _signals(router: DBusRouter, interface: str) -> AsyncIterator[asyncio.Queue[Any]]:
    rule = MatchRule(type="signal", interface=interface)
    with router.filter(rule, bufsize=0) as heard:
        await router.send_and_get_reply(message_bus.AddMatch(rule))
        yield heard


def _name(signal: Any) -> str:
    return str(signal.header.fields[HeaderFields.member])
