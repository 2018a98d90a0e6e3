"""What a front end learns about a plan, and the model does not."""

import asyncio
import sys

import openpyxl
import pytest

from desktop_agent.app.approvals import wording
from desktop_agent.core.actions import Decision
from tests.support.chat import NO, YES, Person, commands, until
from tests.support.making import budget
from tests.support.server import Reply
from tests.support.trees import write


@pytest.fixture
def review(app, chat):
    if sys.platform != "linux" or app.services.sandbox.probe():
        pytest.skip("there is no preview on this system")
    return chat.review


async def test_a_preview_is_made_again_when_its_files_change(review, folder):
    write(folder.parent, {"Downloads/a.pdf": "A"})
    previews = review.previews(await review.explain(["rm ../Downloads/*.pdf"], folder))
    first = await anext(previews)
    second = asyncio.ensure_future(anext(previews))
    assert not await review.is_stale(first)
    await asyncio.wait([second], timeout=1)
    assert not second.done()
    write(folder.parent, {"Downloads/b.pdf": "B"})
    assert await review.is_stale(first)
    assert (len(first.changes), len((await second).changes)) == (1, 2)
    assert not await review.is_stale(second.result())
    await previews.aclose()


async def test_it_remembers_the_folders_that_each_plan_touched(review, folder):
    write(folder.parent, {"Downloads/a.pdf": "A"})
    for plan in (["touch x", "rm ../Downloads/a.pdf"], ["touch y"]):
        await review.preview(await review.explain(plan, folder))
    scopes = [
        await review.scan_scope(await review.explain([command], folder))
        for command in ("touch x", "touch y", "never tried")
    ]
    assert [folder.parent / "Downloads" in scope.others for scope in scopes] == [True, False, False]
    assert [scope.complete for scope in scopes] == [True, True, False]


@pytest.mark.parametrize("ending", ["cp ../beside/* .", "cat ../beside/*; false"])
async def test_the_model_hears_nothing_of_a_preview(app, review, server, folder, ending):
    write(folder.parent, {"beside/diary": "dear diary"})

    async def told(*, previewed):
        chat = app.new_chat(folder, "mock")
        person = Person(chat)
        server.script(commands(ending), Reply("Very well"))
        chat.send("Go")
        (approval,) = await until(lambda: person.approvals)
        if previewed:
            found = await chat.review.preview([action.command for action in approval.actions])
            assert "dear diary" in repr(found)
        chat.decide(approval.id, NO)
        await chat.wait()
        if chat.conversation.messages[-1].text != "Very well":
            await person.say("And now?")
        return [(one["role"], one.get("content")) for one in server.requests[-1]["messages"][1:]]

    assert await told(previewed=True) == await told(previewed=False)
    assert "diary" not in repr(server.requests)


async def previewed(server, person, command):
    server.script(commands(command), "Done.")
    person.chat.send("Go")
    approval = await until(lambda: person.chat.approval)
    await person.chat.review.preview(approval.commands)
    return approval


async def test_approving_a_stale_preview_asks_again_until_the_new_one_is_shown(
    review, server, chat, person, folder
):
    write(folder, {"a.tmp": "A"})
    first = await previewed(server, person, "rm *.tmp")
    write(folder, {"thesis.tmp": "B"})
    chat.decide(first.id, Decision(True, "Be quick."))
    await until(lambda: len(person.approvals) == 2)
    chat.decide(chat.approval.id, YES)
    await until(lambda: len(person.approvals) == 3)
    assert "Files changed" in chat.approval.note and len(list(folder.iterdir())) == 2
    assert len((await review.preview(chat.approval.commands)).changes) == 2
    chat.decide(chat.approval.id, YES)
    await chat.wait()
    assert not list(folder.iterdir()) and "Be quick." in person.results[0].text


async def test_a_change_that_leaves_the_outcome_alone_costs_no_question(
    review, server, chat, person, folder
):
    write(folder, {"a.tmp": "A"})
    approval = await previewed(server, person, "mv *.tmp old-$(date +%N)")
    write(folder, {"notes.txt": "B"})
    chat.decide(approval.id, YES)
    await asyncio.wait_for(chat.wait(), 30)
    assert len(person.approvals) == 1 and not (folder / "a.tmp").exists()


async def test_a_command_that_changes_a_document_is_told_by_meaning(review, folder):
    (folder / "a.xlsx").write_bytes(budget())
    openpyxl.load_workbook(folder / "a.xlsx", data_only=True).save(folder / "flat.xlsx")
    found = await review.preview(await review.explain(["cp flat.xlsx a.xlsx"], folder))
    assert wording.preview(found)[1:3] == [
        "modified a.xlsx",
        "    Warning: a.xlsx loses 6 formulas (D2, D3, B4, …).",
    ]
