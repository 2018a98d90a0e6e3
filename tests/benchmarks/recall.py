"""How often search finds the answering passage among 3,000 documents: by words, meaning and both.

Run with `python -m tests.benchmarks.recall [FOLDER]`. A folder keeps the index for the next run.
The questions and their labels in recall.toml are a model's. The other documents are 1,000 office
notes from templates, many with the questions' words, and docstrings of Python's own library.
"""

import ast
import asyncio
import random
import statistics
import sys
import sysconfig
import tempfile
import time
import tomllib
from itertools import islice
from pathlib import Path

import psutil

from desktop_agent.memory.files import Memory
from desktop_agent.memory.library import Library
from desktop_agent.memory.prompt import MAX_PASSAGES_WITH_MEANING as MOST
from tests.support.meaning import MODELS

DOCUMENTS, NOTES = 3000, 1000
SET = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
TEMPLATES = [
    (
        "Invoice {n} for {k} {thing}, delivered to {place} in {month}. Total {sum}."
        " Please pay by transfer."
    ),
    "Your order {n} of {k} {thing} has left our depot, and should reach {place} within {d} days.",
    (
        "Minutes of the {team} meeting, {month} {d}. We reviewed the stock of {thing} in {place}."
        " {aside}"
    ),
    "Ticket {n}, raised by {team} in {place}: {k} {thing} arrived damaged. {aside}",
]
ASIDES = [
    *("The next meeting was cancelled.", "A replacement is on its way.", "The train was late."),
    *("The price list will be sent on Friday.", "The parking space is being repainted."),
    *("The coffee machine needs water.", "Guests should sign in.", "Nobody had questions."),
    *("A colleague will take over during the vacation.", "The budget was approved."),
    *("We can build the stand on site.", "The lost key was found.", "Papers are in the archive."),
]
CHOICES = {
    "thing": "chairs,monitors,cables,pallets,lamps,toner cartridges,helmets,shelves,labels",
    "place": "Lyon,Porto,Graz,Turku,Ghent,Brno,Cork,Malmö",
    "team": "sales,purchasing,design,support,finance,logistics",
    "month": "January,February,April,May,June,July,October,November",
}


def notes():
    dice = random.Random(1)
    for number in range(NOTES):
        fields = {name: dice.choice(options.split(",")) for name, options in CHOICES.items()}
        fields |= {
            "k": dice.randint(2, 90),
            "d": dice.randint(2, 28),
            "sum": dice.randint(40, 9000),
        }
        text = TEMPLATES[number % 4].format(n=70000 + number, aside=dice.choice(ASIDES), **fields)
        yield f"note-{number}.txt", text


def docstrings():
    library = Path(sysconfig.get_path("stdlib"))
    packages = ("asyncio", "concurrent", "email", "http", "logging", "unittest", "urllib", "xml")
    inner = (file for package in packages for file in sorted((library / package).rglob("*.py")))
    seen = set()
    for file in (*sorted(library.glob("*.py")), *inner):
        for node in ast.walk(ast.parse(file.read_bytes())):
            text = isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node)
            if text and 80 < len(text) < 900 and text not in seen:
                seen.add(text)
                yield f"{file.stem}-{len(seen)}.txt", text


def write_documents(folder):
    folder.mkdir()
    files = SET["documents"] | dict(notes())
    files |= dict(islice(docstrings(), DOCUMENTS - len(files)))
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")


def child_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


async def report(library, ids):
    index, seconds = library.index, []
    print(f"Answers that come first, within 3, within 8 and within {MOST}:\n")
    print("| Questions | Number | Words | Meaning | Both |\n|---|--:|--:|--:|--:|")
    for kind, questions in SET["questions"].items():
        ranks = {"words": [], "meaning": [], "both": []}
        for question, quote in questions.items():
            start = time.perf_counter()
            near = await library.meaning.nearest(ids, question)
            both = index.search(ids, question, MOST, near)
            seconds.append(time.perf_counter() - start)
            words = index.search(ids, question, MOST)
            meaning = index.search(ids, "", MOST, near)
            for found, passages in zip(ranks.values(), (words, meaning, both), strict=True):
                found.append(next((n for n, p in enumerate(passages, 1) if quote in p.text), 99))
            if ranks["both"][-1] > 3:
                print(question, [found[-1] for found in ranks.values()], file=sys.stderr)
        cells = (
            ", ".join(str(sum(rank <= top for rank in found)) for top in (1, 3, 8, MOST))
            for found in ranks.values()
        )
        print(f"| {kind} | {len(questions)} | {' | '.join(cells)} |")
    print(f"A search takes {1000 * statistics.median(seconds):.0f} ms.")


async def main(scratch):
    if not (folder := scratch / "documents").exists():
        write_documents(folder)
    library = Library(scratch / "cache", models=MODELS)
    memory = Memory(library, None, lambda: None, lambda: 50, lambda: False)
    try:
        await memory.add(folder)
        library.meaning.switch(True)
        await library.meaning.wait()
        assert not library.meaning.error, library.meaning.error
        ids = memory.searched_documents()
        size = f"{len(ids):,} documents of {memory.entries[0].tokens:,} tokens"
        print(f"{size}; the workers took {child_seconds():.0f} CPU seconds.")
        await report(library, ids)
    finally:
        await library.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else temporary).resolve()))
