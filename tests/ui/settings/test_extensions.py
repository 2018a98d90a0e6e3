import asyncio
import json

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from desktop_agent.extensions.plugins.store import PluginStore
from desktop_agent.ui.approval.command_text import CommandText
from tests.support.dialogs import button, click, control, running, settings, words
from tests.support.mcp import authorizing, follow
from tests.support.plugins import put, source
from tests.support.window import Key, dialog, on_qt_loop, press, until

GREET = '''
    @tool
    def greet() -> str:
        """Greet."""
        return "Hello"
'''


async def opened(app, window):
    _, page = await settings(app, window, "extensions")
    await until(lambda: button(page, "Use mail"))
    return page


def state(app, name):
    return next((e.state for e in app.services.extensions.listed() if e.name == name), None)


async def pick(window, title, path):
    chooser = await dialog(window, title)
    assert isinstance(chooser, QFileDialog)
    chooser.setDirectory(str(path.parent))
    chooser.focusWidget().setText(path.name)
    chooser.accept()


@on_qt_loop
async def test_a_plugin_is_listed_with_its_error_switched_off_and_deleted(qtbot, server, home):
    async with running() as (app, window):
        page = await opened(app, window)
        path = put(home, "broken", "def (")
        await app.services.extensions.refresh()
        await until(lambda: "not valid Python" in words(page))
        click(page, "Use broken")
        await until(lambda: state(app, "broken") == "off")
        click(page, "Details of broken")
        click(await dialog(page, "broken"), "Delete…")
        click(await dialog(window, "Delete the plugin"), "Delete")
        await until(lambda: not button(page, "Use broken"))
        assert not path.exists()


@on_qt_loop
async def test_a_changed_plugin_is_approved_as_shown_and_rolled_back(qtbot, server, home):
    async with running() as (app, window):
        store = PluginStore(home)
        first = store.draft("greeter", source(GREET, version="1")).source
        store.save("greeter", first)
        path = put(home, "greeter", first.replace("Hello", "Hi"))
        page = await opened(app, window)
        click(page, "Review greeter")
        review = await dialog(page, "Approve the plugin")
        assert '"Hi"' in review.findChild(CommandText).text
        path.write_text(first.replace("Hello", "Boo"))
        click(review, "Approve")
        await until(lambda: "has changed since it was shown" in words(review))
        path.write_text(first.replace("Hello", "Hi"))
        click(review, "Approve")
        await until(lambda: state(app, "greeter") == "ready")

        click(page, "Details of greeter")
        details = await dialog(page, "greeter")
        await until(lambda: button(details, "Restore this version"))
        control(details, "Version to show").setCurrentIndex(1)
        assert '"Hello"' in details.findChildren(CommandText)[-1].text
        click(details, "Restore this version")
        await until(lambda: path.read_text() == first)


@on_qt_loop
async def test_switching_mail_on_asks_for_its_settings_and_hides_the_password(qtbot, server):
    async with running() as (app, window):
        page = await opened(app, window)
        click(page, "Use mail")
        form = await dialog(page, "Set up mail")
        for name in ("address", "imap", "smtp"):
            form.fields[name].setText("localhost")
        click(form, "Save")
        await until(lambda: "stays off until it has: Password" in words(form))
        form.fields["password"].setText("hunter2")
        click(form, "Save")
        await until(lambda: button(page, "Settings mail") and not window.findChild(type(form)))
        assert button(page, "Use mail").isChecked()

        click(page, "Settings mail")
        form = await dialog(page, "Set up mail")
        assert (form.fields["imap"].text(), form.fields["password"].text()) == ("localhost", "")
        click(form, "Forget")
        click(form, "Save")
        await until(lambda: state(app, "mail") == "off")


