import json
import threading
from types import SimpleNamespace

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QWidget

from desktop_agent.core.actions import Permission
from desktop_agent.storage import keys
from desktop_agent.storage.settings import ABOUT
from tests.support.dialogs import button, click, control, running, settings, words
from tests.support.window import Key, on_qt_loop, until


def connect(form, address, key):
    QTest.keyClick(form.provider, Key.Key_End)
    QTest.keyClicks(form.address, address)
    QTest.keyClicks(form.key, key)
    click(form, "Connect")


@on_qt_loop
async def test_every_setting_has_a_control_and_every_control_a_name(qtbot, server):
    async with running() as (app, window):
        dialog, _ = await settings(app, window)
        for _ in range(dialog.list.count()):
            QTest.keyClick(dialog.list, Key.Key_Down)
        assert all(control(dialog, about.label) for about in ABOUT.values())
        for widget in dialog.findChildren(QWidget):
            if isinstance(widget, QAbstractButton):
                assert widget.text() or widget.accessibleName()
            elif isinstance(widget, QLineEdit | QComboBox):
                assert widget.accessibleName() or isinstance(widget.parent(), QAbstractSpinBox)
        assert dialog.width() <= 800 and dialog.height() <= 600


@on_qt_loop
async def test_changes_are_saved_at_once_but_not_half_typed(qtbot, server, home):
    async with running() as (app, window):
        dialog, _ = await settings(app, window, "memory")
        click(dialog, "Line numbers")
        assert app.settings.now.line_numbers
        limit = control(dialog, "Unpinned files")
        limit.setFocus()
        limit.selectAll()
        QTest.keyClicks(limit, "120")
        assert app.settings.now.memory_limit == 50
        QTest.keyClick(limit, Key.Key_Escape)
        saved = json.loads((home / "settings.json").read_text())
        assert saved == {"line_numbers": True, "memory_limit": 120}


@on_qt_loop
async def test_a_permission_can_be_revoked(qtbot, server, folder):
    async with running() as (app, window):
        kept = Permission(str(folder), "read-only")
        app.services.permissions.allow(kept)
        app.services.permissions.allow(Permission(str(folder), "command", "make test"))
        dialog, _ = await settings(app, window, "permissions")
        click(dialog, "Revoke make test")
        assert app.services.permissions.permissions == [kept] and not button(
            dialog, "Revoke make test"
        )
        await until(lambda: "This system has" in words(dialog))


@on_qt_loop
async def test_a_locked_keyring_is_explained_and_a_server_can_be_removed(
    qtbot, server, monkeypatch
):
    unlocked, stored = threading.Event(), {}
    keyring = SimpleNamespace(
        set_password=lambda _, address, key: unlocked.wait(20) and stored.update({address: key}),
        get_password=lambda _, address: stored.get(address),
        delete_password=lambda _, address: stored.pop(address),
    )
    monkeypatch.setattr(keys, "_backend", lambda: keyring)
    server.key = "secret"
    async with running() as (app, window):
        dialog, page = await settings(app, window, "models")
        connect(page.form, server.url, "secret")
        await until(lambda: app.services.keys.has(server.url))
        assert "unlocked" in words(dialog)
        unlocked.set()
        await until(lambda: "kept in your system's keyring" in words(dialog))
        assert stored == {server.url: "secret"} and "secret" not in words(dialog)

        name = f"Remove {next(iter(app.settings.now.servers))} and its key"
        await until(lambda: button(dialog, name))
        click(dialog, name)
        await until(lambda: not button(dialog, name))
        assert not stored and not app.settings.now.servers


@on_qt_loop
async def test_a_bad_address_is_named(qtbot, server):
    async with running() as (app, window):
        _, page = await settings(app, window, "models")
        connect(page.form, "not an address", "")
        await until(lambda: "must look like" in words(page))
        assert page.form.address.text() == "not an address"


@on_qt_loop
async def test_a_gguf_from_the_hub_is_downloaded_removed_and_used(qtbot, hub, tmp_path):
    files = tmp_path / "owner/models/resolve/main"
    files.mkdir(parents=True)
    (files / "tiny.gguf").write_bytes(b"GGUF")
    async with running() as (app, window):
        dialog, page = await settings(app, window, "models")
        QTest.keyClicks(page.gguf, "owner/models")
        QTest.keyClick(page.gguf, Key.Key_Return)
        assert "Name a GGUF file" in words(page)
        QTest.keyClicks(page.gguf, "/tiny.gguf")
        QTest.keyClick(page.gguf, Key.Key_Return)
        await until(lambda: button(page, "Use: tiny"))
        click(page, "Remove tiny")
        await until(lambda: button(page, "Download: tiny"))
        click(page, "Download: tiny")
        await until(lambda: button(page, "Use: tiny"))
        click(page, "Use: tiny")
        assert app.settings.now.model == "local/hf:owner/models/tiny.gguf"
        assert not dialog.isVisible()


@on_qt_loop
async def test_keys_are_recorded_and_a_plain_one_is_not(qtbot, server):
    async with running() as (app, window):
        dialog, _ = await settings(app, window, "desktop")
        keys = control(dialog, "Talk from anywhere")
        keys.setFocus()
        QTest.keyClick(keys, Key.Key_T, Qt.KeyboardModifier.AltModifier)
        QTest.keyClick(keys, Key.Key_A)
        assert app.settings.now.talk_keys == "Alt+T"
        QTest.keyClick(keys, Key.Key_Backspace)
        assert (app.settings.now.talk_keys, keys.keySequence().toString()) == ("", "")


@on_qt_loop
async def test_tab_goes_from_the_list_into_the_page_and_not_to_done(qtbot):
    async with running() as (app, window):
        dialog, _ = await settings(app, window)
        QTest.keyClick(dialog.list, Key.Key_Tab)
        assert dialog.focusWidget() is control(dialog, "Appearance")
