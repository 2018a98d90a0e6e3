"""Calls the browser's tools one at a time, through a real conversation that approves them all."""

import asyncio
import os
import threading
from contextlib import asynccontextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from desktop_agent.app.app import App
from desktop_agent.core.events import ApprovalNeeded
from tests.support.chat import YES, using
from tests.support.server import ModelServer

# MiniWoB's own harness seeds a page and starts it. A model needs more than its ten seconds.
START = b"""<script>addEventListener("load", () => {
  core.EPISODE_MAX_TIME = 1e7;
  core.countdownTimer = core.canvasDrawClick = () => {};
  core.endEpisode = (reward) => document.body.replaceChildren(`Reward ${reward}`);
  Math.seedrandom("%s");
  core.startEpisodeReal();
  for (const id of ["reward-display", "click-canvas"]) document.getElementById(id).hidden = true;
})</script>"""


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path, _, seed = self.path.partition("?seed=")
        if not seed:
            super().do_GET()
            return
        page = Path(self.translate_path(path)).read_bytes() + START % seed.encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(page)


def serve(folder):
    """The address of a folder's files. With ?seed=N, a MiniWoB page starts its task."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


@asynccontextmanager
async def conversation():
    """Gives `begin(message)`, which starts a conversation and gives `call(tool, **arguments)`."""
    replies, results = SimpleQueue(), SimpleQueue()

    def answer(request):
        results.put(request["messages"][-1]["content"])
        return replies.get()

    async def call(name, **arguments):
        replies.put(using(name, **arguments))
        return await asyncio.to_thread(results.get)

    async def end():
        while chats:
            replies.put("Done.")
            await chats[0].wait()
            await chats.pop().browser.close()

    async def begin(message):
        await end()
        chats.append(chat := app.new_chat(Path(folder).resolve(), "mock"))
        chat.conversation.subscribe(
            lambda event: isinstance(event, ApprovalNeeded) and chat.decide(event.approval.id, YES)
        )
        chat.send(message)
        await asyncio.to_thread(results.get)
        return call

    with (
        ModelServer(default=answer) as server,
        TemporaryDirectory() as home,
        TemporaryDirectory() as folder,
    ):
        os.environ |= {"DESKTOP_AGENT_HOME": home, "OPENAI_BASE_URL": server.url, "DISPLAY": ""}
        app, chats = App(), []
        try:
            yield begin
        finally:
            await end()
            await app.close()
