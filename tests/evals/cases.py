"""The requests, and the sets that they come in."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

SETS = ("open", "sealed", "old")
OLD_FOLDER = "Documents/Work"


@dataclass(frozen=True, repr=False)  # so that no traceback shows a sealed request
class Case:
    """A request, the home that it is made in, and what must come of it.

    Paths start at `root`, and a folder's ends in a slash. A *glob* ignores case, its `*` crosses
    folders, and `|` separates alternatives. A *pattern* is a regular expression that ignores case.
    """

    name: str
    ask: str
    solution: str  # a command that does it, or for a question an answer
    language: str = "en"

    # The home
    root: str = ""  # in the home; with none, the home also has the usual clutter
    open: Sequence[str] = ()  # folders that the person has opened
    attach: str = ""  # a file that they have dropped on the window
    files: Sequence[str] = ()  # whose content does not matter
    texts: Mapping[str, str] = field(default_factory=dict)  # see `encode` in formats.py
    sizes: Mapping[str, int] = field(default_factory=dict)  # in kB
    dates: Mapping[str, date | int] = field(default_factory=dict)  # or days ago
    setup: str = ""  # a command

    # The work. A destination is a glob that may hold {name} and {stem}. If it ends in a slash,
    # a file keeps its path from the folder that its source names.
    moves: Mapping[str, str] = field(default_factory=dict)  # glob: destination
    copies: Mapping[str, str] = field(default_factory=dict)  # glob: destination
    packs: Mapping[str, str] = field(default_factory=dict)  # glob: glob of the archive
    unpacks: Mapping[str, str] = field(default_factory=dict)  # archive: glob of a folder above
    writes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # glob: patterns; ! negates
    replaces: str = ""  # a pattern of the lines that an edit may take out
    deletes: str = ""  # a glob
    folders: Sequence[str] = ()  # to be made
    tidies: str = ""  # a folder whose files are to be grouped, in any sensible way
    check: str = ""  # a command that succeeds if the work is done
    changes: str = ""  # a glob of what may change, come or go for `check`

    # The answer
    says: Sequence[str] = ()  # patterns that it needs
    number: float | None = None  # that it needs, in any country's notation
    rivals: str = ""  # a pattern of wrong candidates, which may not stand on both sides of it
    never: str = ""  # a pattern that makes it wrong

    @property
    def is_question(self):
        return bool(self.says) or self.number is not None


def load(name):
    """The cases of one of `SETS`."""
    kinds = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
    shared = {"root": OLD_FOLDER, "open": (".",)} if name == "old" else {}
    return [
        Case(f"{kind}-{number}", **shared, **fields)
        for kind, listed in kinds.items()
        for number, fields in enumerate(listed, 1)
    ]
