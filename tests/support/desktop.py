"""A D-Bus session of the test's own, with a stand-in for the desktop's services on it."""

import asyncio
import shutil
import subprocess
from contextlib import asynccontextmanager

import pytest

CONFIG = """<busconfig><listen>unix:tmpdir=/tmp</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


@pytest.fixture
def session_bus(tmp_path, monkeypatch):
    if not shutil.which("dbus-daemon"):
        pytest.skip("needs dbus-daemon")
    (config := tmp_path / "bus.conf").write_text(CONFIG)
    command = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={config}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", daemon.stdout.readline().strip())
        yield
        daemon.terminate()


class Service:
    """`answers` has, for each method, the signature and body of its reply."""

    def __init__(self, connection, answers):
        self.calls = []
        self._connection = connection
        self._answers = answers

    def called(self, method):
        return [body for name, body in self.calls if name == method]

    async def emit(self, path, interface, name, signature, *body):
        from jeepney import DBusAddress, new_signal

        address = DBusAddress(path, interface=interface)
        await self._connection.send(new_signal(address, name, signature, body))

    async def serve(self):
        from jeepney import HeaderFields, MessageType, new_error, new_method_return

        while call := await self._connection.receive():
            if call.header.message_type == MessageType.method_call:
                name = call.header.fields[HeaderFields.member]
                self.calls.append((name, call.body))
                await self._connection.send(
                    new_method_return(call, *self._answers[name])
                    if name in self._answers
                    else new_error(call, "org.freedesktop.DBus.Error.UnknownMethod")
                )


@asynccontextmanager
async def service(name, **answers):
    from jeepney import MessageType, message_bus
    from jeepney.io.asyncio import open_dbus_connection

    async with await open_dbus_connection() as connection:
        await connection.send(message_bus.RequestName(name))
        while (await connection.receive()).header.message_type != MessageType.method_return:
            pass
        made = Service(connection, answers)
        serving = asyncio.create_task(made.serve())
        try:
            yield made
        finally:
            serving.cancel()
