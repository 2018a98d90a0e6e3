"""Shows a file, selected, in the system's file manager."""

import asyncio
from pathlib import Path

from PySide6.QtCore import QProcess

from desktop_agent.system.platform import host

_SERVICE = "org.freedesktop.FileManager1"
_PATIENCE = 10  # seconds; the bus may have to start the file manager


async def reveal(path: Path) -> bool:
    """Returns whether there is a file manager that can do that."""
    if command := host.reveal_command(path):
        return bool(QProcess.startDetached(command[0], command[1:])[0])
    return host.is_freedesktop and await _over_dbus(path)


async def _over_dbus(path: Path) -> bool:
    from jeepney import DBusAddress, MessageType, new_method_call
    from jeepney.io.asyncio import open_dbus_router
    from jeepney.io.common import RouterClosed

    manager = DBusAddress("/org/freedesktop/FileManager1", _SERVICE, _SERVICE)
    request = new_method_call(manager, "ShowItems", "ass", ([path.as_uri()], ""))
    try:
        async with asyncio.timeout(_PATIENCE), open_dbus_router() as router:
            reply = await router.send_and_get_reply(request)
    except (KeyError, RuntimeError, ValueError, OSError, EOFError, RouterClosed):  # no usable bus
        return False
    return bool(reply.header.message_type == MessageType.method_return)
