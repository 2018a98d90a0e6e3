"""CPU time of the document tools, and what a one-cell edit leaves of real workbooks.

Run with `python -m tests.benchmarks.making [FOLDER_OF_WORKBOOKS]`.
"""

import asyncio
import io
import sys
import time
from collections import Counter
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making import maker_child
from desktop_agent.documents.making.libraries import DOCUMENTS, TYPESETTING
from desktop_agent.documents.making.specs import PageSetup, Source, WordEdit

FOLDERS = [str(asyncio.run(each.provide())) for each in (DOCUMENTS, TYPESETTING)]
A4 = PageSetup(8.268, 11.693)


def make(function, *args):
    return maker_child.run(f"desktop_agent.documents.making.{function}", args, FOLDERS).files[0]


def timed(title, function, *args):
    began = time.process_time()
    data = make(function, *args)
    print(f"{time.process_time() - began:6.2f} s  {title}")
    return Source("made", data)


def workbook(rows):
    import xlsxwriter

    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row in range(rows):
            sheet.write_row(row, 0, [f"Item {row}", row, 2, 3, f"=SUM(B{row + 1}:D{row + 1})"])
    return Source("a.xlsx", data.getvalue())


def one_cell(folder):
    import openpyxl

    from tests.support.making import changed_parts

    outcomes = Counter()
    for path in sorted(folder.glob("*.xls[xm]")):
        source = Source(path.name, path.read_bytes())
        sheet = openpyxl.load_workbook(path).worksheets[0].title
        try:
            edited = make("workbook:set_cells", source, sheet, "C5", [[4242]], {})
            outcomes[", ".join(sorted(changed_parts(source.data, edited)))] += 1
        except Problem as problem:
            outcomes[str(problem)] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count:6}  {outcome}")


def main():
    for function in ("word:make", "pdf:make"):  # so that imports are not counted
        make(function, "Hello", {}, A4)
    make("workbook_lines:add_rows", workbook(2), "", [[1]], 0, True)
    for rows in (200, 20_000):
        source = workbook(rows)
        timed(f"a cell among {rows:,} rows", "workbook:set_cells", source, "", "B2", [[5]], {})
        timed(f"a row among {rows:,}", "workbook_lines:add_rows", source, "", [["a", 1]], 5, True)
    for count in (30, 3000):
        text = "\n\n".join(f"Clause {n}: the Supplier delivers in 30 days." for n in range(count))
        timed(f"a PDF of {count:,} paragraphs", "pdf:make", text, {}, A4)
        source = timed(f"a Word file of {count:,}", "word:make", text, {}, A4)
        edit = WordEdit("Clause 20: the Supplier", "Clause 20: the Buyer")
        timed(f"a tracked change among {count:,}", "word_edits:edit", source, [edit], True)
    for folder in sys.argv[1:]:
        one_cell(Path(folder))


if __name__ == "__main__":
    main()
