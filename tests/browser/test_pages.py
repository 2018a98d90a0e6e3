"""What the model sees of pages, and what its steps do there."""

import json
import time

import openpyxl

from tests.support.chat import YES, using
from tests.support.site import Answer, acting, browse, needs_browser, opening, ref

pytestmark = needs_browser
ALWAYS = [YES] * 20

FORM = """<title>Order</title><h1>Order</h1><p>Read the <a href=/terms>terms</a> first.
<p hidden>Unseen.</p><form method=post action=/sent>
<label>Name <input name=name value=old></label>
<label>Size <select name=size><option>Small<option value=l>Large</select></label>
<label><input type=checkbox name=gift> Gift</label>
<label>Day <input type=date name=day></label>
<textarea name=note aria-label=Note></textarea><button>Send</button></form>"""


async def test_a_form_is_outlined_and_filled_in_one_call(site, person, server):
    site.pages |= {"/": FORM, "/sent": "<p>Thank you."}
    steps = [("type", "Name", "Zoë 李"), ("select", "Size", "large"), ("click", "Gift")]
    steps += [("type", "Day", "2027-02-03"), ("type", "Note", "a\nb"), ("click", "Send")]
    page, after = await browse(
        person, server, site.url, opening(site.url), acting(*steps), decisions=[YES]
    )
    assert page.splitlines() == [
        f'<page url="{site.url}/" title="Order">',
        "# Order",
        'Read the [e1] link "terms" first.',
        '[e2] textbox "Name" = "old" [e3] select "Size" = "Small" (Small | Large) '
        '[e4] checkbox "Gift" [e5] date "Day" [e6] textbox "Note" [e7] button "Send"',
        "</page>",
    ]
    assert "Thank you." in after
    sent = next(each.body for each in site.requests if each.path == "/sent")
    assert sent == b"name=Zo%C3%AB+%E6%9D%8E&size=l&gift=on&day=2027-02-03&note=a%0D%0Ab"


async def test_it_waits_for_what_a_step_sets_going_and_tells_the_changes(site, person, server):
    def slowly(_):
        time.sleep(0.4)
        return Answer("Arrived.")

    filler = "".join(f"<p>Line {n} of a page that is long enough." for n in range(60))
    site.pages["/data"] = slowly
    site.pages["/"] = f"""<div id=out>Loading...</div><button onclick=more()>More</button>{filler}
    <span id=plain>Plain</span><script>
    const load = () => fetch("/data").then((r) => r.text()).then((t) => out.append(t));
    const more = () => setTimeout(load, 300);
    plain.addEventListener("click", () => (plain.textContent = "Heard"));
    setTimeout(() => ((out.textContent = ""), load()), 200);
    setInterval(() => 0, 200);</script>"""
    replies = opening(site.url), acting(("click", "More")), acting(("click", "Plain"))
    first, second, third = await browse(person, server, site.url, *replies, decisions=ALWAYS)
    assert "Arrived." in first and "Loading" not in first
    assert "+ Arrived.Arrived." in second and "Line 30" not in second
    assert "Heard" in third


