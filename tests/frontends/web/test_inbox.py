"""Scheduled runs, answered from the page."""

import pytest
from playwright.async_api import expect

from desktop_agent.app.app import App
from tests.support.browser import browser, button, page
from tests.support.chat import commands
from tests.support.schedules import add_reminder, add_work

__all__ = ["browser", "page"]
pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_server_runs_schedules_and_the_page_answers_them(page, server, folder):
    (folder / "a.txt").write_text("one")
    server.script(commands("mv a.txt b.txt"), "Renamed.")
    elsewhere = App()
    add_work(elsewhere, folder, "Rename <b>it</b>", steps=0)
    add_reminder(elsewhere, "Stretch")
    await elsewhere.close()
    inbox = page.locator("#inbox")
    await expect(inbox).to_contain_text("Needs you: Rename <b>it</b>", timeout=30_000)
    await inbox.get_by_role("button", name="Dismiss").click()
    await expect(inbox).not_to_contain_text("Stretch")
    await page.locator("#pressing").get_by_role("button", name="Review").click()
    await expect(page.locator("#approval")).to_contain_text("mv a.txt b.txt", timeout=30_000)
    await button(page, "Approve").click()
    await expect(page.get_by_text("Renamed.")).to_be_visible()
    await expect(inbox).to_be_hidden()
    await button(page, "Undo").click()
    await expect(button(page, "Redo")).to_be_visible()
    assert (folder / "a.txt").exists()
