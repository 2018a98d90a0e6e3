"""What the victim is doing when it is killed, and what the next start must then find.

`prepare` returns the work to interrupt. `check` gets the victim's notes, by name.
"""

import pickle
import re
import sqlite3
import time
from contextlib import closing
from functools import partial

from desktop_agent.core.events import TextDelta
from desktop_agent.core.messages import Message
from desktop_agent.storage import database, migrations
from tests.faults.stage import contents, drafts, same
from tests.support.chat import YES, as_typed, commands, using
from tests.support.server import Reply, call
from tests.support.trees import write

TIDY = (
    "mkdir sorted && mv *.txt sorted/ && rm -r docs && chmod 755 run.sh",
    "mv left x && mv right left && mv x right && mv spare run.sh && rm link && mkdir link",
    "for n in 1 2 3 4 5 6; do echo $n >>log; echo $n >link/$n; sleep 0.01; done",
)
PLANT = "perl -e 'open F, q(>.envrc)'"  # which no explanation sees
NEWS = re.compile(r"(?s)(?:\n\n)?<(?:time|news)\b.*?</(?:time|news)>\n*")
STRAYS = "sleep 600 & (setsid sleep 600 &); trap '' TERM; sleep 0.1"


class Streaming:
    words = tuple(f"word{number} " for number in range(120))

    async def prepare(self, stage):
        chat = await begin(stage)
        reply = Reply(self.words, "Thinking it over.", delay=0.008)
        script(stage, reply, Reply(self.words[:20], calls=[call("list_files")]), "Listed.")

        def heard(event):
            if isinstance(event, TextDelta):
                stage.note("shown", [event.message, len(event.text), time.monotonic()])

        chat.conversation.subscribe(heard)

        async def act():
            chat.send("Tell me a story.")
            await stage.person.say("Then list the files.")

        return act

    async def check(self, stage, told):
        chat = await resume(stage, told)
        kept = {m.id: m.text for m in chat.conversation.messages if m.role == "assistant"}
        stories = [text for text in kept.values() if text.startswith("word")]
        assert all("".join(self.words).startswith(text) for text in stories), stories
        if "Tell me a story." in told.get("received", ()):
            typed = [chat.state.draft, *(m.text for m in chat.conversation.messages)]
            assert "Then list the files." in typed, "the queued message is lost"
        left = {id: len(text) for id, text in kept.items()}
        for id, size, at in told.get("shown", ()):
            left[id] = left.get(id, 0) - size
            if left[id] < 0 and "killed" in told:
                stage.note("lag", min(told["killed"]) - at)
                break


class Commands:
    async def prepare(self, stage):
        chat, last = await begin(stage), f"{TIDY[2]}; {STRAYS}"
        if stage.chance.random() < 0.5:
            chat.budget.run_continuous()  # and so confined
            last = f"{PLANT}; {last}"
        script(stage, commands(*TIDY[:2]), commands(last), "Tidied.")
        return partial(stage.person.say, "Tidy up.", YES, YES)

    async def check(self, stage, told):
        assert not (stage.folder / ".envrc").exists(), "a planted file is still in place"
        stage.problems[:] = [problem for problem in stage.problems if ".blocked" not in problem]
        await resume(stage, told)
        await undo_all(stage)


class Edits:
    long = "a new line\n" * 3000

    async def prepare(self, stage):
        await begin(stage)
        script(
            stage,
            using("read_file", path="0.txt"),
            using("write_file", path="0.txt", content=self.long),
            using("edit_file", path="run.sh", old="echo", new="printf"),
            using("write_file", path="new/deep/file", content=self.long),
            using("append_file", path="docs/large", content="the end\n"),
            "Edited.",
        )
        return partial(stage.person.say, "Edit them.", *[YES] * 4)

    async def check(self, stage, told):
        before = recall(stage, "before")
        after = dict.fromkeys(("0.txt", "new/deep/file"), self.long.encode())
        after |= {"run.sh": b"printf hi\n", "docs/large": before["docs/large"][1] + b"the end\n"}
        for name, (mode, data, _) in visible(stage).items():
            old = before.get(name, (mode, None))
            assert mode == old[0] and data in (old[1], after.get(name)), f"{name} is half written"
        await resume(stage, told)
        await undo_all(stage)


