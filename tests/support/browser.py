"""One headless Chromium for a module's tests, and the page served from a real app."""

import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from desktop_agent.app.app import App
from desktop_agent.frontends.web.serve import serving

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PASTE = """(text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text", text);
  const paste = new ClipboardEvent("paste", { clipboardData, cancelable: true });
  return box.dispatchEvent(paste) && document.execCommand("insertText", false, text);
}"""
expect.set_options(timeout=30_000)


def launch(playwright):
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if not path:
        pytest.skip("Chromium is not on PATH.")
    return playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with async_playwright() as playwright, await launch(playwright) as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, server, folder):
    """Fails the test on a script's error, a breach of the policy or a request to anywhere else."""
    app, faults = App(), []
    async with serving(app, folder, "mock") as address, await browser.new_context() as context:
        ours = (address.partition("?")[0], "blob:", "data:")
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(ours) or faults.append(r.url))
        await page.goto(address)
        await expect(button(page, "Model")).to_have_text("mock")
        yield page
    await app.close()
    assert not faults


async def say(page, text):
    await page.get_by_label("Message", exact=True).fill(text)
    await page.keyboard.press("Enter")


def paste(page, text):
    """Says whether it went into the message box."""
    return page.evaluate(PASTE, text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def approve(page):
    """The plain yes, whose label counts the steps that would run."""
    return page.locator("#approval .primary")
