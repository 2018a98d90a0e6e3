import asyncio
import json
import os
import re
import sys

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.memory import folders
from desktop_agent.memory.files import Location
from desktop_agent.system.tokens import count
from tests.support import documents
from tests.support.documents import prose, tree


async def sent(memory, question="", budget=10_000):
    return "\n".join(a.text for a in await memory.attachments(question, budget))


def states(memory):
    return [entry.state for entry in memory.entries]


async def test_each_request_reflects_the_disk(memory, folder):
    path = tree(folder, {"a.txt": "first"}) / "a.txt"
    await memory.add(str(path))
    assert await memory.attachments("one", 1000) == await memory.attachments("two", 2000)
    assert await memory.view("a.txt") == await sent(memory)
    path.write_text("second")
    await memory.refresh()
    assert states(memory) == ["changed"]
    assert "\nsecond\n" in await sent(memory)
    assert states(memory) == ["ready"]
    path.unlink()
    assert (
        await sent(memory) == "<memory>\na.txt is missing: it has been deleted or moved.\n</memory>"
    )
    assert states(memory) == ["missing"]
    path.write_text("third")
    assert "third" in await sent(memory)
    memory.remove(str(path))
    assert await sent(memory) == ""


async def test_a_file_swapped_for_a_link_is_not_followed(memory, folder):
    tree(folder, {"a.txt": "harmless", "../private": "hidden words"})
    await memory.add(str(folder / "a.txt"))
    (folder / "a.txt").unlink()
    (folder / "a.txt").symlink_to("../private")
    assert "hidden words" not in await sent(memory)
    assert states(memory) == ["failed"]
    assert not memory.covers(folder / "a.txt")


async def test_a_gbk_file_keeps_its_name_and_two_characters_find_it(memory, folder):
    text = "第三季度的销售报告已经完成，请各部门经理查阅。"
    (folder / "报告 1.txt").write_bytes(text.encode("gbk"))
    await memory.add(str(folder / "报告 1.txt"))
    found = await memory.search("销售", 500)
    assert text in found and "[报告 1.txt line 1]" in found
    url = re.search(r"\((memory:.*?)\)", found)[1]
    assert memory.locate(url) == Location(str(folder / "报告 1.txt"), None, 1)


async def test_page_300_answers_within_a_small_window(memory, folder):
    path = str(documents.long_pdf(folder / "report.pdf"))
    adding = asyncio.create_task(memory.add(path))
    await asyncio.sleep(0)
    assert states(memory) == ["reading"]
    text = await sent(memory, "What is the name of the lighthouse keeper's cat?", 1200)
    await adding
    assert "Marmalade" in text and "is searched" in text and count(text) < 500
    assert "[report.pdf p. 300](memory:report.pdf#page=300)" in text
    assert memory.locate("memory:report.pdf#page=300") == Location(path, 300)
    assert "report.pdf p. 1]" in await sent(memory, "Summarise it.", 1_000_000)
    assert memory.entries[0].mode == "searched"


async def test_memory_keeps_to_any_budget(remember, folder):
    tree(folder, {f"notes {n}.txt": prose(n, 3 * n * n) for n in range(12)})
    tree(folder, {f"data/{n * 7919**5:x}.txt": f"{n} price 字" for n in range(150)})
    for numbered in (False, True):
        memory = remember(numbered=numbered)
        for path in sorted(folder.iterdir()):
            await memory.add(str(path))
        for budget in (0, 30, 100, 300, 1000, 2500, 8000, 1_000_000):
            attachments = await memory.attachments("What is the price?", budget)
            assert sum(count(attachment.text) for attachment in attachments) <= budget
            whole = {f"file:{entry.source}" for entry in memory.entries if entry.mode == "whole"}
            assert whole == {a.key for a in attachments if a.key.startswith("file:")}
            if budget >= 300:
                assert attachments[-1].key == "passages"
        assert len(whole) == 12
    assert f"1| {prose(1, 1)}\n2| " in await memory.view("notes 1.txt")


async def test_pinned_files_come_first_and_the_oldest_other_is_evicted(remember, folder):
    memory = remember(limit=2)
    a, b, c, d = (str(tree(folder, {name: name}) / name) for name in "abcd")
    await memory.add(a)
    await memory.add(b)
    memory.pin(b, True)
    assert await memory.add(c) == []
    assert [entry.name for entry in await memory.add(d)] == ["a"]
    assert [a.key for a in await memory.attachments("", 1000)] == [f"file:{p}" for p in (b, c, d)]


async def test_a_refused_file_leaves_no_entry_and_evicts_nothing(remember, folder):
    memory = remember(limit=1)
    await memory.add(str(tree(folder, {"a.txt": "kept"}) / "a.txt"))
    with pytest.raises(Problem, match="locked with a password"):
        await memory.add(str(documents.pdf(folder / "b.pdf", ["x"], locked=True)))
    assert [entry.name for entry in memory.entries] == ["a.txt"]


async def test_unread_pages_are_told_to_the_person_and_the_model(memory, folder):
    path = documents.pdf(folder / "a.pdf", ["Kept", "Lost"])
    path.write_bytes(path.read_bytes().replace(b"6 0 obj", b"%      ").replace(b"%%EOF", b""))
    await memory.add(str(path))
    note = "Page 2 is unread: the file is cut short."
    assert memory.entries[0].note == note
    assert note in await sent(memory)


