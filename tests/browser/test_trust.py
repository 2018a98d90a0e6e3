"""What the browser may do unasked, what it asks, and what it never does."""

import os
import signal
import stat

import psutil
import pytest

from desktop_agent.app.app import App
from desktop_agent.core.actions import Decision
from tests.support.chat import NO, YES, Person, quit_early, until, using
from tests.support.site import Answer, acting, browse, needs_browser, opening, redirect

pytestmark = needs_browser

SEARCH = """<title>Shop</title><a href=/about onmousedown="fetch('/tracked')">About</a>
<form action=/><input name=q aria-label=Words><input name=n aria-label=Count value=2>
<button>Search</button></form><button onclick="fetch('/paid')">Pay now</button>"""


def for_this_request(approval):
    return Decision(True, always=next(each for each in approval.offers if each.kind == "site"))


async def test_a_grant_covers_reading_and_links_and_a_batch_asks_once(site, person, server):
    site.pages |= {"/": SEARCH, "/about": "<a href=/>Home</a>"}
    replies = opening(site.url), acting(("click", "About")), opening(f"{site.url}/")
    await browse(person, server, site.url, *replies, acting(("find", "", "x"), ("read",)))
    assert not person.approvals and site.paths == ["/", "/about", "/"]

    person.chat.budget.run_continuous()
    typing = acting(("type", "Words", "tea"), ("click", "Search"))
    await browse(person, server, "Search.", typing, decisions=[NO])
    await browse(person, server, "Again.", opening(f"{site.url}/?q=private"), decisions=[NO])
    assert site.paths == ["/", "/about", "/"]
    batch, composed = person.approvals
    assert batch.actions[0].title == f"Fill in 1 field and press “Search” on {site.name}"
    assert batch.actions[0].detail.splitlines() == [
        *("Page: Shop", f"Address: {site.url}/", ""),
        *("Fill in “Words”: tea", "Press “Search”", ""),
        *("The form also holds:", 'Count = "2"'),
    ]
    assert "?q=private" in composed.actions[0].detail
    for approval in (batch, composed):
        note = await person.chat.review.undo_note(approval)
        assert "Undo cannot" in note.text and not note.certain


async def test_leave_for_a_site_ends_with_the_request_and_covers_no_payment(site, person, server):
    site.pages["/"] = SEARCH
    search = acting(("type", "Words", "tea"), ("press", "", "Enter"))
    await browse(
        *(person, server, site.url, opening(site.url), search, search),
        *(opening(f"{site.url}/?q=more"), acting(("click", "Pay now"))),
        decisions=[for_this_request, NO],
    )
    assert site.paths == ["/", "/?q=tea&n=2", "/?q=tea&n=2", "/?q=more"]
    payment = person.approvals[1]
    assert payment.personal and not payment.offers and "payment" in payment.actions[0].caution
    await browse(person, server, "Once more.", search, decisions=[NO])
    assert len(person.approvals) == 3 and len(site.paths) == 4


async def test_no_page_reaches_a_private_address_or_a_file(site, elsewhere, folder, person, server):
    secret = folder.parent / "secret.txt"
    secret.write_text("Not for the model.")
    far = elsewhere.url
    site.pages |= {"/away": redirect(f"{far}/redirected"), "/file": redirect(secret.as_uri())}
    site.pages["/worker.js"] = Answer(
        f"fetch('{far}/worker')", headers={"Content-Type": "text/javascript"}
    )
    site.pages["/"] = f"""<img src={far}/picture><iframe src={far}/frame></iframe>
    <script src={far}/script></script><link rel=prefetch href={far}/prefetched>
    <iframe src={secret.as_uri()}></iframe><a href={far}/link>Far</a>
    <a href={secret.as_uri()}>File</a>
    <script>fetch("{far}/fetched"); new WebSocket("ws://{elsewhere.name}/socket");
    navigator.sendBeacon("{far}/beacon"); new Worker("/worker.js")</script>"""
    results = await browse(
        *(person, server, site.url, opening(site.url), acting(("click", "File"))),
        *(acting(("click", "Far")), opening(f"{site.url}/away"), opening(far)),
        *(
            opening(f"{site.url}/file"),
            opening(secret.as_uri()),
            opening(f"view-source:{site.url}"),
        ),
        decisions=[YES] * 20,
    )
    assert not elsewhere.requests and "Not for the model" not in str(server.requests)
    for text in (results[0], *results[2:5]):
        assert f"{elsewhere.name} is a private address" in text
    assert all("is not an http or https address" in text for text in results[-2:])


