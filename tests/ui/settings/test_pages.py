from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from desktop_agent.app.agents.system_prompt import facts, system_prompt
from desktop_agent.core.messages import Usage
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.workspace import Workspace
from desktop_agent.speech import devices
from desktop_agent.storage.profiles import Profile
from desktop_agent.ui.settings.agent_dialog import TAGS
from tests.support.dialogs import button, click, control, running, settings, words
from tests.support.window import dialog, on_qt_loop, until


def test_every_tag_that_is_explained_is_filled_in(folder):
    profile = Profile("a", prompt=" ".join(tag for tag in TAGS if tag != "{default}"))
    workspace = Workspace((folder,))
    assert "{" not in system_prompt(profile, ModelInfo("m", 1000), workspace, facts(workspace))


@on_qt_loop
async def test_an_agent_is_duplicated_limited_and_deleted(qtbot, server, tmp_path):
    async with running() as (app, window):
        profiles = app.services.profiles
        _, page = await settings(app, window, "agents")
        click(page, "Duplicate coder")
        form = await dialog(page, "New agent")
        form.name.setText("Coder")
        click(form, "Save")
        assert "already an agent named coder" in words(form)
        form.name.setText("Tester")
        form.limit.setCurrentIndex(1)
        click(form, "Save")
        assert "at least one tool" in words(form)

        await until(form.tools.topLevelItemCount)
        anywhere = Qt.MatchFlag.MatchExactly | Qt.MatchFlag.MatchRecursive
        for name in ("read_file", "Code"):
            form.tools.findItems(name, anywhere)[0].setCheckState(0, Qt.CheckState.Checked)
        form.source.setCurrentIndex(1)
        form.file.setText(str(tmp_path / "prompt.md"))
        form.pinned.setPlainText("notes.md\n\n docs ")
        click(form, "Save")
        saved = profiles.get("tester")
        assert (saved.tools, saved.pinned) == (("read_file", "code"), ("notes.md", "docs"))
        assert saved.prompt_file == str(tmp_path / "prompt.md")

        await until(lambda: button(page, "Delete tester"))
        click(page, "Delete tester")
        click(await dialog(window, "Delete the agent"), "Delete")
        await until(lambda: not app.settings.now.agents)


@on_qt_loop
async def test_a_shipped_agent_keeps_its_tools_and_can_be_reset(qtbot, server):
    async with running() as (app, window):
        before = app.services.profiles.get("slide maker")
        _, page = await settings(app, window, "agents")
        click(page, "Edit slide maker")
        form = await dialog(page, "Slide maker")
        await until(form.tools.topLevelItemCount)
        form.prompt.setPlainText("Be brief.")
        click(form, "Save")
        now = app.services.profiles.get("slide maker")
        assert (now.prompt, now.tools) == ("Be brief.", before.tools)
        await until(lambda: button(page, "Reset slide maker"))
        click(page, "Reset slide maker")
        click(await dialog(window, "Reset the agent"), "Reset")
        await until(lambda: app.services.profiles.get("slide maker") == before)


@on_qt_loop
async def test_auto_says_where_each_of_its_models_runs(qtbot, server):
    async with running(server) as (app, window):
        app.settings.change(auto_models=["far/big"])
        describe = app.services.models.describe

        async def with_a_cloud(name):
            return (ModelInfo(name, 1000), 2.5) if name == "far/big" else await describe(name)

        app.services.models.describe = with_a_cloud
        _, page = await settings(app, window, "models")
        await until(lambda: page.auto.choice.findData("mine/mock") > 0)
        page.auto.choice.setCurrentText("mine/mock")
        click(page, "Add to Auto")
        await until(lambda: "mine/mock\nLocal" in words(page) and "far/big\nCloud" in words(page))
        click(page, "Remove far/big from Auto")
        assert app.settings.now.auto_models == ["mine/mock"]


@on_qt_loop
async def test_an_unknown_cost_is_never_counted_as_nothing(qtbot, server):
    async with running() as (app, window):
        app.services.spending.add("priced", Usage(12_000, 500, 9_000, 1.5))
        app.services.spending.add("unpriced", Usage(10, 5))
        _, page = await settings(app, window, "usage")
        await until(lambda: "$1.50, and 1 model of unknown cost" in words(page))
        assert "priced\n12k\n9k\n500\n$1.50\nunpriced\n10\n0\n5\ncost unknown" in words(page)


@on_qt_loop
async def test_voice_choices_are_saved_and_a_missing_microphone_is_kept(qtbot, server, monkeypatch):
    monkeypatch.setattr(devices, "_list", lambda: ["Desk"])
    async with running() as (app, window):
        app.settings.change(microphone="Headset")
        shown, page = await settings(app, window, "voice")
        await until(lambda: "not connected" in words(page))
        assert app.settings.now.microphone == "Headset"
        for name, title in (
            ("Microphone", "Desk"),
            ("Recogniser", "OpenAI"),
            ("Language", "German"),
        ):
            control(page, name).setCurrentText(title)
        assert "Sends your speech to OpenAI." in words(page)
        control(page, "Cloud model: Pictures").setFocus()
        QTest.keyClicks(shown.focusWidget(), "painter")
        shown.accept()
        now = app.settings.now
        saved = (now.microphone, now.recogniser, now.language, now.image_model)
        assert saved == ("Desk", "cloud", "de", "painter")


@on_qt_loop
async def test_a_voice_that_cannot_be_tried_says_why(qtbot, server):
    async with running() as (app, window):
        app.settings.change(voice="nobody")
        _, page = await settings(app, window, "voice")
        click(page, "Try it")
        await until(lambda: "There is no voice called nobody" in words(page))
        assert button(page, "Try it")
