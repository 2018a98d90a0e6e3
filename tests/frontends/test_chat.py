import os
import threading

from tests.support.chat import cli, commands, sent
from tests.support.server import Reply
from tests.support.terminal import terminal

PROMPT = "›"


def test_ask_edit_approve_undo(server, folder):
    server.script(commands("touch a"), "It is **made**.\x1b]0;title\x07\n\n- one\n- two")
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("e\r", "created  a", "Approve?")
        answer("b\r", "$ touch a")
        answer("y\r", "Approve?")
        drawn = answer("", "It is made.", "• two", then=PROMPT)
        assert b"\x1b]0;" not in drawn and os.listdir(folder) == ["ab"]
        answer("/undo\r")
        answer("\x04", "Undid 1 change", then=PROMPT)
    assert os.listdir(folder) == []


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
    done = cli("chat", "--model", "mock", input="Go\ny\n", cwd=folder)
    assert (done.stdout, os.listdir(folder)) == ("Could not.\nYes what?\n", [])


def test_angle_brackets_show_and_typing_ahead_is_kept(server, folder):
    server.script(Reply("Use List<int> or\n\n<div>this</div>", hold=threading.Event()))
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        answer("typed ahead\x03", "List<int>")
        answer("\x15\x04", "<div>this</div>", "typed ahead")
    assert len(server.requests) == 1