async def test_a_guessed_encoding_is_told_to_the_person_and_the_model(memory, folder):
    (folder / "a.txt").write_bytes("Price: £5".encode("cp1252"))
    await memory.add(str(folder / "a.txt"))
    assert "is a guess" in memory.entries[0].note and "is a guess" in await sent(memory)


async def test_removing_a_file_cancels_its_reading(memory, library, folder):
    started, stopped = asyncio.Event(), asyncio.Event()

    async def endless(path, report):
        started.set()
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    library.register_reader([".wav"], endless)
    adding = asyncio.create_task(memory.add(str(tree(folder, {"a.wav": ""}) / "a.wav")))
    await started.wait()
    memory.clear()
    assert (await adding, memory.entries, stopped.is_set()) == ([], (), True)


async def test_a_folder_is_listed_searched_and_live(memory, remember, folder):
    tree(folder, {"sub/a.txt": "one\n" * 600 + "A walrus.", ".env": "walrus=1", "b.png": ""})
    documents.pdf(folder / "locked.pdf", ["x"], locked=True)
    await memory.add(str(folder))
    text = await sent(memory, "walrus")
    assert "b.png\nlocked.pdf\nsub/a.txt\n" in text and "locked with a password" in text
    assert "(memory:work/sub/a.txt#line=501)" in text and ".env" not in text
    assert memory.covers(folder / "sub/a.txt") and not memory.covers(folder / "../other")
    assert memory.locate("memory:work/sub/a.txt#line=9").source == str(folder / "sub/a.txt")
    for url in ("memory:work/../x", "memory:work/.env", "memory:/etc/hosts", "file:work/b.png"):
        assert memory.locate(url) is None
    (folder / "sub/a.txt").unlink()
    tree(folder, {"new.txt": "A penguin."})
    text = await sent(memory, "walrus or penguin")
    assert "A penguin." in text and "walrus" not in text
    assert "penguin" not in await remember().search("penguin", 500)


async def test_a_folder_is_walked_again_only_for_new_names_or_rules(memory, folder, monkeypatch):
    walks, walk = [], folders.walk
    monkeypatch.setattr(folders, "walk", lambda root: walks.append(root) or walk(root))
    tree(folder, {".git/HEAD": "", ".gitignore": "", "a/b/c.txt": "one", "a/b/.gitignore": ""})
    await memory.add(str(folder / "a"))
    tree(folder, {"a/b/c.txt": "A walrus."})
    assert "A walrus." in await sent(memory, "walrus") and len(walks) == 1
    for rules in (".gitignore", "a/b/.gitignore"):
        for rule in ("c.txt", ""):
            tree(folder, {rules: rule})
            assert ("A walrus." in await sent(memory, "walrus")) == (not rule)
    assert len(walks) == 5


async def test_a_folder_past_the_limit_is_refused(memory, folder, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILES", 3)
    with pytest.raises(Problem, match="more than 3 files"):
        await memory.add(str(tree(folder, dict.fromkeys("abcd", ""))))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
async def test_a_name_that_is_not_text_does_no_harm(memory, folder):
    await memory.add(str(tree(folder, {os.fsdecode(b"\xb1\xa8\n.txt"): "A walrus."})))
    assert b"A walrus." in (await sent(memory, "walrus")).encode()


async def test_state_comes_back_and_fetches_nothing_private(memory, remember, folder):
    tree(folder, {"a/x.txt": "first", "b/x.txt": "second"})
    await memory.add(str(folder / "a/x.txt"), pinned=True)
    await memory.add(str(folder / "b/x.txt"))
    with documents.site({"/": (200, {}, b"third")}) as (address, requests):
        await memory.add(address)
        saved = json.loads(json.dumps(memory.state()))
        restored = remember([*saved, None, {"source": 1}, "junk"])
        assert await sent(restored) == await sent(memory)
        assert restored.entries == memory.entries
        assert [entry.name for entry in memory.entries][:2] == ["x.txt", "x.txt (b)"]
        assert "private address" in await sent(remember([saved[2] | {"stamp": "other"}]))
    assert len(requests) == 1


async def test_watching_notices_a_save_by_replacement(remember, folder):
    changed = asyncio.Event()
    memory = remember(changed=changed.set)
    watching = asyncio.create_task(memory.watch())
    await memory.add(str(tree(folder, {"a.txt": "old"}) / "a.txt"))
    while states(memory) != ["changed"]:
        changed.clear()
        tree(folder, {"draft": "new"})
        (folder / "draft").replace(folder / "a.txt")
        await asyncio.wait([waiting := asyncio.create_task(changed.wait())], timeout=1)
        waiting.cancel()
    watching.cancel()
    await asyncio.wait([watching])
    assert watching.cancelled()


async def test_a_file_that_failed_is_read_again_once_it_changes(memory, library, folder):
    readings = []

    async def transcribe(path, report):
        readings.append(text := path.read_text())
        if text == "half saved":
            raise Problem("It is damaged.")
        return text

    library.register_reader([".wav"], transcribe)
    (path := folder / "a.wav").write_text("first words")
    await memory.add(str(path))
    path.write_text("half saved")
    for _ in range(2):
        assert "damaged" in (await memory.attachments("", 1000))[0].text
    path.write_text("later words")
    assert "later words" in (await memory.attachments("", 1000))[0].text
    assert readings == ["first words", "half saved", "later words"]
