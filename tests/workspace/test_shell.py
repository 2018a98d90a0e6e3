import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.workspace import output
from desktop_agent.workspace.shell import Shell, Timeouts
from tests.support.chat import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bash, setsid and /proc")

QUICK = Timeouts(poll=0.05, background=0.1, server=0.1, silence=0.1, stop=60)
PYTHON = shlex.quote(sys.executable)
ESCAPERS = "(env -i setsid sleep 600 &); (trap '' TERM; sleep 600) & touch ready; sleep 600"


def bubblewrap(argv, folder):
    view = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", folder, folder]
    return ["bwrap", "--unshare-all", "--die-with-parent", *map(str, view), *argv]


@pytest.fixture(params=["free", "confined"])
def wrap(request, folder):
    if request.param == "free":
        return None
    if not shutil.which("bwrap") or subprocess.call(bubblewrap(["true"], folder)):
        pytest.skip("no sandbox")
    return bubblewrap


@pytest.fixture
def folder(folder):
    (folder / "sub").mkdir()
    return folder


@pytest.fixture
def changes():
    return []


@pytest.fixture
async def shell(tmp_path, changes):
    shell = Shell(tmp_path / "logs", lambda: changes.append(len(shell.jobs)), QUICK)
    yield shell
    await shell.close()


@pytest.fixture
async def patient(tmp_path):
    """Makes a shell that never takes a question for silence, however late the question comes."""
    made = []

    def shell(**seconds):
        made.append(Shell(tmp_path / "logs", timeouts=replace(QUICK, silence=600, **seconds)))
        return made[-1]

    yield shell
    await asyncio.gather(*(shell.close() for shell in made))


def running_in(folder):
    return [one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] == str(folder)]


async def test_output_streams_and_the_exit_code(shell, folder, wrap):
    shown = []
    command = "echo out; echo é >&2; exit 3"
    outcome = await shell.run(command, folder, wrap=wrap, output=lambda *piece: shown.append(piece))
    assert (outcome.code, outcome.job, sorted(outcome.text.split())) == (3, None, ["out", "é"])
    assert sorted(shown) == [("out\n", False), ("é\n", True)]


@pytest.mark.parametrize("command", ["cd sub", "cd sub; exit 1", "trap : EXIT; set -eu; cd sub"])
async def test_the_folder_is_kept(shell, folder, wrap, command):
    outcome = await shell.run(command, folder, wrap=wrap)
    assert (await shell.run("pwd", outcome.folder)).text == f"{folder}/sub\n"


async def test_the_exact_text_runs_however_long(shell, folder, wrap):
    text = "a 'b' \"$c\" \\ `d` ! \x01\u202e\r é\n" * 40_000
    await shell.run(f"cat > out <<'END'\n{text}END", folder, wrap=wrap)
    assert (folder / "out").read_bytes() == text.encode()


async def test_bad_input_is_refused(shell, folder):
    for command, sentence in {"a\0": "NUL", "\ud800": "Unicode", "a" * 9**8: "at most"}.items():
        with pytest.raises(Problem, match=sentence):
            await shell.run(command, folder)
    with pytest.raises(Problem, match="does not exist"):
        await shell.run("ls", folder / "gone")


async def test_a_sandbox_that_cannot_start_is_reported(shell, folder):
    outcome = await shell.run("touch M", folder, wrap=lambda argv, _: ["/missing", *argv])
    assert outcome.code == 127 and "Could not start /missing" in outcome.text


async def test_tracing_and_signals_behave_as_in_a_terminal(shell, folder, wrap):
    assert "__" not in (await shell.run("set -x; true", folder, wrap=wrap)).text
    assert (await shell.run("yes | head -1", folder, wrap=wrap)).text == "y\n"
    assert (await shell.run("kill -9 $$", folder, wrap=wrap)).code == 137


async def test_long_output_keeps_its_head_and_tail_and_can_be_paged(shell, folder):
    outcome = await shell.run("seq 2000000", folder)
    assert outcome.text.startswith("1\n2\n") and outcome.text.endswith("\n2000000\n")
    assert len(outcome.text) < 13_000 and "left out" in outcome.text
    assert shell.page(outcome.log, 1_000_000, 2).startswith("1000000\n1000001\n[Lines 1000000 to")
    assert shell.page(outcome.log, -1).startswith("2000000\n")
    with pytest.raises(Problem, match="only 2000000 lines"):
        shell.page(outcome.log, 2_000_001)


async def test_a_flood_is_bounded_everywhere(shell, folder, tmp_path):
    shown = []
    command = "yes | head -c 50M; echo last"
    outcome = await shell.run(command, folder, output=lambda text, _: shown.append(text))
    assert max(map(len, shown)) < 9000 and shown[-1].endswith("last\n")
    assert (tmp_path / "logs/1.log").stat().st_size < 17 << 20
    assert shell.page(outcome.log, -1).startswith("last\n")


async def test_colours_and_progress_bars_are_flattened(shell, folder):
    assert (await shell.run(r"printf '1%%\r\e[32mdone\e[0m\r\n'", folder)).text == "done\n"


