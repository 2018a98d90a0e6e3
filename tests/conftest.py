import gc
import os
import signal
import sys
from pathlib import Path

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

from desktop_agent.ui.main import import_qt
from tests.support.systems import ON_WINDOWS, UNDER_WINE, skip_under_wine

import_qt()  # as the app does, and before pytest-qt would
gc.enable()
# A shell's background job ignores Ctrl+C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform == "linux":  # no test opens a browser on the screen of whoever runs it
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        os.environ.pop(name, None)
if windows := os.environ.get("WINDIR"):  # where Qt's screenless platform finds no fonts itself
    os.environ["QT_QPA_FONTDIR"] = os.path.join(windows, "Fonts")
    os.environ["PATH"] += os.pathsep + os.path.join(
        os.path.dirname(__file__), "support", "programs"
    )

pytest_plugins = ["tests.support.chat"]
# Shared by all tests and all runs, so that each set of libraries is installed once.
LIBRARIES = platformdirs.user_cache_path("desktop-agent-tests", False) / "libraries"

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--landlock", action="store_true", help="confine as without user namespaces")


def pytest_configure(config):
    if config.getoption("--landlock"):
        from desktop_agent.system.platform import host
        from desktop_agent.system.platform.linux.landlock import backend

        host.sandbox = backend


@pytest.fixture
def mounts():
    """For a test of what only bubblewrap does."""
    from desktop_agent.system.platform import host

    if not (host.sandbox and host.sandbox.HIDES_BY_MOUNTS):
        pytest.skip("needs a sandbox with namespaces")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The app's home. No test sees the settings, keys or servers of whoever runs it."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(folder))
    monkeypatch.setenv("DESKTOP_AGENT_LIBRARIES", str(LIBRARIES))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{maker}_API_KEY", raising=False)
        monkeypatch.delenv(f"{maker}_BASE_URL", raising=False)
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    return folder


@pytest.fixture(autouse=UNDER_WINE)
def no_symbolic_links(monkeypatch):
    """Wine reports success and makes none, so a test ends where it asks for one."""

    def symlink(target, link, *_, **__):
        if not os.fspath(link).endswith("current"):  # pytest's own, to its latest folder
            skip_under_wine("symbolic links")

    monkeypatch.setattr(os, "symlink", symlink)


@pytest.fixture(autouse=ON_WINDOWS)
def same_text_files(monkeypatch):
    """What a test writes is UTF-8 with \\n everywhere. The app's own calls are left as they are."""
    write_text = Path.write_text

    def write(path, text, *given, **named):
        if not given and sys._getframe(1).f_globals["__name__"].startswith("tests."):
            named = {"encoding": "utf-8", "newline": "\n"} | named
        return write_text(path, text, *given, **named)

    monkeypatch.setattr(Path, "write_text", write)


@pytest.fixture
def folder(tmp_path):
    """An empty workspace folder, with room beside it for what lies outside."""
    path = tmp_path.resolve() / "work"
    path.mkdir()
    return path
