import json
import os
import re
import tarfile
from pathlib import Path

import psutil
import pytest

from desktop_agent.core.actions import Effect, Grant
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Failed
from tests.support.chat import NO, YES, sent, until, using
from tests.support.plugins import prepared, processes, put, row, source, used

SIMPLEST = '''from desktop_agent import tool

@tool
def shout(text: str):
    """Say it louder."""
    print("noise")
    return text.upper()
'''
PID = "import os\n@tool\ndef pid():\n    return str(os.getpid())"


async def test_adding_editing_and_deleting_a_file_need_no_restart(home, server, person):
    path = put(home, "loud", SIMPLEST)
    server.script(*[using("shout", text="Hi"), "Done."] * 3)
    await person.say("Shout.", YES)
    path.write_text(SIMPLEST.replace("upper", "lower"))
    await person.say("Again.", YES)
    path.unlink()
    await person.say("Again.")
    first, second, third = (result.text for result in person.results)
    assert (first, second) == ("HI", "hi") and "no tool named shout" in third
    assert "Say it louder." in json.dumps(server.requests[0]["tools"])
    assert "your own rights" in person.approvals[0].actions[0].caution


async def test_the_example_in_the_docs_works(home, folder, server, person, sandboxed):
    page = (Path(__file__).parents[3] / "docs/plugins.md").read_text()
    put(home, "words", re.findall(r"```python\n(.*?)```", page, re.S)[1])
    (folder / "a.txt").write_text("one two three")
    server.script(*[using("count_words", path="a.txt"), "Done."] * 2)
    await person.say("Count.")
    await person.say("Again.")
    await person.say("/total")
    assert person.last.text == "6 words so far." and not person.approvals
    assert person.results[0].card.output == "a.txt has 3 words."
    assert '"words": 3' in sent(server.requests[1])
    assert "Lengthen a.txt" in str(person.chat.conversation.tasks)


async def test_fifty_plugins_start_no_process_and_cost_the_prompt_little(home, server, person):
    server.script("Hello.", "Hello.", using("tool_37"), "Done.")
    await person.say("Hi.")
    for number in range(50):
        put(home, f"p{number}", source(f"@tool\ndef tool_{number}():\n return {number}"))
    await person.say("/clear history")
    await person.say("Hi.")
    few, many = (len(json.dumps(request["tools"])) for request in server.requests)
    assert few < many < few + 500
    assert not processes()
    await person.say("Use one.", YES)
    assert person.results[0].text == "37"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("import absent\n@tool\ndef f(): pass", r"does not load: .*'absent' \(line 7\)"),
        ("import os\n@tool\ndef f(): os._exit(3)", "stopped unexpectedly"),
        ("@tool\ndef f():\n while True: pass", "no answer within 1 s"),
        ("@tool\ndef f(): return 'x' * 9_000_000", "more than 8 MB"),
    ],
)
async def test_a_broken_plugin_is_reported(home, chat, plugins, body, cause):
    put(home, "bad", source(body, timeout=1 if "while" in body else 60))
    with pytest.raises(Problem, match=cause):
        await used(chat, "f")
    listed = await row(plugins, "bad")
    assert listed.state == "failed" and re.search(cause, listed.error)


async def test_a_check_finds_a_failing_import_before_any_call(home, plugins):
    put(home, "bad", source("import absent\n@tool\ndef f(): pass"))
    assert (await row(plugins, "bad")).state == "ready"
    await plugins.check("bad")
    assert "absent" in (await row(plugins, "bad")).error


async def test_one_process_serves_many_calls_and_ends_when_switched_off(home, chat, plugins):
    put(home, "p", source(f"{PID}\n@tool\ndef half(n: int):\n    return 1 / n"))
    pid = int((await used(chat, "pid")).text)
    with pytest.raises(Problem, match="ZeroDivisionError"):
        await used(chat, "half", n=0)
    with pytest.raises(Problem, match="Wrong arguments"):
        await used(chat, "half", n="many")
    assert int((await used(chat, "pid")).text) == pid != os.getpid()
    await plugins.enable("p", False)
    await until(lambda: not psutil.pid_exists(pid))
    with pytest.raises(Problem, match="no tool named"):
        await used(chat, "pid")


async def test_any_signature_can_be_called_and_any_value_returned(home, folder, person):
    body = """
        from dataclasses import dataclass
        @dataclass
        class Pair:
            a: int
            b: set
        @tool
        def pair(a: int, /, *rest, _b: int, **more): return Pair(a, {_b + more["c"]})
        @tool
        def again(context, other: Context | None = None):
            return [pair(1, _b=1, c=1).a, context is other]
        @command
        def where(here: Context): return str(here.workspace.root)
    """
    put(home, "odd", source(body))
    assert (await used(person.chat, "pair", a=1, _b=2, c=3)).text == '{"a": 1, "b": [5]}'
    assert (await used(person.chat, "again")).text == "[1, true]"
    await person.say("/where")
    assert person.last.text == str(folder)


