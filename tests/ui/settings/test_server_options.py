from desktop_agent.core.compaction import complete
from desktop_agent.models.options import IN_KEYRING
from tests.models.talk import request
from tests.support.dialogs import button, click, running, settings, words
from tests.support.server import Error
from tests.support.window import dialog, on_qt_loop, until


@on_qt_loop
async def test_options_reach_the_server_and_a_secret_reaches_no_file(qtbot, server, home):
    server.default = "Yes"
    async with running(server) as (app, window):
        _, page = await settings(app, window, "models")
        click(page, "Options for mine")
        form = await dialog(page, "Options for mine")
        form.fields.setPlainText("top_p: 1")
        click(form, "Save")
        await until(lambda: "not valid JSON" in words(form))
        form.temperature.setText("0,5")
        form.fields.setPlainText('{"top_p": 0.9}')
        form.headers.setPlainText("X-Gate: open-sesame\nX-Title: Mine")
        click(form, "Save")
        await until(lambda: app.settings.now.server_options)

        click(page, "Options for mine")
        form = await dialog(page, "Options for mine")
        assert form.headers.toPlainText() == f"X-Gate: {IN_KEYRING}\nX-Title: Mine"
        form.temperature.setText("1")
        click(form, "Save")
        await until(lambda: app.settings.now.server_options[server.url]["temperature"] == 1)

        await complete(await app.models.open("mine/mock", print), request())
        assert (server.requests[0]["temperature"], server.requests[0]["top_p"]) == (1, 0.9)
        assert server.headers[0]["x-gate"] == "open-sesame"
        assert "sesame" not in (home / "settings.json").read_text()

        await app.disconnect("mine")
        assert not app.settings.now.server_options and not app.keys.in_use()


@on_qt_loop
async def test_a_server_that_wants_a_header_can_get_it_before_it_is_connected(qtbot, server):
    server.pages["/v1/models"] = Error(400, "anthropic-workspace-id is required")
    async with running() as (app, window):
        _, page = await settings(app, window, "models")
        page.form.provider.setCurrentIndex(page.form.provider.findData(""))
        page.form.address.setText(server.url)
        click(page, "Connect")
        await until(lambda: button(page, "Headers and other options…"))
        click(page, "Headers and other options…")
        form = await dialog(page, "Options for")
        form.headers.setPlainText("anthropic-workspace-id: w1")
        click(form, "Save")
        stored = await until(lambda: app.settings.now.server_options)
        assert stored == {server.url: {"headers": {"anthropic-workspace-id": "w1"}}}
