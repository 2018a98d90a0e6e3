"""MCP servers to test against, and a keyring in memory."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from desktop_agent.core.actions import Grant
from desktop_agent.extensions.mcp.servers import Servers
from desktop_agent.workspace.undo.service import Changes

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))


class Vault(dict):
    async def get(self, address):
        return super().get(address)

    async def save(self, address, key):
        self[address] = key
        return ""

    async def delete(self, address):
        self.pop(address, None)


def servers_at(home, vault):
    async def picture(path):
        return str(path)

    return Servers(home, vault, Changes(home / "undo"), lambda: None, picture)


def sample(*arguments, **more):
    return {"command": sys.executable, "args": ["-P", SCRIPT, *arguments], **more}


def pasted(**entries):
    return json.dumps({"mcpServers": entries})


async def use(source, name, /, **arguments):
    """Call a tool as the gate would once it has been approved."""
    tool = next(tool for tool in source.tools() if tool.name == name)
    return await (await tool.prepare(arguments, None)).run(Grant())


@contextmanager
def serving(kind="http", port=0):
    """The sample server on loopback. Gives its port."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, number = listener.getsockname()[1], listener.fileno()
        command = [sys.executable, "-P", SCRIPT, f"--{kind}", str(number)]
        process = subprocess.Popen(command, pass_fds=[number])
    try:
        yield port
    finally:
        process.kill()
        process.wait()


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
