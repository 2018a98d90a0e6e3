import json
import subprocess
import sys
import threading

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.storage import keys
from desktop_agent.storage.keys import Keys
from desktop_agent.storage.profiles import Profiles
from desktop_agent.storage.settings_file import SettingsFile
from tests.support.server import ModelServer
from tests.support.systems import not_on_windows


def opened(home, problems):
    return SettingsFile(home / "settings.json", lambda problem: problems.append(str(problem)))


@pytest.mark.parametrize(
    ("content", "cause", "limit"),
    [
        ('{"theme": "dark",', "line 1", 50),
        ("[]", "JSON object", 50),
        ('{"theme": "pink", "memory_limit": 3}', "theme must be one of", 3),
        ('{"servers": {"a": 1}, "memory_limit": 3}', "servers cannot be", 3),
    ],
)
def test_a_broken_file_is_named_and_kept(home, content, cause, limit):
    (home / "settings.json").write_text(content)
    problems = []
    settings = opened(home, problems)
    assert cause in problems[0]
    assert (settings.now.theme, settings.now.memory_limit) == ("system", limit)
    settings.change(theme="light")
    assert (home / "settings.broken.json").read_text() == content
    assert opened(home, None).now == settings.now


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(home, encoding):
    (home / "settings.json").write_text('{\r\n"theme": "dark"}\r\n', encoding)
    assert opened(home, None).now.theme == "dark"


def test_two_processes_keep_each_others_changes(home):
    (home / "settings.json").write_text('{"from a later release": 1}')
    first, second = opened(home, None), opened(home, None)
    first.change(theme="dark")
    second.change(memory_limit=3)
    assert (first.fresh().theme, first.fresh().memory_limit) == ("dark", 3)
    assert "from a later release" in json.loads((home / "settings.json").read_text())


def written(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


async def test_with_no_keyring_a_key_is_held_until_quit(home):
    settings = opened(home, None)
    held = Keys(settings)
    assert "held until you quit" in await held.save("https://a", "marker-key")
    held.forget("https://a")
    assert (await held.get("https://a"), await held.get("https://b")) == ("marker-key", None)
    assert await Keys(settings).get("https://a") is None
    assert b"marker-key" not in written(home)


async def test_a_locked_keyring_blocks_nothing(home, monkeypatch):
    never = threading.Event()
    monkeypatch.setattr(keys, "_backend", never.wait)
    settings = opened(home, None)
    settings.change(keyed=["https://a"])
    with pytest.raises(Problem, match="locked"):
        await Keys(settings, patience=0.05).get("https://a")


CONNECT = """
import asyncio, sys
from desktop_agent.app.app import App
from desktop_agent.storage.keys import Keys
from desktop_agent.system.platform import host

async def main():
    app = App()
    await app.connect("mine", sys.argv[1], "marker-key")
    # As a sign-in's tokens on Windows: too long for one entry, and renewed by another process.
    host.longest_secret, keys, other = 4, app.services.keys, Keys(app.settings)
    for secret in ("marker-token-1", "marker-2", "m3"):
        await keys.save("tokens", secret)
        other.forget("tokens")
        assert await other.get("tokens") == secret
    await app.close()

asyncio.run(main())
"""
SESSION = """
printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
trap "kill $!" EXIT
until dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
  org.freedesktop.DBus.ListNames | grep -q org.freedesktop.secrets; do sleep 0.05; done
"$1" -c "$2" "$3" && "$1" -m desktop_agent ask Hello --model mine/mock --workspace "$4"
"""


@not_on_windows("the Secret Service")
def test_a_key_outlives_the_app_in_a_real_keyring(home, folder, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHON_KEYRING_BACKEND")
    for name in ("XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
        (tmp_path / name).mkdir(0o700)
        monkeypatch.setenv(name, str(tmp_path / name))
    with ModelServer("Let in.", key="marker-key") as server:
        command = ["dbus-run-session", "bash", "-c", SESSION, "-", sys.executable, CONNECT]
        done = subprocess.run(
            [*command, server.url, folder], input="", capture_output=True, text=True
        )
    assert done.stdout == "Let in.\n", done.stderr
    assert b"marker-key" not in written(home) + written(tmp_path)


def test_an_agent_written_by_hand_may_have_capitals(home):
    (home / "settings.json").write_text('{"agents": {"Poet": {"prompt": "Rhyme."}}}')
    assert Profiles(opened(home, [])).get("Poet").prompt == "Rhyme."
