"""What the cmdlets for files and pipelines do to a forecast, and what they put out."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import Any

from desktop_agent.workspace.explain.powershell.parser import Node
from desktop_agent.workspace.explain.powershell.rules import COMMON, CmdletRule
from desktop_agent.workspace.explain.powershell.words import OF_A_PROVIDER, with_home
from desktop_agent.workspace.prediction.forecast import Fails, Unknown
from desktop_agent.workspace.prediction.interpreter import Interpreter, Status
from desktop_agent.workspace.prediction.powershell_values import (
    UNCLEAR,
    Item,
    Unclear,
    as_list,
    as_text,
    as_value,
    binary,
    in_format,
    is_true,
    like,
    member,
)

_WILD = re.compile(r"[*?[]")
_NARROWING = ("Filter", "Include", "Exclude")


@dataclass
class Run:
    """One call of a cmdlet. `call` follows a script block for an item."""

    shell: Interpreter
    call: Callable[[Node, Any], list[Any]]
    rule: CmdletRule
    given: dict[str, Any]  # by parameter
    fed: list[Any] | None  # None at the start of a pipeline
    text: str
    statuses: list[Status] = field(default_factory=list)

    def into(self, output: list[Any]) -> Status:
        """Do it. Unless that cannot be told, `output` becomes what it puts out."""
        work, known = _CMDLETS.get(self.rule.name, (None, ""))
        try:
            if self.on("WhatIf"):
                return True
            if not work or (known != "*" and self.given.keys() - {*known.split(), *COMMON}):
                raise Unclear
            output[:] = list(work(self))
        except Unclear:
            if "enter" in self.rule.paths.values():
                self.shell.folder = None
            blocks = [value for value in self.given.values() if isinstance(value, Node)]
            for block in blocks:
                self.call(block, UNCLEAR)
            if not self.rule.read_only:
                raise Unknown(f"“{self.text}”") from None
        return False if False in self.statuses else None if None in self.statuses else True

    def on(self, switch: str) -> bool:
        return is_true(self.given.get(switch))

    def texts(self, name: str, item: Any = None) -> list[str]:
        """A parameter's values. A script block gives them anew for each item."""
        value = self.given.get(name)
        if isinstance(value, Node):
            value = as_value(self.call(value, item))
        return list(map(as_text, as_list(value)))

    def each(self, work: Callable[[Any], object], items: Iterable[Any]) -> None:
        self.statuses.append(self.shell.for_each(work, items))

    def sources(self, default: str = "") -> list[str]:
        """The paths that it is given or fed. A pattern gives those that match."""
        found: list[str] = []

        def add(value: Any) -> None:
            if "LiteralPath" in self.given or (isinstance(value, Item) and named is None):
                found.append(self.shell.files.existing(place(self.shell, as_text(value))))
            else:
                found.extend(matches(self.shell, as_text(value), hidden=self.on("Force")))

        named = self.given.get("LiteralPath", self.given.get("Path"))
        unnamed = [default] if self.fed is None else self.fed
        self.each(add, unnamed if named is None else as_list(named))
        return found

    def fits(self, path: str) -> bool:
        """Whether a name passes -Filter, -Include and -Exclude."""
        name = os.path.basename(path)
        only, wanted, unwanted = (self.texts(each) for each in _NARROWING)
        for pattern in only:
            if re.search(r"\.\w{3}$", pattern) and like(name, f"{pattern}?*"):
                self.shell.files.doubt(f"Whether {pattern} takes in {name} cannot be predicted.")
            if pattern != "*.*" and not like(name, pattern.replace("[", "[[]")):
                return False
        included = not wanted or any(like(name, each) for each in wanted)
        return included and not any(like(name, each) for each in unwanted)


def place(shell: Interpreter, text: str, *, follow: bool = False) -> str:
    if OF_A_PROVIDER.match(text) or re.search(r'[<>"|]|..:', text):
        raise Unclear
    return shell.path(
        text and os.path.normpath(with_home(text).replace("\\", os.sep)), follow=follow
    )


def matches(shell: Interpreter, text: str, *, hidden: bool) -> list[str]:
    """The paths that a text names. One with no wildcard must be there."""
    if not _WILD.search(text):
        return [shell.files.existing(place(shell, text))]
    parts = PurePath(text.replace("\\", os.sep)).parts
    first = next(at for at, part in enumerate(parts) if _WILD.search(part))
    found = [
        place(shell, os.path.join(".", *parts[:first]).removeprefix(f".{os.sep}"), follow=True)
    ]
    for part in parts[first:]:
        if part == "..":
            raise Unclear
        inner = (path for folder in found for path in _content(shell, folder, hidden=hidden))
        found = [path for path in inner if like(os.path.basename(path), part)]
    return found


