"""MCP servers to test against, and a keyring in memory."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx2
import psutil

from desktop_agent.core.actions import Grant
from desktop_agent.core.tools import nobody_answers
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.mcp.servers import Servers
from desktop_agent.workspace.undo.service import Changes

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
NOWHERE = SimpleNamespace(workspace=Workspace(()), ask=nobody_answers, message="")


class Vault(dict):
    has = dict.__contains__

    def forget(self, address):
        pass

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
    return await (await tool.prepare(arguments, NOWHERE)).run(Grant())


@contextmanager
def serving(kind="http", port=0, script=SCRIPT, *more):
    """The sample server on loopback. Gives its port."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, number = listener.getsockname()[1], listener.fileno()
        command = [sys.executable, "-P", script, f"--{kind}", str(number), *more]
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


class Authority:
    """The test's hold on `oauth_server.py`."""

    def __init__(self, port):
        self.site = f"http://127.0.0.1:{port}"
        self.url = f"{self.site}/mcp"

    def __call__(self, **changes):
        """Change its state, and give its counts and valid tokens."""
        return httpx2.post(f"{self.site}/control", json=changes, trust_env=False, timeout=60).json()


@contextmanager
def authorizing(*options, kind="http"):
    with serving(kind, 0, str(Path(SCRIPT).with_name("oauth_server.py")), *options) as port:
        (authority := Authority(port))()
        yield authority


def follow(url):
    """Do what a browser does for someone who consents."""
    httpx2.get(url, follow_redirects=True, trust_env=False, timeout=60)
