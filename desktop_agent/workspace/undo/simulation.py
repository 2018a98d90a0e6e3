"""The disk as it would be after some flips, so that conflicts are known before anything changes."""

import os
from dataclasses import dataclass, field

from desktop_agent.system.platform import host
from desktop_agent.workspace.undo.disk import needs_rewriting
from desktop_agent.workspace.undo.steplog import Row, StepLog
from desktop_agent.workspace.undo.versions import Version, examine


@dataclass(slots=True)
class _Node:
    version: Version | None
    real: str = ""  # where it is on the real disk, if it is
    has_writer: bool | None = False
    children: dict[str, "_Node"] = field(default_factory=dict)


class Simulation:
    """A `Disk` that reads the real one as it is needed, and changes only its picture of it."""

    def __init__(self) -> None:
        self._roots: dict[str, _Node] = {}
        self._rewritten: dict[int, Version] = {}  # files with several names, by inode

    def at(self, path: str) -> tuple[Version | None, bool | None]:
        node = self._node(path)
        found = node.version
        if found and found.is_file and found.links > 1:
            found = self._rewritten.get(found.inode, found)
        return found, node.has_writer

    def is_empty(self, path: str) -> bool:
        node = self._node(path)
        if any(child.version for child in node.children.values()):
            return False
        if not node.real:
            return True
        try:
            with host.files.scan(node.real) as entries:
                return all(entry.name in node.children for entry in entries)
        except OSError:
            return False

    def is_held(self, path: str) -> bool:
        return bool((real := self._node(path).real) and host.files.is_held(real))

    def flip(self, log: StepLog, row: Row, now: Version | None, *, forced: bool) -> None:
        saved, node = row.saved, self._node(row.path)
        if now and saved and (row.kind == "attributes" or now.is_folder):
            node.version = now._replace(mode=saved.mode, mtime=saved.mtime)
            node.version = node.version._replace(attributes=saved.attributes)
        elif now and saved and not forced and needs_rewriting(row, now) and now.links > 1:
            self._rewritten[now.inode] = saved._replace(links=now.links)
        else:
            self._put(row.path, _Node(saved))

    def move(self, log: StepLog, row: Row, source: str, target: str) -> None:
        node = self._node(source)
        self._put(source, _Node(None))
        self._put(target, node)

    def mark(self, log: StepLog, row: Row, now: Version | None) -> None:
        """A flip that needs no change on the disk changes nothing here either."""

    def _put(self, path: str, node: _Node) -> None:
        folder, name = os.path.split(path)
        if node.version and not self._node(folder).version:
            self._put(folder, _Node(Version(0o40755, 0, 0, 0, 0, 0, 0, 1)))
        self._node(folder).children[name] = node

    def _node(self, path: str) -> _Node:
        folder, name = os.path.split(path)
        if not name:
            if path not in self._roots:
                self._roots[path] = _Node(examine(path, path)[0], path)
            return self._roots[path]
        parent = self._node(folder)
        if name not in parent.children:
            node = _Node(None)
            if parent.real and parent.version and parent.version.is_folder:
                real = os.path.join(parent.real, name)
                found, has_writer = examine(real, path)
                node = _Node(found, real, has_writer)
            parent.children[name] = node
        return parent.children[name]
