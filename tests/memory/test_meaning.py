"""Search by meaning, with the real model."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.events import Working
from desktop_agent.documents.content import Content, Section
from desktop_agent.memory import indexing
from desktop_agent.memory.index import Index
from desktop_agent.memory.meaning import model
from desktop_agent.memory.meaning.service import TOKENIZER
from desktop_agent.memory.parse_jobs import Job, job_for
from tests.support import meaning
from tests.support.chat import Person, quit_early, sent, using
from tests.support.documents import prose

CLAUSE = "Either party may terminate this agreement by giving ninety days' written notice."
FILES = {
    "agreement.txt": CLAUSE,
    "minutes.txt": "The Christmas party was cancelled.",
    "lease.txt": "No animals may be kept on the premises.",
    **{f"invoice{n}.txt": f"Invoice 7041{n} for {n} chairs." for n in range(10)},
}


@pytest.fixture
def papers(folder):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@contextmanager
def hub(monkeypatch, folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield folder / "ibm-granite" / model.NAME / "resolve"
        server.shutdown()


async def test_the_encoder_gives_the_figures_of_the_models_card(home, monkeypatch):
    monkeypatch.syspath_prepend(await TOKENIZER.provide())
    from desktop_agent.memory.meaning.encoder import Encoder

    embed = Encoder(meaning.provide(home)).embed
    fuji = embed(
        "富士山は、静岡県と山梨県にまたがる活火山で、標高3776.12 mで日本最高峰の独立峰である。"
    )
    assert embed("What is the tallest mountain in Japan?") @ fuji == pytest.approx(0.8869, abs=1e-3)
    assert embed("ドイツの首都はどこですか\uff1f") @ fuji == pytest.approx(0.7534, abs=1e-3)
    assert embed("\udc80 <|return|> x" * 300) @ fuji < 0.8


async def test_other_words_find_a_passage_and_go_on_doing_so(app, person, server, home, papers):
    meaning.provide(home)
    memory = person.chat.memory
    await person.say(f"/read {papers}")
    assert CLAUSE not in await memory.search("How can we cancel?", 3000)

    await person.say("/meaning wait")
    server.script("So.")
    await person.say("How can we cancel?")
    assert f"(memory:work/agreement.txt#line=1)\n{CLAUSE}" in sent(server.requests[-1])
    assert "70417" in (await memory.search("invoice 70417", 3000)).split("\n")[2]

    (papers / "lease.txt").write_text("Hunde und Katzen sind erlaubt.")
    await person.say("/meaning wait")
    found = await memory.search("May I have a pet?", 3000)
    assert "Hunde" in found.split("\n")[2] and "animals" not in found

    await quit_early(app)
    again = App()
    try:
        chat = await again.open_chat(person.chat.id)
        assert CLAUSE in await chat.memory.search("Wie kündigen wir?", 3000)
        await Person(chat).say("/meaning off")
        assert CLAUSE not in await chat.memory.search("Wie kündigen wir?", 3000)
    finally:
        await again.close()


async def test_words_answer_while_the_download_fails(person, server, papers, tmp_path, monkeypatch):
    kept = meaning.provide(tmp_path)
    await person.say(f"/read {papers}")
    with hub(monkeypatch, tmp_path) as revisions:
        await person.say("/meaning wait")
        assert "Only words are searched" in person.chat.failure.sentence
        assert "HTTP 404" in person.chat.failure.sentence
        server.script(using("search_memory", query="animals"), "So.")
        await person.say("Look.")
        assert "No animals" in (told := person.results[-1].text) and "has not covered" in told

        revisions.mkdir(parents=True)
        (revisions / "main").symlink_to(kept)
        await person.say("/meaning wait")
    assert person.last.text == "Search by meaning is on."
    steps = [event.progress for event in person.saw(Working) if event.progress]
    assert any(step.text.startswith("Downloading the search model (195") for step in steps)
    assert CLAUSE in await person.chat.memory.search("How can we cancel?", 3000)


async def test_it_is_offered_once_and_downloads_nothing_unasked(person, papers, home):
    await person.say("/read agreement.txt")
    assert "/meaning" not in person.last.text
    (papers / "long.txt").write_text("\n".join(map(prose, range(100))))
    await person.say(f"/read {papers}")
    assert "220 MB" in person.last.text and "/meaning on" in person.last.text
    await person.say(f"/read {papers}")
    assert "/meaning" not in person.last.text
    assert not (home / "models" / model.NAME).exists()


def test_few_rows_of_a_table_get_vectors_and_all_go_with_their_document(home):
    index = Index(home)
    sheets = [Section(f"{h}\n" + "1 | 2\n" * 10_000, f"sheet {h}", header=h) for h in "AB"]
    job = Job(1, "/a.xlsx", job_for("/a.xlsx", "").file, Content(sheets))
    list(indexing._store_all(index, [job]))  # without the limits of a child process
    places = index.places_to_embed([1])
    texts = list(index.titled_texts(places).values())
    assert 40 <= len(places) < 45 and texts[-1][0] == "a.xlsx\nB"

    index.store_vectors(dict.fromkeys([*places, (2, 0)], b"vector"))
    assert index.vector_places([1, 2]) == set(places)
    index.forget([1])
    assert not index.vectors([1])
