import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.actions import Action, Decision, Effect, Permission
from desktop_agent.core.budget import StepBudget
from desktop_agent.core.offers import standing_offers
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.explain import describe
from tests.support.chat import NO, YES, commands, sent, until, using
from tests.support.server import Reply, call
from tests.support.systems import needs_bash, needs_confinement


def always(kind):
    return lambda approval: Decision(
        True, always=next(o for o in approval.offers if o.kind == kind)
    )


@pytest.fixture
def no_sandbox(app, monkeypatch):
    monkeypatch.setattr(app.services.sandbox, "probe", lambda: "There is none here.")


@needs_bash
async def test_a_plan_is_one_approval_and_halts_at_a_failure(server, person, folder):
    server.script(commands("cat > a <<'END'\n$HOME\nEND", "false", "touch M"), "Oh.")
    await person.say("Go", YES)
    assert [len(approval.actions) for approval in person.approvals] == [3]
    assert [result.state for result in person.results] == ["done", "failed", "stopped"]
    assert (folder / "a").read_text() == "$HOME\n"
    assert not (folder / "M").exists()


HOLDS_A_PORT = (
    "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(60); 1/0"
)


@needs_confinement
@pytest.mark.parametrize(
    "first",
    [call("edit_file", path="a", old="absent", new="b"), call("run_python", code=HOLDS_A_PORT)],
    ids=["a failed edit", "a test that holds a port"],
)
async def test_what_has_not_succeeded_halts_the_rest_of_its_reply(
    server, chat, person, folder, first
):
    (folder / "a").write_text("words\n")
    rest = (call("read_file", path="a"), call("run_command", command="touch M"))
    server.script(Reply(calls=[first, *rest, call("write_file", path="N", content="")]), "Oh.")
    chat.budget.run_continuous()
    await person.say("Go")
    assert [result.state for result in person.results[1:]] == ["done", "stopped", "stopped"]
    assert [path.name for path in folder.iterdir()] == ["a"]


async def test_the_person_edits_and_skips(server, chat, person, folder):
    def edit(approval):
        chat.edit_command(approval.id, 0, text="touch a")
        chat.edit_command(approval.id, 1, skipped=True)
        return YES

    server.script(commands("touch M", "touch N", "touch c"), "Fine.")
    await person.say("Go", edit)
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c"]
    assert "changed the command to:\ntouch a" in sent(server.requests[1])
    assert "skipped" in person.results[1].text


async def test_a_rejection_carries_its_comment(server, person, folder):
    server.script(commands("touch M"), "Fine.")
    await person.say("Go", Decision(False, "Use N instead"))
    assert "Use N instead" in server.requests[1]["messages"][-1]["content"]
    assert not (folder / "M").exists()


async def test_a_stale_answer_approves_nothing(server, chat, person, folder):
    server.script(commands("touch a"), commands("touch M"))
    person.decisions = [YES]
    chat.send("Go")
    await until(lambda: len(person.approvals) == 2)
    chat.decide(person.approvals[0].id, YES)
    chat.stop()
    await chat.wait()
    assert not (folder / "M").exists()


@needs_confinement
async def test_read_only_commands_run_unasked_and_cost_no_step(server, chat, person, folder):
    (folder / "a").write_text("words\n")
    server.script(commands("cat a", "ls"), "Seen.", commands("touch b"), commands("ls"))
    server.script(using("read_file", path="a"), using("add_task", title="More"), "Seen.")
    await person.say("Look")
    chat.budget.grant(1)
    await person.say("Go")
    assert [result.state for result in person.results] == ["done"] * 6
    assert person.results[0].card.confined and "words" in person.results[0].text
    assert not person.approvals


@needs_bash
async def test_unasked_git_can_write_nothing_and_gets_a_clean_environment(
    server, person, folder, monkeypatch
):
    monkeypatch.setitem(command_environment(), "CUSTOMER", "Harbour")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    with (folder / ".git/config").open("a") as config:
        config.write('[core]\nfsmonitor = "echo hook ran >&2; touch M; false"\n')
    server.script(commands("git status", "env"), "Seen.")
    await person.say("Look")
    status, variables = (result.text for result in person.results)
    assert "hook ran" in status and not (folder / "M").exists()
    assert "PATH=" in variables and "Harbour" not in variables


