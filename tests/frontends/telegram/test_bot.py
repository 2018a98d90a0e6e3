"""The bot, through the real library, against a Bot API server on loopback."""

import asyncio
import io
import re
import threading
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, strategies
from PIL import Image

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import units
from desktop_agent.frontends.telegram import pairing
from desktop_agent.frontends.telegram.bot import serve
from desktop_agent.frontends.telegram.formatting import formatted
from desktop_agent.frontends.telegram.serve import run
from desktop_agent.frontends.telegram.splitting import fitting_tail, split_text
from tests.support.chat import commands, offered, sent, until, using
from tests.support.server import Reply
from tests.support.systems import needs_bash, needs_confinement
from tests.support.telegram import TOKEN, Account, BotApi


class Terminal(list):
    @property
    def code(self):
        return "".join(re.findall(r"code: (\S+)", "\n".join(self))[-1:])


@asynccontextmanager
async def running(app, folder, api):
    terminal = Terminal()
    bot = asyncio.create_task(serve(app, folder, "mock", api.url, TOKEN, terminal.append))
    await until(lambda: terminal.code or (bot.done() and bot.result()))
    try:
        yield terminal
    finally:
        bot.cancel()
        with pytest.raises(asyncio.CancelledError):
            await bot


async def paired(api, terminal, id):
    account = Account(api, id)
    account.send(terminal.code.lower())
    await account.sees("You are paired")
    return account


@pytest.fixture
async def api(monkeypatch):
    monkeypatch.setattr("desktop_agent.frontends.telegram.outbox.PACE", 0)
    monkeypatch.setattr("desktop_agent.frontends.telegram.client.FIRST_WAIT", 0.01)
    async with BotApi() as api:
        yield api
    assert not api.faults


@pytest.fixture
async def terminal(app, folder, api):
    async with running(app, folder, api) as terminal:
        yield terminal


@pytest.fixture
async def owner(api, terminal):
    return await paired(api, terminal, 1)


async def test_ask_approve_undo(owner, api, terminal, server, folder):
    other = await paired(api, terminal, 2)
    server.script(commands("echo one >> a.txt"), "It is *written*.")
    owner.send("Write it")
    approval = await owner.sees("$ echo one >> a.txt", "Approve")
    assert re.search("Writes:? a.txt", approval.text)
    await until(lambda: re.search("Nothing happens|no preview", owner.received[-1].text))

    Account(api, 3).press(approval, "Approve")
    other.press(approval, "Approve")
    await until(lambda: api.answers)
    assert not (folder / "a.txt").exists()
    owner.press(approval, "Approve")
    owner.press(approval, "Approve")
    card = await owner.sees("Created a.txt", "Undo")
    await owner.sees("It is written.")
    assert (folder / "a.txt").read_text() == "one\n"
    assert approval.withdrawn
    assert sorted(api.answers) == ["Approve", "That no longer works.", "That no longer works."]

    owner.press(card, "Undo")
    owner.press(card, "Undo")
    undone = await owner.sees("Undid “Write it”.", "Redo")
    assert not (folder / "a.txt").exists()
    owner.press(undone, "Show the diff")
    owner.press(await owner.sees("+one", "Redo"), "Redo")
    await owner.sees("Redid “Write it”.", "Undo")
    assert (folder / "a.txt").read_text() == "one\n"
    assert len(other.received) == 1


async def test_strangers_groups_and_used_codes_get_nothing(api, terminal, server):
    code, stranger = terminal.code, Account(api, 9)
    stranger.send("/start")
    stranger.send(code, chat={"id": -5, "type": "group"})
    owner = await paired(api, terminal, 1)
    stranger.send(code)
    owner.send("Hello", chat={"id": -5, "type": "group"})
    owner.send("/unpair")
    owner.send("Hello")
    await owner.sees("no longer paired")
    await paired(api, terminal, 2)
    assert [message.user for message in api.sent] == [1, 1, 2]
    assert not server.requests


