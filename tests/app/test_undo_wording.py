from pathlib import Path

import pytest

from desktop_agent.app import change_wording
from desktop_agent.app import undo_wording as words
from desktop_agent.core.undo import Undone
from desktop_agent.core.workspace import Change

TIDIED = [
    *(Change("created", f"kind{n}", folder=True) for n in range(5)),
    *(Change("moved", f"kind{n % 5}/{n}.pdf", f"{n}.pdf") for n in range(41)),
]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (TIDIED, "Moved 41 files into 5 folders"),
        ([Change("modified", "/mnt/books/budget.xlsx")], "Changed budget.xlsx"),
        ([Change("moved", "a/new.txt", "a/old.txt")], "Renamed old.txt to new.txt"),
        ([Change("moved", "t.txt", "/mnt/t.txt")], "Moved t.txt into the workspace"),
        ([Change("created", "empty", folder=True)], "Created empty"),
        (
            [Change("deleted", "a"), Change("deleted", "b"), Change("created", "c\u202e")],
            "Created c⟨U+202E⟩ and deleted 2 files",
        ),
        ([], "Left the files as they were"),
    ],
)
def test_a_headline_leads_with_the_outcome(changes, said):
    assert words.summary(changes) == said


def test_the_home_is_a_tilde_but_not_its_neighbour():
    home = Path.home().as_posix()
    assert words.path(f"{home}/Downloads/a.pdf") == "~/Downloads/a.pdf"
    assert words.path(f"{home}2/a.pdf") == f"{home}2/a.pdf"


def test_only_the_ways_past_a_conflict_that_help_are_offered():
    refused = {"conflicts": (("a", "It has changed since."),), "refused": True}
    assert words.choices(Undone(**refused)) == {}
    assert words.choices(Undone(**refused, forceable=True)) == {"force": "Undo it too"}
    assert words.choices(Undone(**refused, skippable=True), redo=True) == {
        "skip": "Leave it, redo the rest"
    }


def test_a_row_names_its_folder_from_the_home_wherever_the_workspace_is():
    root, elsewhere = Path.home() / "work", (Path.home() / "Downloads/a.pdf").as_posix()
    assert change_wording.words(Change("deleted", elsewhere), str(root)).place == "~/Downloads"
    assert change_wording.words(Change("deleted", "sub/a"), str(root)).place == "~/work/sub"
