"""The files as they will be once the earlier steps of a plan have run. All of it blocks."""

import errno
import os
import stat
import time
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.core.operations import Copy, Delete, FileOperation, Write
from desktop_agent.workspace.rewrite import current_bytes

UNBORN = 0  # the inode number of a file that an earlier step has yet to write


@dataclass(slots=True)
class Node:
    """A file or folder. With neither `real` nor `content`, it is a folder that is yet to come."""

    real: str = ""  # where it is on the disk now
    content: bytes | None = None
    copied: bool = False
    children: "dict[str, Node | None]" = field(default_factory=dict)  # None for one that is gone

    def child(self, name: str) -> "Node | None":
        if name in self.children:
            return self.children[name]
        return Node(os.path.join(self.real, name), copied=self.copied) if self.real else None


class PlannedFiles:
    """Answers as `os` would after these operations. Paths are absolute, with real folders."""

    def __init__(self, operations: Iterable[FileOperation] = ()) -> None:
        self.drives: dict[str, Node | None] = {}  # by anchor; only those with changes
        self.operations = 0  # grows with each change
        for operation in operations:
            self.apply(operation)

    def read(self, path: Path, to_edit: bool = True) -> bytes | None:
        """The content of a file that may be edited; None if there will be no file."""
        node = self.find(str(path))
        if node and node.real:
            return current_bytes(Path(node.real), to_edit)
        if node and node.content is None:
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
        return node.content if node else None

    def lstat(self, path: str) -> os.stat_result:
        if not (node := self.find(path)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        if node.real and not node.copied:
            return os.lstat(node.real)
        if node.real:
            found = os.lstat(node.real)
            return _status(found.st_mode, found.st_size, found.st_mtime)
        kind = stat.S_IFDIR if node.content is None else stat.S_IFREG
        return _status(kind | 0o700, len(node.content or b""), time.time())

    def lexists(self, path: str | Path) -> bool:
        node = self.find(str(path))
        return bool(node and (not node.real or os.path.lexists(node.real)))

    def isdir(self, path: str | Path) -> bool:
        node = self.find(str(path))
        return bool(node and (os.path.isdir(node.real) if node.real else node.content is None))

    def access(self, folder: str, rights: int) -> bool:
        node = self.find(folder)
        return bool(node and (not node.real or os.access(node.real, rights)))

    def listdir(self, folder: str) -> list[str]:
        if not (node := self.find(folder)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), folder)
        names = dict.fromkeys((*(os.listdir(node.real) if node.real else ()), *node.children))
        return [name for name in names if node.children.get(name, node)]

    def find(self, path: str) -> Node | None:
        if not self.drives:
            return Node(path)
        anchor, *names = Path(path).parts
        node: Node | None = self.drives.get(anchor) or Node(anchor)
        for name in names:
            node = node and node.child(name)
        return node

    def folder(self, path: Path) -> Node:
        """The folder at this path, which is made if need be, and kept so that it can change."""
        node = self.drives.setdefault(path.anchor, Node(path.anchor))
        assert node
        self.operations += 1
        for name in path.parts[1:]:
            if not (child := node.children.get(name)):
                child = node.child(name)
                child = child if child and os.path.isdir(child.real) else Node()
                node.children[name] = child
            node = child
        return node

    def apply(self, operation: FileOperation) -> None:
        arriving: Node | None = None
        if isinstance(operation, Write):
            arriving = Node(content=operation.after)
        elif isinstance(operation, Copy):
            arriving = _as_copy(deepcopy(self.find(str(operation.source))))
        elif not isinstance(operation, Delete):
            arriving = self.find(str(operation.source))
            self.folder(operation.source.parent).children[operation.source.name] = None
        self.folder(operation.path.parent).children[operation.path.name] = arriving


def _as_copy(node: Node | None) -> Node | None:
    if node:
        node.copied = True
        for child in node.children.values():
            _as_copy(child)
    return node


def _status(mode: int, size: int, changed: float) -> os.stat_result:
    times = {"st_mtime": changed, "st_mtime_ns": 0, "st_file_attributes": 0, "st_flags": 0}
    return os.stat_result((mode, UNBORN, 0, 1, 0, 0, size, 0, int(changed), 0), times)