async def test_the_time_limit_ends_it(shell, folder, wrap):
    outcome = await shell.run("sleep 600", folder, wrap=wrap, timeout=0.2)
    assert (outcome.timed_out, outcome.code, outcome.job) == (True, None, None)
    assert "time limit" in outcome.text and not running_in(folder)


async def test_cancelling_ends_the_whole_tree(shell, folder, wrap):
    task = asyncio.create_task(shell.run(ESCAPERS, folder, wrap=wrap))
    await until((folder / "ready").exists)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not running_in(folder)


async def test_killing_the_app_ends_the_whole_tree(folder, tmp_path):
    program = (
        "import asyncio, pathlib, sys; from desktop_agent.workspace.shell import Shell\n"
        "logs, folder = map(pathlib.Path, sys.argv[2:])\n"
        "asyncio.run(Shell(logs).run(sys.argv[1], folder))"
    )
    with subprocess.Popen([sys.executable, "-c", program, ESCAPERS, tmp_path, folder]) as app:
        await until((folder / "ready").exists)
        assert running_in(folder)
        app.kill()
    await until(lambda: not running_in(folder))


async def test_what_is_left_running_becomes_a_job(shell, folder, wrap, changes):
    outcome = await shell.run("sleep 600 & echo hi; cd sub", folder, wrap=wrap)
    assert (outcome.code, outcome.folder) == (0, folder / "sub")
    assert [job.number for job in shell.jobs] == [outcome.job]
    await until(lambda: shell.page(outcome.log).startswith("hi\n"))
    await until(lambda: "sleep" in [process.name() for process in running_in(folder)])
    await shell.stop(outcome.job)
    assert (shell.jobs, changes, running_in(folder)) == ((), [1, 0], [])


async def test_a_job_leaves_the_list_when_it_ends(shell, folder, wrap):
    command = "until [ -e go ]; do sleep 0.02; done; echo done; exit 4"
    outcome = await shell.run(command, folder, wrap=wrap, background=True)
    assert outcome.job and outcome.code is None
    (folder / "go").touch()
    await until(lambda: not shell.jobs)
    assert shell.page(outcome.log).startswith("done\n[The job has ended")


async def test_a_server_moves_to_the_background_and_ends_on_close(shell, folder, wrap):
    outcome = await shell.run(f"{PYTHON} -m http.server -b 127.0.0.1 0", folder, wrap=wrap)
    assert outcome.job and "Listening on port" in outcome.text
    await shell.close()
    assert not running_in(folder)


@pytest.mark.parametrize(
    "command",
    [
        "read -sp 'Password: ' word; echo ${#word}",
        "stty echo; read -p 'Password: ' word </dev/tty; echo ${#word}",
        f"{PYTHON} -c 'import getpass; print(len(getpass.getpass()))'",
    ],
)
async def test_a_password_is_answered_and_never_shown(patient, folder, command):
    shell, shown = patient(), []
    task = asyncio.create_task(shell.run(command, folder, output=lambda *two: shown.append(two)))
    await until(lambda: "Password" in str(shown))
    assert shell.answer("hunter2")
    outcome = await task
    assert "7" in outcome.text
    assert "hunter2" not in outcome.text + str(shown) + shell.page(outcome.log)
    assert not shell.answer("late")


async def test_with_nobody_there_a_prompt_fails_at_once(shell, folder):
    outcome = await shell.run("read word || read word </dev/tty", folder, interactive=False)
    assert outcome.code == 1


async def test_a_bare_cat_is_released(shell, folder, wrap):
    outcome = await shell.run("cat", folder, wrap=wrap)
    assert outcome.code == 0 and "input was closed" in outcome.text


async def test_a_quiet_command_keeps_its_input(shell, folder):
    assert (await shell.run("sleep 0.4", folder)).text == ""


async def test_a_full_screen_program_is_released(shell, folder):
    outcome = await shell.run(r"stty raw; printf '\e[1;1H~'; cat; echo over", folder)
    assert "over" in outcome.text


async def test_an_unanswered_question_is_given_up(patient, folder):
    assert (await patient(question=0.2).run("read -p 'Name? ' name", folder)).code == 1


async def test_git_opens_no_pager_and_no_editor(shell, folder):
    git = "git -c user.name=a -c user.email=a@example.com -c core.pager='sleep 600'"
    command = f"git init -q; {git} commit --allow-empty -qm one; {git} log >/dev/tty"
    outcome = await shell.run(f"{command}; {git} commit --allow-empty", folder)
    assert "one" in outcome.text and outcome.code == 1


async def test_old_logs_are_pruned(shell, folder, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for number in range(1, 151):
        (logs / f"{number}.log").touch()
    assert (await shell.run("true", folder)).log == 151
    await shell.close()
    assert len(os.listdir(logs)) == output.KEPT_LOGS
    with pytest.raises(Problem, match="no log 1;"):
        shell.page(1)


async def test_a_shell_that_is_closed_while_it_warms_leaves_no_process(tmp_path):
    shell, before = Shell(tmp_path), set(psutil.Process().children())
    warming = asyncio.create_task(shell.warm())
    await asyncio.sleep(0)
    await shell.close()
    await warming
    assert set(psutil.Process().children()) <= before