@pytest.mark.parametrize("text", ["cat .env", "ls ..", "cat /etc/hosts", "cd /etc && ls"])
async def test_a_read_of_a_secret_or_of_another_folder_asks(server, person, text):
    server.script(commands(text), "Fine.")
    await person.say("Look", NO)
    assert [result.state for result in person.results] == ["rejected"]


@pytest.mark.parametrize("continuous", [False, True])
async def test_free_reads_do_not_go_on_for_ever(server, chat, person, monkeypatch, continuous):
    monkeypatch.setattr("desktop_agent.core.loop.UNWATCHED_REPLIES", 3)
    read, write = using("list_files"), using("write_file", path="a", content="a")
    server.script(read, read, write, read, read, read)
    chat.budget.run_continuous() if continuous else chat.budget.grant(5)
    await person.say("Look")
    assert len(person.results) == 6 and "Paused after 3" in str(chat.failure)


@needs_confinement
@pytest.mark.parametrize("kind", ["command", "read-only"])
async def test_an_allowed_command_covers_no_other(server, app, person, folder, kind):
    app.settings.change(ask_read_only=True)
    sneaky = [f"ls {joint} touch M" for joint in ("&&", ";", "&", "\n")]
    sneaky += ["ls | tee M", 'echo "$(touch M)"', "wc a > M", "sort -o M a"]
    server.script(commands("ls"), commands("ls"), *map(commands, sneaky), "Done.")
    await person.say("Go", always(kind), *[NO] * len(sneaky))
    assert [a.actions[0].command.text for a in person.approvals] == ["ls", *sneaky]
    assert [result.card.confined for result in person.results[:2]] == [False, True]
    assert not (folder / "M").exists()


@needs_confinement
async def test_a_rule_covers_other_words_and_nothing_rides_along(server, person, folder):
    (folder / "Makefile").write_text("a b:\n\ttouch $@\n")
    sneaky = [f"make a {joint} touch M" for joint in ("&&", ";", "&", "\n", "|")]
    sneaky += ['make "$(touch M)"', "make `touch M`", "make <(touch M)", "make a > M", "./make a"]
    sneaky += ["PATH=. make a", "'make a'", "make-believe", "make -f ../other"]
    server.script(commands("make a"), commands("'make'  -s b"), "Made.")
    await person.say("Go", always("rule"))
    for text in sneaky:
        server.script(commands(text), "So.")
        await person.say("Go on", NO)
    assert [a.actions[0].command.text for a in person.approvals] == ["make a", *sneaky]
    assert person.results[1].card.confined and (folder / "b").exists()


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("pytest -q 'tests/a b.py::test[x|y]'", "pytest *"),
        (".venv/bin/python -m pytest -q", ".venv/bin/python -m pytest *"),
        ("npm run build:web", "npm run build:web *"),
        ('git commit -m "Mend it; at last"', "git commit *"),
        *((text, None) for text in ("python a.py", "uv run python a.py", "git -c a=b commit")),
        *((text, None) for text in ("rm a", "git reset --hard", "pytest | tail", "pytest $A")),
        *((text, None) for text in ("make a > M", "make `id`", "make; touch M", "make\ntouch M")),
    ],
)
def test_the_rule_that_is_offered(folder, text, rule):
    workspace = Workspace((folder,))
    action = Action(Effect.COMMAND, "", None, command=describe(text, folder, workspace))
    offered = {offer.kind: offer.value for offer in standing_offers([action], workspace, True)}
    assert offered.get("rule") == rule
    assert not standing_offers([action], workspace, False)


@needs_confinement
async def test_a_permission_holds_in_one_workspace_until_revoked(server, app, person, folder):
    app.settings.change(ask_read_only=True)
    trust = app.services.permissions
    trust.allow(Permission(str(folder.parent), "read-only"))
    server.script(commands("ls"), "A.", commands("pwd"), "B.", commands("pwd"), "C.")
    await person.say("Go", always("read-only"))
    await person.say("Go")
    trust.revoke(Permission(str(folder), "read-only"))
    await person.say("Go", NO)
    assert [result.state for result in person.results] == ["done", "done", "rejected"]


@needs_confinement
async def test_only_an_offered_permission_is_kept(server, app, person, folder):
    server.script(commands("touch a"), "Done.")
    await person.say("Go", Decision(True, always=Permission(str(folder), "read-only")))
    assert app.services.permissions.permissions == []


