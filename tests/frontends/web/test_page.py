"""The page, in a real browser."""

import io
import re
import threading

import pytest
from PIL import Image
from playwright.async_api import expect

from desktop_agent.app.app import App
from desktop_agent.core.messages import Message
from tests.support.browser import approve, browser, button, page, paste, say
from tests.support.chat import commands, sent, using
from tests.support.server import Reply

__all__ = ["browser", "page"]
pytestmark = pytest.mark.asyncio(loop_scope="module")
CLICK_WHAT_COMES = """(head) => new MutationObserver(() => head.querySelector("button").click())
  .observe(head, { childList: true })"""


async def test_ask_approve_undo(page, server, folder):
    (folder / "a.txt").write_text("one")
    server.script(commands("mv a.txt b.txt"), "It is **moved**.\n```sh\nls b.txt\n```")
    assert "token" not in page.url
    await say(page, "Rename it")
    await expect(page.locator("#approval")).to_contain_text("mv a.txt b.txt")
    await expect(page.locator("#approval")).to_contain_text(re.compile("Renamed|incomplete"))

    await page.reload()
    await expect(approve(page)).to_be_enabled()
    assert (folder / "a.txt").exists()
    await page.keyboard.press("Control+Enter")
    await expect(page.locator(".prose strong")).to_have_text("moved")
    assert (folder / "b.txt").exists()
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await expect(button(page, "Stop")).to_be_hidden()
    await button(page, "Copy").click()
    assert await page.evaluate("navigator.clipboard.readText()") == "ls b.txt\n"

    await expect(page.locator(".request h3")).to_have_text("Renamed a.txt to b.txt")
    await page.locator(".request .top").evaluate(CLICK_WHAT_COMES)  # as a slow double click does
    await button(page, "Undo").click()
    await expect(button(page, "Redo")).to_be_enabled()
    assert [path.name for path in folder.iterdir()] == ["a.txt"]

    await button(page, "New conversation").click()
    await expect(page.locator("#welcome")).to_be_visible()
    await page.get_by_role("link", name="Rename it").click()
    await expect(button(page, "Redo")).to_be_visible()


async def test_a_plan_is_edited_and_undo_asks_about_a_conflict(page, server, folder):
    server.script(commands("touch a", "touch b"), "Done.")
    await say(page, "Go")
    await button(page, "Skip").last.click()
    await button(page, "Edit").first.click()
    await page.get_by_label("Command", exact=True).first.fill("echo new > c")
    await expect(page.locator(".step").first).to_contain_text("Writesc")
    await page.get_by_label("Comment").fill("no b, please")
    await approve(page).click()
    await expect(page.get_by_text("Done.")).to_be_visible()
    assert [path.name for path in folder.iterdir()] == ["c"]
    assert "no b, please" in sent(server.requests[-1])

    (folder / "c").write_text("my own work")
    await button(page, "Undo").click()
    await expect(page.get_by_role("dialog")).to_contain_text("c: ")
    assert (folder / "c").exists()
    await expect(page.locator("dialog .choices button")).to_have_text(["Cancel", "Undo it too"])
    await button(page, "Cancel").click()
    await button(page, "Undo").click()
    assert (folder / "c").exists()
    await button(page, "Undo it too").click()
    await expect(button(page, "Redo")).to_be_visible()
    assert not (folder / "c").exists()


async def test_a_request_has_one_card_also_on_a_phone(page, server, folder):
    await page.set_viewport_size({"width": 360, "height": 740})
    long = "a-rather-long-name-" * 4
    server.script(commands(f"echo one > {long}", "echo '<b>two' > b"), "Done.")
    await say(page, "Go")
    await approve(page).click()
    await expect(page.locator(".request h3")).to_have_text("Created 2 files")
    await page.locator(".request summary", has_text=re.compile(r"^Newb")).click()
    await expect(page.locator(".request .diff .success")).to_have_text(["+<b>two"])
    await page.get_by_text("2 steps").click()
    await button(page, "Undo step 2").click()
    await expect(page.locator(".request .status")).to_have_text("Partly undone")
    assert [path.name for path in folder.iterdir()] == [long]
    overflowing = "(card) => card.scrollWidth > card.clientWidth"
    assert not await page.locator(".request").evaluate(overflowing)
    await button(page, "Redo").click()
    await expect(button(page, "Redo")).to_be_hidden()
    assert (folder / "b").exists()
    await say(page, "/reset")
    await expect(page.locator(".request")).to_have_count(0)


