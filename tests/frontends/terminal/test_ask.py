import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest

from desktop_agent.frontends.terminal import console
from tests.support.chat import CLI, cli, commands, sent, using
from tests.support.server import Error, Reply
from tests.support.systems import needs_confinement, needs_signals
from tests.support.terminal import terminal


@pytest.fixture
def ask(server, folder):
    return lambda *arguments, **more: cli("ask", *arguments, "--model", "mock", cwd=folder, **more)


@needs_confinement
def test_the_reply_alone_goes_to_stdout_and_qt_is_never_loaded(server, ask, folder):
    (folder / "a.txt").write_text("file words")
    server.script(Error(503), commands("echo output"), "The \x1b\x07reply.")
    done = ask("Go", "--yes", "--file", "a.txt", input="piped words", PYTHONPROFILEIMPORTTIME="1")
    assert (done.returncode, done.stdout) == (0, "The reply.\n")
    assert "output" in done.stderr and "Trying again" in done.stderr
    assert "PySide6" not in done.stderr
    assert "file words" in sent(server.requests[0]) and "piped words" in sent(server.requests[0])


def test_what_becomes_of_the_files_is_said_on_stderr(server, ask, folder, home):
    home.mkdir(exist_ok=True)
    (home / "settings.json").write_text('{"memory_limit": 1}')
    (folder / "first.txt").write_text("words")
    (folder / "old.csv").write_text("Tea,£2.50", "cp1252")
    server.script("The reply.")
    done = ask("Go", "--file", "first.txt", "--file", "old.csv")
    assert done.stdout == "The reply.\n" and "first.txt had to go" in done.stderr
    assert done.stderr.count("old.csv: It is not valid UTF-8") == 1


def test_piped_input_approves_nothing(server, ask, folder):
    server.script(commands("touch M"), "Could not.")
    assert ask("Go", input="y\ny\n").returncode == 0
    assert "rejected" in server.requests[1]["messages"][-1]["content"]
    assert not (folder / "M").exists()


@needs_confinement
@pytest.mark.parametrize("reply", [using("read_file", path=".env"), commands("cat .env")])
def test_yes_never_stands_for_secrets(server, ask, folder, reply):
    (folder / ".env").write_text("KEY=secret-words")
    server.script(reply, "Could not.")
    ask("Go", "--yes")
    assert "secret-words" not in sent(server.requests[1])


@needs_confinement
def test_steps_run_out_and_undo_walks_back(server, ask, folder):
    server.script(*(commands(f"touch {name}") for name in "abM"), "Two of three.")
    events = list(map(json.loads, ask("Go", "--steps", "2", "--json").stdout.splitlines()))
    assert {"text_delta", "approval_needed"} <= {event["type"] for event in events}
    assert events[-1]["type"] == "done"
    assert sorted(os.listdir(folder)) == ["a", "b"]
    assert cli("undo", "--workspace", folder).returncode == 0
    assert os.listdir(folder) == ["a"]
    done = ask("/undo", "--continue")  # the conversation knows what is undone already
    assert (done.stdout, done.stderr) == ("Undid “Go”.\ndeleted  a\n", "")
    done = cli("undo", cwd=folder)
    assert (os.listdir(folder), done.returncode) == ([], 1)
    for left in (["a"], ["a", "b"]):
        assert cli("redo", cwd=folder).returncode == 0
        assert sorted(os.listdir(folder)) == left
    assert "nothing to redo" in cli("redo", cwd=folder).stderr


@needs_confinement
def test_a_request_has_one_card_and_its_conflicts_are_named(server, ask, folder):
    server.script(commands("echo 1 > a", "touch b"), "Done.")
    said = ask("Go", "--yes").stderr
    assert "Created 2 files\n1. echo 1 > a (1 change)\n2. touch b (1 change)\n" in said
    assert "desktop-agent undo --request" in said
    (folder / "a").write_text("mine")
    done = cli("undo", "--request", cwd=folder)
    assert (done.returncode, done.stdout, len(os.listdir(folder))) == (1, "", 2)
    assert all(words in done.stderr for words in ("a: It has changed since.", "--skip", "--force"))
    assert cli("undo", "--request", "--skip", cwd=folder).returncode == 0
    assert os.listdir(folder) == ["a"]
    (folder / "b").write_text("mine too")
    assert "--skip" not in cli("redo", cwd=folder).stderr
    assert cli("redo", "--force", cwd=folder).returncode == 0
    assert (folder / "b").read_text() == ""


def test_a_failure_is_one_sentence(server, ask):
    server.key = "right"
    done = ask("Go", OPENAI_API_KEY="marker-key")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert "key" in done.stderr and "marker-key" not in done.stderr


