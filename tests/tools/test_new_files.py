"""The weak model's tools that add files, and their Undo."""

import io
import tarfile
import zipfile

import pytest

from tests.support.chat import YES, using


def tree(folder):
    return {
        p.relative_to(folder).as_posix(): p.is_file() and p.read_bytes() for p in folder.rglob("*")
    }


async def do(person, server, name, /, **arguments):
    server.script(using(name, **arguments), "Done.")
    await person.say("Go", YES)
    return person.results[-1]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.tar.xz"])
async def test_what_is_packed_comes_out_the_same_and_is_undone(person, server, folder, name):
    (folder / "Été/empty").mkdir(parents=True)
    (folder / "Été/plage 1.jpg").write_bytes(b"\xff" * 999)
    await do(person, server, "pack_files", path="Été", to=name)
    before = tree(folder)
    await do(person, server, "unpack_archive", path=name)
    assert tree(folder / "a/Été") == tree(folder / "Été")
    await person.say("/undo")
    assert tree(folder) == before


async def test_an_archive_replaces_no_other(person, server, folder):
    (folder / "a.zip").write_text("mine")
    (folder / "b.pdf").touch()
    await do(person, server, "pack_files", which={"folder": ".", "files": "*.pdf"}, to="a.zip")
    assert (folder / "a.zip").read_text() == "mine"
    with zipfile.ZipFile(folder / "a (2).zip") as archive:
        assert archive.namelist() == ["b.pdf"]


async def test_a_name_that_leads_out_is_refused_and_a_link_left_out(person, server, folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("../out.txt", "x")
    assert "not safe" in (await do(person, server, "unpack_archive", path="a.zip")).text
    with tarfile.open(folder / "b.tar", "w") as tar:
        link = tarfile.TarInfo("b/link")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        tar.addfile(link)
        tar.addfile(tarfile.TarInfo("b/link/in.txt"), io.BytesIO())
    assert "1 link" in (await do(person, server, "unpack_archive", path="b.tar")).text
    assert set(tree(folder)) == {"a.zip", "b.tar", "b", "b/link", "b/link/in.txt"}


async def test_a_damaged_archive_is_named(person, server, folder):
    (folder / "a.zip").write_text("no archive")
    assert "a.zip is damaged" in (await do(person, server, "unpack_archive", path="a.zip")).text


async def test_folders_are_made_and_texts_joined(person, server, folder):
    await do(person, server, "make_folders", paths=["a/b", "a/c"])
    (folder / "1.txt").write_text("one")
    (folder / "2.txt").write_text("two\n")
    await do(person, server, "join_files", paths=["1.txt", "2.txt"], to="a/b/all.txt")
    assert tree(folder / "a") == {"b": False, "c": False, "b/all.txt": b"one\ntwo\n"}
    result = await do(person, server, "join_files", paths=["1.txt"], to="2.txt")
    assert "exists already" in result.text