async def test_frames_shadow_roots_tabs_and_dialogs(site, elsewhere, person, server):
    button = "<button onclick=\"this.textContent='{0} done'\">{0}</button>".format
    elsewhere.pages |= {"/": "<p>Other site.", "/frame": button("Far")}
    site.pages |= {"/near": button("Near"), "/second": "<h1>Second</h1>"}
    site.pages["/"] = f"""<iframe src=/near></iframe><iframe src={elsewhere.url}/frame></iframe>
    <x-open></x-open><x-closed></x-closed><a href=/second target=_blank>New</a>
    <button onclick="alert('Hello'); this.textContent = prompt('Who?') + confirm('Sure?')">Ask
    </button>
    <script>for (const mode of ["open", "closed"]) document.querySelector("x-" + mode)
      .attachShadow({{mode}}).innerHTML = {json.dumps(button("MODE"))}.replaceAll("MODE", mode)
    </script>"""
    names = "Near", "Far", "open", "closed"
    results = await browse(
        *(person, server, f"{site.url} {elsewhere.url}"),
        *(opening(elsewhere.url), opening(site.url)),
        acting(*(("click", name) for name in names)),
        *(acting(("click", "Ask")), acting(("accept", "", "Me")), acting(("dismiss",))),
        *(acting(("click", "New")), acting(("close_tab",))),
        decisions=ALWAYS,
    )
    clicked, prompt, confirm, answered, second, back = results[2:]
    assert all(f'"{name} done"' in clicked for name in names), clicked
    assert "The page said: Hello" in prompt and "Who?" in prompt and "Sure?" in confirm
    assert '"Mefalse"' in answered
    assert "# Second" in second and "2. this one" in second
    assert "Near done" in back and "Tabs" not in back


async def test_a_long_page_is_shown_in_stretches_and_a_table_whole(site, folder, person, server):
    rows = "".join(f"<tr><td>Item {n}<td>{n}.50" for n in range(3000))
    site.pages["/"] = f"""<table><tr><th>Item<th>Price<tr><td rowspan=2>=1+1<td>-3<tr><td>a, "b"
    {rows}</table><h2>The end</h2><a href=/x>Last link</a>"""
    first, down, found, bottom, read, saved = await browse(
        *(person, server, site.url, opening(site.url)),
        *(acting(("scroll", "", "down")), acting(("find", "", "item 2500"))),
        *(acting(("scroll", "", "bottom")), acting(("read", "table"))),
        acting(("download", "table", "prices.csv"), ("download", "table")),
        decisions=[YES] * 2,
    )
    sheet = openpyxl.load_workbook(folder / "table.xlsx").active
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet.max_row) == ("=1+1", "s", 3003)
    assert len(first) < 5000 and "3003 rows" in first and "More below" in first
    last = int(first.split("Item ")[-1].split()[0])
    assert f"Item {last + 1} |" in down and f"Item {last} |" not in down
    assert "Item 2500 | 2500.50" in found and ref(bottom, "Last link")
    assert "Item 1000,1000.50" in read and "3,003 rows" in read and "prices.csv" in saved
    lines = (folder / "prices.csv").read_text("utf-8-sig").splitlines()
    assert lines[:3] == ["Item,Price", "'=1+1,-3", '\'=1+1,"a, ""b"""'] and len(lines) == 3003


async def test_a_page_can_be_opened_at_words_and_a_wait_for_old_words_still_lets_it_finish(
    site, person, server
):
    site.pages["/"] = """<h1>Results</h1><p>Open <b>from nine</b> to five.<p id=out></p>
    <button onclick="setTimeout(() => out.append('Two more. '), 300)">More</button>"""
    found, missing, old, new = await browse(
        *(person, server, site.url, opening(site.url, find="FROM nine")),
        opening(site.url, find="sunday"),
        acting(("click", "More"), ("wait", "", "Results")),
        acting(("click", "More"), ("wait", "", "more. Two")),
        decisions=ALWAYS,
    )
    assert "Open from nine to five." in found and "Results" not in found
    assert "in 0 places" in missing and "# Results" in missing and site.url in missing
    assert "Two more." in old and old.startswith("<page>") and "Two more. Two more." in new


async def test_a_step_by_words_or_place_finds_what_is_there_by_then(site, person, server):
    site.pages["/"] = """<body style=margin:0><div id=box style=height:50px></div><p id=keys></p>
    <input aria-label=Code onkeydown="keys.append(event.key)"><script>let n = 0;
    const draw = () => (box.innerHTML = `<button onclick=n++,draw()>Next</button> Page ${n}
      ${n > 2 ? "<button onclick=this.remove()>Buy now</button>" : ""}`);
    draw()</script>"""
    twice = acting(("click", "", "Next"), ("click", "", "Next"), ("type", "Code", "4 2"))
    paying = acting(("click", "", "10,10"), ("click", "", "Buy now"))
    _, first, second = await browse(
        person, server, site.url, opening(site.url), twice, paying, decisions=ALWAYS
    )
    assert "Page 2" in first and "\n4 2\n" in first
    assert "Page 3" in second and "has become a payment form" in second and "Buy now" in second