def test_guessing_is_limited(tmp_path):
    terminal = Terminal()
    door = pairing.Pairing(tmp_path / "people.json", terminal.append)
    door.offer()
    for _ in range(pairing.GUESSES_EACH):
        door.admit(1, "", "00000-00000")
    assert not door.admit(1, "", terminal.code)
    assert door.admit(2, "", f"/start {terminal.code}")
    for user in range(10, 10 + pairing.GUESSES_IN_ALL):
        door.admit(user, "", "00000-00000")
    assert not door.admit(3, "", terminal.code)
    assert "pairing is closed" in terminal[-1]


async def test_each_has_a_conversation_that_outlives_a_restart(app, api, server, folder):
    server.script("Noted.", "Hello.", commands("touch M"), "Miso.")
    async with running(app, folder, api) as terminal:
        first, second = await paired(api, terminal, 1), await paired(api, terminal, 2)
        first.send("My cat is Miso")
        await first.sees("Noted.")
        second.send("Hi")
        await second.sees("Hello.")
        first.send("Touch it")
        approval = await first.sees(button="Approve")
    await app.services.history.flush()
    again = App()
    async with running(again, folder, api):
        first.press(approval, "Approve")
        first.send("Who is my cat?")
        await first.sees("Miso.")
    await again.close()
    assert "Miso" not in sent(server.requests[1])
    assert "My cat is Miso" in sent(server.requests[-1])
    assert not (folder / "M").exists()


async def test_one_press_finishes_the_job(owner, server, folder):
    server.script(commands("touch a"), commands("touch b"), "Both made.")
    owner.send("Go")
    owner.press(await owner.sees("can then read"), "Run, and finish the job")
    await owner.sees("Both made.")
    assert (folder / "b").exists()


async def test_a_message_steers_and_drops_the_open_approval(owner, server, folder):
    server.script(commands("touch a"), "Left alone.")
    owner.send("Go")
    await owner.sees(button="Reject")
    owner.send("Do NOT touch it")
    await owner.sees("Left alone.")
    assert "Do NOT touch it" in sent(server.requests[1]) and not (folder / "a").exists()


async def test_a_press_grants_a_folder(owner, server, downloads):
    server.script(*[using("list_files", path=str(downloads))] * 2, "Seen twice.")
    owner.send("Look")
    grant = "Approve, and add Downloads to the agent's folders"
    owner.press(await owner.sees(button=grant), grant)
    await owner.sees("Seen twice.")
    assert sent(server.requests[2]).count("bill.pdf") == 2


@needs_bash
async def test_a_long_command_is_shown_whole_before_its_buttons(owner, server):
    server.script(commands(f"echo {'x' * 5000} \u202e end"), "As you wish.")
    owner.send("Go")
    approval = await owner.sees(button="Reject")
    shown = "".join(message.text for message in owner.received if message.id <= approval.id)
    assert f"{'x' * 5000} ⟨U+202E⟩ end" in shown
    owner.press(approval, "Reject")
    await owner.sees("· Rejected")


async def test_questions_and_stop(owner, server):
    server.script(
        using("ask_user", question="Which food?", choices=["Fish", "Beef"]),
        using("ask_user", question="How much?"),
        Reply("Thinking", hold=threading.Event()),
    )
    owner.send("Feed it")
    owner.press(await owner.sees("Which food?"), "Beef")
    await owner.sees("How much?")
    owner.send("A spoonful")
    await until(lambda: len(server.requests) == 3)
    owner.press(await owner.sees("Working…"), "Stop")
    await owner.sees("Stopped.")
    answers = [m["content"] for m in server.requests[2]["messages"] if m["role"] == "tool"]
    assert "Beef" in answers[0]
    assert "A spoonful" in answers[1]


async def test_undo_asks_about_a_file_that_changed_since(owner, server, folder):
    server.script(using("write_file", path="a.txt", content="one"), "Written.")
    owner.send("Write it")
    owner.press(await owner.sees("+one"), "Approve")
    await owner.sees("Written.")
    (folder / "a.txt").write_text("my own work")
    owner.send("/undo")
    conflict = await owner.sees("Nothing was undone")
    assert (folder / "a.txt").exists()
    owner.press(conflict, "Undo it too")
    await owner.sees("Undid")
    assert not (folder / "a.txt").exists()
    owner.send("/redo")
    await owner.sees("Redid")
    assert (folder / "a.txt").read_text() == "my own work"