def write(shell: Interpreter, targets: Iterable[Any], command: str) -> None:
    try:
        for text in map(as_text, targets):
            wild = _WILD.search(text)
            for path in matches(shell, text, hidden=False) if wild else [place(shell, text)]:
                shell.files.write(shell.path(path, follow=True))
    except Unclear:
        raise Unknown(f"“{command}”") from None


def _has(shell: Interpreter, path: str, attribute: int) -> bool:
    return bool(getattr(shell.files.status(path), "st_file_attributes", 0) & attribute)


def _content(shell: Interpreter, folder: str, *, hidden: bool) -> list[str]:
    """Folders come first."""
    paths = (os.path.join(folder, name) for name in shell.files.names(folder))
    shown = [p for p in paths if hidden or not _has(shell, p, stat.FILE_ATTRIBUTE_HIDDEN)]
    return sorted(shown, key=lambda path: not shell.files.isdir(path))


def _get_child_item(run: Run) -> Iterator[Any]:
    shell, deep = run.shell, run.on("Recurse") or "Depth" in run.given
    texts = run.texts("Path")
    wild = any(map(_WILD.search, texts))

    def below(folder: str, depth: int) -> Iterator[str]:
        yield from (content := _content(shell, folder, hidden=run.on("Force")))
        for inner in filter(shell.files.is_folder, content) if depth else ():
            yield from below(inner, depth - 1)

    depth = run.given.get("Depth", 1000) if deep else 0
    if not isinstance(depth, int) or ("Include" in run.given and not (deep or wild)):
        raise Unclear
    if deep and wild:  # the last name is then sought at every depth
        folder, name = os.path.split(texts[0].replace("\\", os.sep))
        if len(texts) > 1 or _WILD.search(folder) or "Depth" in run.given:
            raise Unclear
        found = list(below(top := place(shell, folder or ".", follow=True), depth))
        if name != "*" and any(
            like(os.path.basename(p), name) and shell.files.isdir(p) for p in found
        ):
            raise Unclear
        if name == "*" and ("Include" not in run.given or os.path.dirname(top) == top):
            raise Unclear
        found = [path for path in found if like(os.path.basename(path), name)]
    elif wild:
        found = run.sources()
    else:
        tops = [shell.path(top, follow=True) for top in run.sources(".")]
        if deep and (False in run.statuses or not all(map(shell.files.isdir, tops))):
            raise Unclear
        found = [
            p for top in tops for p in (below(top, depth) if shell.files.isdir(top) else [top])
        ]
    for path in filter(run.fits, found):
        if not run.on("File" if shell.files.isdir(path) else "Directory"):
            if run.on("Name") and deep:
                raise Unclear
            yield os.path.basename(path) if run.on("Name") else Item(path)


def _transfer(run: Run, one: Callable[[str, str], None]) -> list[Any]:
    """Call `one` with each source, and the path that it would get."""
    files, sources = run.shell.files, list(filter(run.fits, run.sources()))

    def each(source: str) -> None:
        text, *more = run.texts("Destination", Item(source)) or ["."]
        if more or "*" in text or "?" in text:
            raise Unclear
        if files.isdir(target := place(run.shell, text, follow=True)):
            target = files.resolve(target, os.path.basename(source))
        elif run.rule.name == "Copy-Item" and len(sources) > 1 and any(map(files.isdir, sources)):
            raise Unclear
        elif text.endswith(("/", "\\")) and not files.isdir(source):
            raise Fails(f"there is no folder {files.name(target)}")
        one(source, target)

    run.each(each, sources)
    return []


def _move_item(run: Run) -> list[Any]:
    def one(source: str, target: str) -> None:
        if source == target or (run.shell.files.isdir(target) and run.on("Force")):
            raise Unclear
        if run.shell.files.status(target) and not run.on("Force"):
            raise Fails(f"{run.shell.files.name(target)} is there already")
        run.shell.files.move(source, target)

    return _transfer(run, one)


