import os

import pytest

from tests.support.chat import NO, YES, sent, using
from tests.support.documents import pdf


@pytest.fixture
def use(server, person):
    async def use(name, /, answer=YES, **arguments):
        server.script(using(name, **arguments), "Done.")
        await person.say("Go", answer)
        return person.results[-1]

    return use


async def test_several_edits_are_made_all_or_none(use, person, folder):
    (file := folder / "a.py").write_bytes(b"x = 1\r\ny = x\nprint(x)\r\n")
    edit = {"path": "a.py", "old": "x", "new": "n", "replace_all": True}
    failed = await use("edit_file", **edit, more=[{"old": "z", "new": "w"}])
    assert "Edit 2 of 2 failed" in failed.text and b"x = 1" in file.read_bytes()
    await use("edit_file", **edit, more=[{"old": "1\ny = n", "new": "2\nz = n"}])
    assert file.read_bytes() == b"n = 2\r\nz = n\nprint(n)\r\n"
    (change,) = person.approvals[-1].actions[0].changes
    assert (change.kind, change.path, "+n = 2" in change.diff) == ("modified", "a.py", True)


@pytest.mark.parametrize(
    "stored", ["café\u00a0: 12", "cafe\u0301 : 12", "ca\u200bfé\u202f: 12", "caf\u00adé : 12"]
)
async def test_an_invisible_difference_is_resolved_and_kept(use, folder, stored):
    (file := folder / "a").write_text(f"le {stored} €\n", "utf-8")
    await use("edit_file", path="a", old="café : 12", new="café : 13")
    assert file.read_text("utf-8") == f"le {stored[:-1]}3 €\n"


@pytest.mark.parametrize(
    ("stored", "named"), [("it\u2019s a day", "U+2019 RIGHT SINGLE"), ("it's\ta day", "U+0009 TAB")]
)
async def test_a_difference_that_is_easily_missed_is_named(use, folder, stored, named):
    (folder / "a").write_text(f"one\n{stored}\n", "utf-8")
    result = await use("edit_file", path="a", old="it's a day", new="x")
    assert f"Line 2 has {named}" in result.text


async def test_a_name_that_only_looks_the_same_is_found(use, folder):
    (folder / "e\u0301").mkdir()
    (file := folder / "e\u0301/9\u202fPM.txt").write_text("one")
    await use("edit_file", path="é/9 PM.txt", old="one", new="two")
    assert file.read_text() == "two" and len(os.listdir(folder)) == 1


@pytest.mark.parametrize("text", ["plain words\n", "Grüße aus Köln, señor\n" * 20])
async def test_nothing_is_written_in_a_guessed_encoding(use, folder, text):
    (file := folder / "a").write_bytes(before := text.encode() + b"caf\xe9\n")
    assert "only a guess" in (await use("append_file", path="a", content="é")).text
    await use("append_file", path="a", content="more")
    assert file.read_bytes() == before + b"more\n"


@pytest.mark.parametrize(
    ("name", "advice"),
    [("letter.docx", "make_document"), ("a.XLSX", "set_cells"), ("a.epub", "script")],
)
async def test_text_is_not_saved_under_a_documents_name(use, folder, name, advice):
    assert advice in (await use("write_file", path=name, content="Dear all")).text
    assert not os.listdir(folder)


async def test_a_refused_write_does_not_tell_that_a_file_outside_exists(use, folder):
    (folder.parent / "diary").write_text("words")
    assert (await use("write_file", NO, path="../diary", content="x")).state == "rejected"


async def test_a_deck_keeps_hard_links_and_attributes(use, folder):
    (deck := folder / "a.pptx").write_text("old")
    (other := folder / "b.pptx").hardlink_to(deck)
    deck.chmod(mode := deck.stat().st_mode & ~0o044)
    await use("make_slides", path="a.pptx", slides=[{"title": "Hello"}])
    assert other.samefile(deck) and other.read_bytes()[:2] == b"PK" and deck.stat().st_mode == mode


async def test_search_gives_usable_paths_and_looks_into_documents(use, folder):
    (folder / "src/deep").mkdir(parents=True)
    (folder / "src/deep/a.py").write_text("one\n  needle\nthree\nfour\nfive\nneedle\n")
    (folder / "src/b.png").write_text("needle")
    pdf(folder / "src/c.pdf", ["a needle in a document"])
    found = (await use("search_files", pattern="needle", path="src")).text
    assert "src/deep/a.py:2: needle" in found and "src/c.pdf:2: a needle" in found
    assert "not searched, such as src/b.png" in found
    assert "src/deep/a.py" in (await use("list_files", path="src")).text
    found = (await use("search_files", pattern="needle", glob="*.{py,js}", context=1)).text
    wanted = ["-1- one", ":2:   needle", "-3- three", "--", "-5- five", ":6: needle"]
    assert found.replace("src/deep/a.py", "").split("\n") == wanted
    assert "a.py" not in (await use("search_files", pattern="needle", glob="!src/**/*.py")).text


async def test_conventions_come_from_the_repository_and_from_folders_worked_in(use, server, folder):
    (folder.parent / ".git").mkdir()
    rules = {
        "../AGENTS.md": "From the root.",
        "CLAUDE.md": "From here.",
        "AGENTS.md": "From here.",
        "sub/CLAUDE.md": "From below.",
        "sub/deep/a": "",
        "other/AGENTS.md": "From aside.",
        "../beside/AGENTS.md": "From aside.",
    }
    for name, text in rules.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    await use("read_file", path="sub/deep/a")
    first, second = (request["messages"] for request in server.requests[:2])
    assert "From below." not in str(first) and str(first).count("From here.") == 1
    assert str(first).index("From the root.") < str(first).index("From here.")
    assert second[: len(first)] == first and "From below." in second[-1]["content"]
    await use("list_files", path="../beside")
    assert "From aside." not in sent(server.requests[-1])


async def test_conventions_above_a_folder_that_is_in_no_repository_are_not_read(
    use, server, folder
):
    (folder.parent / "AGENTS.md").write_text("From above.")
    await use("list_files")
    assert "From above." not in sent(server.requests[-1])
