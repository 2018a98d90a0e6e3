"""`desktop-agent read` beside a bare script, both as whole processes, with nothing cached.

Run with `python -m tests.benchmarks.read [FORMAT...]`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import docx
import pptx
import xlsxwriter
import xlwt

from tests.support import documents
from tests.support.documents import prose

RUNS = 3
BARE = {
    "txt": "print(open(f).read())",
    "pdf": "import pypdfium2\nfor p in pypdfium2.PdfDocument(f):"
    " print(p.get_textpage().get_text_range())",
    "docx": "import docx\nfor p in docx.Document(f).paragraphs: print(p.text)",
    "pptx": "import pptx\nfor s in pptx.Presentation(f).slides: print([x.text for x in s.shapes])",
    "xlsx": "import openpyxl\nfor r in openpyxl.load_workbook(f, True).active.values: print(r)",
    "xls": "import xlrd\nfor r in xlrd.open_workbook(f)[0]: print([c.value for c in r])",
    "ods": "import zipfile, lxml.etree as e\nfor r in e.parse(zipfile.ZipFile(f)"
    ".open('content.xml')).iter('{*}table-row'): print(*r.itertext())",
    "html": "import lxml.html\nprint(lxml.html.parse(f).getroot().text_content())",
    "eml": "import email, email.policy as p\n"
    "print(email.message_from_file(open(f), policy=p.default).get_content())",
}


def write(path, pages):
    """A page is 40 lines of text, or 40 rows of five cells."""
    texts = [prose(n) for n in range(pages)]
    lines = "\n".join(texts).split("\n")
    rows = [[line[:30], n, n / 8, line[-9:], n % 7] for n, line in enumerate(lines)]
    match path.suffix:
        case ".txt" | ".eml":
            path.write_text("Subject: Report\n\n" + "\n".join(lines))
        case ".html":
            path.write_text("".join(f"<p>{line}</p>" for line in lines))
        case ".pdf":
            documents.pdf(path, texts)
        case ".docx":
            document = docx.Document()
            last = document.add_paragraph()
            for line in lines:
                last.insert_paragraph_before(line)
            document.save(path)
        case ".pptx":
            deck = pptx.Presentation()
            for text in texts:
                deck.slides.add_slide(deck.slide_layouts[1]).placeholders[1].text = text
            deck.save(path)
        case ".xlsx":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for n, cells in enumerate(rows):
                    sheet.write_row(n, 0, cells)
        case ".xls":
            sheet = (book := xlwt.Workbook()).add_sheet("Sheet")
            for n, cells in enumerate(rows):
                for column, value in enumerate(cells):
                    sheet.write(n, column, value)
            book.save(path)
        case ".ods":
            table = "".join(documents.ods_row(*map(documents.ods_cell, cells)) for cells in rows)
            documents.ods_package(path, f'<t:table t:name="Sheet">{table}</t:table>')


def timed(*arguments):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"DESKTOP_AGENT_HOME": home}
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL, check=True
        )
        return time.perf_counter() - start


def main(scratch):
    print("| Format | 1 page | Bare | Ratio | 500 pages | Bare | Ratio |\n|---|" + "--:|" * 6)
    for kind in sys.argv[1:] or BARE:
        figures = []
        for pages in (1, 500):
            write(path := scratch / f"{pages}.{kind}", pages)
            commands = (
                ("-m", "desktop_agent", "read", path),
                ("-c", f"f = {str(path)!r}\n{BARE[kind]}"),
            )
            runs = [[timed(*command) for command in commands] for _ in range(RUNS)]
            ours, bare = map(min, zip(*runs, strict=True))
            figures.append(f"{ours:.2f} s | {bare:.2f} s | {ours / bare:.1f}x")
        print(f"| {kind} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