def _copy_item(run: Run) -> list[Any]:
    def one(source: str, target: str) -> None:
        files = run.shell.files
        if files.isdir(source) and not run.given.keys().isdisjoint(_NARROWING):
            raise Unclear
        if files.isdir(source) and not run.on("Recurse"):
            files.make_folder(target, parents=True)
            return
        if files.isdir(source):
            files.make_folder(os.path.dirname(target), parents=True)
        files.copy(run.shell.path(source, follow=True), target)

    return _transfer(run, one)


def _rename_item(run: Run) -> list[Any]:
    def one(source: str) -> None:
        files, (folder, old) = run.shell.files, os.path.split(source)
        name = "".join(run.texts("NewName", Item(source)))
        if not name or re.search(r"[\\/*?:]", name):
            raise Unclear
        if name == old:
            return
        if name.lower() != old.lower() and files.status(taken := files.resolve(folder, name)):
            raise Fails(f"{files.name(taken)} is there already")
        files.move(source, os.path.join(folder, name))

    if len(sources := run.sources()) > 1 and run.fed is None:
        raise Fails("Rename-Item takes one file at a time")
    run.each(one, sources)
    return []


def _remove_item(run: Run) -> list[Any]:
    files, deep = run.shell.files, run.on("Recurse")
    if deep and not run.given.keys().isdisjoint(_NARROWING):
        raise Unclear

    def one(path: str) -> None:
        if files.is_folder(path) and files.names(path) and not deep:
            raise Unknown(f"the answer on whether to delete all in {files.name(path)}")
        guarded = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_READONLY
        if _has(run.shell, path, guarded) and not (run.on("Force") or files.isdir(path)):
            raise Fails(f"{files.name(path)} is hidden or read-only")
        files.delete(path, recursive=deep)

    run.each(one, filter(run.fits, run.sources()))
    return []


def _new_item(run: Run) -> list[Any]:
    files, made = run.shell.files, []
    kind = "".join(run.texts("ItemType")).lower() or ("d" if run.rule.name == "mkdir" else "f")
    if not ("directory".startswith(kind) or "file".startswith(kind)) or run.fed is not None:
        raise Unclear

    def one(text: str) -> None:
        path = place(run.shell, os.path.join(text, *run.texts("Name")))
        if files.status(path) and not run.on("Force"):
            raise Fails(f"{files.name(path)} is there already")
        if kind[0] == "d" or run.on("Force"):
            files.make_folder(path if kind[0] == "d" else os.path.dirname(path), parents=True)
        if kind[0] == "f":
            files.write(path)
        made.append(Item(path))

    run.each(one, run.texts("Path") or ["."])
    return made


def _write_file(run: Run) -> list[Any]:
    if "LiteralPath" in run.given:
        run.each(
            lambda text: run.shell.files.write(place(run.shell, text, follow=True)),
            run.texts("LiteralPath"),
        )
    elif targets := run.texts("Path") or run.texts("FilePath"):
        write(run.shell, targets, run.text)
    else:
        raise Unclear
    return [UNCLEAR] * (run.rule.name == "Tee-Object" or run.on("PassThru"))


def _compress_archive(run: Run) -> list[Any]:
    text = "".join(run.texts("DestinationPath"))
    write(run.shell, [text if os.path.splitext(text)[1] else f"{text}.zip"], run.text)
    return []


def _set_location(run: Run) -> list[Any]:
    text = "".join(run.texts("Path") or run.texts("LiteralPath"))
    if not text or ("Path" in run.given and _WILD.search(text)):
        raise Unclear
    run.shell.enter(place(run.shell, text))
    return []


def _test_path(run: Run) -> Iterator[bool]:
    files, kind = run.shell.files, "".join(run.texts("PathType")).lower()
    for text in run.texts("Path") or run.texts("LiteralPath"):
        wild = "Path" in run.given and _WILD.search(text)
        paths = matches(run.shell, text, hidden=False) if wild else [place(run.shell, text)]
        paths = [path for path in paths if files.status(path)]
        if not paths and files.gap:
            raise Unclear
        yield any(
            kind in ("", "any") or files.isdir(path) == (kind == "container") for path in paths
        )


def _join_path(run: Run) -> list[str]:
    child = "".join(run.texts("ChildPath")).lstrip("\\/")
    return [top.rstrip("\\/") + os.sep + child for top in run.texts("Path")]


def _split_path(run: Run) -> list[str]:
    return [os.path.split(text.replace("\\", os.sep))[run.on("Leaf")] for text in run.texts("Path")]


