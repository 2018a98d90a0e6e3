"""What a deleted conversation leaves on the disk."""

from desktop_agent.core.events import Output
from desktop_agent.documents.sources import stamp_of
from desktop_agent.memory.index import document_id
from tests.support.chat import YES, Person, commands, sent, until, using
from tests.support.server import Reply
from tests.support.systems import needs_bash
from tests.support.trees import write


def holding(home, word):
    files = (path for path in home.rglob("*") if path.is_file())
    files = (path for path in files if path.name != "reserve")  # random bytes, so any short word
    return [path.name for path in files if word.encode() in path.read_bytes()]


async def test_nothing_readable_is_left_of_it(server, app, chat, person, folder, home):
    words = ("zqtyped", "zqreplied", "zqprinted", "zqstopped", "zqkept", "zqparsed", "zqread")
    write(folder, {"old": "zqkept", "memo.html": "<p>zqparsed</p>", "r.html": "<p>zqread</p>"})
    await chat.remember(str(folder / "memo.html"))
    long = Reply(["zqreplied " * 500] * 3, delay=0.3)  # so that earlier versions are stored too
    server.script(using("read_file", path="r.html"), commands("rm old; echo zqprinted"), long)
    await person.say("zqtyped", YES)
    server.script(commands("echo zqstopped; sleep 60"))
    person.decisions = [YES]
    chat.send("More")
    await until(lambda: any("zqstopped" in event.text for event in person.saw(Output)))
    chat.stop()
    await chat.wait()
    assert all(holding(home, word) for word in words)

    await app.delete_chat(chat.id)
    assert {word: holding(home, word) for word in words} == {word: [] for word in words}
    assert not holding(home, "zqt")  # a piece in the index for search


@needs_bash
async def test_what_others_use_stays(server, app, chat, person, folder, home):
    write(folder, {"shared.html": "<p>Otters swim.</p>", "docs/more.html": "<p>Seals too.</p>"})
    other = app.new_chat(folder, "mock")
    for each in (chat, other):
        await each.remember(str(folder / "shared.html"))
        await each.remember(str(folder / "docs"))
    server.script(commands("echo theirs; touch t"), "Done.", commands("echo mine"), "Done.")
    await Person(other).say("Theirs", YES)
    await person.say("Mine", YES)
    await app.delete_chat(chat.id)

    for path in (folder / "shared.html", folder / "docs/more.html"):
        assert await app.services.library.cached_record(
            document_id(str(path), stamp_of(path.stat()))
        )
    assert (await other.undo.undo_last(other.id)).changes
    assert await app.search("Theirs") and holding(home / "logs", "theirs")
    server.script(commands("true"), "Done.")
    await Person(other).say("Again", YES)
    assert "Otters swim." in sent(server.requests[-1])
    assert not set(other.state.logs) & set(chat.state.logs)