async def test_a_step_is_undone_alone(owner, server, folder):
    server.script(commands("touch a", "touch b"), "Done.")
    owner.send("Go")
    owner.press(await owner.sees("$ touch b", "Approve"), "Approve")
    owner.press(await owner.sees("Created 2 files", "Undo step 1"), "Undo step 1")
    await owner.sees("partly undone", "Redo step 1")
    assert [path.name for path in folder.iterdir()] == ["b"]


async def test_a_new_preview_takes_the_buttons_with_it(owner, server, folder):
    (folder / "a.tmp").touch()
    server.script(commands("rm *.tmp"), "Gone.")
    owner.send("Clean up")
    first = await owner.sees("$ rm", "Approve")
    await until(lambda: re.search("Nothing happens|no preview", owner.received[-1].text))
    if "incomplete" in owner.received[-1].text:
        pytest.skip("there is no preview on this system")
    (folder / "b.tmp").touch()
    second = await owner.sees("b.tmp", "Approve")
    assert first.withdrawn
    owner.press(second, "Approve")
    await owner.sees("Deleted 2 files")


async def test_long_replies_arrive_whole_despite_flood_limits_and_outages(owner, api, server):
    long, endless = "<b>😀+" * 2000, "word " * 20_000
    server.script(Reply([long]), Reply([endless]))
    flood = {"description": "Too Many Requests", "parameters": {"retry_after": 1}}
    api.refusals = [(429, flood), (502, {"description": "Bad Gateway"})]
    owner.send("Talk")
    await until(lambda: "".join(m.text for m in owner.received[1:] if not m.buttons) == long)
    owner.send("More")
    await owner.sees("in the file above")
    assert owner.received[-2].file.decode().strip() == endless.strip()


async def test_a_reply_shows_while_it_is_written(owner, api, server):
    text, hold = f"{'😀' * 3000} see http://127.0.0.1/a now", threading.Event()
    server.script(Reply(text, hold=hold, rest=" and later"))
    owner.send("Talk")
    draft, code = await until(lambda: next((d for d in api.drafts if d[0].endswith("now")), None))
    assert draft[0] == "…" and text.endswith(draft[1:]) and code == ["http://127.0.0.1/a"]
    hold.set()
    await owner.sees("now and later")


async def test_files_and_photos(owner, server, home):
    server.script("A cat.")
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "JPEG")
    owner.send(document=owner.file(b"The cat is Miso.", file_name="../notes.txt"))
    await owner.sees("notes.txt is in memory.")
    owner.send(document=owner.file(b"x", file_name="big.txt", file_size=30_000_000))
    await owner.sees("up to 20 MB")
    owner.send(document=owner.file(b"", file_name="gone.txt"))
    await owner.sees("could not be fetched")
    owner.send(photo=[owner.file(picture.getvalue(), width=8, height=8)], caption="Who is it?")
    await owner.sees("A cat.")
    assert "The cat is Miso." in str(server.requests[0])
    assert "data:image/" in str(server.requests[0])
    assert TOKEN not in (home / "desktop-agent.log").read_text()


@needs_confinement
async def test_speech_and_forwarded_words_approve_nothing(owner, app, server, folder, monkeypatch):
    async def transcribe(path):
        return path.read_text()

    monkeypatch.setattr(app.services.speech, "transcribe", transcribe)
    server.script("What?", "Seen.", commands("touch M"), "Press it.")
    owner.send(voice=owner.file(b"/steps continuous", duration=1))
    await owner.sees("What?")
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    owner.send("/steps continuous", forward_origin=origin)
    await owner.sees("Seen.")
    owner.send(voice=owner.file(b"Make the file", duration=1))
    await owner.sees(button="Approve")
    owner.send(voice=owner.file(b"Yes, approve", duration=1))
    await owner.sees("Only the buttons")
    await owner.sees("Press it.")
    assert "Yes, approve" in sent(server.requests[-1])
    assert not (folder / "M").exists()


