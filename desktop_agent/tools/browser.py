"""The browser's two tools, and what each call of them must ask."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from desktop_agent.browser.addresses import checked, endpoint_of, site_of
from desktop_agent.browser.step import MOST_STEPS, Step
from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted, headline
from desktop_agent.core.tools import tool
from desktop_agent.documents.sources import stamp_of
from desktop_agent.tools.context import SECRET, ToolContext, running

if TYPE_CHECKING:
    from desktop_agent.browser.driver import Driver
    from desktop_agent.browser.planning import Planned

COMPOSED = "The agent wrote this address itself, and all of it is sent to the site."
PAYMENT = "This may be a payment."
BEYOND_UNDO = "Undo cannot take back what is sent to a site or done there."
SIGNED_OUT = "[Signed out: no sign-in is used on a schedule, or while another process has them.]"


@tool(effect=Effect.EXTERNAL, family="browser")
async def browser_open(
    context: ToolContext, url: str, find: str = "", new_tab: bool = False
) -> Action:
    """Open a web page in a browser that keeps the user's sign-ins. Returns its outline, with
    controls such as [e12] button "Sign in"; with `find`, only the places that have those words.
    """
    from desktop_agent.system.network.routes import is_private

    address, session = checked(url), context.browser()
    await _wait_for_person(context)
    site, endpoint, given = (
        site_of(address),
        endpoint_of(address),
        context.conversation.state.addresses,
    )
    assert endpoint
    asked = any(each.rstrip("/") in given for each in (url.strip(), address))
    parts = urlsplit(address)
    plain = parts.path in ("", "/") and not (parts.query or parts.fragment or "@" in parts.netloc)
    seen = plain or address in session.visited or await session.has_link(_agent(context), address)

    async def open(driver: "Driver") -> bool:
        served = any(endpoint[1] in job.ports for job in context.shell.jobs)
        served = served and endpoint[0] in ("localhost", "127.0.0.1")
        goal = await context.shell.reachable(address) if served else address
        known = {each for each in map(endpoint_of, given) if each and each[0] == endpoint[0]}
        if served or (endpoint in known and await asyncio.to_thread(is_private, endpoint[0])):
            session.private |= known | {endpoint_of(goal) or endpoint}
        session.sites.add(site_of(goal))
        await driver.open(goal, new_tab, find)
        return True

    action = replace(_reading(site), run=_driving(context, open), detail=address)
    if asked or (seen and site in session.sites):
        return replace(action, effect=Effect.READ)
    if seen:
        return action
    return replace(action, detail=f"{address}\n\n{COMPOSED}", site=site, undo_note=BEYOND_UNDO)


@tool(effect=Effect.EXTERNAL, family="browser")
async def browser_act(context: ToolContext, steps: list[Step]) -> Action:
    """Take steps on the open page, in order, and get the page or what changed. It waits for the
    page by itself. Put all steps for one page in one call. `text` is: for type, the field's new
    content; select, an option; press, keys such as Enter; click with no ref, the words to click
    or a screenshot's "x,y"; drag, a ref, "dx,dy" or "x,y to x,y"; scroll, down, up, top or bottom
    (or only a ref); find and wait, words; tab and close_tab, a number; accept, a prompt's answer;
    upload, a path; download (a link, or a table as .xlsx or .csv), a file name. read gives the
    whole text of a table, another ref or the page. Never ask for a password: hand_over, with what
    to do as its text, lets the user sign in or solve a puzzle in the real window.
    """
    from desktop_agent.browser.planning import describe, plan

    if not 0 < len(steps) <= MOST_STEPS:
        raise Problem(f"Give 1 to {MOST_STEPS} steps.")
    await _wait_for_person(context)
    tab = context.browser().tab(_agent(context))
    async with tab.watched():
        planned = [await _with_file(context, each) for each in await plan(tab, steps)]
        acting = [step for step in planned if not step.only_looks]
        detail = await describe(tab, planned) if acting else ""
    site, paying = site_of(tab.address), any(step.payment for step in acting)
    files = {step.file: await asyncio.to_thread(_stamp, step.file) for step in planned if step.file}

    async def act(driver: "Driver") -> bool:
        if site_of(driver.tab.address) != site:
            raise Problem(f"The tab has left {site} meanwhile, so nothing was done.")
        for file, stamp in files.items():
            if await asyncio.to_thread(_stamp, file) != stamp:
                raise Problem(f"{file.name} has changed since it was shown, so nothing was done.")
        driver.approved, driver.paying = bool(acting), paying
        return await driver.run(planned)

    action = Action(
        Effect.READ, f"Look through {site}", _driving(context, act), records_itself=True
    )
    if not acting:
        return action
    if all(step.action == "hand_over" for step in acting):
        action = replace(action, title=f"Take over the browser on {site or 'an empty page'}")
        answers = ("Take over", "Not now")
        return replace(action, effect=Effect.SENSITIVE, detail=detail, free=True, answers=answers)
    action = replace(action, title=_title(acting, site), detail=detail, undo_note=BEYOND_UNDO)
    if paying or files or any(step.action == "hand_over" for step in acting):
        secret = any(context.caution(file) == SECRET for file in files)
        caution = SECRET if secret else PAYMENT * paying
        return replace(
            action, effect=Effect.SENSITIVE, caution=caution, secret=secret, on_page=True
        )
    alone = all(step.frame.site == site for step in acting if step.frame)
    return replace(action, effect=Effect.EXTERNAL, site=site if alone else "", on_page=True)


def _agent(context: ToolContext) -> str:
    return context.conversation.id


def _reading(site: str) -> Action:
    """The question whether a site may be read."""
    detail = "The agent can then read its pages and follow its links, signed in if you are."
    nothing = running(lambda: asyncio.sleep(0))
    return Action(
        Effect.EXTERNAL, f"Browse {site}", nothing, detail, scope=f"{site} in the browser"
    )


def _title(acting: "Sequence[Planned]", site: str) -> str:
    if sent := [step.file.name for step in acting if step.file]:
        return f"Send {sent[0] if len(sent) == 1 else counted(len(sent), 'file')} to {site}"
    fields = sum(step.action in ("type", "select") for step in acting)
    last = acting[-1]
    pressed = (
        headline(last.name, 40) if last.action == "click" else last.text * (last.action == "press")
    )
    parts = [fields and f"fill in {counted(fields, 'field')}", pressed and f"press “{pressed}”"]
    what = " and ".join(part for part in parts if part) or "use the page"
    return f"{what[0].upper()}{what[1:]} on {site}"


async def _wait_for_person(context: ToolContext) -> None:
    if context.browser().taken_over:
        context.output("Waiting for you to hand the browser back.\n")
        await context.browser().handed_back()


async def _with_file(context: ToolContext, step: "Planned") -> "Planned":
    if step.action != "upload":
        return step
    file = await context.resolve(step.text)
    if not await asyncio.to_thread(file.is_file):
        raise Problem(f"{step.text} is not a file.")
    return replace(step, file=file)


def _driving(
    context: ToolContext, work: "Callable[[Driver], Awaitable[bool]]"
) -> Callable[[Grant], Awaitable[Result]]:
    async def run(grant: Grant) -> Result:
        from desktop_agent.browser.driver import Driver
        from desktop_agent.tools.browser_files import Saver

        await _wait_for_person(context)
        session = context.browser()
        driver = Driver(
            session,
            _agent(context),
            lambda site: context.permit(_reading(site)),
            Saver(context, grant),
            context.output,
        )
        ok = await work(driver)
        await _wait_for_person(context)
        text = await driver.report()
        pictures = tuple([await _picture(context, each) for each in driver.screenshots])
        status = session.caption[0][:60]
        text = f"{SIGNED_OUT}\n{text}" if session.chromium.signed_out else text
        return Result(text, ok, status, images=pictures, media=pictures)

    return run


async def _picture(context: ToolContext, jpeg: bytes) -> str:
    with TemporaryDirectory(prefix="desktop-agent-") as scratch:
        file = Path(scratch, "page.jpg")
        await asyncio.to_thread(file.write_bytes, jpeg)
        return await context.picture(file)


def _stamp(file: Path) -> str:
    return stamp_of(file.stat())
