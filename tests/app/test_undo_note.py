"""The note on Undo is green only where Undo is certain, and otherwise names the cause."""

import os
import shlex
import shutil
import socket
import stat
import subprocess
import sys
from types import SimpleNamespace

import pytest

from desktop_agent.core.actions import Action, Approval, Effect, UndoNote
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform import host
from tests.support.recording import GIT, needs_journal
from tests.support.systems import set_home
from tests.support.trees import write

pytestmark = needs_journal
GREEN = UndoNote("You can undo this.", certain=True)


def python(code):
    return f"/usr/bin/python3 -c {shlex.quote(code)}"


@pytest.fixture
def note(app, chat, folder, monkeypatch):
    """The note for a plan, which is only tried and never run."""
    if app.services.sandbox.probe() or not os.path.exists("/usr/bin/python3"):
        pytest.skip("needs a preview and a system Python")
    set_home(monkeypatch, folder.parent / "me")
    monkeypatch.setitem(command_environment(), "HOME", str(folder.parent / "me"))
    write(folder.parent / "me", {"Downloads/a.pdf": "A", "budget.xlsx": b"PK\0", ".cache/x/m": ""})
    write(folder, {"a.txt": "one\n"})

    async def note(*texts, tried=True):
        commands = await chat.review.explain(texts, folder)
        actions = tuple(Action(Effect.COMMAND, "", None, command=one) for one in commands)
        found = await chat.review.preview(commands) if tried else None
        return await chat.review.undo_note(Approval(actions), found)

    return note


@pytest.mark.parametrize(
    "command",
    [
        "cd ~/Downloads && mkdir Papers && mv *.pdf Papers/",
        'for f in ~/Downloads/*; do mv "$f" .; done; ls -l',
        python("import os; open(os.path.expanduser('~/budget.xlsx'), 'wb').write(b'new')"),
        f"git init -q && git add . && {GIT} commit -qm First",
        "sleep 9 & kill %1; wait; touch x",
        python("import subprocess as s; p = s.Popen(['sleep', '9']); p.kill(); p.wait()"),
        "rm a.txt missing",
    ],
)
async def test_work_on_files_is_green(note, command):
    assert await note(command) == GREEN


async def test_a_test_run_is_green(note, folder):
    test = "import unittest\nclass T(unittest.TestCase):\n  def test(s): s.assertTrue(1)\n"
    write(folder, {"test_a.py": test})
    assert await note("/usr/bin/python3 -m unittest -q") == GREEN


async def test_a_commit_is_green_but_not_with_a_hook_that_cannot_be_tried(note, folder):
    write(folder.parent / "me", {".gitconfig": "[core]\nautocrlf = input\n"})
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    commit = "git add a.txt && git commit -qm First"
    settings = "git config user.name A && git config user.email a@example.org"
    assert await note(settings, commit) == GREEN
    write(folder, {".git/hooks/pre-commit": "#!/bin/sh\ntest -e ~/.cache/x; true\n"})
    (folder / ".git/hooks/pre-commit").chmod(0o755)
    found = await note(settings, commit)
    assert not found.certain and "what else pre-commit does" in found.text


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("git push", "uses the network"),
        ("sudo touch x", "uses administrator rights"),
        ("docker rm x", "hands work to a service (docker)"),
        ("gsettings set a b c", "changes the desktop's settings"),
        ("crontab a.txt", "changes scheduled commands"),
        ("lp a.txt", "uses a printer"),
        ("gio trash a.txt", "hands files to the desktop"),
        ("psql -f a.txt", "talks to a database server"),
        ("pkill editor", "signals other programs"),
        ("xdg-open a.txt", "opens an app"),
        ("echo x >/dev/ttyUSB0", "writes to the device /dev/ttyUSB0"),
        ("rm -r ~/.cache/x", ".cache/x: caches and"),
        ("frobnicate a.txt", "what else frobnicate does"),
        ("python3 tool.py", "what else python does"),
    ],
)
async def test_what_the_text_shows_is_named(note, command, cause):
    found = await note(command, tried=False)
    assert not found.certain and cause in found.text


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf ~/.c*/x",
        "cd ~/.c*e && rm -r x",
        'cd "$(echo ~/.cache)"; rm -r x',
        "rm -r ~/.[^.]*e/x",
        "find ~/.c*e -name m -delete",
        "cd ~/.cache; test -e no && cd ~; rm -r x",
        "ln -s ~/.cache c && rm -r c/x",
        "cd ~/.cache/x && git clean -fd",
        'mkdir -p "$XDG_CACHE_HOME/x" && rm -rf "$XDG_CACHE_HOME"/x/*',
        'mkdir -p "$XDG_CACHE_HOME/x" && cd "$XDG_CACHE_HOME" && rm -f x/m',
        'mkdir -p "$XDG_CACHE_HOME/x" && echo >"$XDG_CACHE_HOME/x/m"',
        "rm -rf ~/.[a-z]*",
        "find ~ -name x -delete",
        "find ~ -type f -size +1G -exec rm {} +",
        'rm -rf "${XDG_CACHE_HOME:-$HOME/.cache}/x"',
        'rm -rf "${XDG_CACHE_HOME:-$HOME/.cache}"/*',
        python("import os, shutil; shutil.rmtree(os.environ['XDG_CACHE_HOME'], True)"),
    ],
)
async def test_clearing_a_cache_is_not_green_however_it_is_named(note, monkeypatch, command):
    monkeypatch.delitem(command_environment(), "XDG_CACHE_HOME", raising=False)
    found = await note(command)
    assert found.text and not found.certain


