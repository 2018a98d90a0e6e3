"""The parts of a document that is a ZIP file, and Office's links between them."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.markup import Element, parse


class _Link(NamedTuple):
    kind: str  # "image", "comments"
    target: str
    external: bool


class Part:
    """A file in a package, which may be missing."""

    def __init__(self, file: File, archive: ZipFile, names: dict[str, str], name: str) -> None:
        self.file = file
        self.name = name
        self._archive = archive
        self._names = names  # as stored, by their normal form

    @property
    def exists(self) -> bool:
        return _normal(self.name) in self._names

    @property
    def data(self) -> bytes:
        return self._archive.read(self._names[_normal(self.name)])

    @property
    def size(self) -> int:
        return self._archive.getinfo(self._names[_normal(self.name)]).file_size

    @cached_property
    def root(self) -> Element:
        return parse(self.data)

    def at(self, path: str) -> "Part":
        """The part at a path, which is relative to this one unless it starts with a slash."""
        name = posixpath.join("/", posixpath.dirname(self.name), path.replace("\\", "/"))
        return Part(self.file, self._archive, self._names, posixpath.normpath(name).lstrip("/"))

    def all_parts(self) -> list["Part"]:
        return [self.at(f"/{name}") for name in sorted(self._names)]

    def related(self, *kinds: str) -> list["Part"]:
        found = (self.follow(key) for key, link in self._links.items() if link.kind in kinds)
        return list(filter(None, found))

    def follow(self, key: str) -> "Part | None":
        """The part that a link's id leads to, if it is in the package."""
        link = self._links.get(key)
        return (
            part if link and not link.external and (part := self.at(link.target)).exists else None
        )

    def address(self, key: str) -> str:
        """Where a link's id leads outside the package."""
        return link.target if (link := self._links.get(key)) and link.external else ""

    @cached_property
    def _links(self) -> dict[str, _Link]:
        part = self.at(f"_rels/{posixpath.basename(self.name)}.rels")
        return {
            link.get("Id"): _Link(
                link.get("Type", "").rpartition("/")[2],
                link.get("Target", ""),
                link.get("TargetMode") == "External",
            )
            for link in (part.root if part.exists else ())
        }


@contextmanager
def opened(file: File) -> Iterator[Part]:
    """Open a package, and give its top."""
    with ZipFile(file.path) as archive:
        yield Part(file, archive, {_normal(name): name for name in archive.namelist()}, "")


def _normal(name: str) -> str:
    return unquote(name).replace("\\", "/").lstrip("/").lower()
