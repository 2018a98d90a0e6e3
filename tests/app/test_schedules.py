"""Scheduled runs: their limits, parking, crashes and failures."""

import asyncio
import json
import signal
import subprocess

import pytest

from desktop_agent.app.app import App
from desktop_agent.app.usage import UsageMeter
from desktop_agent.core.actions import Permission
from desktop_agent.core.events import StateChanged
from desktop_agent.core.loop import TRIES
from desktop_agent.core.messages import Usage
from desktop_agent.schedules import arrivals
from tests.support.chat import CLI, NO, YES, Person, cli, commands, offered, sent, until, using
from tests.support.schedules import add_work, make_due, run_due
from tests.support.server import Error, Reply, call
from tests.support.systems import needs_confinement


def writes(name):
    return using("write_file", path=name, content="text")


async def attend(app, run, *decisions):
    """Open a run as a front end does, with the answers to give."""
    person = Person(await app.open_chat(run.conversation))
    person.decisions = list(decisions)
    person.leave = app.scheduler.show(person.chat)
    app.scheduler.start()
    return person


async def finished(app, run):
    book = app.services.schedules
    await until(lambda: not book.run(run.id).unfinished)
    return book.run(run.id)


@pytest.fixture
async def other(app):
    """Another process on the same home."""
    other = App()
    yield other
    await other.close()


async def test_making_one_in_the_chat_asks_once_with_all_its_terms(app, server, person, folder):
    person.chat.budget.run_continuous()
    server.script(
        using("load_tools", family="schedules"),
        using("add_schedule", when="every Monday at 9", text="Summarise\nSteps: 1", steps=3),
        "Done.",
    )
    await person.say("Every Monday at 9, summarise", YES)
    (approval,) = person.approvals
    assert approval.personal
    terms, _, text = approval.actions[0].detail.rpartition("\n")
    assert terms.startswith("When: Every Monday at 09:00\nNext: ")
    assert terms.endswith(
        f"Folders: {folder}\nModel: mock\n"
        "Steps: Up to 3 a run without asking, only in those folders\nCost: Up to $5.00 a run"
    )
    assert text == "Task: Summarise Steps: 1"
    assert "add_schedule" not in offered(server.requests[0])
    (made,) = app.services.schedules.schedules()
    assert (made.folders, made.steps) == ((str(folder),), 3)

    server.script(
        using("list_schedules"), using("change_schedule", id=made.id, action="remove"), "."
    )
    await person.say("Drop it", YES)
    assert made.id in person.results[-2].text
    assert not app.services.schedules.schedules()


async def test_a_rejected_one_is_not_made(app, server, person):
    server.script(using("add_reminder", when="at 3", text="Call Sam"), "Fine.")
    await person.say("Remind me", NO)
    assert not app.services.schedules.schedules()


@needs_confinement
async def test_a_run_is_a_conversation_with_a_card_and_undo(app, server, folder):
    add_work(app, folder)
    server.script(commands("echo hi > a.txt"), "Wrote a.txt.")
    (run,) = await run_due(app)
    assert (run.state, run.note, run.unread) == ("done", "Wrote a.txt.", True)
    assert not app.chats
    chat = await app.open_chat(run.conversation)
    assert next(m.card.confined for m in chat.conversation.messages if m.card)
    await chat.undo.revert_request(chat.requests[0].id, "ask")
    assert not (folder / "a.txt").exists()
    await app.delete_chat(chat.id)
    assert not app.services.schedules.open_runs()


async def test_a_run_cannot_widen_its_limits(app, server, folder, tmp_path):
    (tmp_path / "private.txt").write_text("confidential")
    add_work(app, folder, f"/continuous\n--r [{tmp_path}/private.txt]", steps=0)
    tries = [
        call("load_tools", family="schedules"),
        call("add_schedule", when="now", text="More"),
        call("open_folder", path=str(tmp_path)),
        call("delegate_task", agent="coder", title="Do it"),
    ]
    server.script(*(Reply(calls=[each]) for each in tries), writes("a.txt"))
    (run,) = await run_due(app)
    results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    assert [text.startswith("Error") for text in results] == [True] * 4
    assert "confidential" not in sent(server.requests[-1])
    assert run.state == "waiting"
    assert not (folder / "a.txt").exists()
    assert not app.services.schedules.schedules()


@needs_confinement
async def test_it_holds_no_standing_permission_and_is_offered_none(app, server, person, folder):
    server.script(commands("touch a"))
    person.chat.send("Touch")
    (offer, *_) = (await until(lambda: person.chat.approval)).offers
    person.chat.stop()
    assert isinstance(offer, Permission)
    app.permissions.allow(offer)
    add_work(app, folder, steps=0)
    server.script(commands("touch a"))
    (run,) = await run_due(app)
    assert run.state == "waiting"
    attending = await attend(app, run)
    assert (await until(lambda: attending.chat.approval)).offers == ()


