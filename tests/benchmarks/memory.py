"""Memory's speed beside its floors: `python -m tests.benchmarks.memory`."""

import asyncio
import tempfile
import time
from contextlib import closing
from itertools import takewhile
from operator import eq
from pathlib import Path

import pypdfium2

from desktop_agent.memory.files import Memory
from desktop_agent.memory.library import Library
from tests.support import documents

QUESTION = "What is the name of the lighthouse keeper's cat?"


def conversation(library):
    return Memory(library, None, lambda: None, lambda: 20, lambda: False)


async def timed(work):
    """The seconds that it took, and the longest that the event loop was held up meanwhile."""
    start, stall = time.perf_counter(), 0
    task = asyncio.ensure_future(work)
    while not task.done():
        before = time.perf_counter()
        await asyncio.wait([task], timeout=0.005)
        stall = max(stall, time.perf_counter() - before - 0.005)
    task.result()
    return time.perf_counter() - start, stall


def bare(path):
    start = time.perf_counter()
    with closing(pypdfium2.PdfDocument(path)) as document:
        for page in document:
            page.get_textpage().get_text_range()
    return time.perf_counter() - start


async def searchable(library, path):
    memory = conversation(library)
    await memory.add(str(path))
    assert "Marmalade" in await memory.search(QUESTION, 1000)


async def pdf(root):
    runs = []
    for run in range(3):
        library = Library(root / f"pdf-cache-{run}")
        first, second = (documents.long_pdf(root / f"{name}.pdf") for name in ("first", "second"))
        floor = bare(first)
        times = [(await timed(searchable(library, path)))[0] for path in (first, second, second)]
        runs.append([floor, *times])
        await library.close()
    floor, *ours = map(min, zip(*runs, strict=True))
    print(f"500-page PDF, bare pypdfium2: {floor:.2f} s")
    for label, seconds in zip(
        ("starting the reader", "reader running", "unchanged"), ours, strict=True
    ):
        print(f"  searchable, {label}: {seconds:.3f} s, {seconds / floor:.2f}x (goal 2x)")


async def folder(root):
    for files in (1_000, 10_000):
        texts = {f"{n // 50}/{n}.txt": documents.prose(n, 20) for n in range(files)}
        texts[".gitignore"] = "\n".join(f"*.ignored{n}" for n in range(100))
        path = documents.tree(root / f"folder-{files}", texts)
        library = Library(root / f"cache-{files}")
        await library.read(str(documents.pdf(root / "start.pdf", ["Starts the reader."])))
        memory = conversation(library)
        seconds, stall = await timed(memory.add(str(path)))
        question = "What is the insurance budget?"
        (request, pause), (step, _) = [
            await timed(memory.attachments(question, 8000)) for _ in "12"
        ]
        print(
            f"{files:,} files: indexed in {seconds:.2f} s, a question in {request * 1000:.0f} ms,"
            f" each further step in {step * 1000:.0f} ms,"
            f" longest stall {max(stall, pause) * 1000:.0f} ms (goal 50)"
        )
        await library.close()


async def small_files(root):
    library = Library(root / "small-cache")
    memory = conversation(library)
    path = documents.tree(root / "small", {f"{n}.txt": documents.prose(n) for n in range(11)})
    first, *rest = [(await timed(memory.add(str(file))))[0] for file in path.iterdir()]
    print(f"A small text file: {min(rest) * 1000:.1f} ms; starting the reader, {first:.2f} s")
    requests = [await memory.attachments(f"step {n}", 50_000) for n in range(2)]
    before, after = ("".join(a.text for a in request) for request in requests)
    share = len(list(takewhile(bool, map(eq, before, after)))) / len(after)
    seconds, _ = await timed(memory.attachments(QUESTION, 50_000))
    print(f"11 unchanged files: a request in {seconds * 1000:.1f} ms, {share:.0%} repeated")
    await library.close()


async def main():
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (pdf, folder, small_files):
            await benchmark(Path(scratch).resolve())


if __name__ == "__main__":
    asyncio.run(main())
