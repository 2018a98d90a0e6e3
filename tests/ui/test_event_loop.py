import asyncio
import socket
from contextvars import copy_context

from tests.support.window import on_qt_loop


@on_qt_loop
async def test_a_socket_is_watched_when_asked_as_python_3_15_asks(qtbot):
    loop, (near, far) = asyncio.get_running_loop(), socket.socketpair()
    with near, far:
        far.send(b"x")
        for add, remove in (
            (loop._add_reader, loop._remove_reader),
            (loop._add_writer, loop._remove_writer),
        ):
            add(near.fileno(), asyncio.Event.set, ready := asyncio.Event(), context=copy_context())
            await ready.wait()
            assert remove(near.fileno())