@on_qt_loop
async def test_servers_are_pasted_or_imported_and_bad_json_is_kept(qtbot, server, tmp_path):
    def naming(name):
        return json.dumps({"mcpServers": {name: {"command": str(tmp_path / "missing")}}})

    async with running() as (app, window):
        page = await opened(app, window)
        click(page, "Add servers…")
        form = await dialog(page, "Add MCP")
        form.json.setPlainText("{")
        click(form, "Add")
        await until(lambda: form.problem.property("tone") == "danger")
        assert form.json.toPlainText() == "{"
        form.json.setPlainText(naming("pasted"))
        click(form, "Add")
        await until(lambda: button(page, "Retry pasted") and not window.findChild(type(form)))

        (tmp_path / "other.json").write_text(naming("imported"))
        click(page, "Add servers…")
        click(await dialog(page, "Add MCP"), "Import a file…")
        await pick(window, "Import MCP", tmp_path / "other.json")
        await until(lambda: button(page, "Retry imported"))


@on_qt_loop
async def test_a_skill_folder_is_added(qtbot, server, tmp_path):
    (skill := tmp_path / "haiku").mkdir()
    (skill / "SKILL.md").write_text("---\nname: haiku\ndescription: Writes haiku.\n---\nCount.")
    async with running() as (app, window):
        page = await opened(app, window)
        click(page, "Add a folder…")
        await pick(window, "Choose a skill", skill)
        await until(lambda: "Writes haiku." in words(page))
        assert state(app, "haiku") == "ready"


@on_qt_loop
async def test_tab_goes_down_the_page(qtbot, server):
    async with running() as (app, window):
        page = await opened(app, window)
        button(page, "Open the folder").setFocus()
        visited = []
        while page.window().focusWidget() is not button(page, "Add servers…"):
            press(Key.Key_Tab)
            visited.append(page.window().focusWidget().accessibleName())
            assert len(visited) < 50
        assert visited[:2] == ["Details of download", "Use download"]
        assert "Set up mail" in visited


@on_qt_loop
async def test_a_server_is_added_by_its_address_and_signed_in_to(qtbot, server, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: False)
    with authorizing() as authority:
        name = authority.site.removeprefix("http://").replace(":", "-")
        async with running() as (app, window):
            page = await opened(app, window)
            click(page, "Add servers…")
            form = await dialog(page, "Add MCP servers")
            form.json.setPlainText(authority.url)
            click(form, "Add")
            await until(lambda: button(page, f"Sign in {name}") and not page.findChild(type(form)))
            assert not button(page, f"Sign in {name}").visibleRegion().isEmpty()
            click(page, f"Sign in {name}")
            await until(lambda: button(page, "Copy the link"))
            click(page, "Copy the link")
            await asyncio.to_thread(follow, QGuiApplication.clipboard().text())
            await until(lambda: "1 tool" in words(page) and state(app, name) == "running")
            click(page, f"Details of {name}")
            click(await dialog(page, name), "Sign out")
            await until(lambda: state(app, name) == "needs sign-in")
        assert not authority()["tokens"]


@on_qt_loop
async def test_mail_set_up_knows_the_provider(qtbot, server):
    async with running() as (app, window):
        click(page := await opened(app, window), "Set up mail")
        form = await dialog(page, "Set up mail")

        def typed(address):
            form.fields["address"].setText(address)
            return form.fields["imap"].text(), form.fields["smtp"].text()

        assert typed("Ann@GMail.com") == ("imap.gmail.com", "smtp.gmail.com")
        assert "needs an app password" in words(form) and button(form, "Open its page")
        assert typed("ann@outlook.com") == ("", "") and "OAuth" in words(form)
        click(form, "Save")
        await until(lambda: "cannot be set up" in words(form))
        form.fields["smtp"].setText("mine.example.org")
        assert typed("ann@icloud.com") == ("imap.mail.me.com", "mine.example.org")
        assert typed("ann@example.org") == ("", "mine.example.org")
        form.fields["imap"].setText("imap.gmail.com")
        assert "Gmail needs" in words(form)
