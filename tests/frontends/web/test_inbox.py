"""Scheduled runs, answered from the page."""

from pathlib import Path

import pytest
from playwright.async_api import expect

from desktop_agent.app.app import App
from desktop_agent.schedules.book import Book
from desktop_agent.system.paths import app_home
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
    await button(page, "Run").click()
    await expect(page.get_by_text("Renamed.")).to_be_visible()
    await expect(inbox).to_be_hidden()
    await button(page, "Undo").click()
    await expect(button(page, "Redo")).to_be_visible()
    assert (folder / "a.txt").exists()


async def test_a_schedule_is_made_edited_paused_and_removed(page, folder):
    def stored():
        return Book(app_home(), Path).schedules()

    await button(page, "Scheduled").click()
    await button(page, "New").click()
    await page.get_by_label("What", exact=True).fill("Sum up <b>it</b>")
    await page.get_by_label("When", exact=True).fill("some day")
    await button(page, "Add").click()
    await expect(page.locator("dialog .banner")).to_contain_text("some day")
    await page.get_by_label("When", exact=True).fill("every Monday at 9")
    await expect(page.locator("form .facts")).to_contain_text("Every Monday at 09:00")
    await button(page, "Add").click()
    await button(page, "Edit").click()
    await page.get_by_label("Steps without asking").fill("3")
    await button(page, "Save").click()
    await expect(page.locator(".schedule")).to_contain_text("Up to 3 a run")
    await button(page, "Pause").click()
    await expect(page.locator(".schedule")).to_contain_text("You paused it.")
    [made] = stored()
    assert (made.text, made.folders, made.model) == ("Sum up <b>it</b>", (str(folder),), "mock")
    await button(page, "Remove").click()
    await page.get_by_role("dialog", name="Remove this").get_by_text("Remove", exact=True).click()
    await expect(page.get_by_text("Nothing is scheduled")).to_be_visible()
    assert not stored()