async def test_an_unknown_folder_holds_for_the_next_command(note):
    assert "which files it changes" in (await note("cd ~/.c*e", "rm -r x")).text


async def test_patterns_are_green_where_a_trial_or_their_folder_pins_them_down(note):
    assert await note("cd ~/Down* && rm a.pdf") == await note("rm ~/D*/a.pdf") == GREEN
    assert await note("cd ~/Downloads && mkdir P && mv *.pdf P/", tried=False) == GREEN


@pytest.mark.parametrize("tried", [True, False])
async def test_another_users_file_is_named_unless_it_is_only_moved(note, monkeypatch, tried):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    for command in ("rm a.txt", "echo 2 >b; mv b a.txt"):
        assert "a.txt belongs to another user" in (await note(command, tried=tried)).text
    assert await note("mkdir A; mv a.txt A/b", tried=tried) == GREEN


async def test_a_deleted_socket_is_named(note, folder):
    os.mknod(folder / "s", stat.S_IFSOCK | 0o600)
    assert "s, which is a socket" in (await note("find . -type s | xargs rm")).text


async def test_a_script_that_only_uses_a_cache_is_green(note, folder):
    write(folder, {"s.sh": 'c=$XDG_CACHE_HOME/x; [ -d "$c" ] || mkdir -p "$c"; touch "$c/y" out'})
    assert await note("sh s.sh") == GREEN


async def test_a_file_that_cannot_be_read_is_named(note, folder, monkeypatch):
    access, locked = os.access, str(folder / "a.txt")
    monkeypatch.setattr(
        os, "access", lambda path, *a, **k: path != locked and access(path, *a, **k)
    )
    assert "cannot keep a.txt" in (await note("echo x >a.txt", tried=False)).text


async def test_a_service_that_a_script_quietly_asks_for_is_named_and_not_reached(note, folder):
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(f"\0{(name := f'service-{os.getpid()}')}")
        service.listen()
        service.setblocking(False)
        for address, shown in ((f"\0{name}", f"@{name}"), ("own.sock", "own.sock")):
            code = f"import socket; socket.socket(socket.AF_UNIX).connect_ex({address!r})"
            assert f"talks to a service ({shown})" in (await note(python(code))).text
        with pytest.raises(BlockingIOError):
            service.accept()


async def test_a_program_that_a_script_starts_is_named(note, folder):
    write(folder, {"lp": "#!/bin/sh\n"})
    (folder / "lp").chmod(0o755)
    assert "uses a printer" in (await note(python("import os; os.system('./lp')"))).text


async def test_a_signal_that_a_script_quietly_sends_is_named_and_not_sent(note):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        code = f"import os\ntry: os.kill({other.pid}, 15)\nexcept OSError: pass"
        assert "signals other programs" in (await note(python(code))).text
        other.communicate(b"\n")
    assert other.returncode == 0


async def test_a_lack_of_room_is_named(note, folder, monkeypatch):
    write(folder, {"film": os.urandom(900_000)})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6, total=10**12))
    assert "you will be asked" in (await note("echo x >film")).text
    assert "you will be asked" in (await note("cp a.txt fil*", tried=False)).text
    assert await note("rm film") == await note("mv film other") == GREEN


async def test_reading_needs_no_note(note):
    assert await note("ls") == UndoNote()


async def test_without_a_journal_it_is_green_only_for_what_is_scanned(note, monkeypatch):
    monkeypatch.setattr(host, "why_no_journal", lambda: "None here.")
    assert await note("mv ~/Downloads/a.pdf .", tried=False) == GREEN
    assert await note(python("open('x', 'w')")) == GREEN
    assert "may miss changes" in (await note(python("open('x', 'w')"), tried=False)).text


async def test_other_actions(app, chat, folder):
    async def note(effect, **facts):
        return await chat.review.undo_note(Approval((Action(effect, "", None, **facts),)))

    partly = UndoNote("Undo covers the files that it changes, but not what else it does.")
    assert await note(Effect.EDIT, writes=(folder / "a",), caution="It runs later.") == GREEN
    assert await note(Effect.EDIT, records_itself=True) == GREEN
    assert await note(Effect.EDIT, caution="This plugin also uses the network.") == partly
    assert await note(Effect.EXTERNAL, records_itself=True) == partly
    assert await note(Effect.EXTERNAL, writes=(folder / "a.png",)) == partly
    assert await note(Effect.SENSITIVE) == UndoNote("Undo cannot take this back.")
    assert await note(Effect.PRIVATE) == UndoNote()
    assert not (await note(Effect.EDIT, writes=(app.services.home / "x",))).certain
