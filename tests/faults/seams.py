"""Scenes in which two features meet when the victim is killed. See `scenes`."""

import asyncio
import io
import zipfile
from functools import partial

from desktop_agent.app.app import App
from desktop_agent.core.events import MessageAdded
from tests.faults.scenes import TIDY, begin, recall, resume, script, undo_all, visible
from tests.faults.stage import contents, same
from tests.support.chat import YES, Person, commands, using
from tests.support.schedules import add_work, run_due
from tests.support.site import Answer, Site, acting, opening


class Journal:
    """Approved commands change what lies outside the workspace, and leave a job that goes on."""

    async def prepare(self, stage):
        (inbox := stage.folder / "inbox").mkdir()
        (await begin(stage)).set_folders([inbox])
        job = "for n in $(seq 9); do echo $n >>../job; sleep 0.01; done"
        tidy = commands(*(f"(cd .. && {command})" for command in TIDY))
        script(stage, using("run_command", command=job, background=True), tidy, "Tidied.")
        return partial(stage.person.say, "Tidy up.", YES, YES)

    async def check(self, stage, told):
        await resume(stage, told)
        await undo_all(stage)


class Steering:
    """A message arrives in the middle of a reply's commands."""

    async def prepare(self, stage):
        chat, sent = await begin(stage), []
        chat.budget.run_continuous()
        script(stage, commands(*TIDY), commands("echo steered >left"), "Done.", "Done.")

        def steer(event):
            if isinstance(event, MessageAdded) and event.message.call and not sent:
                wait = stage.chance.uniform(0, 0.1)
                sent.append(asyncio.get_running_loop().call_later(wait, chat.send, "Not that."))

        chat.conversation.subscribe(steer)
        return partial(stage.person.say, "Tidy up.")

    async def check(self, stage, told):
        await resume(stage, told)
        await undo_all(stage)


class Documents:
    async def prepare(self, stage):
        await begin(stage)
        script(
            stage,
            using("make_document", path="letter.docx", markdown="# Terms\n\nPay in 30 days."),
            using("edit_word", path="letter.docx", edits=[{"find": "30", "replace": "45"}]),
            using("set_cells", path="docs/sums.xlsx", rows=[[1, {"formula": "A1*2"}]]),
            using("add_rows", path="docs/sums.xlsx", rows=[[2]]),
            "Made.",
        )
        return partial(stage.person.say, "Make them.", *[YES] * 4)

    async def check(self, stage, told):
        for name, (_, data, _) in visible(stage).items():
            if name.endswith((".docx", ".xlsx")):
                assert zipfile.ZipFile(io.BytesIO(data)).testzip() is None, f"{name} is torn"
        await resume(stage, told)
        await undo_all(stage)


class Browser:
    """A page is opened, and a file is downloaded from it."""

    data = "a line\n" * 50_000

    async def prepare(self, stage):
        await begin(stage)
        site = Site().__enter__()
        site.pages |= {"/": "<a href=/report.txt>Report</a>", "/report.txt": Answer(self.data)}
        script(stage, opening(site.url), acting(("download", "Report", "report.txt")), "Saved.")
        return partial(stage.person.say, f"Save the report at {site.url}", YES, YES)

    async def check(self, stage, told):
        if found := visible(stage).get("report.txt"):
            assert found[1] == self.data.encode(), "the download is torn"
        await resume(stage, told)
        await undo_all(stage)


class Schedule:
    """The next start takes the run up, and runs no command twice unasked."""

    async def prepare(self, stage):
        await begin(stage)
        add_work(stage.app, stage.folder)
        stage.server.script(commands("echo once >>log", TIDY[0]), "Tidied.")
        return partial(run_due, stage.app)

    async def check(self, stage, told):
        stage.server.default = "Tidied."
        await run_due(stage.app)
        book = stage.app.services.schedules
        (run,) = book.open_runs()
        assert run.state in ("done", "waiting") and not book.schedules(), run
        assert visible(stage).get("log", (0, b""))[1] in (b"", b"once\n")
        book.dismiss(run.id)
        chat = await stage.app.open_chat(run.conversation)
        for card in reversed(chat.requests):
            await chat.undo.revert_request(card.id, "force")
        same(contents(stage.folder), recall(stage, "before"))
        await stage.app.delete_chat(chat.id)
        await resume(stage, told)


class Sharing:
    """Two front ends, each with an app of its own, send to one conversation at once."""

    async def prepare(self, stage):
        chat = await begin(stage)
        await chat.conversation.save()
        other = Person(await App().open_chat(chat.id))
        script(stage, commands(TIDY[0]), "Tidied.", commands(TIDY[1]), "Swapped.")
        return lambda: asyncio.gather(stage.person.say("Tidy.", YES), other.say("Swap.", YES))

    async def check(self, stage, told):
        await resume(stage, told)
        await undo_all(stage)


SEAMS = (Journal, Steering, Documents, Browser, Schedule, Sharing)
