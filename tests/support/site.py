"""A web site on loopback, and a model that browses it."""

import re
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.chat import using

needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is missing.")


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    cookie: str
    body: bytes


class Site:
    """`pages` has, by path, HTML, an `Answer`, or a function from a `Request` to one of these."""

    def __init__(self, pages=None, host="127.0.0.1"):
        self.pages = pages or {}
        self.requests = []
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.site = self
        self.name = f"{host}:{self._http.server_port}"
        self.url = f"http://{self.name}"

    @property
    def paths(self):
        return [each.path for each in self.requests if each.path != "/favicon.ico"]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request, site = Request(self.path, self.headers.get("Cookie", ""), body), self.server.site
        site.requests.append(request)
        answer = site.pages.get(self.path.partition("?")[0], Answer("Not here.", 404))
        answer = answer(request) if callable(answer) else answer
        answer = Answer(f"<!doctype html>{answer}") if isinstance(answer, str) else answer
        data = answer.body.encode() if isinstance(answer.body, str) else answer.body
        headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(data)}
        with suppress(OSError):
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    do_POST = do_GET


def redirect(address, **headers):
    return Answer("", 302, {"Location": address, **headers})


def ref(page, name):
    """The latest reference that a text gives for the control of this name."""
    return re.findall(rf'\[(e\d+)\] (?:\w+ ["(])?{re.escape(name)}', page)[-1]


def acting(*steps):
    """A reply with these steps: each is an action, then the name of a control, then a text."""

    def reply(request):
        seen = "\n".join(m["content"] or "" for m in request["messages"] if m["role"] == "tool")
        made = []
        for action, name, text in ((*step, "", "")[:3] for step in steps):
            made.append({"action": action, "ref": name and ref(seen, name), "text": text})
        return using("browser_act", steps=made)

    return reply


async def browse(person, server, text, *replies, decisions=()):
    """Have the model give these replies to a message. Returns the texts of their results."""
    before = len(person.results)
    server.script(*replies, "Done.")
    await person.say(text, *decisions)
    assert not person.chat.failure, person.chat.failure
    return [result.text for result in person.results[before:]]


def opening(address, **more):
    return using("browser_open", url=address, **more)