@pytest.mark.parametrize("token", ["4242:wrong-secret", "wrong-secret"])
async def test_a_bad_token_is_said_and_not_repeated(app, api, folder, token):
    with pytest.raises(Problem, match="bot token") as caught:
        await serve(app, folder, "mock", api.url, token, print)
    assert "wrong-secret" not in str(caught.value)


def test_what_is_missing_is_said(folder, monkeypatch):
    monkeypatch.delenv("TELEGRAM_BOT_TOKEN", raising=False)
    with pytest.raises(Problem, match="TELEGRAM_BOT_TOKEN"):
        run(folder, "mock")
    monkeypatch.setattr("desktop_agent.frontends.telegram.serve.find_spec", lambda _: None)
    with pytest.raises(Problem, match=r"\[telegram\]"):
        run(folder, "mock")


@given(strategies.text("ab \n😀é"), strategies.integers(2, 12))
def test_pieces_fit_and_lose_only_blanks(text, most):
    cut = list(split_text(text, most))
    assert all(piece.strip() and units(piece) <= most for piece in cut)
    assert "".join("".join(cut).split()) == "".join(text.split())
    end = fitting_tail(text, most)
    assert units(end) <= most and (end == text or text.endswith(end[1:]))


@needs_bash
async def test_a_question_has_its_own_answers(owner, server, folder, film):
    server.script(commands("truncate -s 0 film"), "Done.")
    owner.send("Empty it")
    owner.press(await owner.sees("$ truncate", "Approve"), "Approve")
    question = await owner.sees("Go on without Undo for film?", "Go on without Undo")
    assert "Approve" not in question.text
    owner.press(question, "Keep the file")
    await owner.sees("Done.")
    assert film.stat().st_size


async def test_saved_prompts_are_in_the_menu_and_history_is_not_searched(app, folder, api, server):
    app.prompts.save("to-german", "Translate for Ada: {input}")
    server.script(using("search_history", query="Ada"), "Guten Tag.")
    async with running(app, folder, api) as terminal:
        owner = await paired(api, terminal, 1)
        owner.send("/to_german Good day")
        await owner.sees("Guten Tag.")
    assert api.menu["to_german"] == "A saved prompt"
    assert "Translate for Ada: Good day" in sent(server.requests[0])
    assert "search_history" not in offered(server.requests[0])
    assert "no tool named search_history" in sent(server.requests[1])
    assert '"search_history"' not in (app.home / "settings.json").read_text()


async def test_a_failure_costs_no_waiting_picture(owner, api, server):
    server.script("A cat.", "Hello.")
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "JPEG")
    for leave_out in (False, True):
        owner.send(photo=[owner.file(picture.getvalue(), width=8, height=8)])
        await owner.sees("goes with your next message")
        owner.send("/steps many")
        failure = await owner.sees("still takes 1 picture", "Leave it out")
        if leave_out:
            owner.press(failure, "Leave it out")
            await until(lambda: api.answers)
        owner.send("Who is it?")
        await owner.sees("Hello." if leave_out else "A cat.")
        assert str(server.requests[-1]).count("data:image/") == 1


def test_a_reply_is_formatted_and_no_address_is_hidden():
    reply = formatted(
        "🎉 **注意：**请看[这里](https://a.example)\n\n- [x] one\n- two\n\n```\nx *y*\n```\n"
        "|Item|Sum|\n|-|-|\n|Rent|12,345.67|"
    )
    assert reply.text == (
        "🎉 注意：请看这里 (https://a.example)\n\n☑ one\n• two\n\nx *y*\n\n"
        "Item: Rent\nSum: 12,345.67"
    )
    spans = [(each.type, each.offset, each.length) for each in reply.entities(0, 60)]
    assert spans[:2] == [("bold", 3, 3), ("pre", 45, 5)]
    assert [(each.offset, each.length) for each in reply.entities(3, 9)] == [(0, 2)]
