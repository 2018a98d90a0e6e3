"""The page as someone reads it who has never seen a shell, and when things go wrong around it."""

import asyncio
import threading
from urllib.parse import urlsplit

import docx
import pytest
from playwright.async_api import expect

from desktop_agent.app.app import App
from desktop_agent.core.workspace import Preview
from desktop_agent.frontends.web.serve import serving
from desktop_agent.workspace.preview.basis import Basis
from tests.support.browser import approve, browser, button, page, say
from tests.support.chat import commands, sent, using
from tests.support.replies import wide_table
from tests.support.server import Reply

__all__ = ["browser", "page"]
pytestmark = pytest.mark.asyncio(loop_scope="module")
PHONE = {"width": 360, "height": 740}
NOTES = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"The cat is Miso."}


async def test_outcomes_lead_and_code_stays_open_for_who_opens_it(page, server, folder):
    await page.set_viewport_size(PHONE)
    (folder / "build.log").write_text("line\n" * 400)
    (folder / "thesis.txt").write_text("mine")
    clearing = using("run_command", command="rm build.log t*", reason="Clear up")
    server.script(clearing, "Gone.", using("run_command", command="touch a", reason="Begin"))
    await say(page, "Go")
    await expect(page.locator("#approval h2")).to_have_text("Delete 2 files")
    await expect(page.locator("#approval .name")).to_have_text(["build.log", "thesis.txt"])
    thesis = page.locator("#approval").get_by_text("thesis.txt", exact=True)
    await expect(thesis).to_be_in_viewport(ratio=1)
    await approve(page).click()
    head = page.locator(".card.done .head")
    await expect(head).to_have_text("Deleted 2 files Clear up")
    await expect(head).to_have_attribute("title", "Exit code 0")
    await expect(button(page, "Undo")).to_be_visible()
    assert "rm build" not in await page.locator("#messages").inner_text()
    async with page.expect_response("**/fold"):
        await head.click()
    await page.reload()
    await expect(page.locator(".card .command")).to_be_visible()
    await say(page, "Next")
    await expect(button(page, "Hide the code")).to_be_visible()


async def test_a_document_is_compared_shown_downloaded_and_restored_alone(page, server, folder):
    contract = docx.Document()
    contract.add_paragraph("Pay within 30 days.")
    contract.save(path := folder / "terms #1.docx")
    before = path.read_bytes()
    edit = {"path": path.name, "markdown": "Pay within 45 days."}
    server.script(using("read_file", path=path.name), using("make_document", **edit), "Done.")
    await say(page, "Go")
    await expect(page.locator("#approval :is(del, ins)")).to_contain_text(["30", "45"])
    await approve(page).click()
    await expect(page.locator(".file-card")).to_contain_text("Word document · 30 → 45 days")
    async with page.expect_download() as arriving:
        await button(page, "Download").click()
    download = await arriving.value
    assert download.suggested_filename == path.name
    assert (await download.path()).read_bytes() == path.read_bytes()
    await button(page, "See all that changed").click()
    await button(page, "Restore this file").click()
    await expect(button(page, "Redo this change")).to_be_visible()
    assert path.read_bytes() == before


async def test_a_prediction_is_shown_as_one(page, server, folder, monkeypatch):
    async def no_trial(*_, **__):
        return Preview(incomplete="Nothing can be tried here."), Basis()

    monkeypatch.setattr("desktop_agent.app.approvals.review.preview", no_trial)
    (folder / "thesis.txt").write_text("mine")
    server.script(commands("rm t*"))
    await say(page, "Go")
    await expect(page.locator("#approval")).to_contain_text("This is a prediction")
    await expect(page.locator("#approval .name")).to_have_text("thesis.txt")