async def test_edits_hold_across_steps_conversations_and_tabs(page, server, folder):
    server.script(commands("touch a", "touch M", "touch N"), "Done.")
    await say(page, "Go")
    await button(page, "Skip").nth(1).click()
    await button(page, "Edit").first.click()
    await page.keyboard.press("End")
    await page.keyboard.type("nother")
    await page.get_by_label("Comment").fill("Then tidy up")
    await page.get_by_label("Steps").select_option("5")
    await expect(page.locator("#budget")).to_have_text("5 steps approved")
    await button(page, "New conversation").click()
    await page.get_by_role("link", name="Go").click()
    tab = await page.context.new_page()
    await tab.goto(page.url)
    await button(tab, "Skip").last.click()
    for each in (page, tab):
        await expect(each.locator("#approval pre.command").first).to_have_text("touch another")
        await expect(each.locator(".step.skipped")).to_have_count(2)
        await expect(each.get_by_label("Comment")).to_have_value("Then tidy up")
    assert not any(folder.iterdir())
    await approve(tab).click()
    await expect(page.get_by_text("Done.")).to_be_visible()
    assert [path.name for path in folder.iterdir()] == ["another"]
    assert "Then tidy up" in sent(server.requests[-1])


async def test_escape_in_the_editor_gives_up_the_edit_and_not_the_plan(page, server, folder):
    server.script(commands("touch a"), "Done.")
    await say(page, "Go")
    await button(page, "Edit").click()
    await page.get_by_label("Command", exact=True).fill("touch M")
    await expect(page.locator(".step")).to_contain_text("WritesM")
    await page.wait_for_timeout(600)  # until keys can answer again
    await page.keyboard.press("Escape")
    await expect(page.get_by_label("Command", exact=True)).to_be_hidden()
    await approve(page).click()
    await expect(page.get_by_text("Done.")).to_be_visible()
    assert [path.name for path in folder.iterdir()] == ["a"]


async def test_a_streaming_reply_loads_nothing_keeps_the_selection_and_stops(page, server):
    picture, hold = f"{server.url}/picture.png", threading.Event()
    text = f"First.\n\n![cat]({picture}) <img src={picture}> [notes](file:///notes.txt)\n\nMore"
    server.script(Reply(text, hold=hold, rest=" and more"), Reply("Slow", hold=threading.Event()))
    await say(page, "<b>hello</b>")
    await expect(page.locator(".prose")).to_contain_text("More")
    await page.get_by_text("First.").dblclick(position={"x": 8, "y": 8})
    hold.set()
    await expect(page.locator(".prose")).to_contain_text("More and more")
    assert await page.evaluate("getSelection().toString()") == "First"
    await expect(page.locator("#messages :is(img, b, a[href^=file])")).to_have_count(0)
    assert "/v1/picture.png" not in server.paths

    await say(page, "Again")
    await expect(page.get_by_text("Slow")).to_be_visible()
    await button(page, "Stop").click()
    await expect(page.get_by_text("This reply was stopped.")).to_be_visible()


async def test_uploads_tasks_questions_and_steps(page, server, folder):
    server.script(
        using("add_task", title="Feed the cat"),
        using("ask_user", question="Which food?", choices=["Fish", "Beef"]),
        using("write_file", path="food.txt", content="fish"),
        "Fed.",
    )
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    notes = {"name": "报告 1.txt", "mimeType": "text/plain", "buffer": b"The cat is Miso."}
    photo = {"name": "cat.png", "mimeType": "image/png", "buffer": picture.getvalue()}
    await page.locator("#files").set_input_files([notes, photo])
    await expect(page.locator("#memory")).to_contain_text("报告 1.txt")
    await expect(page.locator("#pictures")).to_have_text("1 picture")
    await page.get_by_label("Steps").select_option("20")
    await expect(page.locator("#budget")).to_have_text("20 steps approved")
    await say(page, "Feed it")
    await button(page, "Fish").click()
    await expect(page.get_by_text("Fed.")).to_be_visible()
    await expect(page.locator("#tasks")).to_contain_text("Feed the cat")
    await expect(page.locator(".user img")).to_have_js_property("naturalWidth", 8)
    assert "The cat is Miso." in str(server.requests[0])
    assert "Fish" in server.requests[2]["messages"][-1]["content"]
    assert (folder / "food.txt").read_text() == "fish"


async def test_one_click_finishes_the_job(page, server, folder):
    server.script(commands("touch a"), commands("touch b"), "Both made.")
    await say(page, "Go")
    await expect(page.locator(".asking")).to_contain_text("can then read")
    await button(page, "Run, and finish the job").click()
    await expect(page.get_by_text("Both made.").first).to_be_visible()
    assert (folder / "b").exists()


