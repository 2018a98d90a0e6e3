import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.workspace import edits
from desktop_agent.workspace.rewrite import LARGEST
from desktop_agent.workspace.unified_diff import unified

FRENCH = "Le café était très agréable, à côté de l’hôtel.\nprix = 12 €\nÇa coûte cher, déjà.\n"
JAPANESE = (
    "これは日本語の設定ファイルです。\nprix = 12\n変更しないでください。よろしくお願いします。\n"
)


@pytest.fixture
def file(tmp_path):
    def make(data):
        (path := tmp_path / "file.txt").write_bytes(data)
        return path

    return make


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "utf-8"),
        (FRENCH, "utf-8-sig"),
        (FRENCH, "utf-16"),
        ("\ufeff" + FRENCH, "utf-16-be"),
        (FRENCH, "utf-32"),
        (FRENCH, "cp1252"),
        (JAPANESE, "shift_jis"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_encoding_mark_and_line_endings_stay(file, text, encoding, ending):
    path = file(text.replace("\n", ending).encode(encoding))
    edits.replace(path, "\nprix = 12", "\nnew\nprix = 13").apply()
    wanted = text.replace("prix = 12", "new\nprix = 13")
    assert path.read_bytes() == wanted.replace("\n", ending).encode(encoding)


@given(st.text("a =#→£é─\n", min_size=1), st.text("aé→ж£", min_size=1))
def test_a_utf8_file_is_never_left_in_mixed_encodings(text, added):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "f")).write_bytes(text.encode())
        with suppress(Problem):
            edits.append(path, added).apply()
            assert added in path.read_bytes().decode()
        assert path.read_bytes().decode().startswith(text)


def test_a_character_with_two_spellings_keeps_its_own(file):
    path = file(data := JAPANESE.encode("cp932") + b"\x87\x90\n")
    edits.replace(path, "12", "13").apply()
    assert path.read_bytes() == data.replace(b"12", b"13")


@pytest.mark.parametrize(
    ("before", "function", "arguments", "after"),
    [
        (b"a\r\nb\nc\r\n", edits.replace, ("b\nc", "B\nc"), b"a\r\nB\nc\r\n"),
        (b"a\r\nb\nc\r\n", edits.write, ("a\nb\nx\nc",), b"a\r\nb\nx\r\nc\r\n"),
        (b"a\r\nb\r\n", edits.replace, ("a\r\nb", "c\nd"), b"c\r\nd\r\n"),
        (b"a\r\n", edits.append, ("b",), b"a\r\nb\r\n"),
        (b"a", edits.append, ("b",), b"a\nb"),
        (b"\xef\xbb\xbfa\r\n", edits.prepend, ("b",), b"\xef\xbb\xbfb\r\na\r\n"),
        (b"a\nb\nc", edits.replace_lines, (2, 3, "x\n"), b"a\nx"),
        (b"a\x0cb\nc\nd\n", edits.replace_lines, (2, 2, ""), b"a\x0cb\nd\n"),
        (b"plain\n", edits.replace, ("plain", "né 😀"), "né 😀\n".encode()),
        (b"", edits.write, ("a\r\n",), b"a\r\n"),
    ],
)
def test_each_kind_of_edit(file, before, function, arguments, after):
    edit = function(path := file(before), *arguments)
    assert path.read_bytes() == before
    edit.apply()
    assert path.read_bytes() == after


@pytest.mark.skipif(sys.platform != "linux", reason="extended attributes")
def test_mode_owner_attributes_and_links_stay(file, tmp_path):
    path = file(b"one\n")
    owner = 1234 if os.getuid() == 0 else os.getuid()
    os.chown(path, owner, -1)
    path.chmod(0o755)
    os.setxattr(path, "user.tag", b"red")
    (link := tmp_path / "link").symlink_to(path.name)
    (kept := tmp_path / "kept").hardlink_to(path)
    edits.replace(link.resolve(), "one", "two").apply()
    assert link.is_symlink() and path.read_text() == "two\n" and kept.samefile(path)
    assert (path.stat().st_mode & 0o7777, path.stat().st_uid) == (0o755, owner)
    assert os.getxattr(path, "user.tag") == b"red"
    assert len(os.listdir(tmp_path)) == 3


