import os
import sys
import time

import pytest

from desktop_agent.schedules.book import Book
from desktop_agent.schedules.due import MOST_FILES, DueChecker
from tests.support.systems import needs_posix_files


class Watcher:
    """A reminder on PDFs. Its clock is ahead, so that every file has been quiet for long enough."""

    def __init__(self, home, folder):
        self.book, self.ahead = Book(home, lambda path: path), 100
        draft = self.book.draft_reminder(f"when a PDF lands in {folder}", "Look", folder)
        self.id = self.book.add(draft).id
        self.restart()

    def restart(self):
        self.checker = DueChecker(self.book.store, lambda: time.time() + self.ahead)

    def arrived(self):
        self.restart()  # since that clock makes it trust a stamp that is too new
        self.checker.check()
        return sorted(os.path.basename(path) for run in self.checker.begun for path in run.files)


@pytest.fixture
def watcher(home, folder):
    (folder / "old.pdf").write_text("old")
    return Watcher(home, folder)


@needs_posix_files
def test_only_new_matching_files_count_and_each_once(watcher, folder):
    assert watcher.arrived() == []
    (folder / "sub").mkdir()
    for name in ("A.PDF", "b\udcff\n.pdf", "c.txt", ".hidden.pdf", "sub/d.pdf"):
        (folder / name).write_text("new")
    (folder / "link.pdf").symlink_to(folder / "c.txt")
    os.mkfifo(folder / "pipe.pdf")
    assert watcher.arrived() == ["A.PDF", "b\udcff\n.pdf"]
    assert watcher.arrived() == []


def test_a_download_counts_once_it_is_whole(watcher, folder):
    (folder / "a.pdf").touch()
    (folder / "a.pdf.part").write_text("half")
    (folder / "b.pdf.crdownload").write_text("half")
    (folder / "c.pdf").write_text("half")
    (folder / "c.pdf.aria2").write_text("state")
    assert watcher.arrived() == []
    (folder / "a.pdf.part").replace(folder / "a.pdf")
    (folder / "b.pdf.crdownload").replace(folder / "b.pdf")
    (folder / "c.pdf.aria2").unlink()
    watcher.ahead = 0
    assert watcher.arrived() == []
    assert watcher.checker.settling
    watcher.ahead = 100
    assert watcher.arrived() == ["a.pdf", "b.pdf", "c.pdf"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of writers")
def test_a_stalled_download_is_waited_for(watcher, folder):
    with (folder / "slow.pdf").open("wb", buffering=0) as file:
        file.write(b"half")
        assert watcher.arrived() == []
    assert watcher.arrived() == ["slow.pdf"]


def test_editing_renaming_and_putting_back_are_no_arrivals(watcher, folder, tmp_path):
    (folder / "old.pdf").write_text("annotated")
    assert watcher.arrived() == []
    (folder / "old.pdf").rename(folder / "renamed.pdf")
    assert watcher.arrived() == []
    (folder / "renamed.pdf").rename(tmp_path / "away.pdf")
    assert watcher.arrived() == []
    (tmp_path / "away.pdf").rename(folder / "renamed.pdf")
    assert watcher.arrived() == []


def test_another_file_under_a_known_name_is_new(watcher, folder, tmp_path):
    (folder / "old.pdf").rename(tmp_path / "filed.pdf")
    (folder / "old.pdf").write_text("next month's")
    assert watcher.arrived() == ["old.pdf"]


def test_a_flood_is_taken_in_parts(watcher, folder):
    for number in range(MOST_FILES + 3):
        (folder / f"{number}.pdf").write_text("x")
    assert [len(watcher.arrived()) for _ in range(3)] == [MOST_FILES, 3, 0]


def test_a_folder_that_is_away_is_reported_and_its_files_stay_known(watcher, folder):
    folder.rename(away := folder.with_name("away"))
    assert watcher.arrived() == []
    assert "cannot be watched" in watcher.checker.outlook.troubles[watcher.id]
    away.rename(folder)
    assert watcher.arrived() == []
    assert not watcher.checker.outlook.troubles


def test_what_came_during_a_pause_is_left(watcher, folder):
    watcher.book.pause(watcher.id)
    (folder / "a.pdf").write_text("a")
    assert watcher.arrived() == []
    watcher.book.resume(watcher.id)
    (folder / "b.pdf").write_text("bb")
    assert watcher.arrived() == ["b.pdf"]
