"""A server as a child process that cannot outlive the app."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any, TextIO

import anyio
from mcp.client.stdio import StdioServerParameters, stdio_client

from desktop_agent.core.errors import Problem
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.system.environment import unconfined_environment
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host

Wrap = Callable[[list[str]], Awaitable[list[str]]]  # puts a command under a write journal


@asynccontextmanager
async def stdio_transport(
    definition: ServerConfig,
    folder: Path,
    wrap: Wrap,
    on_stderr: Callable[[bytes], None],
    ended: Callable[[], None],
) -> AsyncIterator[Any]:
    """Start the server, and give the SDK's transport. `on_stderr` is called in a thread."""
    command, env, cwd = await asyncio.to_thread(_locate, definition, folder)
    with host.tethered(await wrap(command)) as (program, *arguments):
        parameters = StdioServerParameters(command=program, args=arguments, env=env, cwd=cwd)
        async with (
            _stderr_reader(on_stderr) as errors,
            stdio_client(parameters, errors) as (read, write),
        ):
            errors.close()
            # The SDK shows a death only to the next request, when nobody can tell if that ran.
            relayed, messages = anyio.create_memory_object_stream[Any]()

            async def relay() -> None:
                with relayed, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in read:
                        await relayed.send(message)
                    ended()

            with messages:
                async with anyio.create_task_group() as group:
                    group.start_soon(relay)
                    yield messages, write
                    group.cancel_scope.cancel()


def _locate(definition: ServerConfig, folder: Path) -> tuple[list[str], dict[str, str], Path]:
    env = unconfined_environment(definition.env)
    # Never the workspace, where a launcher such as npx would find code and settings.
    cwd = private_folder(folder) / os.path.expanduser(definition.cwd)
    if not cwd.is_dir():
        raise Problem(f"The folder {cwd} of the server {definition.name} does not exist.")
    name, *arguments = definition.command
    named = str(cwd / os.path.expanduser(name)) if os.path.dirname(name) else name
    if not (program := host.find_program(named, env["PATH"])):
        raise Problem(f"The server {definition.name} needs {name}, which is not installed.")
    return [program, *arguments], env, cwd


@asynccontextmanager
async def _stderr_reader(on_stderr: Callable[[bytes], None]) -> AsyncIterator[TextIO]:
    near, far = os.pipe()

    def drain() -> None:
        while data := os.read(near, 1 << 16):
            on_stderr(data)
        os.close(near)

    thread = Thread(target=drain, daemon=True)
    thread.start()
    try:
        with os.fdopen(far, "w") as errors:
            yield errors
    finally:
        await asyncio.to_thread(thread.join, 0.2)  # for its last words
