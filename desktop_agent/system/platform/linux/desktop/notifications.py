"""Notifications, through the desktop's service on D-Bus."""

import html
import logging
from collections.abc import Callable

from jeepney import DBusAddress, new_method_call
from jeepney.io.asyncio import open_dbus_router

from desktop_agent.core.resources import resource
from desktop_agent.system.platform.linux.desktop.dbus import ABSENT, call, name_of, signals

log = logging.getLogger(__name__)

_NOTIFIER = "org.freedesktop.Notifications"
_NOTIFICATIONS = DBusAddress("/org/freedesktop/Notifications", _NOTIFIER, _NOTIFIER)


async def notify(title: str, text: str, clicked: Callable[[], object]) -> None:
    """Show a notification until it is closed. Cancelling withdraws it."""
    try:
        async with open_dbus_router() as router, signals(router, _NOTIFIER) as heard:
            (abilities,) = await call(router, _NOTIFICATIONS, "GetCapabilities")
            body = html.escape(text, quote=False) if "body-markup" in abilities else text
            icon, hints = str(resource("icons/app.svg")), {"desktop-entry": ("s", "desktop-agent")}
            shown = ("Desktop Agent", 0, icon, title, body, ["default", "Open"], hints, -1)
            (number,) = await call(router, _NOTIFICATIONS, "Notify", "susssasa{sv}i", *shown)
            try:
                while signal := await heard.get():
                    if signal.body[0] == number and name_of(signal) == "ActionInvoked":
                        clicked()
                    elif signal.body[0] == number and name_of(signal) == "NotificationClosed":
                        break
            finally:
                await router.send(
                    new_method_call(_NOTIFICATIONS, "CloseNotification", "u", (number,))
                )
    except ABSENT as error:
        log.info("No notification was shown: %r", error)
