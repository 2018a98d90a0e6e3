import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from desktop_agent.models.presets import PRESETS
from desktop_agent.ui.dialogs import guard
from tests.support.server import ModelServer


@pytest.fixture
def server(monkeypatch):
    """The only server there is: no preset has a key in the environment."""
    for preset in PRESETS.values():
        if preset.key_variable:
            monkeypatch.delenv(preset.key_variable, raising=False)
    with ModelServer(default="Done.") as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    """The time as the dialog sees it, which only the test moves on."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(guard, "time", clock)
    return clock


class _Files(SimpleHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.set()
        self.server.answering.wait(20)
        super().do_HEAD()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands for Hugging Face: it serves `tmp_path`, and so refuses what is not there."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=tmp_path)) as hub:
        hub.asked, hub.answering = threading.Event(), threading.Event()
        hub.answering.set()
        hub.handle_error = lambda *_: None  # a cancelled download hangs up
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        yield hub
        hub.shutdown()