async def test_no_password_is_captured_and_sign_ins_last_until_cleared(
    site, app, folder, person, server
):
    site.pages["/in"] = redirect("/me", **{"Set-Cookie": "user=me"})
    site.pages["/me"] = lambda request: f"Cookie: {request.cookie or 'none'}."
    site.pages[
        "/"
    ] = """<form action=/in><input type=password name=password id=word aria-label=Word>
    <button type=button onclick="word.type='text'">Show</button><button>Sign in</button></form>
    <script>word.value = "hunter" + "2222"</script>"""
    text = f"{site.url} {site.url}/me"
    results = await browse(
        *(person, server, text, opening(site.url), acting(("click", "Show"))),
        *(acting(("read",), ("find", "", "hunter")), acting(("click", "Sign in"))),
        decisions=[YES] * 2,
    )
    assert '"Word" (filled)' in results[1] and "Cookie: user=me." in results[-1]
    assert "hunter2222" not in str(server.requests) + str(person.approvals)
    assert stat.S_IMODE((app.services.home / "browser").stat().st_mode) == 0o700
    await quit_early(app)

    again = App()
    try:
        person, me = Person(again.new_chat(folder, "mock")), opening(f"{site.url}/me")
        assert "Cookie: user=me." in (await browse(person, server, text, me))[0]
        scheduled = Person(again.new_chat(folder, "mock"))
        scheduled.chat.conversation.state.schedule = "nightly"
        assert "Cookie: none." in (await browse(scheduled, server, text, me))[0]
        await again.clear_browser()
        assert "Cookie: none." in (await browse(person, server, text, me))[0]
    finally:
        await again.close()


def browser_processes():
    """The main one first. A helper may end at any time."""
    named = {each.pid for each in psutil.process_iter(["name"]) if "chrom" in each.info["name"]}
    return [each for each in psutil.Process().children(True) if each.pid in named]


async def test_a_hung_page_or_a_crash_gets_a_sentence_and_the_next_call_works(
    site, app, person, server, monkeypatch
):
    monkeypatch.setattr("desktop_agent.browser.tab.HUNG_SECONDS", 3)
    site.pages["/"] = "<button onclick='for (;;);'>Hang</button>"
    hang = acting(("click", "Hang"))
    _, hung, again = await browse(
        person, server, site.url, opening(site.url), hang, opening(site.url), decisions=[YES]
    )
    assert "stopped responding" in hung and "Hang" in again

    started = browser_processes()
    listening = {each.pid for each in psutil.net_connections() if each.status == "LISTEN"}
    assert not listening & {each.pid for each in started}
    os.kill(started[0].pid, signal.SIGKILL)
    await until(lambda: not person.chat.browsing)
    crashed, again = await browse(person, server, "On.", acting(("read",)), opening(site.url))
    assert "closed unexpectedly" in crashed and "Hang" in again

    started = browser_processes()
    await quit_early(app)
    await until(lambda: all(not p.is_running() or p.status() == "zombie" for p in started))


@pytest.mark.parametrize("program", ["", "/nowhere/chrome"])
async def test_with_no_browser_it_says_so(site, app, person, server, monkeypatch, program):
    monkeypatch.setattr("desktop_agent.browser.launch.host.find_browser", lambda env: None)
    app.settings.change(browser=program)
    site.pages["/"] = "<p>Loading...<script></script>"
    replies = opening(site.url), using("read_page", url=site.url)
    opened, read = await browse(person, server, site.url, *replies)
    cause = "is not there" if program else "none is installed"
    assert cause in opened and cause in read and "scripts draw are unread" in read
