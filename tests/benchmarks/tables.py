"""A sheet of 200,000 rows: until it is searchable and until a query answers, beside bare calamine.

Run with `python -m tests.benchmarks.tables`.
"""

import asyncio
import random
import tempfile
import time
from pathlib import Path

import psutil
import xlsxwriter
from python_calamine import CalamineWorkbook

from desktop_agent.memory.library import Library

ROWS = 200_000
SQL = "SELECT Region, sum(Amount) FROM data GROUP BY 1"


def write(path):
    dice = random.Random(1)
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.set_column("B:B", None, book.add_format({"num_format": "yyyy-mm-dd"}))
        sheet.write_row(0, 0, ["Id", "Date", "Region", "Product", "Units", "Amount"])
        for n in range(1, ROWS + 1):
            region, amount = dice.choice(["North", "South"]), dice.randrange(900_000) / 100
            sheet.write_row(n, 0, [n, 45_000 + n % 700, region, f"Item {n % 5000}", n % 17, amount])


def clocks():
    children = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return time.perf_counter(), time.process_time() + children


async def main(scratch):
    write(path := scratch / "large.xlsx")
    library = Library(scratch / "cache")
    works = {
        "Bare calamine": lambda: asyncio.to_thread(
            lambda: (
                CalamineWorkbook.from_path(path)
                .get_sheet_by_index(0, load_merged_cells=False)
                .to_python()
            )
        ),
        "Searchable": lambda: library.load_file(str(path), path.stat(), None),
        "First query": lambda: library.query(path, SQL),
        "Next query": lambda: library.query(path, SQL),
    }
    print("| Work | Time | CPU time |\n|---|--:|--:|")
    for name, work in works.items():
        before = clocks()
        await work()
        seconds = (f"{end - start:.2f} s" for start, end in zip(before, clocks(), strict=True))
        print(f"| {name} | {' | '.join(seconds)} |", flush=True)
    await library.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder).resolve()))