def _key(run: Run, item: Any) -> Any:
    """What -Property gives for an item."""
    if isinstance(name := run.given.get("Property"), Node):
        return as_value(run.call(name, item))
    return item if name is None else member(item, as_text(name).lower(), run.shell.files)


def _where_object(run: Run) -> Iterator[Any]:
    tests = [
        name for name in run.given if name not in ("Property", "Value", "FilterScript", *COMMON)
    ]
    run.given.setdefault("Property", run.given.get("FilterScript"))
    for item in run.fed or ():
        value = _key(run, item)
        if tests:
            value = binary(f"I{tests[0].lower()}", value, run.given.get("Value"))
        if is_true(value):
            yield item


def _for_each_object(run: Run) -> Iterator[Any]:
    if not isinstance(block := run.given.get("Process"), Node):
        raise Unknown(f"“{run.text}”")
    for item in [None] if run.fed is None else run.fed:
        yield from run.call(block, item)


def _sort_object(run: Run) -> list[Any]:
    keys = [_key(run, item) for item in run.fed or ()]
    keys = [as_text(key).lower() if isinstance(key, str | Item) else key for key in keys]
    if len(set(map(type, keys))) > 1 or not all(isinstance(k, str | int | datetime) for k in keys):
        raise Unclear
    order = sorted(range(len(keys)), key=keys.__getitem__, reverse=run.on("Descending"))
    return [(run.fed or [])[at] for at in order]


def _select_object(run: Run) -> list[Any]:
    items = list(run.fed or ())
    skip, first = run.given.get("Skip", 0), run.given.get("First", len(items))
    if UNCLEAR in items or not (isinstance(skip, int) and isinstance(first, int)):
        raise Unclear
    chosen = items[skip:][:first]
    for name in run.texts("ExpandProperty"):
        return as_list(member(chosen, name.lower(), run.shell.files))
    return chosen


def _group_object(run: Run) -> list[Any]:
    groups: dict[str, dict[str, Any]] = {}
    for item in run.fed or ():
        name = as_text(_key(run, item))
        groups.setdefault(name.lower(), {"name": name, "group": []})["group"].append(item)
    return [group | {"count": len(group["group"])} for group in groups.values()]


def _get_date(run: Run) -> list[Any]:
    return [in_format(datetime.now(), form) for form in run.texts("Format")] or [datetime.now()]


_FILES = "Path LiteralPath Force Confirm Filter Include Exclude"
_WRITERS = ("Set-Content", "Add-Content", "Clear-Content", "Export-Csv", "Out-File", "Tee-Object")
_WRITING = "Path FilePath LiteralPath Value Encoding Append Force NoNewline NoTypeInformation"
# Each with the parameters that are followed.
_CMDLETS: dict[str, tuple[Callable[[Run], Iterable[Any]] | None, str]] = {
    "Get-ChildItem": (_get_child_item, f"{_FILES} Recurse Depth File Directory Name"),
    "Get-Item": (lambda run: map(Item, run.sources()), "Path LiteralPath Force"),
    "Move-Item": (_move_item, f"{_FILES} Destination"),
    "Copy-Item": (_copy_item, f"{_FILES} Destination Recurse"),
    "Rename-Item": (_rename_item, "Path LiteralPath NewName Force"),
    "Remove-Item": (_remove_item, f"{_FILES} Recurse"),
    **dict.fromkeys(("New-Item", "mkdir"), (_new_item, "Path Name ItemType Value Force")),
    **dict.fromkeys(_WRITERS, (_write_file, f"{_WRITING} InputObject Delimiter Width")),
    "Compress-Archive": (_compress_archive, "Path DestinationPath Force Update"),
    **dict.fromkeys(("Set-Location", "Push-Location"), (_set_location, "Path LiteralPath")),
    "Test-Path": (_test_path, "Path LiteralPath PathType"),
    "Join-Path": (_join_path, "Path ChildPath"),
    "Split-Path": (_split_path, "Path Leaf Parent"),
    "Where-Object": (_where_object, "*"),
    "ForEach-Object": (_for_each_object, "Process"),
    "Sort-Object": (_sort_object, "Property Descending"),
    "Select-Object": (_select_object, "First Skip ExpandProperty"),
    "Group-Object": (_group_object, "Property"),
    "Get-Date": (_get_date, "Format"),
    "Write-Output": (lambda run: as_list(run.given.get("InputObject", run.fed)), "InputObject"),
    **dict.fromkeys(("Out-Null", "Write-Host"), (lambda run: (), "*")),
}