@needs_signals
@pytest.mark.parametrize("number", [9, signal.SIGINT, signal.SIGTERM])
def test_a_partial_reply_survives_the_end_of_the_process(server, ask, folder, home, number):
    def stored(text):
        with closing(sqlite3.connect(home / "history.db")) as db:
            return db.execute("SELECT 1 FROM message WHERE text = ?", [text]).fetchone()

    server.script(Reply("Half a reply", hold=threading.Event()), "The rest.")
    command = [*CLI, "ask", "Go", "--json", "--model", "mock"]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        assert any(b' reply"' in line for line in process.stdout)
        while number == signal.SIGKILL and not stored("Half a reply"):
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode != 0
    assert ask("And?", "--continue").stdout == "The rest.\n"
    assert server.requests[1]["messages"][2]["content"] == "Half a reply"


def test_a_person_at_a_terminal_rejects_with_a_comment(server, folder):
    server.script(commands("touch M"), "As you wish.")
    with terminal("ask", "Go", "--model", "mock", cwd=folder) as answer:
        answer("n not there\r", "created  M", "Approve?")
        answer("", "As you wish.")
    assert "not there" in sent(server.requests[1]) and not (folder / "M").exists()


def test_explain(folder):
    (folder / "a").write_text("words\n")
    lines = cli("explain", "-", "--json", input="ls 2>&1\nsort -o M a\n", cwd=folder).stdout
    assert [json.loads(line)["read_only"] for line in lines.splitlines()] == [True, False]
    facts = json.loads(cli("explain", "mv a b; mkdir c", "--preview", "--json", cwd=folder).stdout)
    assert (facts["created"], facts["modified"], facts["deleted"]) == (["b"], [], ["a"])
    assert cli("explain", "rm a", cwd=folder).stdout.count("Deletes") == 1
    assert os.listdir(folder) == ["a"]


def test_read(folder):
    (folder / "报告 1.txt").write_text("本季度的销售额比去年同期增长了百分之十二。\n", "gbk")
    assert (
        cli("read", folder / "报告 1.txt").stdout == "本季度的销售额比去年同期增长了百分之十二。\n"
    )
    done = cli("read", folder / "gone")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_that_cannot_be_written_stops_the_run(server, folder):
    server.default = Reply("Never done", hold=threading.Event())
    with open("/dev/full", "w") as full:
        line = [*CLI, "--model", "mock", "ask", "Go", "--json"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": full, "stderr": subprocess.PIPE}
        done = subprocess.run(line, cwd=folder, timeout=60, **streams)
    assert (done.returncode, done.stderr) == (1, b"No space left on device.\n")


def test_a_failure_before_the_turn_is_an_event_too(ask):
    done = ask("Go", "--json", "--file", "gone")
    assert json.loads(done.stdout.splitlines()[-1])["sentence"] == done.stderr.strip()


@needs_signals
def test_closed_streams_and_a_hangup_under_nohup_do_no_harm(server, folder):
    hold = threading.Event()
    server.script(Reply("Fine.", hold=hold))
    line = ["sh", "-c", 'trap "" HUP; exec "$@" 0>/dev/null >&- 2>&-', "sh", *CLI]
    with subprocess.Popen([*line, "--model=mock", "ask", "Go"], cwd=folder) as process:
        while not server.requests and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGHUP)
        hold.set()
    assert process.returncode == 0


def test_a_home_that_cannot_be_made_is_named(ask):
    done = ask("Go", DESKTOP_AGENT_HOME=f"{os.devnull}/home")
    assert done.stderr.startswith(f"Data cannot be kept in {os.devnull}/home")


@needs_signals
def test_a_second_ctrl_c_does_not_cut_the_saving_short():
    saved = []

    async def main():
        try:
            signal.raise_signal(signal.SIGINT)
            await asyncio.Future()
        finally:
            signal.raise_signal(signal.SIGINT)
            saved.append(await asyncio.sleep(0, True))

    with pytest.raises(KeyboardInterrupt):
        console.run(main)
    assert saved


def test_a_pipe_that_has_no_path_is_called_a_pipe():
    assert cli("read", "/dev/stdin").stderr == "stdin is a pipe, not a file.\n"


def test_the_version_is_printed():
    assert cli("--version").stdout.startswith("desktop-agent 0.")


def test_done_has_what_a_script_needs_to_go_on(server, ask, folder, tmp_path):
    server.script(commands("touch a"), "Could not.", "As the coder.")
    done = json.loads(ask("Go", "--json").stdout.splitlines()[-1])
    id = done.pop("conversation")
    assert done.pop("blocked") == ["touch a"]
    assert done == {"type": "done", "stopped": False, "text": "Could not.", "cost": 0}
    again = cli("ask", "And now?", "--resume", id, "--agent", "coder", cwd=tmp_path)
    assert again.stdout == "As the coder.\n"
    told = sent(server.requests[-1])
    assert "Could not." in told and "careful programmer" in told and str(folder) in told
    for wrong, cause in (
        (["--resume", ""], "no conversation with the id"),
        (["--resume", id, "--workspace", tmp_path], f"works in {folder}"),
        (["--agent", "nobody"], "nobody"),
    ):
        failed = ask("Go", *wrong)
        assert failed.returncode == 1 and cause in failed.stderr
