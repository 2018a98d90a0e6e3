"""A path is checked, a link takes the place of its folder, and only then is it used."""

import sys
import wave

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.memory.folder_search import Query, search_folder
from desktop_agent.memory.folders import list_folder, walk
from desktop_agent.speech.workers import files as recordings
from desktop_agent.workspace import edits
from tests.support.trees import picture, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux holds a path in place.")


@pytest.fixture
def outside(folder):
    write(folder.parent, {"outside/deep/diary.txt": "private"})
    with wave.open(str(folder.parent / "outside/deep/voice.wav"), "wb") as recording:
        recording.setparams((1, 2, 16_000, 0, "NONE", ""))
        recording.writeframes(bytes(3200))
    return folder.parent / "outside"


@pytest.mark.parametrize(
    "use",
    [
        list_folder,
        lambda deep: list_folder(deep.parent),
        lambda deep: search_folder(deep, Query("private"), lambda *_: ""),
        lambda deep: recordings.length(deep / "voice.wav"),
        lambda deep: edits.append(deep / "diary.txt", "more"),
        lambda deep: edits.rewrite(deep / "new", b""),
    ],
    ids=["list below", "list", "search", "recording", "edit", "write"],
)
def test_the_link_is_not_followed(folder, outside, use):
    (folder / "sub").symlink_to(outside)
    before = picture(outside)
    with pytest.raises((Problem, OSError), match="Not a directory"):
        use(folder / "sub/deep")
    assert picture(outside) == before


def test_nor_is_one_that_comes_in_the_middle_of_a_walk(folder, outside):
    (folder / "sub").mkdir()
    walking = walk(folder)
    assert next(walking).name == "sub"
    (folder / "sub").rmdir()
    (folder / "sub").symlink_to(outside)
    assert list(walking) == []
