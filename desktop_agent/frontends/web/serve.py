"""Starts and stops the server."""

import asyncio
import mimetypes
import os
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from uvicorn.protocols.websockets.wsproto_impl import WSProtocol

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.frontends.terminal import console
from desktop_agent.frontends.web.auth import TokenAuth
from desktop_agent.frontends.web.routes import Routes


def run(workspace: Path | None, model: str, host: str, port: int) -> int:
    async def main() -> int:
        async with console.opened() as app:
            folder = console.workspace_for(app, workspace)
            async with serving(app, folder, model, host, port) as address:
                console.say(f"Working in {folder}. Keep this address secret; Ctrl+C stops.")
                print(address, flush=True)
                return await asyncio.Future[int]()

    return console.run(main)


@asynccontextmanager
async def serving(
    app: App, workspace: Path, model: str, host: str = "127.0.0.1", port: int = 0
) -> AsyncIterator[str]:
    """Run the server, and give the page's address with its token."""
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    with _listen(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        if not ip_address(bound).is_loopback:
            console.say("Other machines can reach this server, and its traffic is not encrypted.")
        site, token = Routes(app, workspace, model), secrets.token_urlsafe()
        config = uvicorn.Config(
            TokenAuth(site.routes, token, host, port),
            interface="asgi3",
            ws=WSProtocol,
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,  # it would hold the token
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        server = _Server(config)
        running = asyncio.create_task(server.serve([listener]))
        app.scheduler.start()
        name = "localhost" if ip_address(bound).is_unspecified else host
        try:
            yield f"http://{f'[{name}]' if ':' in name else name}:{port}/?token={token}"
        finally:
            site.close()
            server.ending.set()
            await running


class _Server(uvicorn.Server):
    """A uvicorn server that leaves signals to the command, and does not poll for its end."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ending = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self.ending.wait()


def _listen(host: str, port: int) -> socket.socket:
    if not host:  # which would mean every network
        raise Problem("The host is empty.")
    if not 0 <= port <= 65535:
        raise Problem(f"{port} is not a port: ports go up to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise Problem(f"Cannot listen on {host} port {port}: {cause}.") from None
