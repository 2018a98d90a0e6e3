"""A connection to a browser's DevTools protocol, over a pair of pipes that no one else holds."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from itertools import count
from queue import SimpleQueue
from threading import Thread
from typing import Any

from desktop_agent.core.errors import Problem

Json = dict[str, Any]
Listener = Callable[[str, Json], None]  # an event's name and parameters

CLOSED = "The browser closed unexpectedly. Open the page again."


class Refused(Problem):
    """The browser has answered a command with an error, as when its page has gone."""


class DevTools:
    """Sends commands and hears events. The pipes are read and written in threads."""

    def __init__(self, commands: FileIO, answers: FileIO) -> None:
        self.listeners: dict[str, Listener] = {}  # by session; "" is the browser's own
        self.ended = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._numbers = count(1)
        self._waiting: dict[int, tuple[str, asyncio.Future[Json]]] = {}
        self._outgoing = SimpleQueue[bytes]()
        Thread(target=self._write, args=(commands,), daemon=True).start()
        Thread(target=self._read, args=(answers,), daemon=True).start()

    def send(self, session: str, method: str, /, **params: object) -> asyncio.Future[Json]:
        """Send a command at once. Its answer need not be awaited."""
        answer: asyncio.Future[Json] = self._loop.create_future()
        answer.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self.ended.is_set():
            answer.set_exception(Problem(CLOSED))
            return answer
        number = next(self._numbers)
        self._waiting[number] = session, answer
        command = {"id": number, "method": method, "params": params}
        self._outgoing.put(
            json.dumps(command | ({"sessionId": session} if session else {})).encode()
        )
        return answer

    def drop(self, session: str, why: Problem) -> None:
        """Fail what still waits for a session that has ended."""
        self.listeners.pop(session, None)
        for number, (asked, answer) in list(self._waiting.items()):
            if asked == session:
                del self._waiting[number]
                if not answer.done():
                    answer.set_exception(why)

    def close(self) -> None:
        self._outgoing.put(b"")

    def _write(self, pipe: FileIO) -> None:
        with suppress(OSError), pipe:
            while command := self._outgoing.get():
                left = memoryview(command + b"\0")
                while left:
                    left = left[pipe.write(left) :]

    def _read(self, pipe: FileIO) -> None:
        unfinished = bytearray()
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), pipe:
                while block := pipe.read(1 << 20):
                    unfinished += block
                    if b"\0" in block:
                        *whole, unfinished = unfinished.split(b"\0")
                        messages = [json.loads(each.decode(errors="replace")) for each in whole]
                        self._loop.call_soon_threadsafe(self._receive, messages)
            self._loop.call_soon_threadsafe(self._end)

    def _receive(self, messages: list[Json]) -> None:
        for message in messages:
            if "id" not in message:
                if listener := self.listeners.get(message.get("sessionId", "")):
                    listener(message["method"], message.get("params", {}))
                continue
            _, answer = self._waiting.pop(message["id"], ("", None))
            if answer is None or answer.done():
                continue
            if error := message.get("error"):
                answer.set_exception(Refused(f"The browser could not do it: {error['message']}."))
            else:
                answer.set_result(message["result"])

    def _end(self) -> None:
        self.ended.set()
        self.close()
        if listener := self.listeners.get(""):
            listener("ended", {})
        for session in {session for session, _ in self._waiting.values()}:
            self.drop(session, Problem(CLOSED))