class Undo:
    async def prepare(self, stage):
        chat = await begin(stage)
        script(stage, commands(" && ".join(TIDY)), "Tidied.")
        await stage.person.say("Tidy up.", YES)
        await chat.services.history.flush()
        remember(stage, "after")
        return partial(chat.undo.undo_last, chat.id)

    async def check(self, stage, told):
        before, after = recall(stage, "before"), recall(stage, "after")
        for name, found in visible(stage).items():
            assert found[:2] in (s.get(name, ())[:2] for s in (before, after)), f"{name} is torn"
        chat = await resume(stage, told)
        (card,) = stage.person.results
        if not card.card.undone:
            undone = await chat.timeline.undo_card(card.id)
            assert not undone.conflicts, undone.conflicts
        assert [request.state for request in chat.requests] == ["undone"]
        same(contents(stage.folder), before)
        await chat.timeline.undo_card(card.id, redo=True)
        same(contents(stage.folder), after)


class Migration:
    """The first schema is made; or a history that is in use gets a further step."""

    step = (
        "ALTER TABLE message ADD COLUMN size INTEGER",
        "UPDATE message SET size = length(text)",
        "CREATE TABLE later AS SELECT id FROM message",
    )

    async def prepare(self, stage):
        if stage.chance.random() < 0.7:
            with closing(sqlite3.connect(stage.home / "history.db", isolation_level=None)) as db:
                migrations.migrate(db)
                db.execute("INSERT INTO conversation (id, updated) VALUES ('old', 0)")
                row = "INSERT INTO message VALUES (NULL, 'old', ?1, 1, ?1, '{\"role\":\"user\"}')"
                db.executemany(row, [(f"message {number}",) for number in range(30)])
            stage.note("old", 30)
        self._upgrade()

        async def act():
            stage.app.services.history.put_message("new", Message("user", "Hello."))
            await stage.app.services.history.flush()

        return act

    async def check(self, stage, told):
        with closing(sqlite3.connect(stage.home / "history.db")) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            schema = str(db.execute("SELECT sql FROM sqlite_master").fetchall())
        upgraded = version > len(migrations.STEPS)
        assert ("size INTEGER" in schema, "later" in schema) == (upgraded, upgraded)
        self._upgrade()
        history = stage.app.services.history
        old = sum(told.get("old", ()))
        assert len(await history.messages("old")) == len(await history.search("message")) == old
        await history.delete("old")
        await history.delete("new")
        await resume(stage, told)

    def _upgrade(self):
        database.migrate = partial(migrations.migrate, steps=[*migrations.STEPS, self.step])


async def begin(stage):
    files = {f"{number}.txt": f"note {number}\n" * 50 for number in range(4)}
    files |= {"docs/a/b.md": "b", "docs/large": "a long line\n" * 25_000, "run.sh": "echo hi\n"}
    write(stage.folder, files | {"left": "left", "right": "right", "spare": "spare"})
    (stage.folder / "link").symlink_to("left")
    (stage.folder / "docs/a").chmod(0o750)
    (stage.folder / "run.sh").chmod(0o700)
    remember(stage, "before")
    chat = await stage.open()
    script(stage, "Hello.")
    await stage.person.say("Hello.")
    return chat


def script(stage, *replies):
    """Whatever the server receives is acknowledged, and is noted as such."""

    def noting(reply, body):
        for message in body["messages"][1:]:
            for text in NEWS.split(as_typed(message)):
                stage.note("received", text[:200])  # messages in a row go as one
        return reply(body) if callable(reply) else reply

    stage.server.script(*(partial(noting, reply) for reply in replies))


async def resume(stage, told):
    """Start again: all that was acknowledged is there, and nothing that is half made."""
    chat = await stage.open()
    kept = {message.text[:200] for message in chat.conversation.messages}
    lost = set(told.get("received", ())) - kept - {""}
    assert not lost, f"lost: {lost}"
    assert not {"running", "waiting"} & {m.state for m in chat.conversation.messages}
    assert not any(stage.problems), stage.problems
    assert not drafts(stage.folder), drafts(stage.folder)
    with closing(sqlite3.connect(stage.home / "history.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return chat


async def undo_all(stage):
    """From the cards alone, so whatever ran must have been recorded before it did."""
    for card in reversed(stage.chat.requests):
        undone = await stage.chat.undo.revert_request(card.id, "force")
        assert not undone.conflicts, undone.conflicts
    same(contents(stage.folder), recall(stage, "before"))
    assert not any(m.card.changed and not m.card.undone for m in stage.person.results)


def visible(stage):
    hidden = {path.relative_to(stage.folder).as_posix() for path in drafts(stage.folder)}
    return {name: found for name, found in contents(stage.folder).items() if name not in hidden}


def remember(stage, name):
    (stage.folder.parent / name).write_bytes(pickle.dumps(contents(stage.folder)))


def recall(stage, name):
    return pickle.loads((stage.folder.parent / name).read_bytes())


BASICS = (Streaming, Commands, Edits, Undo, Migration)
