"""A strict, scripted model server on loopback: Chat Completions, Responses, Messages and Ollama."""

import json
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.anthropic_protocol import Messages
from tests.support.protocols import (
    Reply,
    call,
    chat_events,
    chat_fault,
    ollama_events,
    ollama_fault,
    responses_events,
    responses_fault,
)

__all__ = ["Error", "ModelServer", "Raw", "Reply", "call"]


@dataclass(frozen=True)
class Error:
    """An HTTP error. `fields` join the message in the body's error object."""

    status: int
    message: str = "Something failed."
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)


class Raw:
    """Exact stream content: a dict or str is the data of one event, bytes go out as they are."""

    def __init__(self, *chunks):
        self.chunks = chunks


class ModelServer:
    """Answers each request with the next scripted reply, and with 400 if its history is invalid.

    A reply is a str, a `Reply`, an `Error`, `Raw` chunks, or a function from the request's body
    to one of these. When the script has run out, `default` answers; without one, that is a 400.
    """

    def __init__(self, *replies, key=None, models=("mock",), default=None):
        self.key = key
        self.default = default
        self.requests = []  # the JSON body of each request for a reply
        self.headers = []  # theirs, with lower-case names
        self.paths = []  # of every request
        self.rejected = []  # why each invalid request was turned down
        self.abandoned = threading.Event()  # a client has left in the middle of a reply
        # What any other path answers: JSON, an `Error`, or a function of the body.
        listed = [{"id": model} if isinstance(model, str) else model for model in models]
        self.pages = {"/v1/models": {"object": "list", "data": listed}}
        self.pages["/api/show"] = {"capabilities": ["tools", "vision"]}
        self.messages = Messages()
        self._script = deque(replies)
        self._closing = threading.Event()
        self._http = _Http(self)
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def script(self, *replies):
        self._script.extend(replies)
        return self

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _next(self, body, fault):
        if not fault and not self._script and self.default is None:
            fault = "no reply is scripted"
        if fault:
            self.rejected.append(fault)
            return Error(400, f"Invalid request: {fault}.")
        reply = self._script.popleft() if self._script else self.default
        reply = reply(body) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply


class _Http(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, owner):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner
        self.connections = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        self._answer(None)

    def do_POST(self):
        size = int(self.headers["content-length"])
        if len(data := self.rfile.read(size)) == size:
            self._answer(json.loads(data))

    def _answer(self, body):
        owner, path = self.server.owner, self.path.partition("?")[0]
        owner.paths.append(path)
        protocol = {
            "/v1/chat/completions": (chat_fault, chat_events),
            "/v1/responses": (responses_fault, responses_events),
            "/v1/messages": (owner.messages.fault, owner.messages.events),
            "/api/chat": (ollama_fault, ollama_events),
        }.get(path)
        if protocol:
            owner.headers.append({name.lower(): value for name, value in self.headers.items()})
            owner.requests.append(body)
        if owner.key and self.headers["authorization"] != f"Bearer {owner.key}":
            given = (self.headers["authorization"] or "").removeprefix("Bearer ")
            return self._json(Error(401, f"Incorrect API key provided: {given}"))
        if not protocol:
            page = owner.pages.get(path, Error(404, "No such page."))
            return self._json(page(body) if callable(page) else page)
        fault, events = protocol
        reply = owner._next(body, fault(body))
        if isinstance(reply, Error):
            return self._json(reply)
        try:
            if isinstance(reply, Raw):
                return self._stream(reply.chunks)
            return self._stream(events(reply, body), reply.delay, reply.drop)
        except ConnectionError:
            owner.abandoned.set()
            raise

    def _json(self, page):
        status, headers = 200, {}
        if isinstance(page, Error):
            status, headers = page.status, page.headers
            page = {"error": {"message": page.message, **page.fields}}
        data = json.dumps(page).encode()
        self._begin(status, "application/json", {"content-length": len(data), **headers})
        self.wfile.write(data)

    def _begin(self, status, kind, headers):
        self.send_response(status)
        for name, value in {"content-type": kind, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, chunks, delay=0, drop=False):
        closing = self.server.owner._closing
        self._begin(200, "text/event-stream", {"transfer-encoding": "chunked"})
        for chunk in chunks:
            if isinstance(chunk, threading.Event):
                while not chunk.wait(0.02) and not closing.is_set():
                    pass
                continue
            data = json.dumps(chunk) if isinstance(chunk, dict) else chunk
            named = isinstance(chunk, dict) and self.path == "/v1/messages"
            name = f"event: {chunk['type']}\n" if named else ""
            data = f"{name}data: {data}\n\n".encode() if isinstance(data, str) else data
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if delay:
                closing.wait(delay)
        if drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
