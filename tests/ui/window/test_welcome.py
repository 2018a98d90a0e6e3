from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from PySide6.QtTest import QTest

from desktop_agent.models.presets import PRESETS
from desktop_agent.ui.window.welcome import WelcomePage
from tests.support.dialogs import button, click, running, server, words
from tests.support.window import Key, on_qt_loop, until

__all__ = ["server"]


@asynccontextmanager
async def welcomed(*local):
    async with running() as (app, window):
        models = app.services.models
        models.discover = partial(models.discover, local)
        page, chosen = WelcomePage(app, window), []
        page.chosen.connect(chosen.append)
        page.resize(window.size())
        page.show()
        yield app, page, chosen


@on_qt_loop
async def test_a_running_server_is_one_click_away(qtbot, server):
    async with welcomed(replace(PRESETS["vllm"], address=server.url)) as (app, page, chosen):
        await until(lambda: button(page, "Start with vLLM"))
        click(page, "Start with vLLM")
        assert await until(lambda: chosen) == ["vllm/mock"]
        assert app.settings.now.servers == {"vllm": server.url}


@on_qt_loop
async def test_a_wrong_key_is_kept_for_mending_and_a_right_one_is_never_written(
    qtbot, server, home, monkeypatch
):
    server.key, server.pages["/v1/models"]["data"] = "sk-right-key", [{"id": "gpt-test"}]
    monkeypatch.setitem(PRESETS, "openai", replace(PRESETS["openai"], address=server.url))
    async with welcomed() as (app, page, chosen):
        key = page.form.key
        QTest.keyClicks(key, "sk-right-ke")
        QTest.keyClick(key, Key.Key_Return)
        await until(page.form.button.isEnabled)
        assert "key" in words(page.form) and "sk-right-ke" not in words(page) + key.displayText()
        assert not app.settings.now.servers

        QTest.keyClicks(key, "y")
        click(page, "Connect")
        await until(lambda: "held only until you quit" in words(page))
        key.undo()
        assert not key.text()
        click(page, "Start with OpenAI")
        assert chosen == ["openai/gpt-test"]
    assert not any(b"sk-right" in f.read_bytes() for f in home.rglob("*") if f.is_file())


@on_qt_loop
async def test_a_refused_download_offers_the_other_model(qtbot, hub):
    async with welcomed() as (_, page, chosen):
        first, other = page.downloads
        click(first, "Download 2.7 GB")
        await until(lambda: "refused" in words(first))
        assert other.entry.title in words(first) and other.button.property("kind") == "primary"
        assert button(first, "Download 2.7 GB") and not chosen


@on_qt_loop
async def test_a_download_can_be_cancelled_and_resumed(qtbot, hub):
    hub.answering.clear()
    async with welcomed() as (_, page, _):
        download = page.downloads[0]
        click(download, "Download 2.7 GB")
        await until(hub.asked.is_set)
        assert "Downloading Qwen3.5 4B: 0%" in words(download)
        click(download, "Cancel")
        assert "Paused" in words(download)
        hub.answering.set()
        click(download, "Resume")
        await until(lambda: "refused" in words(download))
