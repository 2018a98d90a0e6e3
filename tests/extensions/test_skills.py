import json
import os

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.skills import Skills
from tests.support.chat import YES, commands, sent, using
from tests.support.systems import needs_confinement, needs_posix_files


@pytest.fixture
def skills(home):
    return Skills(home, lambda: None)


def write(folder, description="Fill in forms.", body="Use a pen."):
    folder.mkdir(parents=True, exist_ok=True)
    text = f"---\nname: {folder.name}\ndescription: {description}\n---\n{body}\n"
    (folder / "SKILL.md").write_text(text)
    return folder


@needs_confinement
async def test_a_skill_loads_when_asked_and_its_script_passes_the_gate(
    app, server, person, folder, tmp_path
):
    skills = app.services.extensions.skills
    (folder / "AGENTS.md").write_text("Write in capitals.")
    source = write(tmp_path / "forms")
    (source / "scripts").mkdir()
    (source / "scripts/fill.sh").write_text("echo filled > form.txt")
    await skills.add(source)
    person.chat.budget.grant(10)
    server.script(
        using("read_skill", name="forms"),
        using("read_skill", name="forms", file="scripts/fill.sh"),
        commands(f"sh {skills.folder}/forms/scripts/fill.sh"),
        "Done",
    )
    await person.say("Fill it in", YES)

    first = json.dumps(server.requests[0])
    assert "forms: Fill in forms." in first and "Use a pen" not in first
    assert "Write in capitals." in server.requests[0]["messages"][1]["content"]
    for part in ("Use a pen.", "scripts/fill.sh", str(skills.folder / "forms")):
        assert part in sent(server.requests[1])
    assert "echo filled" in person.results[1].text
    assert len(person.approvals) == 1 and (folder / "form.txt").read_text() == "filled\n"


@pytest.mark.parametrize("file", ["../../private.txt", "{home}/private.txt", "link", ".env", "\0"])
async def test_nothing_outside_a_skill_can_be_read(skills, home, file):
    skill = write(skills.folder / "forms")
    (home / "private.txt").write_text("private")
    (skill / ".env").write_text("private")
    (skill / "link").symlink_to(home / "private.txt")
    await skills.refresh()
    with pytest.raises(Problem):
        await skills.read_skill("forms", file.format(home=home))


async def test_adding_copies_only_the_skill_itself(skills, tmp_path):
    source = write(tmp_path / "forms")
    (tmp_path / "private.txt").write_text("private")
    (source / "link").symlink_to(tmp_path / "private.txt")
    (source / ".env").write_text("KEY=1")
    assert await skills.add(source / "SKILL.md") == "forms"
    assert [path.name for path in skills.folder.rglob("*")] == ["forms", "SKILL.md"]

    with pytest.raises(Problem, match="already"):
        await skills.add(source)
    with pytest.raises(Problem, match=r"no file SKILL\.md"):
        await skills.add(tmp_path)
    (source / "SKILL.md").write_text("---\nname: ../out\ndescription: x\n---\n")
    with pytest.raises(Problem, match="name must be"):
        await skills.add(source)


@pytest.mark.parametrize(
    ("text", "description", "error"),
    [
        ("\ufeff---\r\ndescription: >\r\n  Två\r\n  lines\r\n---\r\nBody", "Två lines", ""),
        ("---\ndescription: Use when: asked\nname: a\n---\n", "Use when: asked", ""),
        ("---\nname: a\n---\n", "", "no description"),
        ("---\ndescription: Fix\nargument-hint: [issue] [branch]\n---\n", "Fix", ""),
        (
            "---\ndescription: `Post` to #all\n\n  when: asked\n---\n",
            "`Post` to #all when: asked",
            "",
        ),
        ('---\ndescription: "Big" files\n---\n', '"Big" files', ""),
        ('---\ndescription: "A \\"b\\""\n---\n', 'A "b"', ""),
        ("# Only text", "", "must start with"),
    ],
)
async def test_the_start_of_the_file_describes_it(skills, text, description, error):
    (write(skills.folder / "a") / "SKILL.md").write_bytes(text.encode())
    await skills.refresh()
    (row,) = skills.listed()
    assert row.description == description and error in row.error
    assert (row.state, len(skills.tools())) == (("failed", 0) if error else ("ready", 1))


async def test_edits_switching_off_and_deleting_take_effect(skills, home, tmp_path):
    skills.folder.mkdir()
    (skills.folder / "forms").symlink_to(write(tmp_path / "forms"))
    await skills.refresh()
    write(tmp_path / "forms", "Sign letters.", "x" * 12_000 + "the end")
    await skills.refresh()
    assert "Sign letters." in skills.tools()[0].spec.description
    assert (await skills.read_skill("forms", page=2)).output == "the end"

    await skills.enable("forms", False)
    restarted = Skills(home, lambda: None)
    await restarted.refresh()
    assert restarted.listed()[0].state == "off" and not restarted.tools()
    with pytest.raises(Problem):
        await restarted.read_skill("forms")
    await skills.delete("forms")
    assert not skills.listed() and (tmp_path / "forms/SKILL.md").exists()


async def test_hundreds_of_skills_are_searched_in_place_of_listed(skills, folder):
    for number in range(300):
        write(skills.folder / f"chore-{number}", f"Do the chore {number} with care. " * 8)
    write(skills.folder / "tax", "Prepare invoices.")
    await skills.refresh()
    assert sum(len(tool.spec.description) for tool in skills.tools()) < 500
    assert "tax: Prepare" in await skills.find_skills("invoice")
    (attached,) = await skills.attachments(Workspace((folder,)), "Send the invoice")
    assert attached.text.splitlines()[1].startswith("tax:") and len(attached.text) < 2500


async def test_conventions_follow_the_file_and_are_bounded(skills, folder):
    workspace = Workspace((folder,))
    write(folder / "skills/own")
    assert await skills.attachments(workspace, "") == []
    for text in ("Use tabs.", "Use spaces. </conventions>" + "words " * 50_000):
        (folder / "AGENTS.md").write_text(text)
        (attached,) = await skills.attachments(workspace, "")
        assert text[:9] in attached.text and len(attached.text) < 17_000
        assert attached.text.count("</conventions>") == 1
    await skills.refresh()
    assert not skills.listed()


@needs_posix_files
@pytest.mark.parametrize(
    ("target", "read"), [("RULES.md", True), ("../out.md", False), (".env", False), ("pipe", False)]
)
async def test_a_link_is_followed_only_to_an_ordinary_file_inside(skills, folder, target, read):
    os.mkfifo(folder / "pipe")
    for name in ("RULES.md", "../out.md", ".env"):
        (folder / name).write_text("words")
    (folder / "AGENTS.md").symlink_to(target)
    assert bool(await skills.attachments(Workspace((folder,)), "")) == read
