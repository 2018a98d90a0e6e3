"""Finds virtual environments and Python packages among changed files."""

import csv
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from desktop_agent.core.workspace import Change
from desktop_agent.workspace.folding.groups import Files, Group, folders_above, package

_METADATA = re.compile(
    r"((?:.*/)?(?:site|dist)-packages)/(([^/-]+)-([^/-]+)\.dist-info)/(?:METADATA|RECORD)"
)
_ENVIRONMENT_PARTS = (
    "bin Scripts lib lib64 Lib include Include share pyvenv.cfg .gitignore .lock CACHEDIR.TAG"
)
_SEEDS = ("pip", "setuptools", "wheel")  # which a new environment comes with
_VERBS = {"created": "New", "deleted": "Deleted", "moved": "Moved"}
_Owners = dict[str, tuple[Group, str]]  # a group and a root, for a file or for all below a folder


def claim(files: Files) -> None:
    owners = _environments(files)
    owners |= _packages(files, owners)
    for change in files.unclaimed() if owners else ():
        owner = owners.get(change.path) or next(
            (owners[above] for above in folders_above(change.path) if above in owners), None
        )
        if owner and (owner[0].name == "package" or owner[0].kind == change.kind):
            files.claim(owner[0], change, owner[1])
    for group in files.groups:
        around = files.by_path.get(group.path)
        if group.name == "environment" and around and around.kind == group.kind != "moved":
            files.claim(group, around, around.path)


def _environments(files: Files) -> _Owners:
    owners: _Owners = {}
    for marker in files.unclaimed("pyvenv.cfg"):
        folder, name = posixpath.split(marker.path)
        if name != "pyvenv.cfg" or marker.kind == "modified":
            continue
        label, source = f"{_VERBS[marker.kind]} virtual environment", marker.moved_from
        group = Group("environment", marker.kind, folder or ".", label, posixpath.dirname(source))
        files.add(group)
        for part in _ENVIRONMENT_PARTS.split():
            # A `lib` that was there before, or stays, holds the person's own files.
            if (path := posixpath.join(folder, part)) in files.by_path:
                owners[path] = (group, path)
    return owners


def _packages(files: Files, environments: _Owners) -> _Owners:
    found: dict[tuple[str, str], dict[str, tuple[Change, str, str]]] = defaultdict(dict)
    for change in files.unclaimed(".dist-info/"):
        if (match := _METADATA.fullmatch(change.path)) and change.kind != "moved":
            site, info, name, version = match.groups()
            found[site, name.lower().replace(".", "_")][f"{site}/{info}"] = (change, name, version)
    owners: _Owners = {}
    for (site, key), infos in found.items():
        within = next((environments[f][0] for f in folders_above(site) if f in environments), None)
        if within and (within.kind != "created" or key in _SEEDS):
            continue
        old = next((v for change, _, v in infos.values() if change.kind != "created"), None)
        new = next((v for change, _, v in infos.values() if change.kind != "deleted"), None)
        name = next(iter(infos.values()))[1].replace("_", "-")
        group = files.add(package(name, site, old, new))
        listed = [path for info in infos for path in _recorded(files, site, info)]
        # With no list of its files, a package is taken to be what has its name.
        for path in (*infos, *(() if listed else (f"{site}/{key}", f"{site}/{key}.py"))):
            owners[path] = (group, path)
        for path in listed:
            inner = path.startswith(f"{site}/")
            root = f"{site}/{path[len(site) + 1 :].partition('/')[0]}" if inner else path
            owners[path] = (group, root)
            if inner and (folder := posixpath.dirname(path)) != site:
                owners[f"{folder}/__pycache__"] = (group, root)
    return owners


def _recorded(files: Files, site: str, info: str) -> Iterator[str]:
    """The files that a package's RECORD lists, before and after: in its folder, and its scripts."""
    for record in filter(None, (files.before(f"{info}/RECORD"), files.after(f"{info}/RECORD"))):
        with suppress(csv.Error):
            for name, *_ in filter(None, csv.reader(record.decode(errors="replace").splitlines())):
                # A list that names other files cannot hide them in the package's row.
                if re.fullmatch(r"(\.\./){2,3}(bin|Scripts|share|include)/(?!.*\.\./).+", name):
                    yield posixpath.normpath(f"{site}/{name}")
                elif ".." not in name.split("/"):
                    yield f"{site}/{name}"
