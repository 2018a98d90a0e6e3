"""How long documents take to compare and to open in the viewer, and the window's longest pause.

Run with `python -m tests.benchmarks.showing`. Each time includes the start of its worker.
"""

import asyncio
import os
import tempfile
import time
from pathlib import Path

import docx
import pptx
import psutil
import xlsxwriter
from PySide6.QtWidgets import QApplication

from desktop_agent.app import document_wording
from desktop_agent.core.documents import Versions
from desktop_agent.core.workspace import Change
from desktop_agent.documents.compare import Comparer
from desktop_agent.memory.files import Location
from desktop_agent.ui import garbage
from desktop_agent.ui.event_loop import EventLoop
from desktop_agent.ui.viewer.dialog import Viewer
from desktop_agent.ui.widgets import theme
from tests.support.documents import pdf
from tests.support.window import until, window_on

CLAUSE = "Goods are delivered to the address on the order, at the risk of the seller. " * 3


def word(path, size, edited):
    document = docx.Document()
    for n in range(size):
        document.add_paragraph(
            f"Clause {n}, within {45 if edited and n == 9 else 30} days. {CLAUSE}"
        )
    document.save(path)


def workbook(path, size, edited):
    """The edit inserts a row near the top, so that the markup of nearly every row differs."""
    rows = [[f"Item {n % 997}", n, n * 1.5, n % 7, n * 3] for n in range(size)]
    rows[9:9] = [["New", 1, 2, 3, 4]] * edited
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Data")
        for y, row in enumerate(rows):
            sheet.write_row(y, 0, row)


def slides(path, size, edited):
    deck = pptx.Presentation()
    for n in range(size):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = f"Part {n}{' again' * (edited and n == 9)}"
        slide.placeholders[1].text = CLAUSE
    deck.save(path)


def book(path, size, edited):
    pdf(path, [f"Leaf {n}{' again' * (edited and n == 9)}" for n in range(size)])


CASES = (
    ("a.docx", word, "paragraphs", (50, 5000), "text=Clause+{}"),
    ("a.xlsx", workbook, "rows", (50, 200_000), "cell=B{}"),
    ("a.pptx", slides, "slides", (10, 200), "page={}"),
    ("a.pdf", book, "pages", (10, 1000), "page={}"),
)


async def timed(work):
    """Seconds in all, of the workers' CPU, and the most CPU that the UI thread spent at a time."""
    task, began, longest = asyncio.ensure_future(work), time.monotonic(), 0
    before = workers_cpu()
    while not task.done():
        mark = time.thread_time()
        await asyncio.sleep(0.005)
        longest = max(longest, time.thread_time() - mark)
    took, used = time.monotonic() - began, workers_cpu() - before
    return f"{took:5.1f} s ({used:4.1f} s of CPU, pause {1000 * longest:3.0f} ms)", task.result()


def workers_cpu():
    own = psutil.Process()
    return sum(own.cpu_times()[2:4]) + sum(sum(p.cpu_times()[:2]) for p in own.children())


async def viewed(window, location):
    viewer = Viewer(window.session, window, location)
    viewer.show()
    pages = viewer.pages
    await until(
        lambda: viewer.sheets.content.text() or (pages.found and pages.found.page in pages.images),
        300,
    )
    return viewer


async def main(folder):
    async with window_on(folder, "") as window:
        for name, make, noun, sizes, place in CASES:
            for size in sizes:
                path, sides, comparer = folder / name, [], Comparer()
                for edited in (False, True):
                    await asyncio.to_thread(make, path, size, edited)
                    sides.append(path.read_bytes())
                change = Change("modified", name, versions=Versions(*sides))
                comparing, (change,) = await timed(comparer.compared([change]))
                await comparer.close()
                location = Location.at(str(path), place.format(size - 1))
                viewing, viewer = await timed(viewed(window, location))
                await window.session.app.pages.let_go()
                viewer.reject()
                said = document_wording.headline(change) or document_wording.note(change)
                print(
                    f"{size:7,} {noun:10} compare {comparing}  view {viewing}  {said}", flush=True
                )


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    qt = QApplication()
    theme.apply(qt, "light")
    with tempfile.TemporaryDirectory() as scratch, garbage.collect_on_ui_thread():
        os.environ["DESKTOP_AGENT_HOME"] = os.path.join(scratch, "home")
        (work := Path(scratch, "work")).mkdir()
        with asyncio.Runner(loop_factory=lambda: EventLoop(qt)) as runner:
            runner.run(main(work))
