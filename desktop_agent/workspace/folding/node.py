"""Finds npm packages among changed files."""

import json
import os
import posixpath
import re

from desktop_agent.core.workspace import Change
from desktop_agent.workspace.folding.groups import Files, Group, folders_above, package

_MANIFEST = re.compile(r"((?:.*/)?node_modules/((?:@[^/]+/)?[^/.@][^/]*))/package\.json")


def claim(files: Files) -> None:
    changes, packages = files.unclaimed("node_modules/"), dict[str, Group]()
    for change in changes:
        match = change.path.endswith("/package.json") and _MANIFEST.fullmatch(change.path)
        if match and (group := _package(files, change, match[1], match[2])):
            packages[match[1]] = files.add(group)
    for change in changes if packages else ():
        path = root = change.path
        if posixpath.dirname(path).endswith("node_modules/.bin"):
            link = files.after(path) or files.before(path) or b""
            path = posixpath.normpath(f"{posixpath.dirname(path)}/{os.fsdecode(link[:4096])}")
        owner = path if path in packages else None
        if owner := owner or next((f for f in folders_above(path) if f in packages), None):
            files.claim(packages[owner], change, owner if path == root else root)


def _package(files: Files, manifest: Change, folder: str, name: str) -> Group | None:
    """None for one that keeps its version: that is an edit by hand, whose diff matters."""
    if manifest.kind == "moved":
        source = posixpath.dirname(manifest.moved_from)
        return Group("package", "moved", folder, f"Moved {name}", source)
    old = None if manifest.kind == "created" else _version(files.before(manifest.path))
    new = None if manifest.kind == "deleted" else _version(files.after(manifest.path))
    if manifest.kind == "modified" and not (old and new and old != new):
        return None
    return package(name, folder, old, new)


def _version(manifest: bytes | None) -> str:
    try:
        version = json.loads(manifest or b"")["version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
    return version if isinstance(version, str) and re.fullmatch(r"[\w.+-]{1,60}", version) else ""
