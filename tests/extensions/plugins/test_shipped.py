import json
import os
import runpy
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from desktop_agent.core.actions import Effect
from desktop_agent.core.errors import Problem
from desktop_agent.core.resources import resource
from tests.support.chat import YES, using
from tests.support.plugins import prepared, row, used


@pytest.fixture
def site(server):
    return server.url.removesuffix("/v1")


async def test_they_are_offered_by_family_and_can_be_switched_off(server, person, plugins):
    server.script("Hello.", "Hello.")
    await person.say("Hi.")
    await plugins.enable("wikipedia", False)
    await person.say("Hi.")
    before = json.dumps(server.requests[0]["tools"])
    after = server.requests[1]["messages"][-1]["content"]
    assert "Read Wikipedia" in before and "send mail" not in before
    assert '<tool name="load_tools">' in after and "Wikipedia" not in after
    assert (await row(plugins, "wikipedia")).state == "off"
    with pytest.raises(Problem, match="not deleted"):
        await plugins.delete("wikipedia")


async def test_search_through_searxng(server, site, chat, plugins):
    await plugins.refresh()
    await plugins.configure("web_search", {"searxng": site})
    server.pages["/search"] = {"results": [{"title": "Otters", "url": "u", "content": "Swim."}]}
    assert (await prepared(chat, "web_search", query="otter")).effect is Effect.EXTERNAL
    assert (await used(chat, "web_search", query="otter")).output == "Otters\nu\nSwim."
    server.pages["/search"] = []
    with pytest.raises(Problem, match="did not answer as a SearXNG"):
        await used(chat, "web_search", query="otter")


async def test_search_through_ddgs(monkeypatch):
    from ddgs.ddgs import DDGS
    from ddgs.results import TextResult

    found = [TextResult(title="Otters", href="u", body="Swim.")]
    engine = SimpleNamespace(provider="one", name="one", search=lambda *_, **__: found)
    monkeypatch.setattr(DDGS, "_get_engines", lambda *_: [engine])
    search = runpy.run_path(str(resource("plugins/web_search.py")))["web_search"].function
    context = SimpleNamespace(settings={"searxng": ""})
    assert (await search(context, "otters")).output == "Otters\nu\nSwim."
    found.clear()
    with pytest.raises(Problem, match="No results"):
        await search(context, "otters")


async def test_wikipedia(server, site, chat, plugins):
    await plugins.refresh()
    await plugins.configure("wikipedia", {"address": site})
    hits = [{"title": "Otter"}, {"title": "Sea otter"}]
    page = {"extract": "Otters swim.", "fullurl": f"{site}/wiki/Otter"}
    server.pages["/w/api.php"] = {"query": {"search": hits, "pages": [page]}}
    text = (await used(chat, "wikipedia", topic="otters")).text
    assert "Otters swim.\nOther articles: Sea otter" in text and "/wiki/Otter" in text
    hits.clear()
    assert not (await used(chat, "wikipedia", topic="otters")).ok


async def test_a_download_is_guarded_and_can_be_undone(folder, server, site, person):
    server.pages["/a"] = [1]
    server.script(*[using("download_file", url=f"{site}/a", path="a.json"), "Done."] * 2)
    await person.say("Get it.", YES)
    assert "private address" in person.results[0].text and not os.listdir(folder)
    await person.say(f"Get {site}/a", YES)
    assert (folder / "a.json").read_text() == "[1]"
    for path, cause in (("a.json", "exists already"), ("../b", "outside the workspace")):
        with pytest.raises(Problem, match=cause):
            await prepared(person.chat, "download_file", url=site, path=path)
    await person.chat.timeline.undo_card(person.results[-1].id)
    assert not os.listdir(folder)


async def test_sqlite_only_reads(home, folder, chat):
    with closing(sqlite3.connect(folder / "a?.db")) as database:
        database.executescript("""
            pragma journal_mode = wal; create table t (n, b); insert into t values (1, x'00');
            create virtual table words using fts5(text); insert into words values ('an otter');
        """)

    async def query(sql):
        return await used(chat, "query_sqlite", path="a?.db", sql=sql)

    assert (await query("select * from t")).output == '["n", "b"]\n[1, "<1 byte>"]'
    assert (await query("pragma table_info(t)")).status == "2 rows"
    assert (await query("select * from words('otter'), json_each('[1]')")).status == "1 row"
    endless = "with recursive c(n) as (select 1 union all select n + 1 from c) select n from c"
    assert (await query(endless)).status == "first 200 rows"
    for sql in ("delete from t", "attach 'b.db' as b", "vacuum into 'c.db'", "select 1; select 2"):
        with pytest.raises(Problem, match="query failed"):
            await query(sql)
    assert os.listdir(folder) == ["a?.db"]

    (folder / "link").symlink_to(folder.parent / "other.db")
    assert (await prepared(chat, "query_sqlite", path="link", sql="")).effect is Effect.PRIVATE
    assert (await prepared(chat, "query_sqlite", path="a.key", sql="")).secret
    with pytest.raises(Problem, match="app's own data"):
        await prepared(chat, "query_sqlite", path=str(home / "history.db"), sql="")


def test_sqlite_follows_no_link_that_came_after_the_check(folder):
    with closing(sqlite3.connect(folder.parent / "private.db")) as database:
        database.execute("create table t (n)")
    (folder / "swapped").symlink_to(folder.parent)
    query = runpy.run_path(str(resource("plugins/sqlite.py")))["_query"]
    with pytest.raises(Problem, match="replaced by a link"):
        query(folder / "swapped/private.db", "select * from t")
