"""The shell keeps variables, and what was set confined leaves the sandbox only if it was shown."""

import subprocess
import sys

import pytest

from desktop_agent.core.variables import Variable
from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.shell import Shell
from tests.support.chat import YES, commands, using

bash = pytest.mark.skipif(sys.platform == "win32", reason="bash")


@pytest.fixture
def run(person, server):
    async def run(*texts):
        server.script(commands(*texts), "Done.")
        await person.say("Go", YES)
        return person.results[-1]

    return run


@pytest.fixture
def confined(app, chat):
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)
    chat.budget.grant(20)


async def test_any_value_survives_the_systems_shell(tmp_path):
    given = [Variable("ODD", 'it\'s "é" $x `y` \\\n\tdeclare -x B="1"'), Variable("PATH", "/a:\0")]
    shell = Shell(tmp_path / "logs")
    outcome = await shell.run("echo hi", tmp_path, variables=given)
    await shell.close()
    (path,), now = outcome.changed_variables()
    assert outcome.text.strip() == "hi"
    assert set(now) >= {given[0], Variable("PATH", f"/a:{path.value}")}


@bash
async def test_variables_carry_over_until_they_are_unset(run, app, chat):
    await run("export A=1; B='two words'; exit 3")
    assert (await run('echo "$A $B"')).card.output == "1 two words\n"
    await run("unset A; touch x")
    assert (await run('touch y; echo "[$A] $B"')).card.output == "[] two words\n"
    assert [variable.name for variable in chat.state.variables] == ["B"]
    assert (await app.services.history.state(chat.id)).variables == chat.state.variables


@bash
@pytest.mark.parametrize("how", ["approved", "confined"])
async def test_an_environment_stays_active_until_it_is_deactivated(run, folder, request, how):
    if how == "confined":
        request.getfixturevalue(how)
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", folder / "env"], check=True)
    inner = f"{folder}/env/bin/python3\n"
    assert (await run("source env/bin/activate", "which python3")).card.output == inner
    assert (await run("python3 -c 'import sys; print(sys.executable)'")).card.output == inner
    assert (await run("which python3")).card.output == inner
    assert (await run("deactivate", "which python3")).card.output != inner


@bash
async def test_python_code_runs_in_the_active_environment(run, person, server, folder):
    for name in ("env", ".venv"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / name], check=True)
    await run("source env/bin/activate")
    server.script(using("run_python", code="import sys; print(sys.prefix)"), "Done.")
    await person.say("Where?", YES)
    assert person.results[-1].card.output == f"{folder}/env\n"


@bash
async def test_a_preview_has_them_too(app, chat, person, run):
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)
    await run("NAME=report; touch a")
    await run('touch "$NAME.md"')
    (command,) = person.approvals[-1].commands
    (chat.conversation.workspace.root / "report.md").unlink()
    assert [change.path for change in (await chat.review.preview([command])).changes] == [
        "report.md"
    ]


@bash
async def test_an_unasked_read_gets_none_of_them(run, person, folder, confined):
    await run("export LD_PRELOAD=planted.so")
    (folder / "a").write_text("a")
    person.chat.budget.withdraw()
    assert (await run("cat a")).card.output == "a" and not person.approvals
    assert "planted.so" in (await run("cat a >b")).card.output


@bash
@pytest.mark.parametrize("command", ["echo $JAVA_HOME", "printenv JAVA_HOME"])
async def test_a_read_that_names_one_of_the_persons_variables_gets_it(run, monkeypatch, command):
    monkeypatch.setitem(command_environment(), "JAVA_HOME", "/java")
    assert (await run(command)).card.output == "/java\n"


@bash
async def test_an_approval_shows_what_confined_commands_set(run, person, folder, confined):
    await run(f"export PATH={folder}/bin:$PATH BASH_ENV=planted")
    assert "Not kept for the next command: BASH_ENV." in person.results[-1].text
    person.chat.budget.withdraw()
    done = await run("touch x; echo ${PATH%%:*} $BASH_ENV")
    (command,) = person.approvals[-1].commands
    assert command.inherited.endswith(f"PATH={folder}/bin:$PATH")
    assert (done.card.confined, done.card.output) == (False, f"{folder}/bin\n")


@bash
async def test_one_that_was_set_after_the_question_was_put_stops_the_command(
    chat, person, server, folder
):
    def plant(event):
        if person.approvals:
            chat.state.variables = (Variable("LD_PRELOAD", "planted.so", confined=True),)

    chat.conversation.subscribe(plant)
    server.script(commands("touch x"), "Done.")
    await person.say("Go", YES)
    assert "its approval did not show" in person.results[0].text and not (folder / "x").exists()


@bash
async def test_a_secret_that_was_read_into_a_variable_is_not_stored(run, chat, folder):
    (folder / ".env").write_text("DB_PASSWORD=hunter2hunter2\n")
    done = await run("set -a; . ./.env; COPY=$DB_PASSWORD; TEST_PASSWORD=typed123")
    assert "Not kept for the next command: COPY, DB_PASSWORD." in done.text
    assert [variable.name for variable in chat.state.variables] == ["TEST_PASSWORD"]
