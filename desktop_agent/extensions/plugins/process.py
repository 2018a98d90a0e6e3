"""The app's side of the pipe to a plugin's process. Nothing that it sends is trusted."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host

LARGEST = 8_000_000  # bytes that a plugin can send for one request
GRACE, DYING = 0.5, 5  # seconds to wait before a kill, and at most after it


class PluginBroken(Problem):
    """The plugin itself has failed, as opposed to one call of it."""


class PluginProcess:
    """A running plugin, which answers one request at a time."""

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self._name = name
        self._process = process
        self.pid = process.pid

    @classmethod
    async def start(cls, name: str, argv: list[str], env: dict[str, str]) -> "PluginProcess":
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=env,
            limit=LARGEST,
            start_new_session=True,
            creationflags=host.creation_flags,
        )
        return cls(name, process)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def ask(
        self, request: dict[str, Any], seconds: float, output: Callable[[str], None]
    ) -> Any:
        """Send a request and return its answer.

        After any exception but a plain `Problem`, the process must be closed.
        """
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        noise, size = "", 0
        try:
            async with asyncio.timeout(seconds):
                stdin.write(json.dumps(request).encode() + b"\n")
                while line := await stdout.readline():
                    if (size := size + max(len(line), 100)) > LARGEST:
                        raise ValueError
                    match _decoded(line):
                        case {"answer": answer}:
                            return answer
                        case {"error": str(error)}:
                            raise Problem(error)
                        case {"output": str(text)}:
                            output(text)
                        case _:
                            noise = line.decode(errors="replace").strip()[:300]
            cause = f"stopped unexpectedly{f' ({noise})' if noise else ''}"
        except TimeoutError:
            cause = f"gave no answer within {seconds:g} s, and was stopped"
        except ValueError:
            cause = f"sent more than {LARGEST // 10**6} MB, and was stopped"
        raise PluginBroken(f"The plugin {self._name} {cause}.")

    async def close(self) -> None:
        """Give it a moment to tidy up, then end it and all that it started."""
        process = self._process
        assert process.stdin
        process.stdin.close()
        try:
            await self._ended(GRACE)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                host.kill_group(process)
        await self._ended(DYING)

    async def _ended(self, seconds: float) -> None:
        assert self._process.stdout
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while await self._process.stdout.read(1 << 16):
                    pass
                await self._process.wait()


def _decoded(line: bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
