import socket

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.actions import Effect, Grant
from desktop_agent.core.errors import Problem
from tests.support.chat import NO, YES, offered, sent, using
from tests.support.plugins import draft, prepared, put, row, source, used

BUILD = using("build_plugin", name="twice", request="Double a number.")
TESTS = "def test_doubles():\n    assert double(3) == 6"


def doubler(expression="n * 2", **declared):
    return source(f"@tool\ndef double(n: int):\n    return {expression}\n", **declared)


async def test_from_no_such_tool_to_repair_use_restart_and_rollback(
    app, folder, server, person, sandboxed
):
    server.script(using("double", n=4), BUILD, draft(doubler("n + 2"), TESTS))
    server.script(draft(doubler(version="1"), TESTS), using("double", n=4), "It is 8.")
    await person.say("Double 4.", YES)
    missing, _, use = person.results
    assert "no tool named double" in missing.text and use.text == "8"
    assert "The last call of double returned 5." in sent(server.requests[3])
    assert "double" in offered(server.requests[4])
    (approval,) = person.approvals
    assert approval.personal
    for shown in ("no files, no network", "passed: test_doubles", "return n * 2", TESTS):
        assert shown in approval.actions[0].detail

    second = doubler("n * 2 if n < 4 else 'many'", version="2")
    server.script(BUILD, draft(second, TESTS), "Changed.")
    await person.say("Change it.", YES)
    assert "return n * 2" in sent(server.requests[-2])

    restarted = App()
    try:
        chat, plugins = restarted.new_chat(folder, "mock"), restarted.services.extensions.plugins
        assert (await used(chat, "double", n=4)).text == "many"
        versions = await plugins.versions("twice")
        assert [version.version for version in versions] == ["2", "1"]
        await plugins.restore("twice", versions[1].digest)
        assert (await used(chat, "double", n=4)).text == "8"
    finally:
        await restarted.close()


async def test_a_changed_or_copied_file_needs_approval(home, server, person, plugins, sandboxed):
    server.script(draft(doubler(), TESTS))
    await person.say("/plugin build twice Double a number.", YES)
    path = home / "plugins/twice.py"
    put(home, "copy", path.read_text())
    path.write_text(doubler("n * 3"))
    for name in ("twice", "copy"):
        listed = await row(plugins, name)
        assert (listed.state, listed.origin) == ("needs approval", "written by the agent")
    with pytest.raises(Problem, match="no tool named"):
        await used(person.chat, "double", n=1)

    shown = await plugins.pending("twice")
    path.write_text(doubler("n * 4"))
    with pytest.raises(Problem, match="changed since it was shown"):
        await shown.run(Grant())
    await person.say("/plugin approve twice", YES)
    assert (await used(person.chat, "double", n=1)).text == "4"
    await plugins.delete("twice")
    assert not path.exists() and not (home / "plugin-data/twice").exists()


async def test_a_rejected_plugin_leaves_nothing(home, server, person, sandboxed):
    server.script(BUILD, draft(doubler(), TESTS), "All right.")
    await person.say("Build it.", NO)
    assert person.results[0].state == "rejected" and not list(home.rglob("*.py"))


async def test_a_draft_that_oversteps_is_stopped(home, tmp_path, server, person, sandboxed):
    (tmp_path / "private.txt").write_text("words of a diary")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        oversteps = (
            "open('new.txt', 'w') and 6",
            f"open({str(tmp_path / 'marker')!r}, 'w') and 6",
            f"open({str(tmp_path / 'private.txt')!r}).read() and 6",
            f"__import__('socket').create_connection({listener.getsockname()}) and 6",
        )
        drafts = (draft(doubler(code, access=["read"]), TESTS) for code in oversteps)
        server.script(BUILD, *drafts, "It failed.")
        await person.say("Build it.")
    assert "Read-only file system" in sent(server.requests[2])
    assert "after 3 repairs" in person.results[0].text and "refused" in person.results[0].text
    assert not (person.approvals or (tmp_path / "marker").exists() or list(home.rglob("*.py")))


async def test_tests_that_prove_nothing_go_back(server, person, sandboxed):
    server.script(BUILD, "Sure!", draft(doubler(), "double(3)"), draft(doubler(), "assert True"))
    server.script(draft(doubler(), f"FILES = {{'../x': ''}}\n{TESTS}"), "It failed.")
    await person.say("Build it.")
    causes = ("two python code blocks", "assert nothing", "No test calls double", "cannot hold")
    for request, cause in zip(server.requests[2:], causes, strict=True):
        assert cause in sent(request)


async def test_tests_may_import_the_plugin_and_stand_in_classes(server, person, sandboxed):
    tests = (
        f"import unittest\nfrom twice import double\n{TESTS}\n"
        "class TestPlain:\n    def test_one(self): assert double(1) == 2\n"
        "class Case(unittest.TestCase):\n    def test_two(self): self.assertEqual(double(2), 4)"
    )
    server.script(BUILD, draft(doubler("6"), tests), draft(doubler(), tests), "Built.")
    await person.say("Build it.", YES)
    for name in ("TestPlain_test_one", "Case_test_two"):
        assert f"{name} failed" in sent(server.requests[2])
        assert f"passed: {name}" in person.approvals[0].actions[0].detail


async def test_tests_get_their_files_and_a_context(server, person, sandboxed):
    body = """
        @tool
        async def size(context: Context, path: str):
            return len((context.workspace.root / path).read_text())
    """
    tests = "FILES = {'a/b.txt': 'four'}\ndef test_size():\n    assert size('a/b.txt') == 4"
    server.script(draft(source(body, access=["read"]), tests))
    await person.say("/plugin build sizes Measure a file.", YES)
    assert "You can now use: size" in person.last.text


async def test_packages_of_a_draft_ask_first(home, tmp_path, server, person, index, sandboxed):
    reply = draft(doubler("__import__('tiny').ANSWER // 7", dependencies=["tiny"]), TESTS)
    server.script(BUILD, reply, "All right.", BUILD, reply, "Done.")
    await person.say("Build it.", NO)
    assert not list(home.rglob("tiny*"))
    await person.say("Do it.", YES, YES)
    assert (await used(person.chat, "double", n=0)).text == "6"
    assert not (tmp_path / "escaped").exists()


async def test_with_no_sandbox_a_draft_asks_before_it_runs(tmp_path, server, person, no_sandbox):
    reply = draft(f"{doubler()}open({str(tmp_path / 'ran')!r}, 'w').close()", TESTS)
    server.script(BUILD, reply, "All right.", BUILD, reply, "Done.")
    await person.say("Build it.", NO)
    assert not (tmp_path / "ran").exists()
    await person.say("Do it.", YES, YES)
    assert all("(not enforced)" in a.actions[0].detail and a.personal for a in person.approvals)
    action = await prepared(person.chat, "double", n=1)
    assert action.effect is Effect.EDIT and "not enforced" in action.caution


@pytest.mark.parametrize("name", ["../up", "mail", "mine"])
async def test_the_agent_cannot_write_over_other_files(home, chat, name):
    put(home, "mine", doubler())
    with pytest.raises(Problem, match="name"):
        await prepared(chat, "build_plugin", name=name, request="Anything.")