async def test_a_message_steers_unless_it_is_for_afterwards(page, server, folder):
    server.script(commands("touch a"), "Left alone.", "You are welcome.")
    await say(page, "Go")
    await expect(approve(page)).to_be_visible()
    await page.locator("#box").fill("Thanks")
    await button(page, "Send afterwards").click()
    await expect(page.locator("#queue")).to_have_text("Afterwards: Thanks")
    await say(page, "Do NOT touch it")
    await expect(page.get_by_text("You are welcome.").first).to_be_visible()
    steered = sent(server.requests[1])
    assert "Do NOT touch it" in steered and "Thanks" not in steered
    assert not (folder / "a").exists()


async def test_a_tick_grants_a_folder(page, server, downloads):
    server.script(*[using("list_files", path=str(downloads))] * 2, "Seen twice.")
    await say(page, "Look")
    await page.get_by_label("Add Downloads to the agent's folders").check()
    await approve(page).click()
    await expect(page.get_by_text("Seen twice.").first).to_be_visible()
    assert sent(server.requests[2]).count("bill.pdf") == 2


async def test_output_shows_while_the_command_runs(page, server):
    server.script(commands("echo $((6 * 7)); sleep 600"))
    await say(page, "Go")
    await approve(page).click()
    await expect(page.locator(".running .output")).to_contain_text("42")
    await button(page, "Stop").click()
    await expect(page.locator(".card.stopped .output")).to_contain_text("42")


async def test_a_failure_offers_its_fix_and_costs_no_text(page, server):
    server.script(Reply("Half", length=True), "Whole.")
    await say(page, "/steps many")
    await expect(page.locator("#failure")).to_contain_text("Give a number of steps")
    await expect(page.locator("#box")).to_have_value("/steps many")
    await say(page, "Write")
    await button(page, "Continue").click()
    await expect(page.get_by_text("Whole.")).to_be_visible()
    await expect(page.locator("#failure")).to_be_empty()


async def test_a_reply_that_grows_block_by_block_is_shown_whole(page, server):
    words, hold = [f"Block {number}." for number in range(8)], threading.Event()
    server.script(Reply([f"{word}\n\n" for word in words], delay=0.04, hold=hold))
    await say(page, "Go")
    await expect(page.locator(".prose p")).to_have_text(words)
    await page.reload()
    await expect(page.locator(".prose p")).to_have_text(words)
    hold.set()
    await expect(button(page, "Stop")).to_be_hidden()
    await expect(page.locator(".prose p")).to_have_text(words)


async def test_a_long_history_comes_in_pages_and_a_long_paste_as_a_file(page, folder, monkeypatch):
    monkeypatch.setattr("desktop_agent.frontends.web.views.PAGE", 3)
    monkeypatch.setattr("desktop_agent.frontends.web.views.LISTED", 1)
    other = App()
    for texts in ("z", "abcde"):
        chat = other.new_chat(folder, "mock")
        chat.conversation.replace(Message("user", text) for text in texts)
    await other.close()
    await page.evaluate("(id) => (location.hash = id)", chat.id)
    await expect(page.locator(".user")).to_have_text([*"cde"])
    await button(page, "Show earlier messages").click()
    await expect(page.locator(".user")).to_have_text([*"abcde"])
    await expect(button(page, "Show earlier messages")).to_be_hidden()
    await button(page, "Show all").click()
    await expect(page.locator("#conversations a")).to_have_count(2)

    assert not await paste(page, "word " * 10_000)
    await expect(page.locator("#memory")).to_contain_text("Pasted text.txt")


async def test_a_question_has_its_own_answers(page, server, film):
    server.script(commands("truncate -s 0 film"), "Done.")
    await say(page, "Empty it")
    await approve(page).click()
    await expect(button(page, "Go on without Undo")).to_be_visible()
    await button(page, "Keep the file").click()
    await expect(page.get_by_text("Done.")).to_be_visible()
    assert film.stat().st_size


async def test_a_citation_opens_an_earlier_conversation_at_its_message(page, server):
    server.script("The boiler is due in May.", "Line\n\n" * 100 + "The end.")
    for text, reply in (("When is the boiler due?", "in May"), ("Go on", "The end.")):
        await say(page, text)
        await expect(page.locator(".prose").last).to_contain_text(reply)
        await expect(button(page, "Stop")).to_be_hidden()
    await button(page, "New conversation").click()
    await expect(page.locator("#welcome")).to_be_visible()

    def cite(body):
        return f"See [that talk]({re.findall(r'conversation:[0-9a-f/]+', sent(body))[-1]})."

    server.script(using("search_history", query="boiler"), cite)
    await say(page, "Remind me")
    await page.get_by_role("link", name="that talk").click()
    await expect(page.locator("#title")).to_have_text("When is the boiler due?")
    await expect(page.get_by_text("The boiler is due in May.")).to_be_in_viewport()