async def test_stop_ends_a_plugin_at_work(home, folder, server, person):
    body = "import os, time\n@tool\ndef f(c: Context):\n c.output(os.getpid()); time.sleep(50)"
    put(home, "slow", source(body))
    server.script(using("f"))
    person.decisions = [YES]
    person.chat.send("Go.")
    pid = int(await until(lambda: person.results and person.results[0].card.output))
    person.chat.stop()
    await person.chat.wait()
    assert not psutil.pid_exists(pid)


async def test_a_plugin_cannot_take_the_name_of_another_tool(home, plugins):
    put(home, "a", source("@tool\ndef run_command(): pass"))
    put(home, "b", source("@tool\ndef web_search(): pass"))
    assert "run_command is taken" in (await row(plugins, "a")).error
    assert (await row(plugins, "b")).state == "failed"


@pytest.mark.parametrize(
    ("access", "claim", "effect", "always_asks"),
    [
        ([], "edit", Effect.READ, False),
        (["network"], "read", Effect.EXTERNAL, False),
        (["network"], "sensitive", Effect.SENSITIVE, False),
        (["write"], "read", Effect.EDIT, False),
        (["write", "network"], "read", Effect.EDIT, True),
    ],
)
async def test_the_effect_follows_from_the_access(
    home, chat, sandboxed, access, claim, effect, always_asks
):
    put(home, "p", source(f"@tool(effect={claim!r})\ndef f(): pass", access=access))
    action = await prepared(chat, "f")
    assert (action.effect, bool(action.caution)) == (effect, always_asks)


async def test_a_writer_asks_and_its_changes_are_undone(home, folder, server, person, sandboxed):
    body = """
        @tool
        def stamp():
            open("a.txt", "w").write("new")
            open(".envrc", "w").write("echo")
    """
    put(home, "p", source(body, access=["write"]))
    (folder / "a.txt").write_text("old")
    server.script(*[using("stamp"), "Done."] * 2)
    await person.say("Stamp.", NO)
    assert (folder / "a.txt").read_text() == "old"
    await person.say("Do it.", YES)
    assert (folder / "a.txt").read_text() == "new" and not (folder / ".envrc").exists()
    await person.chat.timeline.undo_card(person.results[-1].id)
    assert (folder / "a.txt").read_text() == "old" and os.listdir(folder) == ["a.txt"]


async def test_a_warm_reader_does_not_see_a_secret_made_later(home, folder, chat, sandboxed):
    put(home, "p", source("@tool\ndef cat(path: str): return open(path).read()", access=["read"]))
    (folder / "a.txt").write_text("plain")
    assert (await used(chat, "cat", path="a.txt")).text == "plain"
    for _ in range(2):
        (folder / "new").write_text("KEY=1")
        (folder / "new").replace(folder / ".env")
        with pytest.raises(Problem, match="Permission denied"):
            await used(chat, "cat", path=".env")


async def test_dependencies_are_installed_only_on_approval(home, chat, plugins, index, sandboxed):
    put(home, "p", source("import tiny\n@tool\ndef f(): return tiny.ANSWER", ["tiny"], access=[]))
    assert (await row(plugins, "p")).state == "needs approval"
    action = await plugins.pending("p")
    assert "Packages: tiny" in action.detail and not list(home.rglob("tiny.py"))
    await action.run(Grant())
    assert (await used(chat, "f")).text == "42"
    assert (await row(plugins, "p")).origin.endswith("p.py")


async def test_a_build_script_never_runs(home, tmp_path, plugins, index):
    (tmp_path / "setup.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with tarfile.open(index / "built-1.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "setup.py", "built-1/setup.py")
    put(home, "p", source("@tool\ndef f(): pass", ["built"]))
    with pytest.raises(Problem, match=r"could not be installed.*wheel"):
        await (await plugins.pending("p")).run(Grant())
    assert not (tmp_path / "ran").exists()
    assert (await row(plugins, "p")).state == "needs approval"


async def test_a_command_takes_text_and_can_be_undone(home, folder, person, sandboxed):
    body = "@command(pattern=r'jot: (.+)')\nasync def jot(text): open('a.txt', 'w').write(text)"
    put(home, "p", source(body, access=["write"]))
    await person.say("jot: milk")
    assert (folder / "a.txt").read_text() == "milk"
    (notice,) = (message for message in person.chat.conversation.messages if message.card)
    await person.chat.timeline.undo_card(notice.id)
    assert not os.listdir(folder)


async def test_a_plugins_data_is_saved_loaded_and_reset_with_the_rest(home, person):
    body = "context.data['n'] = context.data.get('n', 0) + step\n return context.data['n']"
    put(
        home,
        "sum",
        f"from desktop_agent import command\n@command\ndef add(context, step: int):\n {body}",
    )
    said = []
    for text in ("/add 2", "/save", "/reset", "/add 0", "/load", "/add 3"):
        await person.say(text)
        said.append(person.last.text)
    assert (said[3], said[5]) == ("0", "5")


async def test_a_plugin_that_does_not_load_is_told_of_once(home, app, person):
    app.subscribe((heard := []).append)
    put(home, "broken", "def (:")
    await person.say("/info")
    put(home, "sound", SIMPLEST)
    await person.say("/info")
    (told,) = (event.sentence for event in heard if isinstance(event, Failed))
    assert told.startswith("The plugin broken is not loaded. Line 1")
    assert re.search(r"Plugin broken +failed\. Line 1", person.last.text)