async def test_a_step_that_cannot_be_taken_says_why_and_stops_the_rest(site, person, server):
    site.pages["/next"] = "Next."
    site.pages["/"] = """<button onclick="fetch('/under')">Under</button><select aria-label=List>
    <option>One</select><div style="position:fixed;inset:0;background:#fff8">Cookies?
    <a href=/next>Leave</a></div>"""
    results = await browse(
        *(person, server, site.url, opening(site.url)),
        acting(("click", "Under"), ("click", "Leave")),
        acting(("select", "List", "Two")),
        using("browser_act", steps=[{"action": "click", "ref": "e999"}]),
        acting(("click", "Leave")),
        acting(("click", "Under")),
        opening(f"{site.url}/missing"),
        decisions=ALWAYS,
    )
    covered, option, unknown, _, stale, missing = results[1:]
    assert "is covered by: Cookies?" in covered and "were not taken" in covered
    assert 'no option "Two"' in option and "There is no e999" in unknown
    assert "from an earlier page" in stale and "answered 404" in missing
    assert "/under" not in site.paths


async def test_a_download_is_under_undo_and_an_upload_is_the_approved_file(
    site, folder, person, server
):
    attachment = {"Content-Disposition": 'attachment; filename="../report.pdf"'}
    site.pages |= {"/file": Answer(b"%PDF new", headers=attachment), "/sent": "Got it."}
    site.pages["/"] = """<a href=/file>Report</a><form method=post action=/sent
    enctype=multipart/form-data><input type=file name=f aria-label=File>
    <button>Send</button></form>"""
    (folder / "mine.txt").write_text("My words.")
    (folder / "kept.pdf").write_text("Mine.")
    await browse(
        *(person, server, site.url, opening(site.url)),
        *(acting(("click", "Report")), acting(("download", "Report", "kept.pdf"))),
        acting(("upload", "File", "mine.txt"), ("click", "Send")),
        decisions=ALWAYS,
    )
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert files.pop("kept.pdf") == "Mine." and files.pop("mine.txt")
    assert list(files.values()) == ["%PDF new"] * 2 and "kept (2).pdf" in files
    upload = person.approvals[-1]
    assert upload.personal and upload.actions[0].title == f"Send mine.txt to {site.name}"
    assert b"My words." in next(each.body for each in site.requests if each.path == "/sent")
    await person.say("/undo")
    assert sorted(path.name for path in folder.iterdir()) == ["kept.pdf", "mine.txt"]


async def test_a_page_that_is_empty_without_scripts_is_read_with_no_cookies(
    site, chat, person, server
):
    prices = iter(range(10, 99))
    site.pages["/in"] = Answer("In.", headers={"Set-Cookie": "user=me"})
    site.pages["/price"] = lambda _: Answer(f"Tea costs {next(prices)} €.")
    site.pages["/"] = """<p id=out>Loading...</p><script>
    fetch("/price").then((r) => r.text()).then((t) => (out.textContent = t))</script>"""
    reading = using("read_page", url=site.url)
    text = f"{site.url} {site.url}/in"
    _, first, second = await browse(
        person, server, text, opening(f"{site.url}/in"), reading, reading
    )
    assert "Tea costs 10 €." in first and "Tea costs 11 €." in second
    await chat.remember(site.url)
    await browse(person, server, "And now?")
    assert "Tea costs 12 €." in str(server.requests[-1])
    assert not any(each.cookie for each in site.requests if each.path in ("/", "/price"))
