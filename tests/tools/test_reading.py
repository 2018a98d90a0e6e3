"""Documents as the model gets them, through `read_file`, `query_table` and memory."""

import json
import os
import subprocess
import sys

import pytest

from desktop_agent.core.events import QuestionAsked
from desktop_agent.documents.making.libraries import DOCUMENTS
from tests.support import documents, showcase
from tests.support.chat import cli, quit_early, sent, using

PASSWORD = "open sesame "
LOCK = """import pypdf, sys
writer = pypdf.PdfWriter(clone_from=sys.argv[1])
writer.encrypt(sys.argv[2], algorithm="AES-256")
writer.write(sys.argv[1])"""


@pytest.fixture
async def locked_pdf(folder):
    path = documents.pdf(folder / "pay.pdf", ["Salary zebracorn"])
    environment = os.environ | {"PYTHONPATH": str(await DOCUMENTS.provide())}
    subprocess.run([sys.executable, "-c", LOCK, path, PASSWORD], env=environment, check=True)
    return path


def answering(person, *answers):
    left = list(answers)

    def heard(event):
        if isinstance(event, QuestionAsked):
            assert event.question.secret
            person.chat.answer(event.question.id, left.pop(0))

    person.chat.conversation.subscribe(heard)


async def result(person, server, tool, **arguments):
    server.script(using(tool, **arguments), "So.")
    await person.say("Look.")
    return person.results[-1].text


async def test_a_password_is_asked_of_the_person_and_kept_from_model_and_disk(
    app, person, server, locked_pdf, home
):
    answering(person, "", "wrong", PASSWORD)
    assert "locked with a password" in await result(person, server, "read_file", path="pay.pdf")
    await person.say("/read pay.pdf")
    assert "wrong" in person.saw(QuestionAsked)[-1].question.text
    server.script("So.")
    await person.say("What is it?")
    assert "Salary zebracorn" in sent(server.requests[-1])
    assert "sesame" not in json.dumps(server.requests)

    await quit_early(app)
    stored = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    assert not any(b"sesame" in data for data in stored.values())
    assert not any(b"zebracorn" in stored[path] for path in home.glob("cache/*"))
    assert "locked with a password" in cli("read", locked_pdf).stderr


async def test_a_locked_workbook_is_queried_and_shows_its_formulas(person, server, folder):
    documents.locked(showcase.xlsx(folder / "a.xlsx"), PASSWORD)
    answering(person, PASSWORD)
    told = await result(person, server, "read_file", path="a.xlsx", formulas=True)
    assert "Double | 0.8 {=B2*2}" in told
    server.script(using("load_tools", family="tables"), "So.")
    await person.say("Load.")
    arguments = {"path": "a.xlsx", "sql": "SELECT B FROM data WHERE A = 'Revenue'"}
    told = await result(person, server, "use_tool", name="query_table", arguments=arguments)
    assert "\n1234567\n" in told


async def test_a_picture_gives_its_text_and_a_web_page_its_source(person, server, folder):
    (folder / "shot.png").write_bytes(showcase.picture().read())
    assert "total 1234.56 EUR" in await result(person, server, "read_file", path="shot.png")
    assert person.results[-1].images
    (folder / "index.html").write_text(page := "<style>h1 {color: red}</style><h1>Bakery</h1>")
    assert page in await result(person, server, "read_file", path="index.html")