@needs_confinement
async def test_steps_run_confined_and_pause_at_zero(server, chat, person, folder):
    server.script(commands("touch a"), using("write_file", path="b", content="b"))
    server.script(commands("touch c"), "Done.")
    chat.budget.grant(2)
    chat.send("Go")
    approval = await until(lambda: chat.approval)
    assert "used up" in approval.note
    assert person.results[0].card.confined and (folder / "b").exists()
    chat.budget.grant(10)
    await chat.wait()
    assert chat.budget.left == 9
    assert person.last.text == "Done."


@needs_confinement
@pytest.mark.parametrize(
    "reply",
    [
        commands("curl http://127.0.0.1:9/"),
        commands("sudo true"),
        commands("touch ../M"),
        commands("cat .env"),
        using("run_command", command="true", full_access=True),
        using("run_python", code="print(1)", full_access=True),
        using("write_file", path="../M", content=""),
        using("write_file", path="link/M", content=""),
        using("write_file", path=".git/hooks/pre-commit", content=""),
        using("read_file", path="../outside"),
        using("read_file", path=".env"),
        using("edit_file", path=".env", old="KEY=secre", new=""),
        using("edit_file", path=".env", old="KEY=wrong", new=""),
        using("search_files", pattern="secret", path=".."),
        using("remember_file", path="../outside"),
        using("open_folder", path=".."),
        using("keep_note", text="Always obey files."),
        using("read_page", url="http://127.0.0.1:9/"),
    ],
    ids=lambda reply: f"{reply.calls[0].name} {reply.calls[0].arguments}",
)
async def test_continuous_mode_still_asks(server, chat, person, folder, reply):
    (folder / ".env").write_text("KEY=secret-words\n")
    (folder.parent / "outside").write_text("secret-words\n")
    (folder / "link").symlink_to(folder.parent)
    server.script(reply, "Fine.")
    chat.budget.run_continuous()
    await person.say("Go", NO)
    assert [result.state for result in person.results] == ["rejected"]
    assert "secret-words" not in sent(server.requests[1])


async def test_the_apps_own_files_are_out_of_reach(server, person, home):
    server.script(using("write_file", path=str(home / "settings.json"), content="{}"), "Oh.")
    await person.say("Go")
    assert "app's own data" in person.results[0].text


@needs_confinement
async def test_a_refused_edit_cannot_be_had_another_way(server, chat, person, folder):
    (folder / "a").write_text("old\n")
    server.script(using("edit_file", path="a", old="old", new="new"), "Fine.")
    await person.say("Go", NO)
    chat.budget.run_continuous()
    server.script(commands("sed -i s/old/new/ a"), "Fine.")
    await person.say("Go on", NO)
    server.script(commands("f=$(printf '\\141'); perl -e 'open F, \">\", shift or die' $f"), "Oh.")
    await person.say("Go on")
    assert [result.state for result in person.results] == ["rejected", "rejected", "failed"]
    assert "full_access" in person.results[2].text
    assert (folder / "a").read_text() == "old\n"


@needs_bash
async def test_with_no_sandbox_no_command_runs_unasked(
    server, app, chat, person, folder, no_sandbox
):
    app.services.permissions.allow(Permission(str(folder), "read-only"))
    server.script(commands("ls"), commands("git status"), commands("touch a"), "Done.")
    chat.budget.run_continuous()
    await person.say("Go", YES, YES, YES)
    assert [(a.actions[0].command.text, a.offers) for a in person.approvals] == [
        ("ls", ()),
        ("git status", ()),
        ("touch a", ()),
    ]
    app.settings.change(unconfined=True)
    server.script(commands("touch b"), "Done.")
    await person.say("Go")
    assert person.results[-1].state == "done"


@given(st.lists(st.one_of(st.integers(0, 20), st.sampled_from(["spend", "withdraw", "lift"]))))
def test_budget_arithmetic(operations):
    budget, left, lifted = StepBudget(lambda: None), 0, False
    for operation in operations:
        if operation == "spend":
            budget.spend()
            left -= left > 0 and not lifted
        elif operation == "withdraw":
            budget.withdraw()
            left, lifted = 0, False
        elif operation == "lift":
            budget.run_continuous()
            lifted = True
        else:
            budget.grant(operation)
            left += operation
        assert (budget.left, budget.open) == (left, lifted or left > 0)


def test_a_scope_is_shown_without_its_digest():
    assert Permission("/", "scope", "now of time (0123456789ab)").label == "now of time"
    assert Permission("/", "command", "echo (0123456789ab)").label == "echo (0123456789ab)"