@needs_confinement
async def test_a_parked_approval_is_prepared_anew_in_another_process(app, other, server, folder):
    (folder / "list.txt").write_text("old\n")
    add_work(app, folder, steps=1)
    server.script(writes("first.txt"), commands("cp list.txt copy.txt; rm -f *.tmp"), "Copied.")
    (run,) = await run_due(app)
    assert (run.state, "steps are used up" in run.note) == ("waiting", True)
    assert not await run_due(app)
    (folder / "since.tmp").write_text("came while it waited")

    person = await attend(other, run)
    approval = await until(lambda: person.chat.approval)
    assert "since.tmp" in "".join(await anext(person.chat.review.lines(approval)))
    assert len(server.requests) == 2
    person.chat.decide(approval.id, YES)
    run = await finished(other, run)
    assert (run.state, run.unread) == ("done", False)
    assert [m.state for m in person.results] == ["done", "done"]
    assert "stopped" not in sent(server.requests[-1])
    (card,) = person.chat.requests
    assert len(card.steps) == 2


async def test_a_question_is_parked_and_moves_to_where_it_was_last_opened(
    app, other, server, folder
):
    add_work(app, folder)
    server.script(using("ask_user", question="Which year?"), "Filed.")
    (run,) = await run_due(app)
    assert (run.state, run.note) == ("waiting", "Which year?")
    at_desk = await attend(app, run)
    await until(lambda: at_desk.chat.question)
    on_phone = await attend(other, run)
    question = await until(lambda: on_phone.chat.question)
    assert not at_desk.chat.question
    on_phone.chat.answer(question.id, "2026")
    assert (await finished(other, run)).state == "done"
    assert "The user answered: 2026" in sent(server.requests[-1])


async def test_walking_away_parks_it_again_and_a_refusal_still_holds(app, server, folder, tmp_path):
    add_work(app, folder)
    server.script(writes(str(tmp_path / "outside.txt")), writes("inside.txt"))
    (run,) = await run_due(app)
    person = await attend(app, run, NO)
    await until(lambda: len(person.approvals) == 2)
    person.leave()
    await until(lambda: not app.chats)
    assert app.services.schedules.run(run.id).state == "waiting"
    again = await attend(app, run)
    await until(lambda: again.chat.approval)
    assert not (folder / "inside.txt").exists()
    # It can be dismissed once it is back in the inbox, a moment after it asks.
    await until(lambda: app.services.schedules.run(run.id).state == "waiting")
    await app.scheduler.change(app.scheduler.book.dismiss, run.id)
    await until(lambda: not again.chat.busy)


async def test_the_cost_cap_counts_across_a_parking(app, server, folder, monkeypatch):
    add = UsageMeter.add
    monkeypatch.setattr(UsageMeter, "add", lambda meter, model, _: add(meter, model, Usage(cost=1)))
    add_work(app, folder, steps=0, cost_cap=1.5)
    server.script(writes("a.txt"), using("list_tasks"))
    (run,) = await run_due(app)
    await attend(app, run, YES)
    run = await finished(app, run)
    assert (run.state, "cost cap of $1.50" in run.note) == ("failed", True)


async def test_three_failures_in_a_row_pause_it_and_say_why(app, server, folder):
    book, refusal = app.services.schedules, Error(400, "No such model.")
    id = add_work(app, folder, when="every minute").id
    for reply in (refusal, refusal, "Fine.", refusal, refusal, refusal):
        assert not book.find(id).paused
        server.script(reply)
        make_due(book, id)
        (run,) = await run_due(app)
    assert book.find(id).paused.startswith("Paused after 3 failures in a row.")
    assert "No such model" in book.find(id).paused
    assert run.note == book.find(id).paused
    make_due(book, id)
    assert not await run_due(app)
    book.resume(id)
    assert (book.find(id).paused, book.find(id).failures) == ("", 0)


async def test_a_late_run_waits_for_the_network(app, server, folder, monkeypatch):
    monkeypatch.setattr("desktop_agent.app.schedules.sitting.WAKING", (0, 0))
    book, id = app.services.schedules, add_work(app, folder, when="0 0 1 1 *").id
    server.script(*[Reply("", drop=True)] * TRIES, "Caught up.")
    make_due(book, id, ago=800 * 86400)
    app.scheduler.start()
    (run,) = await until(lambda: [run for run in book.runs_of(id) if not run.unfinished])
    assert (run.state, run.note, run.late) == ("done", "Caught up.", True)
    assert "It is late: it was due at" in sent(server.requests[-1])
    chat = await app.open_chat(run.conversation)
    assert "Late: it was due" in chat.conversation.messages[0].text


