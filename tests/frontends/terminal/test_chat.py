import os
import signal
import subprocess
import threading

import pytest
from hypothesis import given, strategies
from markdown_it import MarkdownIt

from desktop_agent.frontends.blocks import finished_length
from tests.support.chat import CLI, as_typed, cli, commands, sent, using
from tests.support.server import Reply
from tests.support.systems import needs_signals
from tests.support.terminal import PROMPT, terminal


def test_ask_edit_approve_undo(server, folder):
    server.script(commands("touch a"), "It is **made**.\x1b]0;title\x07\n\n- one\n- two")
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("e\r", "created  a", "Approve?")
        answer("b\r", "$ touch a")
        answer("y\r", "Approve?")
        drawn = answer("", "It is made.", "• two", "Created ab", then=PROMPT)
        assert b"\x1b]0;" not in drawn and os.listdir(folder) == ["ab"]
        answer("/undo\r")
        answer("\x04", "Undid “Go”", then=PROMPT)
    assert os.listdir(folder) == []


def test_one_key_finishes_the_job(server, folder):
    server.script(commands("touch a"), commands("touch b"), "Both made.")
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("f\r", "can then read", "Approve?")
        answer("\x04", "Both made.", then=PROMPT)
    assert sorted(os.listdir(folder)) == ["a", "b"]


def test_one_key_grants_a_folder(server, folder, downloads):
    server.script(*[using("list_files", path=str(downloads))] * 2, "Seen twice.")
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Look\r", PROMPT)
        answer("k\r", "Until you remove it", "Approve?")
        answer("\x04", "Seen twice.", then=PROMPT)
    assert sent(server.requests[2]).count("bill.pdf") == 2


def test_a_password_stays_unseen_and_ctrl_c_stops(server, folder):
    server.script(commands('read -sp "Word"":" word; echo "${#word} letters"'))
    server.script(Reply("Thinking on", hold=threading.Event()))
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("y\r", "Approve?")
        answer("hunter2\r", "Word:")
        assert b"hunter2" not in answer("\x03", "7 letters", "Thinking")
        answer("\x04", PROMPT)
    assert "hunter2" not in sent(server.requests[1])


def test_piped_lines_are_messages_and_approve_nothing(server, folder):
    server.script(commands("touch M"), "Could not.", "Yes what?")
    done = cli("chat", "--model", "mock", input="Go\n/steps many\ny\n", cwd=folder)
    assert (done.stdout, os.listdir(folder)) == ("Could not.\nYes what?\n", [])
    assert done.returncode == 1


@needs_signals
@pytest.mark.parametrize("command", [["chat", "--model", "mock"], ["explain", "-"]])
def test_one_ctrl_c_ends_the_wait_for_a_piped_line(server, folder, command):
    server.default = "Fine."
    with subprocess.Popen([*CLI, *command], cwd=folder, stdin=-1, stdout=-1, stderr=-1) as process:
        os.write(process.stdin.fileno(), b"ls caf\xe9\n")
        assert process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"Stopped.\n")


def test_a_long_block_shows_its_end_as_it_streams_and_is_then_printed_as_written(server, folder):
    code, hold = "".join(f"line {n}\n" for n in range(99)) + "word " * 30, threading.Event()
    table = f"|a|b|\n|-|-|\n|{'x' * 150}ζ|c|"
    server.script(Reply(f"```\n{code}", hold=hold, rest=f"\n```\n\n{table}"))
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("", "line 98")
        hold.set()
        answer("\x04", code.strip().replace("\n", "\r\n"), "ζ", then=PROMPT)


PIECES = [
    "a",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "```",
    "    ",
    "|a|\n|-|\nb\n\n",
    "---",
    "=",
    "<p>",
]


@given(strategies.lists(strategies.sampled_from(PIECES)).map("".join), strategies.integers(0, 60))
def test_settled_blocks_look_the_same_whatever_follows(text, arrived):
    render, cut = MarkdownIt("js-default").render, finished_length(text[:arrived])
    assert render(text[:cut]) + render(text[cut:]) == render(text)


def test_angle_brackets_show_and_typing_ahead_is_kept(server, folder):
    server.script(Reply("Use List<int> or\n\n<div>this</div>", hold=threading.Event()))
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\x1b\ron\r", PROMPT)
        answer("typed ahead\x03", "List<int>")
        answer("\x15\x04", "<div>this</div>", "typed ahead")
    assert [as_typed(request["messages"][-1]) for request in server.requests] == ["Go\non"]


def test_a_line_typed_while_a_command_runs_steers(server, folder):
    waiting = "printf be''gun..; until [ -e go ]; do sleep 0.02; done"
    server.script(commands(waiting, "touch committed"), "As you wish.")
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("y\r", "Approve?")
        answer("Do NOT commiy\x7ft\r", "begun")
        answer("", "before its next action")
        (folder / "go").touch()
        answer("\x04", "As you wish.", then=PROMPT)
    assert sent(server.requests[1]).endswith("Do NOT commit") and os.listdir(folder) == ["go"]


def test_an_approval_waits_for_a_half_typed_line_and_takes_a_sentence(server, folder):
    hold = threading.Event()
    server.script(Reply("Thinking", calls=commands("touch a").calls, hold=hold))
    server.script(commands("touch b"), "As you wish.")
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("Not toda", "Thinking")
        answer("", "toda")
        hold.set()
        answer("y\r", "Send your line first")
        answer("leave it all\r", "Approve?")
        answer("\x04", "As you wish.", then=PROMPT)
    assert "Not today" in sent(server.requests[1]) and "leave it all" in sent(server.requests[2])
    assert not os.listdir(folder)
