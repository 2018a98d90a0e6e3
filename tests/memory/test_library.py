import asyncio
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.memory.index import FILE_NAME
from desktop_agent.memory.library import Library
from tests.support import documents
from tests.support.chat import cli


@pytest.fixture
def readings(library):
    """The names of the recordings that the library had read."""
    names = []

    async def transcribe(path, report):
        names.append(path.name)
        return path.read_text()

    library.register_reader([".wav"], transcribe)
    return names


async def test_an_unchanged_file_is_parsed_once_across_restarts(library, folder, home):
    path = str(documents.pdf(folder / "a.pdf", ["One", "Two"]))
    first, second = [], []
    document = await library.read(path, first.append)
    restarted = Library(home / "cache")
    assert await restarted.read(path, second.append) == document
    await restarted.close()
    assert (first[0].text, second) == ("Page 1 of 2", [])
    assert document.tokens > 0


async def test_what_the_read_command_parsed_is_not_parsed_again(library, folder):
    path = documents.pdf(folder / "a.pdf", ["One", "Two"])
    printed, steps = (await asyncio.to_thread(cli, "read", path)).stdout, []
    assert (await library.read(path, steps.append)).text == printed
    assert "[page 2]\nTwo" in printed and not steps
    assert (await asyncio.to_thread(cli, "read", path)).stdout == printed


async def test_an_edit_is_seen_though_size_and_date_are_put_back(library, folder, readings):
    path = documents.tree(folder, {"a.wav": "old"}) / "a.wav"
    before = path.stat()
    assert [(await library.read(str(path))).text for _ in range(2)] == ["old", "old"]
    path.write_text("new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await library.read(str(path))).text == "new"
    assert readings == ["a.wav", "a.wav"]


async def test_a_damaged_cache_is_rebuilt(library, memory, folder, home):
    path = documents.tree(folder, {"a.txt": documents.prose(1, 200) + "\nA zebra."}) / "a.txt"
    await memory.add(str(path))
    (home / "cache" / FILE_NAME).write_bytes(b"rubbish" * 1000)
    assert "A zebra." in await memory.search("zebra", 500)
    (home / "cache" / FILE_NAME).write_bytes(b"rubbish" * 1000)
    assert (await library.read(str(path))).text.endswith("A zebra.")


async def test_the_cache_drops_what_has_gone_unused_for_longest(library, folder, home, readings):
    documents.tree(folder, {"a.wav": "a " * 400, "b.wav": "b " * 400})
    for name in ("a.wav", "b.wav"):
        await library.read(str(folder / name))
    with closing(sqlite3.connect(home / "cache" / FILE_NAME)) as db, db:
        db.execute("UPDATE documents SET used = 0")
    await library.read(str(folder / "b.wav"))
    Library(home / "cache", capacity=100).index.prune()
    for name in ("a.wav", "b.wav"):
        await library.read(str(folder / name))
    assert readings == ["a.wav", "b.wav", "a.wav"]


async def test_two_apps_share_a_cache(library, folder, home):
    text = documents.prose(1, 20_000)
    path = str(documents.tree(folder, {"a.txt": text}) / "a.txt")
    other = Library(home / "cache")
    both = await asyncio.gather(library.read(path), other.read(path))
    await other.close()
    assert [document.text == text for document in both] == [True, True]


async def test_a_small_file_does_not_wait_for_a_big_one(library, folder):
    started = asyncio.Event()
    path = documents.pdf(folder / "a.pdf", [documents.prose(1)] * 10_000)
    big = asyncio.create_task(library.read(str(path), lambda _: started.set()))
    await started.wait()
    small = await library.read(str(documents.tree(folder, {"a.txt": "hello"}) / "a.txt"))
    assert (small.text, big.cancel()) == ("hello", True)
    await asyncio.wait([big])


@pytest.mark.skipif(os.name == "nt", reason="needs pipes, devices and links")
async def test_what_is_no_document_is_refused_with_the_cause(library, folder):
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to("loop")
    (folder / "a.png").touch()
    (folder / "a.bin").write_bytes(bytes(range(256)) * 8)
    with (folder / "a.log").open("wb") as stream:
        stream.truncate(10**9)
    causes = {"pipe": "a pipe", "/dev/zero": "a device", "loop": "circle", "a.png": "picture"}
    causes |= {"a.bin": "binary", "a.log": "limit is 50 MB", "absent": "not exist", "": "folder"}
    for name, cause in causes.items():
        with pytest.raises(Problem, match=cause):
            await library.read(str(folder / name))


async def test_pages_and_documents_by_address(library, folder):
    article = "".join(f"<p>{documents.prose(n, 4)}</p>" for n in range(5))
    page = f"""<html><title>Tides</title><body><nav><a href=/>Menu entry</a></nav>
        <article><p>La marée monte à midi.</p>{article}</article><footer>Cookies</footer>"""
    report = documents.pdf(folder / "a.pdf", ["Hello"]).read_bytes()
    pages = {
        "/tides": (200, {"Content-Type": "text/html; charset=iso-8859-1"}, page.encode("cp1252")),
        "/get": (200, {"Content-Type": "application/octet-stream"}, report),
    }
    with documents.site(pages) as (address, _):
        text = (await library.read(f"{address}/tides")).text
        assert "La marée monte à midi." in text
        assert "Menu entry" not in text and "Cookies" not in text
        assert (await library.read(f"{address}/get")).text == "[page 1]\nHello\n\n"
        with pytest.raises(Problem, match="private address"):
            await library.read(f"{address}/tides", asked=False)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the app's own child parses")
def test_the_read_command_outlives_a_parser_that_crashes(folder):
    path = documents.pdf(folder / "a.pdf", ["One"])
    crashing = (
        "import os, sys, pypdfium2; from desktop_agent.cli import main;"
        "pypdfium2.PdfDocument = lambda *_, **__: os.kill(os.getpid(), 9); sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", crashing, "read", path], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "a.pdf cannot be read: its reader crashed or hung.\n"
