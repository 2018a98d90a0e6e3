import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.memory import folder_search
from desktop_agent.memory.folder_search import Query
from desktop_agent.memory.folders import list_folder
from tests.support.documents import tree


def search_folder(root, pattern, **more):
    return folder_search.search_folder(root, Query(pattern, **more), lambda *_: "")


def test_ignore_rules_nest_and_reach_down_from_the_repository(folder):
    files = {".git/HEAD": "", ".gitignore": "*.log\n!\nbuild/\n", "src/.gitignore": "!keep.log\n/x"}
    names = ["a.log", "keep.log", "x", "deep/x", "build/out", "node_modules/m.js"]
    tree(folder, files | {f"src/{name}": "" for name in names})
    assert list_folder(folder / "src").split() == [".gitignore", "deep/", "deep/x", "keep.log"]
    assert list_folder(folder / "src/build") == "out"


def test_a_changed_ignore_file_takes_effect(folder):
    assert "a.txt" in list_folder(tree(folder, {".gitignore": "b.txt", "a.txt": ""}))
    assert "a.txt" not in list_folder(tree(folder, {".gitignore": "a.txt"}))


def test_secrets_links_and_the_apps_home_are_left_out(folder, monkeypatch):
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(folder / "app"))
    tree(folder, dict.fromkeys([".env", ".ssh/id", "app/settings", "a.txt", "../out/b"], "word"))
    (folder / "link").symlink_to("../out")
    (folder / "file").symlink_to("../out/b")
    assert list_folder(folder) == "a.txt"
    assert search_folder(folder, "word") == "a.txt:1: word"
    with pytest.raises(Problem, match="secrets or the app's own"):
        list_folder(folder / "app")


def test_a_long_listing_says_what_it_leaves_out(folder):
    tree(folder, {"top": ""} | {f"data/{n}": "" for n in range(9)})
    assert list_folder(folder, 3) == "data/\ndata/0\ntop\n(8 more not listed: 8 in data/)"


def test_search_gives_lines_and_says_what_it_skipped(folder):
    tree(folder, {"a.py": "one\r\nTwo two\r\n\r\ntwo(", "b.py": "x" * 9000 + "two"})
    (folder / "c.pages").write_text("two")
    first, second, long, skipped = search_folder(folder, "tw+o").split("\n")
    assert (first, second, len(long) < 400) == ("a.py:2: Two two", "a.py:4: two(", True)
    assert "not searched, such as c.pages" in skipped
    assert search_folder(folder / "a.py", r"two\(") == "a.py:4: two("
    assert search_folder(folder / "a.py", "ONE") == "(no matches)"
    assert "there are more" in search_folder(folder, "two", limit=1)


def test_a_bad_or_endless_pattern_is_told(folder, monkeypatch):
    monkeypatch.setattr(folder_search, "SEARCH_SECONDS", 0.2)
    tree(folder, {"a": "a" * 5000 + "!"})
    assert "before the end" in search_folder(folder, "(a|aa)+$")
    with pytest.raises(Problem, match="not a valid regular expression"):
        search_folder(folder, "(")
