"""A dictionary by folder, in which moving a folder costs only as much as lies below it."""

import os
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")


class ByFolder(dict[str, T]):
    """Add to it with `put` alone."""

    def __init__(self) -> None:
        self._inner: dict[str, list[str]] = {}

    def put(self, folder: str, value: T) -> T:
        self[folder] = value
        self._know(folder)
        return value

    def pop_tree(self, top: str) -> dict[str, T]:
        """Take out a folder and all below it."""
        taken, folders = {}, [top]
        for folder in folders:
            folders += self._inner.pop(folder, ())
            if folder in self:
                taken[folder] = self.pop(folder)
        return taken

    def move(self, source: str, target: str) -> None:
        for folder, value in self.pop_tree(source).items():
            self.put(target + folder[len(source) :], value)

    def _know(self, folder: str) -> None:
        inner: list[str] = []
        while folder not in self._inner:
            self._inner[folder], inner = inner, [folder]
            if folder == (folder := os.path.dirname(folder)):
                return
        self._inner[folder] += inner


def parents(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def renamed(path: str, source: str, target: str) -> str:
    """What a path is called after the folder `source` has become `target`."""
    inside = path.startswith(source) and path[len(source) : len(source) + 1] in ("", os.sep)
    return target + path[len(source) :] if inside else path
