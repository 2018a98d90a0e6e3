"""Projects, saved prompts, "About me" and the notes: what the person writes for the model."""

import json
from dataclasses import replace

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.storage.projects import Project
from tests.support.chat import NO, Person, as_typed, cli, sent, using
from tests.support.schedules import add_work, run_due


@pytest.fixture
def project(app, folder, tmp_path):
    (receipts := tmp_path.resolve() / "receipts").mkdir()
    (receipts / "taxi.txt").write_text("Taxi: 31")
    (rules := tmp_path.resolve() / "rules.txt").write_text("The limit is 920.")
    draft = Project(" Tax  2026", (str(folder), str(receipts)), (str(rules),), "Use euros.")
    app.projects.save(project := app.projects.checked(draft))
    return project


def grows(requests):
    *_, before, after = requests
    return after["messages"][: len(before["messages"])] == before["messages"]


async def test_a_conversation_starts_with_the_projects_parts_and_no_more(
    app, server, project, tmp_path
):
    (tmp_path / "beside.txt").write_text("Private")
    person = Person(app.new_project_chat(app.projects.named("tax 2026"), "mock"))
    await person.chat.memory.refresh()
    assert await app.conversations() == []  # until something is said
    server.script(using("read_file", path=f"{project.folders[1]}/taxi.txt"))
    server.script(using("read_file", path=str(tmp_path / "beside.txt")), "Done.")
    await person.say("Add it up", NO)
    first = sent(server.requests[0])
    assert "The limit is 920." in first and '<conventions project="Tax 2026"' in first
    assert [result.state for result in person.results] == ["done", "rejected"]
    assert [entry.pinned for entry in person.chat.memory.entries] == [True]


async def test_edited_instructions_are_appended_and_folders_stay(app, server, project, folder):
    server.default = "Done."
    person = Person(app.new_project_chat(project, "mock"))
    await person.say("One")
    app.projects.save(replace(project, name="Taxes", folders=(str(folder),), instructions="Yen."))
    await person.say("Two")
    assert grows(server.requests) and "Yen." in server.requests[-1]["messages"][-1]["content"]
    assert person.chat.state.folders == project.folders
    app.projects.delete(project.id)
    await person.say("Three")
    assert grows(server.requests) and "no longer hold" in sent(server.requests[-1])


async def test_sub_agents_follow_it_and_nothing_else_does(app, server, project, folder):
    server.script(using("delegate_task", agent="coder", title="Sum"))
    server.default = "Done."
    await Person(app.new_project_chat(project, "mock")).say("Go")
    assert "Use euros." in sent(server.requests[1])
    await Person(app.new_chat(folder, "mock")).say("Go")
    add_work(app, folder)
    await run_due(app)
    assert not any("euros" in sent(body) or "920" in sent(body) for body in server.requests[-2:])


@pytest.mark.parametrize("name", ["receipts", "rules.txt"])
async def test_a_path_that_became_a_link_grants_nothing(app, project, tmp_path, name):
    (tmp_path / name).rename(tmp_path / "elsewhere")
    if name == "receipts":
        with pytest.raises(Problem, match=r"receipts is not a folder.*edit the project"):
            app.new_project_chat(project)
    else:
        chat = app.new_project_chat(project)
        await chat.memory.refresh()
        assert [entry.state for entry in chat.memory.entries] == ["missing"]
    (tmp_path / name).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Problem, match="now leads to"):
        app.new_project_chat(project)


async def test_a_mistake_in_a_project_is_named(app, project):
    for change, sentence in (
        ({"name": " "}, "needs a name"),
        ({"name": "TAX 2026", "id": "other"}, "already a project named Tax 2026"),
        ({"folders": ()}, "needs a folder"),
        ({"folders": project.pinned}, "is not a folder"),
        ({"folders": (str(app.home),)}, "app's own data"),
        ({"pinned": (str(app.home / "settings.json"),)}, "app's own data"),
        ({"pinned": ("/no/such",)}, "does not exist"),
        ({"pinned": ("https://example.org",)}, "pins files and folders"),
        ({"instructions": "x" * 20_000}, "16,000 characters"),
    ):
        with pytest.raises(Problem, match=sentence):
            app.projects.save(app.projects.checked(replace(project, **change)))
    assert app.projects.all() == [project]
    app.settings.change(projects={"typed": {"folders": 3, "pinned": None}})
    with pytest.raises(Problem, match="typed"):
        app.new_project_chat(app.projects.named("typed"))


