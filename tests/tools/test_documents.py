"""Document tools and scripts, from the model's call to Undo."""

import docx
import openpyxl
import pytest

from desktop_agent.core.actions import Decision
from desktop_agent.documents.making.libraries import CHARTS, DOCUMENTS, needed_by
from desktop_agent.tools.making import UNSEEN
from tests.support.chat import NO, YES, until, using
from tests.support.making import budget, changed_parts
from tests.support.server import Reply, call

SCRIPT = """
import csv, docx, openpyxl, pptx
book = openpyxl.load_workbook("budget.xlsx")
book["Budget"]["B2"] = 200
for row in csv.reader(open("bank.csv")):
    book["Summary"].append([*row, f"=A1*{2}"])
book.save("budget.xlsx")
letter = docx.Document("letter.docx")
letter.add_paragraph("More")
letter.save("letter.docx")
"""
DRAWS = """
import openpyxl, matplotlib.pyplot as plt
book = openpyxl.load_workbook("budget.xlsx")
book["Budget"]["B2"] = 200
book.save("budget.xlsx")
plt.plot([1, 2])
plt.savefig("a.png")
"""


@pytest.fixture
def use(server, person):
    async def use(name, decision=YES, /, **arguments):
        server.script(using(name, **arguments), "Done.")
        await person.say("Go", decision)
        return person.results[-1]

    return use


async def test_the_calls_of_a_reply_are_one_question_and_one_undo(server, person, chat, folder):
    (book := folder / "budget.xlsx").write_bytes(before := budget())
    place = {"path": "budget.xlsx", "sheet": "Budget"}
    calls = [
        call("add_column", **place, at="D1", cells=["Mar", 1, {"formula": "D2*2"}], in_totals=True),
        call("add_chart", **place, kind="pie", labels="A2:A3", values=["E2:E3"]),
        call("make_document", path="notes/a.docx", markdown="# Hello"),
    ]
    server.script(Reply(calls=calls), "Done.")
    untouched = []
    await person.say("Go", lambda _: untouched.append(book.read_bytes() == before) or YES)
    (approval,) = person.approvals
    assert untouched == [True] and approval.actions[1].operations[0].after == book.read_bytes()
    assert openpyxl.load_workbook(book, data_only=True)["Budget"]["E4"].value == 263
    assert docx.Document(folder / "notes/a.docx").paragraphs[0].text == "Hello"
    await person.say("/undo")
    assert book.read_bytes() == before and not (folder / "notes").exists()


async def test_a_file_that_is_open_or_has_changed_is_left(use, folder):
    (book := folder / "budget.xlsx").write_bytes(before := budget())
    edit = {"path": "budget.xlsx", "sheet": "Budget", "rows": [[1]]}
    (lock := folder / "~$budget.xlsx").touch()
    assert "is open in another program" in (await use("set_cells", **edit)).text
    lock.unlink()
    result = await use("set_cells", lambda _: book.write_bytes(before + b"!") and YES, **edit)
    assert "has changed" in result.text and book.read_bytes() == before + b"!"


async def test_a_file_from_elsewhere_is_not_read_unasked(use, person, folder):
    docx.Document().save(folder.parent / "diary.docx")
    edits = [{"find": "secret", "replace": ""}]
    result = await use("edit_word", NO, path="../diary.docx", edits=edits, save_as="copy.docx")
    assert result.state == "rejected" and "is not in" not in result.text


async def test_replacing_a_document_asks_unless_the_model_knows_it(use, person, folder):
    async def caution():
        await use("make_document", path="a.docx", markdown="Mine")
        return person.approvals[-1].actions[0].caution

    assert [await caution(), await caution()] == ["", ""]
    docx.Document().save(folder / "a.docx")
    assert await caution() == UNSEEN


async def test_a_script_keeps_what_it_did_not_touch_when_confined(server, person, folder):
    (book := folder / "budget.xlsx").write_bytes(before := budget())
    (folder / "bank.csv").write_text('"=HYPERLINK(""http://example.org"",""x"")"\n')
    docx.Document().save(letter := folder / "letter.docx")
    blank = letter.read_bytes()
    script = using("run_python", code=SCRIPT)
    server.script(using("write_file", path="a", content=""), script, "Done.")
    await person.say("Go", Decision(True, finish=True))
    assert len(person.approvals) == 1 and "It ran confined" in person.results[-1].text
    assert person.results[-1].state == "done", person.results[-1].text
    values = openpyxl.load_workbook(book, data_only=True)["Summary"].values
    assert list(values) == [(360, None), ('=HYPERLINK("http://example.org","x")', 720)]
    assert not [name for name in changed_parts(before, book.read_bytes()) if "chart" in name]
    assert changed_parts(blank, letter.read_bytes()) == {"word/document.xml"}


async def test_a_script_that_calculates_and_draws_is_previewed_whole(server, chat, person, folder):
    (book := folder / "budget.xlsx").write_bytes(before := budget())
    server.script(using("run_python", code=DRAWS), "Done.")
    chat.send("Go")
    (approval,) = await until(lambda: person.approvals, 100)
    preview = await chat.review.preview([action.command for action in approval.actions])
    assert [change.path for change in preview.changes] == ["a.png", "budget.xlsx"]
    assert not preview.incomplete and book.read_bytes() == before
    chat.decide(approval.id, NO)
    await chat.wait()


@pytest.mark.parametrize(
    ("code", "sets"),
    [
        ("import json; open('a.docx')", ()),
        ("from docx.shared import Pt", (DOCUMENTS,)),
        ("__import__('openpyxl')", (DOCUMENTS,)),
        ("import matplotlib.pyplot as plt", (DOCUMENTS, CHARTS)),
        ("import numpy, torch", ()),
        ("import (", ()),
    ],
)
def test_a_script_gets_the_libraries_that_it_imports(code, sets):
    assert needed_by(code) == sets