@pytest.mark.parametrize("text", ["", "a\n", "a much longer text\n"])
def test_every_hard_link_gets_the_edit(tmp_path, text):
    (path := tmp_path / "a").write_text("some text\n")
    (other := tmp_path / "b").hardlink_to(path)
    edits.write(path, text).apply()
    assert other.samefile(path) and other.read_text() == text


def test_a_new_file_gets_its_folders_only_when_applied(tmp_path):
    edit = edits.write(tmp_path / "a/b/c.txt", "hi\n", name="a/b/c.txt")
    assert edit.diff == "--- /dev/null\n+++ b/a/b/c.txt\n@@ -0,0 +1,1 @@\n+hi\n"
    assert not os.listdir(tmp_path)
    edit.apply()
    assert (tmp_path / "a/b/c.txt").read_text() == "hi\n"


def test_a_file_that_changed_or_appeared_since_the_diff_is_left_alone(file, tmp_path):
    creation = edits.write(tmp_path / "file.txt", "mine")
    change = edits.replace(file(b"one\n"), "one", "two")
    path = file(b"One\n")
    for edit in (creation, change):
        with pytest.raises(Problem, match="changed since"):
            edit.apply()
    assert path.read_bytes() == b"One\n"


def test_a_folder_swapped_for_a_link_since_the_diff_is_not_followed(tmp_path):
    edit = edits.write(tmp_path / "sub/new.txt", "x")
    (tmp_path / "other").mkdir()
    (tmp_path / "sub").symlink_to("other")
    with pytest.raises(Problem, match="changed since"):
        edit.apply()


@pytest.mark.parametrize(
    ("data", "old", "new", "sentence"),
    [
        (b"x\ndef f():\n\treturn 1\n", "def f():\n  return 1", "y", "line 2:\ndef f.*\n\treturn"),
        (b"total = price * 2\n", "total = prise * 2", "y", "line 1:\ntotal = price"),
        (b"a\n", "zebra", "y", "Read the file again"),
        (b"a\nb\na\n", "a", "c", r"lines 1, 3\)"),
        (b"aaa\n", "aa", "c", "more than once"),
        (b"a\n", "", "c", "is empty"),
        (FRENCH.encode("cp1252"), "12", "😀", "cannot hold '😀'"),
        (b"a\n", "a", "\ud800", "cannot hold"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "a", "b", "binary"),
    ],
)
def test_a_refusal_says_what_to_do(file, data, old, new, sentence):
    with pytest.raises(Problem, match=sentence):
        edits.replace(file(data), old, new)


@pytest.mark.skipif(sys.platform == "win32", reason="named pipes")
def test_what_is_not_an_editable_file_is_refused(file, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    file(b"a").chmod(0o444)
    with (tmp_path / "big").open("wb") as big:
        big.truncate(LARGEST + 1)
    refusals = {
        ".": "a folder",
        "pipe": "a pipe",
        "loop": "symbolic links",
        "file.txt": "read-only",
        "file.txt/x": "Not a directory",
        "big": "too big",
        "a\0": "no file name",
    }
    for name, sentence in refusals.items():
        with pytest.raises(Problem, match=sentence):
            edits.write(tmp_path / name, "x")
    with pytest.raises(Problem, match="does not exist"):
        edits.replace_lines(tmp_path / "missing", 1, 1, "x")


LINES = st.lists(st.integers(0, 400).map("{}\n".format) | st.just("\n"), max_size=8)


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 5), LINES), min_size=1), st.booleans()
)
def test_patch_turns_the_old_text_into_the_new_with_our_diff(changes, ended):
    lines = [f"{number}\n" for number in range(300)]
    before = "".join(lines)
    for at, length, new in changes:
        lines[at : at + length] = new
    after = "".join(lines) + ("" if ended else "end")
    with TemporaryDirectory() as folder:
        (path := Path(folder, "f")).write_text(before)
        diff = unified(before, after, "f").encode()
        subprocess.run(["patch", "-s", "-F0", path], input=diff, check=True)
        assert path.read_text() == after


def test_the_diff_of_a_big_file_holds_only_what_changed():
    before = "".join(f"line {number}\n\n" for number in range(50_000))
    diff = unified(before, before.replace("line 7\n", "").replace("line 49000\n", "x\n"), "f")
    changed = [line for line in diff.splitlines()[2:] if line[0] in "+-"]
    assert changed == ["-line 7", "-line 49000", "+x"]
