"""Links in replies lead to the conversation's files, at the place that they name."""

import pytest
from PIL import Image

from desktop_agent.app import citations
from desktop_agent.memory.files import Location
from tests.support.chat import YES, using
from tests.support.documents import pdf


async def test_a_link_is_found_however_a_model_writes_it(chat, folder):
    (folder / "out").mkdir()
    (path := folder / "out" / "a b.txt").touch()
    for link in ("memory:out/a%20b.txt", "./out/a%20b.txt", f"sandbox:{path}", path.as_uri()):
        for place in ("#line=9", "#L9-L12", ":9"):
            assert await citations.locate(chat, link + place) == Location(str(path), line=9)
    for link in ("mailto:a@b.c", "tel:12345", "out", "#top", "a%00b", "//server/share/a.txt"):
        assert not await citations.locate(chat, link)


async def test_a_file_elsewhere_is_found_once_it_has_been_read(server, person, chat, folder):
    (path := folder.parent / "far.txt").write_text("words")
    assert not await citations.locate(chat, str(path))
    server.script(using("read_file", path=str(path)), "Done.")
    await person.say("Go", YES)
    for link in (str(path), "memory:far.txt", "sandbox:/mnt/data/far.txt"):
        assert await citations.locate(chat, link) == Location(str(path))
    assert not await citations.locate(chat, "other/far.txt")


@pytest.mark.parametrize(
    ("name", "text", "line", "place"),
    [
        ("a.docx", "# 1. Pay\n\nSee [us](http://a.b).\n\n- See us", 5, (None, "", "", "See us", 1)),
        ("a.pdf", "[page 1]\nOne\n\n[page 2]\nTwo, too", 4, (2, "", "", "Two too", 0)),
        ("a.xlsx", "[sheet A]\n1: x\n\n[sheet B]\n1: y\n7: z", 6, (None, "B", "A7", "", 0)),
    ],
)
def test_a_line_of_text_becomes_a_place_on_a_page(name, text, line, place):
    at = citations.on_pages(text, Location(name, line=line))
    assert (at.page, at.sheet, at.cell, at.words, at.skip) == place


def test_a_cell_or_words_are_found_in_a_text():
    text = "[sheet A]\n7: x\n\n[sheet B]\n1: y\n7: Net, total"
    assert text[citations.offset_of(text, Location.at("a.ods", "sheet=B&cell=C7")) :][:4] == "7: N"
    assert text[citations.offset_of(text, Location.at("a.ods", "text=net+total")) :] == "Net, total"


async def test_the_model_can_look_at_a_page(server, person, folder):
    pdf(folder / "a.pdf", ["First leaf", "Second leaf"])
    server.script(*(using("look_at_page", path="a.pdf", page=n) for n in (2, 3)), "Done.")
    await person.say("Go")
    seen, beyond = (m for m in person.chat.conversation.messages if m.role == "tool")
    assert "Page 2 of 2." in seen.text and "Second leaf" in seen.text
    with Image.open(seen.images[0]) as picture:
        assert picture.convert("L").getextrema() == (0, 255)
    assert "a.pdf has no page 3: the last is 2." in beyond.text
