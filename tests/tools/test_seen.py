"""The model may replace only what it has seen, whole and as it is now."""

import pytest

from desktop_agent.app.app import App
from tests.support.chat import YES, Person, using
from tests.support.server import Reply, call

TEXT = "one\ntwo </file>\nthree\nfour\n"
READ = using("read_file", path="a.txt")
WRITE = using("write_file", path="a.txt", content="new\n")


@pytest.fixture
def file(folder):
    (path := folder / "a.txt").write_text(TEXT)
    return path


@pytest.fixture
def does(server, person):
    """Has the model make these replies under approved steps. Returns the last result."""

    async def does(*replies, text="Go"):
        person.chat.budget.run_continuous()
        server.script(*replies, "Done.")
        await person.say(text)
        return person.results[-1]

    return does


def lines(first, last, content="x"):
    return using("replace_lines", path="a.txt", first=first, last=last, content=content)


def pages(*starts):
    return [using("read_file", path="a.txt", start_line=start, lines=2) for start in starts]


def together(*replies):
    return Reply(calls=[each for reply in replies for each in reply.calls])


EDIT = using("edit_file", path="a.txt", old="one", new="1\n1")


@pytest.mark.parametrize(
    "replies",
    [
        [WRITE],
        [lines(1, 1)],
        [*pages(1), WRITE],
        [*pages(1, 4), WRITE],
        [*pages(1), lines(2, 3)],
        [together(READ, WRITE)],
        [EDIT, WRITE],
        [*pages(1), EDIT, lines(4, 4)],
        [using("search_files", pattern="e"), WRITE],
    ],
)
async def test_what_it_has_not_seen_stays(does, file, replies):
    result = await does(*replies)
    assert result.state == "failed" and "with read_file" in result.text
    assert file.read_text().endswith(TEXT[3:])


@pytest.mark.parametrize(
    "replies",
    [
        [READ, WRITE],
        [*pages(3, 1), WRITE],
        [*pages(3), lines(3, 4)],
        [*pages(3), EDIT, lines(4, 5)],
        [READ, together(lines(4, 4), lines(2, 2), EDIT, WRITE)],
        [READ, EDIT, using("append_file", path="a.txt", content="five"), WRITE],
        [READ, WRITE, using("write_file", path="a.txt", content="newer")],
    ],
)
@pytest.mark.parametrize("stored", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-16")])
async def test_what_it_has_seen_or_written_can_be_replaced(does, file, replies, stored):
    file.write_bytes(stored)
    assert (await does(*replies)).text == "Saved a.txt."


@pytest.mark.parametrize("first", [[READ], [READ, WRITE], [READ, EDIT]])
@pytest.mark.parametrize("then", [WRITE, lines(1, 1)])
async def test_the_persons_line_is_kept_until_it_is_read(does, file, first, then):
    await does(*first)
    file.write_text(mine := f"mine\n{file.read_text()}")
    assert (await does(then)).state == "failed" and file.read_text() == mine
    assert (await does(READ, then)).state == "done"


async def test_a_change_while_the_dialog_is_open_is_kept(server, person, file):
    server.script(READ, WRITE, "Oh.")
    await person.say("Go", lambda approval: file.write_text("mine\n") and YES)
    assert "read it again" in person.results[-1].text and file.read_text() == "mine\n"


@pytest.mark.parametrize("text", ["Go --r a.txt", "Go @a.txt"])
@pytest.mark.parametrize("numbered", [False, True])
async def test_a_file_that_was_sent_whole_has_been_seen(app, does, file, text, numbered):
    app.settings.change(line_numbers=numbered)
    assert (await does(together(EDIT, WRITE), text=text)).state == "done"


async def test_a_memory_file_that_is_sent_as_a_diff_has_been_seen(does, server, chat, file):
    start = "".join(f"This is line {number}.\n" for number in range(300))
    await chat.remember(str(file))
    for ending in "abcd":
        file.write_text(start + ending)
        await does(using("list_files"))
    assert "<changes " in str(server.requests[-1])
    assert (await does(WRITE)).state == "done"


@pytest.mark.parametrize("forgetting", ["/clear", "/reset"])
async def test_what_is_no_longer_sent_does_not_count(does, person, file, forgetting):
    await does(READ, EDIT)
    await person.say(forgetting)
    assert (await does(WRITE)).state == "failed"


async def test_a_read_on_another_branch_does_not_count(does, server, chat, person, file):
    await does(READ)
    server.script(WRITE, "Oh.")
    chat.retry(chat.conversation.messages[1].id)
    await chat.wait()
    assert [result.state for result in person.results] == ["failed"]


async def test_it_survives_a_restart(does, server, app, chat, file):
    await does(*pages(1, 3), EDIT)
    await chat.conversation.save()
    again = App()
    try:
        server.script(WRITE, "Done.")
        await Person(await again.open_chat(chat.id)).say("Go", YES)
    finally:
        await again.close()
    assert file.read_text() == "new\n"


async def test_a_sub_agent_must_read_for_itself(does, server, file):
    delegate = Reply(calls=[call("message_agent", agent="general", text="Rewrite a.txt")])
    await does(READ, delegate, WRITE, "I could not.")
    assert "with read_file" in server.requests[-2]["messages"][-1]["content"]
    await does(delegate, READ, WRITE, "I did.")
    assert file.read_text() == "new\n"


async def test_a_page_is_read_as_it_is_stored_and_can_be_replaced(does, folder):
    (folder / "a.html").write_text("<style>h1 {}</style><h1>Bakery</h1>\n")
    assert "<style>" in (await does(using("read_file", path="a.html"))).text
    assert (await does(using("write_file", path="a.html", content="<p>"))).state == "done"


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.ipynb", '{"cells": [{"cell_type": "code", "source": ["1"]}]}'), ("a.csv", '"a;b";1,50')],
)
async def test_a_notebook_or_table_is_read_as_it_is_stored(does, folder, name, text):
    (folder / name).write_text(text)
    assert text in (await does(using("read_file", path=name))).text
    assert (await does(using("write_file", path=name, content="{}"))).state == "done"


async def test_edits_in_two_places_do_not_count_as_seeing_what_lies_between(does, folder):
    (folder / "b").write_text("top\nunseen\nend")
    both = using("edit_file", path="b", old="top", new="1", more=[{"old": "end", "new": "2"}])
    assert "not seen" in (await does(both, using("write_file", path="b", content="x"))).text


async def test_an_edit_keeps_hard_links_and_can_be_undone(does, chat, file):
    (other := file.with_name("b.txt")).hardlink_to(file)
    result = await does(EDIT)
    assert result.card.title == "Edit a.txt and its 1 hard link"
    assert other.samefile(file) and other.read_text().startswith("1\n")
    await chat.timeline.undo_card(result.id, "ask")
    assert file.read_text() == TEXT
