"""An app that a command opens is the person's: not recorded, no job, and it outlives us."""

import os
import shlex
import shutil
from importlib import import_module

import pytest

from desktop_agent.system.apps import opens_app
from desktop_agent.system.environment import command_environment, unconfined_environment
from tests.support.chat import YES, commands, quit_early, until
from tests.support.privilege import journaled, privileged_command

pytestmark = journaled

# Once the file `go` is there, it does as the file says.
APP = """#!/bin/sh
case "$1" in
    --headless) echo converted >out.pdf; exit;;
    missing) echo "no such file" >&2; exit 2;;
esac
for _ in $(seq 400); do [ -e go ] && exec sh go; sleep 0.05; done
"""


@pytest.fixture(autouse=True)
def apps(tmp_path, monkeypatch):
    (folder := tmp_path / "my bin").mkdir()
    for name in ("xdg-open", "libreoffice", "code"):
        (folder / name).write_text(APP)
        (folder / name).chmod(0o755)
    path = f"{folder}{os.pathsep}{command_environment()['PATH']}"
    monkeypatch.setitem(command_environment(), "PATH", path)


async def in_the_app(folder, script):
    (folder / "draft").write_text(f"{script}; touch over")
    (folder / "draft").rename(folder / "go")
    await until((folder / "over").exists)


@pytest.mark.parametrize(
    "opening", ["xdg-open out.pdf", "sh -c 'libreoffice --calc out.pdf &'; sleep 1.5"]
)
async def test_what_the_person_saves_is_no_step(app, person, server, folder, opening):
    server.script(commands(f"echo report >out.pdf && {opening}"), "Done.")
    await person.say("Show me", YES)
    assert person.results[0].card.status == "exit 0"
    await in_the_app(folder, "echo mine >saved.txt")
    undone = await app.undo.undo_last(person.chat.id, whole_request=True)
    assert [change.path for change in undone.changes] == ["out.pdf"]
    assert (folder / "saved.txt").exists()


async def test_it_outlives_us_as_the_person_would_have_started_it(
    app, person, server, folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("EDITOR", "nano")
    privileged = privileged_command(tmp_path)
    server.script(commands("MINE=1 code ."), "Done.")
    await person.say("Open it", YES)
    await quit_early(app)
    await in_the_app(folder, f'{privileged} && echo "$MINE $EDITOR $PATH" >seen')
    assert (folder / "seen").read_text() == f"1 nano {command_environment()['PATH']}\n"


async def test_a_converter_is_recorded_and_a_failure_is_told(person, server):
    plan = commands("libreoffice --headless --convert-to pdf a.odt", "xdg-open missing")
    server.script(plan, "Done.")
    await person.say("Convert it", YES)
    converted, failed = person.results
    assert [change.path for change in converted.card.changes] == ["out.pdf"]
    assert (failed.card.status, failed.card.output) == ("exit 2", "no such file\n")


async def test_a_confined_command_opens_nothing_outside(app, chat, folder, tmp_path):
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)
    env, shell = unconfined_environment(), chat.runner.calls.context.shell
    plain = app.services.sandbox.confine(chat.conversation.workspace)
    assert "openers" not in (await shell.run("env", folder, wrap=plain)).text

    # Nor does it help to have the network, and all that an unconfined command is given.
    (folder / "go").write_text(f"touch {tmp_path}/outside")
    request = import_module("desktop_agent.system.platform.linux.opener.request")
    shutil.copy(request.__file__, folder)
    online = app.services.sandbox.confine(chat.conversation.workspace, network=True)
    given = shlex.quote(env[request.VARIABLE])
    asking = f"{request.VARIABLE}={given} /usr/bin/python3 request.py '{tmp_path}/my bin/xdg-open'"
    assert (await shell.run(asking, folder, wrap=online)).code == request.DECLINED
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("line", "opens"),
    [
        ("gio open a.pdf", True),
        ("gio trash a.pdf", False),
        ("code --goto a.py:3", True),
        ("code --install-extension x", False),
        ("code tunnel", False),
        ("firefox https://example.com", True),
        ("firefox --screenshot https://example.com", False),
        ("inkscape a.svg --export-filename=a.png", False),
        ("soffice --convert-to pdf a.odt", False),
        ("rm a", False),
    ],
)
def test_opening_is_told_from_work(line, opens):
    name, *arguments = line.split()
    assert opens_app(name, arguments) == opens