async def test_other_scripts_wide_tables_and_copying(page, server, folder):
    await page.set_viewport_size(PHONE)
    (folder / "a b.txt").write_text("<i>Inside")
    text = f"**注意：**请\n\n- שלום\n- Python\n\n{wide_table('1 234,50 €')}\n[it](a%20b.txt)"
    server.script(text)
    await say(page, "Go")
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await button(page, "Copy reply").click()
    await expect(page.locator(".prose strong")).to_have_text("注意：")
    await expect(page.locator(".prose li").last).to_have_css("direction", "rtl")
    assert (await page.locator(".prose td").last.bounding_box())["height"] < 40
    assert await page.evaluate("document.body.scrollWidth") == PHONE["width"]
    await expect(page.locator(".assistant > button i[style*=check]")).to_be_attached()
    read = "async (type) => (await (await navigator.clipboard.read())[0].getType(type)).text()"
    assert await page.evaluate(read, "text/plain") == text
    assert "<strong>注意：</strong>" in await page.evaluate(read, "text/html")
    await page.locator("a.file").click()
    await expect(page.locator("dialog pre")).to_contain_text("<i>Inside")


async def test_send_and_stop_work_with_many_tabs(page, server):
    server.script(Reply("Slow", hold=threading.Event()))
    for _ in range(6):
        await (tab := await page.context.new_page()).goto(page.url)
        await expect(button(tab, "Model")).to_have_text("mock")
    await say(tab, "Go")
    await expect(tab.get_by_text("Slow")).to_be_visible()
    await button(tab, "Stop").click()
    await expect(page.get_by_text("This reply was stopped.")).to_be_visible()


async def test_a_message_waits_for_its_file_and_stays_if_that_fails(page, server):
    server.script("Miso.")
    held = asyncio.Queue()
    await page.route("**/upload?*", held.put)
    for arrives in (False, True):
        await page.locator("#files").set_input_files([NOTES])
        upload = await held.get()
        await say(page, "Who is the cat?")
        await expect(page.locator("#box")).not_to_be_editable()
        await (upload.continue_() if arrives else upload.abort())
        await expect(page.locator("#box")).to_be_editable()
        await expect(page.locator("#box")).to_have_value("" if arrives else "Who is the cat?")
    await expect(page.get_by_text("Miso.", exact=True)).to_be_visible()
    assert "The cat is Miso." in sent(server.requests[0])


async def test_a_job_is_shown_read_and_stopped(page, server):
    job = {"command": "mkdir a; echo $((6 * 7)); sleep 600", "reason": "Watch", "background": True}
    server.script(using("run_command", **job), "Started.")
    await say(page, "Go")
    await approve(page).click()
    await expect(page.locator(".card.done .output")).to_be_attached()
    await button(page, "Show its output").click()
    await expect(page.locator("dialog pre")).to_contain_text("42")
    await button(page, "Close").click()
    await button(page, "Stop Watch").click()
    await expect(page.locator("#jobs")).to_be_empty()


async def test_a_comment_with_enter_rejects_and_is_heard(page, server, folder):
    server.script(commands("touch a"), "As you wish.")
    await say(page, "Go")
    await page.get_by_label("Comment").fill("Call it b")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("As you wish.")).to_be_visible()
    assert "Call it b" in sent(server.requests[-1]) and not (folder / "a").exists()


async def test_a_model_is_chosen_and_an_old_tab_waits_for_the_new_address(browser, server, folder):
    server.script("Hello.")
    app = App()
    async with await browser.new_context() as context:
        page = await context.new_page()
        async with serving(app, folder, "") as address:
            await page.goto(address)
            await button(page, "Choose a model").click()
            await page.get_by_role("dialog").get_by_text("mock", exact=True).click()
            await expect(button(page, "Model")).to_have_text("mock")
        async with serving(app, folder, "", port=urlsplit(address).port) as address:
            await expect(page.locator("#lost")).to_contain_text("started again")
            await say(page, "Anyone there?")
            await expect(button(page, "Send")).to_be_disabled()
            await (await context.new_page()).goto(address)
            await expect(page.locator("#lost")).to_be_empty()
            await expect(page.locator("#box")).to_have_value("Anyone there?")
            await expect(page.locator("#notice")).to_be_empty()
            await button(page, "Send").click()
            await expect(page.get_by_text("Hello.")).to_be_visible()
    await app.close()
