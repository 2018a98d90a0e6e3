"""A model without tool calls, at work in the real app."""

import json

import pytest

from desktop_agent.models.constrained.steps import LONGEST_REWRITE
from tests.support.chat import YES, sent

EDIT = json.dumps({"edit_file": {"path": "a.py", "old": "", "new": ""}})


def run(command):
    return json.dumps({"run_command": command})


@pytest.fixture(autouse=True)
def small(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.pages["/v1/models"] = {"data": [{"id": "mock", "supported_parameters": ["seed"]}]}


async def test_changes_are_reported_from_the_record_and_not_by_the_model(person, server):
    server.script(run("touch 'a`b' f{1..9}"))
    await person.say("Make some files", YES)
    assert "- created `` a`b ``\n- created `f1`" in person.last.text
    assert person.last.text.endswith("- and 2 more")


async def test_a_command_without_effect_is_not_called_a_success(person, server):
    server.script(run("true"), run("echo a"), "I have deleted them.")
    await person.say("Delete the logs", YES)
    assert "no file in the workspace changed" in person.last.text
    await person.say("Delete the logs", YES)
    assert person.last.text.endswith("*No file in the workspace changed.*")


async def test_a_failed_command_gets_one_more_try(person, server, folder):
    server.script(run("mkdir a/b"), run("mkdir -p a/b"))
    await person.say("Make a/b", YES, YES)
    assert (folder / "a/b").is_dir()
    assert "No such file" in sent(server.requests[1])
    assert person.last.text.startswith("The first try failed")


@pytest.mark.parametrize(("second", "steps"), [("mkdir a/b", 1), ("touch c; mkdir a/c", 2)])
async def test_there_is_no_third_try_and_no_repeat(person, server, second, steps):
    server.script(run("mkdir a/b"), run(second))
    await person.say("Make a/b", YES, YES)
    assert len(person.results) == steps
    assert person.last.text.startswith("That did not work.")
    assert ("created `c`" in person.last.text) == (steps == 2)


async def test_a_file_is_read_before_it_is_rewritten(person, server, folder):
    (folder / "a.py").write_bytes(b"x = 1\r\nprint(x\r\n")
    server.script(EDIT, "Here:\n```python\nx = 1\nprint(x)\n```")
    await person.say("Fix a.py", YES)
    assert "print(x" in sent(server.requests[1])
    assert (folder / "a.py").read_bytes() == b"x = 1\r\nprint(x)\r\n"
    assert "modified `a.py`" in person.last.text


async def test_an_edit_that_was_spelt_out_needs_no_read(person, server, folder):
    (folder / "a.py").write_text("red\n")
    server.script(json.dumps({"edit_file": {"path": "a.py", "old": "red", "new": "blue"}}))
    await person.say("Replace red with blue in a.py", YES)
    assert (folder / "a.py").read_text() == "blue\n"
    assert len(person.results) == 1


async def test_a_write_over_an_unread_file_becomes_an_edit(person, server, folder):
    (folder / "a.txt").write_text("mine\n")
    write = {"write_file": {"path": "a.txt", "content": "hello\n"}}
    server.script(json.dumps(write), "```\nmine\nhello\n```")
    await person.say("Write hello in a.txt", YES)
    assert (folder / "a.txt").read_text() == "mine\nhello\n"
    assert "modified `a.txt`" in person.last.text


async def test_a_long_file_is_not_rewritten(person, server, folder):
    (folder / "a.py").write_text("#\n" * LONGEST_REWRITE)
    server.script(EDIT)
    await person.say("Fix a.py")
    assert "cannot rewrite a.py" in person.chat.failure.sentence


async def test_a_setting_is_not_replaced_with_its_value(person, server, folder):
    (folder / "a.ini").write_text("port = 1\n")
    guess = {"edit_file": {"path": "a.ini", "old": "port", "new": "80"}}
    server.script(json.dumps(guess), "```\nport = 80\n```")
    await person.say("Set the port to 80 in a.ini", YES)
    assert (folder / "a.ini").read_text() == "port = 80\n"


@pytest.mark.parametrize("ending", ["\\\n", "\\\\;", '"', "\\;", "+"])
async def test_the_end_of_an_exec_that_json_has_garbled_is_mended(person, server, folder, ending):
    (folder / "a.tmp").touch()
    server.script(run(f"find . -name '*.tmp' -exec rm {{}} {ending}"))
    await person.say("Clear up", YES)
    assert not (folder / "a.tmp").exists()
