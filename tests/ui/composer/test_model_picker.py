from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from desktop_agent.ui.composer.model_picker import ModelPicker
from desktop_agent.ui.composer.model_popup import ModelPopup
from tests.support.dialogs import click, running, server, words
from tests.support.server import ModelServer
from tests.support.window import Key, on_qt_loop, until

__all__ = ["server"]


def opened(app, window):
    picker, chosen = ModelPicker(app, window), []
    picker.chosen.connect(chosen.append)
    picker.manage.connect(lambda: chosen.append("manage"))
    picker.show()
    QTest.mouseClick(picker, Qt.MouseButton.LeftButton)
    return picker, picker.findChild(ModelPopup), chosen


@on_qt_loop
async def test_one_of_hundreds_is_found_by_typing(qtbot, server):
    server.pages["/v1/models"]["data"] = [{"id": f"model-{n:03}"} for n in range(500)]
    async with running(server) as (app, window):
        picker, popup, chosen = opened(app, window)
        await until(lambda: popup.list.count() > 500)
        QTest.keyClicks(popup.filter, "MINE 49")
        QTest.keyClick(popup.filter, Key.Key_Down)
        QTest.keyClick(popup.filter, Key.Key_Return)
        assert chosen == ["mine/model-149"] and "model-149" in picker.text()


@on_qt_loop
async def test_an_embedded_model_shows_its_download_and_takes_a_click(qtbot, server):
    async with running() as (app, window):
        _, popup, chosen = opened(app, window)
        assert popup.list.rows[1].note == "2.7 GB download"
        for number in (0, 2):  # a heading is no choice
            place = popup.list.visualItemRect(popup.list.item(number)).center()
            QTest.mouseClick(popup.list.viewport(), Qt.MouseButton.LeftButton, pos=place)
        assert chosen == ["local/small"]


@on_qt_loop
async def test_a_failing_provider_says_why_and_a_name_can_be_typed(qtbot, server):
    with ModelServer(key="secret") as locked:
        async with running() as (app, window):
            app.settings.change(servers={"work": locked.url})
            _, popup, chosen = opened(app, window)
            await until(lambda: "needs an API key" in words(popup))
            QTest.keyClicks(popup.filter, "work/unlisted")
            QTest.keyClick(popup.filter, Key.Key_Return)
            assert chosen == ["work/unlisted"]


@on_qt_loop
async def test_it_leads_to_the_settings(qtbot, server):
    async with running() as (app, window):
        _, popup, chosen = opened(app, window)
        click(popup, "Manage models and keys…")
        assert chosen == ["manage"]


@on_qt_loop
async def test_auto_is_set_up_before_it_is_chosen(qtbot, server):
    for among, outcome in (([], "manage"), (["local/small"], "auto")):
        async with running() as (app, window):
            app.settings.change(auto_models=among)
            picker, popup, chosen = opened(app, window)
            QTest.keyClicks(popup.filter, "auto")
            QTest.keyClick(popup.filter, Key.Key_Return)
            assert chosen == [outcome]
            assert ("Auto" in picker.text()) == bool(among)


@on_qt_loop
async def test_the_effort_is_chosen_beside_the_model(qtbot, server):
    async with running() as (app, window):
        picker, popup, chosen = opened(app, window)
        picker.set_model("mine/mock")
        picker.effort_chosen.connect(chosen.append)
        click(popup, "Reasoning effort: high")
        assert picker.accessibleName() == "Model: mine/mock · high"
        click(popup, "Reasoning effort: default")
        assert chosen == ["high", ""] and picker.accessibleName() == "Model: mine/mock"
