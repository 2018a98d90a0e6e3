"""What reaches the model of secrets, through a real conversation."""

import asyncio
import threading

import pytest

from desktop_agent.system.platform import host
from desktop_agent.system.sandbox.tree import FolderTree
from tests.support.chat import YES, commands, until, using
from tests.support.systems import needs_bash
from tests.support.trees import bash, write

VALUE = "tr0ub4dor-and-3"
KEY = "sk-ant-" + "a1B2c3D4e5" * 4


@pytest.fixture(autouse=True)
def project(folder):
    write(folder, {".env": f"DB_PASSWORD={VALUE}\nPORT=8080\n", "app.py": f'a = 1\nb = "{KEY}"\n'})


@needs_bash
@pytest.mark.usefixtures("every_command_asks")
async def test_the_card_has_the_real_output_and_the_model_never(person, server):
    server.script(commands("grep -r PASSWORD .; false"), "Done.", "Again.", "Fixed.")
    await person.say("Look.", YES)
    (result,) = person.results
    assert VALUE in result.card.output and "DB_PASSWORD=[masked:DB_PASSWORD]" in result.text
    await person.say("--o")
    person.chat.explain_and_fix(result.id)
    await person.chat.wait()
    assert len(server.requests) == 4 and VALUE not in str(server.requests)


@needs_bash
@pytest.mark.usefixtures("every_command_asks")
async def test_history_gives_no_old_value_away(person, server, folder):
    commit = "git -c user.name=n -c user.email=n@example.org commit -qam"
    (folder / ".env").write_text("PASSWORD=swordfish\nPORT=8080\n")
    bash(f"git init -q; git add .env; {commit} a; echo PASSWORD={VALUE} >.env; {commit} b", folder)
    server.script(commands("git log -p"), "Done.")
    await person.say("Look.", YES)
    told = person.results[0].text
    assert "PORT=8080" in told and "swordfish" not in told and VALUE not in told


async def test_reads_searches_and_memory_are_masked(person, server):
    server.script(
        using("read_file", path="app.py"),
        using("read_file", path="app.py", start_line=2, column=20),
        using("search_files", pattern="b ="),
        using("remember_file", path="app.py"),
        "Done.",
    )
    await person.say("Look.")
    assert [result.state for result in person.results] == ["done"] * 4
    assert KEY in person.results[0].card.output and KEY[-10:] not in str(server.requests)


async def test_a_mask_is_never_written_back(person, server, folder):
    server.script(
        using("read_file", path="app.py"),
        using("write_file", path="app.py", content='a = 2\nb = "[masked:key]"\n'),
        commands("echo '[masked:key]' > app.py"),
        using("write_file", path="app.py", content="a = 2\n"),
        using("edit_file", path="app.py", old="a = 1", new="a = 2"),
        "Done.",
    )
    await person.say("Change it.", YES)
    assert [result.state for result in person.results[1:]] == [*["failed"] * 3, "done"]
    assert "Edit around it" in person.results[1].text
    assert (folder / "app.py").read_text() == f'a = 2\nb = "{KEY}"\n'


@needs_bash
async def test_an_approved_secrets_file_is_shown_and_no_other(person, server):
    server.script(using("read_file", path=".env"), commands("cat .env app.py"), "Done.")
    await person.say("Look.", YES, YES)
    assert all(VALUE in result.text and KEY not in result.text for result in person.results)


async def test_a_secrets_file_that_the_person_put_into_memory_is_shown(person, server, folder):
    await person.chat.remember(str(folder / ".env"))
    server.script(using("read_file", path=".env"), "Done.")
    await person.say("Look.")
    assert VALUE in str(server.requests[0]) and VALUE in person.results[0].text


@needs_bash
async def test_a_withheld_variable_is_named(person, server, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "not-for-commands")
    server.script(commands('echo "<$DEPLOY_TOKEN>"'), "Done.")
    await person.say("Look.", YES)
    (result,) = person.results
    assert result.text.startswith("<>") and "such as DEPLOY_TOKEN" in result.card.output


@pytest.mark.skipif(host.name != "Linux", reason="elsewhere there is no walk in the background")
@pytest.mark.usefixtures("every_command_asks")
async def test_only_what_could_show_a_file_waits_for_the_first_walk(
    person, server, folder, monkeypatch
):
    walk, update = threading.Event(), FolderTree.update
    monkeypatch.setattr(
        FolderTree, "update", lambda tree, **how: walk.wait(60) and update(tree, **how)
    )
    server.script(commands("mkdir made; echo done"), commands("tar cf - ."), "Done.")
    saying = asyncio.create_task(person.say("Go.", YES, YES))
    try:
        await until(lambda: len(person.approvals) == 2)
        await asyncio.sleep(0.3)
        assert [result.state for result in person.results] == ["done", "running"]
    finally:
        walk.set()
    await saying
    assert "[masked:DB_PASSWORD]" in person.results[1].text and VALUE not in str(server.requests)