def test_the_terminal_makes_uses_and_removes_one(server, folder, tmp_path):
    (folder / "rules.txt").write_text("The limit is 920.")
    server.default = "Done."
    assert cli("project", "add", "Tax", "--pin", "rules.txt", cwd=folder).returncode == 0
    assert cli("project", "edit", "tax", "--instructions", "Use euros.").returncode == 0
    assert cli("ask", "Go", "--project", "Tax", "--model", "mock", cwd=tmp_path).stdout == "Done.\n"
    assert all(part in sent(server.requests[0]) for part in (f"is {folder};", "920", "Use euros."))
    (listed,) = json.loads(cli("project", "list", "--json").stdout)
    assert (listed["folders"], listed["pinned"]) == ([str(folder)], [str(folder / "rules.txt")])
    assert cli("project", "remove", "Tax").returncode == 0
    assert "no project named Tax" in cli("chat", "--project", "Tax", "--model", "mock").stderr


async def test_about_me_and_notes_reach_the_model_as_they_change(app, server, person):
    server.default = "Done."
    other = App()  # as the window, beside a terminal
    other.set_about_me("I am Ada.")
    await other.close()
    await app.save_note("Likes\ntea")
    await person.say("One")
    assert "I am Ada.\n</about_user>" in sent(server.requests[0])
    assert "1. Likes tea" in sent(server.requests[0])
    app.set_about_me("I am Grace.")
    await app.save_note("Likes coffee", 1)
    await person.say("Two")
    news = server.requests[-1]["messages"][-1]["content"]
    assert grows(server.requests) and "I am Grace." in news and "1. Likes coffee" in news
    app.set_about_me("")
    await person.say("Three")
    assert "I am " not in sent(server.requests[-1])
    with pytest.raises(Problem, match="1 to 500"):
        await app.save_note(" ", 1)
    with pytest.raises(Problem, match="4,000"):
        app.set_about_me("x" * 4001)


async def test_a_saved_prompt_is_listed_and_sent_as_its_text(app, server, person, folder):
    (folder / "style.txt").write_text("Be terse.")
    server.default = "Done."
    app.prompts.save("/To German", "Translate {input} as @style.txt says.")
    app.prompts.save("weekly", "!touch made")
    assert await person.chat.completions("/to") == (
        3,
        [("/to-german", "Translate {input} as @style.txt says.")],
    )
    await person.say("/help")
    assert "/weekly" in person.last.text
    for typed, text in (
        ("/weekly and\nmore", "!touch made\n\nand\nmore"),  # which is no chat command
        ("/weeklyx", "/weeklyx"),
    ):
        await person.say(typed)
        assert as_typed(server.requests[-1]["messages"][-1]) == text
    await person.say("/To-German a \\1 {b}")
    assert "Translate a \\1 {b} as" in sent(server.requests[-1])
    assert "Be terse." in sent(server.requests[-1]) and not person.approvals


async def test_a_prompt_is_renamed_and_takes_no_name_that_is_in_use(app):
    app.prompts.save("one", "1")
    app.prompts.save("two", "2")
    app.prompts.save("three", "3", replacing="two")
    for name, text, sentence in (
        *((name, "x", "is taken") for name in ("ONE", "undo", "quit")),
        ("a/b", "x", "letters, digits"),
        ("four", " ", "1 to 20,000"),
    ):
        with pytest.raises(Problem, match=sentence):
            app.prompts.save(name, text, replacing="three")
    app.prompts.delete("one")
    assert app.prompts.all() == {"three": "3"}
