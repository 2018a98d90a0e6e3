"""What a command or an edit does to a workspace, before and after it runs."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from desktop_agent.core.documents import DocumentDiff, Versions, format_of

ChangeKind = Literal["created", "modified", "moved", "deleted"]
ChangeGroup = Literal["", "git", "package", "environment", "temporary"]

_READ_NO_FILE = frozenset(
    ("cd", "chmod", "date", "echo", "mkdir", "mv", "printf", "rm", "rmdir", "touch", "true")
)


@dataclass(frozen=True, slots=True)
class Workspace:
    """The folders that a conversation may work in, as real paths. The first is its home."""

    folders: tuple[Path, ...]

    @property
    def root(self) -> Path:
        return self.folders[0]

    def holds(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.folders)

    def name(self, path: Path) -> str:
        """A path as people and models see it: relative to the root where it lies below it."""
        inside = path.is_relative_to(self.root)
        return (path.relative_to(self.root) if inside else path).as_posix()


@dataclass(frozen=True, slots=True)
class Explanation:
    """What parsing says about a command. Paths are as `Workspace.name` gives them."""

    summary: tuple[str, ...] = ()  # plain sentences, one for each part of the command
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    deletes: tuple[str, ...] = ()
    moves: tuple[str, ...] = ()  # those of `deletes` that live on under another name
    outside: tuple[str, ...] = ()  # named paths that a confined command could not use so
    secrets: tuple[str, ...] = ()  # named files that hold keys or passwords
    dangers: tuple[str, ...] = ()  # sentences
    programs: tuple[str, ...] = ()
    beyond: tuple[str, ...] = ()  # what it does that is no change to a file: "sends mail"
    opaque: tuple[str, ...] = ()  # programs and scripts whose doings its text does not tell
    network: bool = False
    proxied: bool = True  # the proxy of a confined command serves it, as far as its text tells
    local_ports: tuple[int, ...] = ()  # of localhost, if it connects to nothing else
    in_sandbox: bool = False  # only a confined server could answer on those
    privilege: bool = False
    read_only: bool = False
    invalid: str = ""  # why the shell would run no part of it

    @property
    def may_show_files(self) -> bool:
        """Whether its output could hold a file's content, now or through a copy that it makes."""
        plain = bool(self.programs) and _READ_NO_FILE.issuperset(self.programs)
        return bool(self.reads or self.secrets or self.opaque or not plain)

    @property
    def needs_network(self) -> bool:
        """Whether it connects to something beyond the sandbox's own loopback."""
        return self.network and not self.in_sandbox

    @property
    def confinable(self) -> bool:
        return not (self.needs_network or self.privilege or self.outside or self.secrets)


@dataclass(frozen=True, slots=True)
class Change:
    """One file or folder that changed, or would. Paths are as `Workspace.name` gives them.

    A row with a `group` stands for many files, such as a commit's or a package's. It is shown by
    its `label`, and its `path` only says where they are.
    """

    kind: ChangeKind
    path: str
    moved_from: str = ""
    folder: bool = False
    diff: str = ""
    uncertain: bool = False  # someone else may have made it
    group: ChangeGroup = ""  # a "temporary" row is drawn quietly
    label: str = ""  # "1 commit, 3 files"; "Installed requests 2.32.3"
    count: int = 1  # of the files and folders that it stands for
    parts: tuple[str, ...] = ()  # files and folders that hold all of those, and nothing else
    edited: bool = False  # it was moved, and its content or mode changed too
    undone: bool = False  # all of it has been taken back
    mode_only: bool = False  # it is modified in nothing but its permissions
    predicted: bool = False  # from a command's text, and not seen in a trial
    # Neither is stored. `Comparer.compared` takes a document's `versions`, and gives `document`.
    versions: Versions | None = field(default=None, compare=False)
    document: DocumentDiff | None = None

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Change":
        return replace(change := cls(**record), parts=tuple(change.parts))

    @property
    def is_document(self) -> bool:
        """Whether it changes the content of a document or picture, which can be compared."""
        content = (self.kind != "moved" or self.edited) and not self.mode_only
        return content and not (self.folder or self.group) and bool(format_of(self.path))

    @property
    def paths(self) -> tuple[str, ...]:
        """What to give Undo, to restore this row alone."""
        return self.parts or (self.path,)


@dataclass(frozen=True, slots=True)
class Preview:
    """What a trial run changed. With `incomplete` set (a sentence), there may be more."""

    changes: tuple[Change, ...] = ()
    incomplete: str = ""
    folders: tuple[Path, ...] = ()  # outside the workspace, in which it changed something
    files: tuple[Change, ...] = ()  # as `changes`, with a row for every file and no diffs
    programs: tuple[str, ...] = field(default=(), compare=False)  # the names of those it started
    beyond: tuple[str, ...] = ()  # what it tried that is no change to a file, as in `Explanation`
    read_elsewhere: tuple[str, ...] = ()  # files outside the workspace that it read, and left
    failed: bool = False  # `incomplete` tells of a failure that the real run would meet too
    prediction: str = ""  # a sentence on what a prediction could not follow, or expects to fail
    foreseen: bool = False  # the trial is incomplete, but a prediction has followed all of the plan

    @property
    def may_be_more(self) -> bool:
        return bool(self.incomplete) and not self.foreseen
