"""Documents in the window: their approval, their cards, and the viewer."""

import docx
import pytest
import xlsxwriter
from PIL import Image
from PySide6.QtCore import QPoint, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QDrag
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from desktop_agent.core.messages import Message
from desktop_agent.core.undo import Origin, RequestCard, Step
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.system.platform import host
from desktop_agent.ui import file_manager
from tests.support import window as user
from tests.support.desktop import service
from tests.support.making import budget
from tests.support.server import Reply, call
from tests.support.window import Key, dialog, on_qt_loop, until, window_on

REPLY = Message("assistant", "Here it is.")


def made(folder, *names, state="done"):
    step = Step("a", Origin("chat", "r", "Make", "make", (str(folder),)), 0, state, len(names))
    changes = tuple(Change("created", name) for name in names)
    return RequestCard("r", "Make", (step,), changes, len(names), after=REPLY.id)


@on_qt_loop
async def test_an_edited_workbook_is_compared_before_and_after_and_opens(
    qtbot, server, folder, monkeypatch
):
    (folder / "budget.xlsx").write_bytes(budget())
    edit = call("set_cells", path="budget.xlsx", sheet="Budget", at="D2", rows=[[500]])
    server.script(Reply(calls=[edit]), "Done.")
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not opened.append(url))
    monkeypatch.setattr(type(host), "is_freedesktop", False)
    monkeypatch.setattr(type(host), "reveal_command", lambda *_: [])
    opened = []
    async with window_on(folder) as window:
        user.say(window, "Go")
        approval = await until(lambda: window.pane._dialog, 80)
        told = await until(approval.plan.preview.document.accessibleDescription, 60)
        assert "Budget D4 · Total, Total · recalculated: 260.00 → 550.00" in told
        assert "budget.xlsx loses 1 formula (D2)." in [a.text for a in approval._outcome.alerts]
        approval.accept()
        await user.shows(window, "260.00 → 550.00")
        await user.click(window, "Open budget.xlsx in its app")
        await user.click(window, "Show budget.xlsx in its folder")
        await until(lambda: len(opened) == 2)
        assert opened == [QUrl.fromLocalFile(p) for p in (folder / "budget.xlsx", folder)]

        window.pane.transcript.link.emit("budget.xlsx#sheet=Budget&cell=D4")
        sheets = (await dialog(window, "budget.xlsx")).sheets
        await until(lambda: sheets.content.text() == "=SUM(D2:D3)" and sheets.charts.images)
        assert sheets.table.currentIndex().data() == "550.00"
        await user.click(window, "Undo")
        await until(lambda: sheets.table.currentIndex().data() == "260.00")


@on_qt_loop
async def test_the_viewer_opens_at_the_cited_place_or_says_why_not(qtbot, server, folder):
    document = docx.Document()
    for number in range(120):
        document.add_heading(f"Clause {number}", 1)
        document.add_paragraph("Either side may cancel.")
    document.save(folder / "deal.docx")
    with xlsxwriter.Workbook(folder / "long.xlsx") as book:
        book.add_worksheet("First")
        book.add_worksheet("R&D costs").write_column("B1", [f"item {n}" for n in range(1, 901)])
    (folder / "broken.docx").write_bytes(b"PK\3\4 and no more")
    async with window_on(folder) as window:
        follow = window.pane.transcript.link.emit
        lines = (await window.session.app.read_document(str(folder / "deal.docx"))).text.split("\n")
        last = max(n for n, line in enumerate(lines, 1) if "cancel" in line)
        follow(f"memory:deal.docx#line={last}")
        viewer = await dialog(window, "deal.docx")
        found = await until(lambda: viewer.pages.found, 60)
        assert found.page == viewer.pages.count > 3 and found.boxes
        viewer.search.setText("clause 1")
        QTest.keyClick(viewer.search, Key.Key_Return)
        await until(lambda: viewer.pages.page == 1 and 1 in viewer.pages.images)
        viewer.reject()

        follow("memory:long.xlsx#sheet=R%26D%20costs&cell=B700:B701")
        viewer = await dialog(window, "long.xlsx")
        await until(lambda: viewer.sheets.content.text() == "item 700")
        await viewer.sheets._copy()
        assert QApplication.clipboard().text() == "item 700\nitem 701"
        QApplication.clipboard().clear()
        viewer.search.setText("ITEM 25")
        QTest.keyClick(viewer.search, Key.Key_Return)
        await until(lambda: viewer.sheets.place == ("R&D costs", "B25"))

        follow("broken.docx")
        note = (await dialog(window, "broken.docx")).note.text
        assert (await until(note.text)).startswith("broken.docx is damaged")


@on_qt_loop
async def test_the_file_manager_is_asked_to_select_the_file(qtbot, session_bus, tmp_path):
    assert not await file_manager.reveal(path := tmp_path / "a b.pdf")
    async with service("org.freedesktop.FileManager1", ShowItems=()) as manager:
        assert await file_manager.reveal(path)
    assert manager.called("ShowItems") == [([path.as_uri()], "")]


def test_a_made_file_is_dragged_out_as_a_copy_until_it_is_undone(reader, tmp_path, monkeypatch):
    dragged = []
    monkeypatch.setattr(QDrag, "exec", lambda d, how: dragged.append((d.mimeData().urls(), how)))
    reader.open(REPLY, requests=[made(tmp_path, "a b.pdf", "main.py")])
    assert "a b.pdf" in reader.text and "Open main.py in its app" not in reader.buttons
    handle = reader.buttons["Look at a b.pdf, or drag it out"]
    QTest.mousePress(handle, Qt.MouseButton.LeftButton, pos=QPoint(5, 5))
    QTest.mouseMove(handle, QPoint(60, 40))
    QTest.mouseRelease(handle, Qt.MouseButton.LeftButton, pos=QPoint(60, 40))
    assert dragged == [([QUrl.fromLocalFile(tmp_path / "a b.pdf")], Qt.DropAction.CopyAction)]
    assert not reader.actions
    reader.open(REPLY, requests=[made(tmp_path, "a b.pdf", state="undone")])
    assert "Open a b.pdf in its app" not in reader.buttons


def test_each_of_many_made_files_unfolds_to_its_card(reader, tmp_path):
    reader.open(REPLY, requests=[made(tmp_path, *(f"{n}.pdf" for n in range(6)))])
    assert "Open 3.pdf in its app" not in reader.buttons
    reader.click("Show changes to 3.pdf")
    assert "Open 3.pdf in its app" in reader.buttons


@pytest.mark.parametrize(
    ("address", "drawn"),
    [("a%20b.png", True), ("sandbox:a%20b.png", True), ("../a%20b.png", False), ("no.png", False)],
)
def test_a_reply_shows_pictures_of_the_workspace_only(reader, tmp_path, address, drawn):
    (work := tmp_path / "shown").mkdir()
    for place in (work, tmp_path):
        Image.new("RGB", (200, 100), "red").save(place / "a b.png")
    reader.view.column.workspace = Workspace((work,))
    reader.open(Message("assistant", f"Sales: ![Chart]({address})"))
    assert ("Open a b.png" in reader.buttons) == drawn == ("Image: Chart" not in reader.text)