async def test_unanswered_runs_do_not_pile_up(app, server, folder):
    id = add_work(app, folder, when="every minute", steps=0).id
    server.default = writes("a.txt")
    for _ in range(5):
        make_due(app.services.schedules, id)
        await run_due(app)
    assert len(server.requests) == 3


async def test_a_folder_swapped_for_a_link_fails_the_run(app, folder, tmp_path):
    add_work(app, folder)
    folder.rmdir()
    folder.symlink_to(tmp_path)
    (run,) = await run_due(app)
    assert (run.state, "no longer there" in run.note) == ("failed", True)


async def test_watchers_are_set_off_by_no_run_and_no_undo(app, server, folder, monkeypatch):
    monkeypatch.setattr(arrivals, "QUIET", 0)
    (inbox := folder / "in").mkdir()
    (out := folder / "out").mkdir()
    add_work(app, folder, "File it", f"when a PDF lands in {inbox}")
    add_work(app, folder, "Send it back", f"when a PDF lands in {out}")
    (inbox / "bill.pdf").write_text("bill")

    def meanwhile(_):
        (inbox / "second.pdf").write_text("a stranger's")
        return "Filed."

    server.script(commands("mv in/bill.pdf out/ && echo note > in/note.pdf"), meanwhile, "Seen.")
    runs = await run_due(app) + await run_due(app)
    assert [run.files for run in runs] == [(f"{inbox}/bill.pdf",), (f"{inbox}/second.pdf",)]
    assert f"{inbox}/bill.pdf\n</arrived>" in sent(server.requests[0])
    await app.undo.undo_last(folder, "ask", whole_request=True)
    assert (inbox / "bill.pdf").exists()
    assert not await run_due(app)


async def test_its_background_jobs_end_with_it(app, server, folder):
    add_work(app, folder)
    server.script(using("run_command", command="sleep 600", background=True), writes("../far.txt"))
    (run,) = await run_due(app)
    assert (run.state, app.chats) == ("waiting", {})
    server.script(using("run_command", command="sleep 601", background=True), "Started.")
    person = await attend(app, run, YES)
    await finished(app, run)
    assert person.saw(StateChanged).count(StateChanged("jobs")) >= 2
    assert not person.chat.shell.jobs


@needs_confinement
async def test_killed_mid_run_it_goes_on_and_asks_before_the_same_action(app, server, folder):
    slow = "echo once >> log.txt; until [ -e go ]; do sleep 0.05; done"
    add_work(app, folder, steps=3)
    server.script(commands(slow), commands(slow), "Done.")
    with subprocess.Popen([*CLI, "schedule", "run-due"]) as process:
        await until((folder / "log.txt").exists, 60)
        assert not await run_due(app)  # it is the other process's
        process.send_signal(signal.SIGKILL)
    (run,) = await run_due(app)
    assert (run.state, "interrupted before" in run.note) == ("waiting", True)
    assert (folder / "log.txt").read_text() == "once\n"
    (folder / "go").touch()
    person = await attend(app, run, YES)
    assert (await finished(app, run)).state == "done"
    assert person.chat.state.steps_taken == 1
    # A write just before a crash may be anyone's, which Undo would ask about.
    await app.undo.revert_request(person.chat.requests[0].id, "force")
    assert not (folder / "log.txt").exists()


async def test_quitting_leaves_a_run_for_the_next_start(other, server, folder):
    app = App()
    add_work(app, folder)
    server.script(commands("touch began; sleep 600"), "Checked.")
    app.scheduler.start()
    await until((folder / "began").exists)
    await app.close()
    (run,) = await run_due(other)
    assert (run.state, run.note) == ("done", "Checked.")


async def test_the_command_line(server, folder):
    def schedule(*arguments):
        return cli("schedule", *arguments, cwd=folder, TZ="Asia/Tokyo")

    weekly = schedule("add", "0 9 * * 1", "Summarise", "--model", "mock", "--steps", "2")
    assert "Every Monday at 09:00" in weekly.stderr
    schedule("add", "now", "Remind me to stretch")
    schedule("add", "now", "Say hello", "--model", "mock", "--workspace", folder)
    server.script("Hello.")
    timers = await asyncio.gather(*(asyncio.to_thread(schedule, "run-due") for _ in range(2)))
    said = "".join(timer.stdout for timer in timers)
    assert [timer.returncode for timer in timers] == [0, 0]
    assert (said.count("Stretch"), said.count("Hello."), len(server.requests)) == (1, 1, 1)
    (left,) = json.loads(schedule("list", "--json").stdout)
    assert (left["id"], left["steps"], left["folders"]) == (weekly.stdout.strip(), 2, [str(folder)])
    assert left["next"].endswith("T09:00:00+09:00")
    assert schedule("remove", left["id"]).returncode == 0
    gone = schedule("remove", left["id"])
    assert (gone.returncode, "There is no schedule" in gone.stderr) == (1, True)
