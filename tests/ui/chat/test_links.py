import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest

from desktop_agent.ui.widgets.text_viewer import TextViewer
from tests.support import window as user
from tests.support.documents import pdf
from tests.support.window import Key, dialog, on_qt_loop, until, window_on


@pytest.fixture
def opened(monkeypatch):
    """What was handed to the system."""
    urls = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: urls.append(url) or True)
    return urls


@on_qt_loop
async def test_a_web_link_opens_and_any_other_asks_first(qtbot, server, folder, opened):
    async with window_on(folder) as window:
        window.pane.transcript.link.emit(server.url)
        await until(lambda: opened == [QUrl(server.url)])
        for link in (folder.as_uri(), "some-app:start"):
            window.pane.transcript.link.emit(link)
            question = await dialog(window, "Open this?")
            QTest.keyClick(question.focusWidget(), Key.Key_Return)
            assert not question.isVisible()
        window.pane.transcript.link.emit(server.url)
        await until(lambda: len(opened) > 1)
        assert opened == [QUrl(server.url)] * 2


@pytest.mark.parametrize(("name", "mode"), [("a.desktop", 0o644), ("a.txt", 0o755)])
@on_qt_loop
async def test_a_file_that_could_run_opens_only_when_asked(
    qtbot, server, folder, opened, name, mode
):
    (folder / name).touch(mode)
    (folder / "picture.png").symlink_to(name)
    async with window_on(folder) as window:
        window.pane.transcript.action.emit("media", "", str(folder / "picture.png"))
        question = await dialog(window, "Open this?")
        assert not opened
        await user.click(question, "Open")
        await until(lambda: opened == [QUrl.fromLocalFile(folder / name)])


@on_qt_loop
async def test_a_citation_opens_its_file_at_the_line(qtbot, server, folder):
    lines = (f"😀 This is line {number}\r\n" for number in range(1, 9001))
    (folder / "long.txt").write_bytes("".join(lines).encode())
    async with window_on(folder) as window:
        await window.session.chat.remember(str(folder / "long.txt"))
        window.pane.transcript.link.emit("memory:long.txt#line=7000")
        page = (await dialog(window, "long.txt")).page
        assert page.textCursor().block().text() == "😀 This is line 7000"
        assert page.viewport().rect().contains(page.cursorRect())

        window.pane.transcript.link.emit("memory:other.txt")
        assert (
            "other.txt, which is not among"
            in (await until(lambda: window.pane.notices.sentences))[0]
        )


@on_qt_loop
async def test_a_citation_opens_a_pdf_at_its_page(qtbot, server, folder):
    pdf(folder / "book.pdf", [f"Leaf {number}, not [page 30]" for number in range(1, 61)])
    async with window_on(folder) as window:
        await window.session.chat.remember(str(folder / "book.pdf"))
        window.pane.transcript.link.emit("memory:book.pdf#page=30")
        viewer = await dialog(window, "book.pdf")
        await until(lambda: 30 in viewer.pages.images)
        assert (viewer.pages.page, viewer.pages.count) == (30, 60)
        await user.click(viewer, "Show the text")
        page = (await until(lambda: window.findChild(TextViewer))).page
        assert page.textCursor().block().next().text().startswith("Leaf 30,")
        assert page.viewport().rect().contains(page.cursorRect())
