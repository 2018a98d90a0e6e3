"""Turns rules into the exact operations that they stand for, or refuses them. It blocks.

Every path of a call means the file that is there before the call.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from typing import Literal

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.lookalikes import existing_path
from desktop_agent.system.platform import host
from desktop_agent.workspace.bulk.disk import Names, Stamp, Tree, below, parents, stamp_of
from desktop_agent.workspace.bulk.kinds import split_name
from desktop_agent.workspace.bulk.rules import MOST_FILES, Match, Rule, Selection, Verb
from desktop_agent.workspace.planned import PlannedFiles

IfTaken = Literal["refuse", "number", "skip"]
_NAMED = 10  # collisions in one refusal


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """One file, link or folder to move, copy or delete. Its paths lie in real folders."""

    verb: Verb
    source: str
    stamp: Stamp
    target: str = ""
    tree: Tree = ()  # of a folder that is copied or deleted


@dataclass(slots=True)
class Plan:
    operations: list[Operation] = field(default_factory=list)
    new_folders: list[str] = field(default_factory=list)
    left_alone: Counter[str] = field(default_factory=Counter)  # by what they are
    notes: list[str] = field(default_factory=list)  # sentences


class Planner:
    """Makes one plan. `folders` has the real folders that it looked into, also if it failed."""

    def __init__(self, workspace: Workspace, app_home: Path, files: PlannedFiles) -> None:
        self._files = files
        self.searched: list[Path] = []  # the folders in which a pattern was matched
        self.folders: set[str] = set()
        self._workspace = workspace
        self._granted = set(map(str, workspace.folders))
        self._home = str(app_home)
        self._names = Names()
        self._real: dict[str, str] = {}
        self._plan = Plan()
        self._left: dict[str, str] = {}
        self._vacated: dict[str, Operation] = {}  # by the key of the source

    def plan(self, rules: Sequence[Rule], if_taken: IfTaken) -> Plan:
        selections = [Selection(rule, self._workspace.root, self._files) for rule in rules]
        closed = [re.escape(self._home), *(s.sorts_into() for s in selections if s.rule.to)]
        is_closed = re.compile("|".join(dict.fromkeys(closed)), re.I).fullmatch
        chosen: list[tuple[Selection, Match]] = []
        claimed: set[str] = set()
        for selection in selections:
            if selection.pattern:
                base = self._real_folder(str(selection.base))
                if not self._files.isdir(base):
                    raise Problem(f"There is no folder {self._name(base)}.")
                self.searched.append(Path(base))
                found = list(selection.matches(base, is_closed, self._left.__setitem__))
            else:
                found = self._named(selection)
            if not found:
                self._plan.notes.append(f"No file fits {_described(selection.rule)}.")
            if selection.rule.action != "copy":
                if found and not selection.pattern and found[0].path in claimed:
                    raise Problem(f"{selection.rule.path} is taken by an earlier rule already.")
                found = [match for match in found if match.path not in claimed]
                claimed.update(match.path for match in found)
            chosen += ((selection, match) for match in found)
            _check_count(len(chosen))
        operations = self._without_collisions(list(self._operations(chosen, claimed)), if_taken)
        self._check_nesting(operations)
        self._plan.operations = list(map(self._with_tree, operations))
        _check_count(sum(1 + len(operation.tree) for operation in self._plan.operations))
        self._check_folders(operations)
        self._plan.left_alone.update(why for p, why in self._left.items() if p not in claimed)
        return self._plan

    def _name(self, path: str) -> str:
        return self._workspace.name(Path(path))

    def _real_folder(self, folder: str) -> str:
        if folder not in self._real:
            named = existing_path(Path(folder))
            self._real[folder] = real = os.path.realpath(named)
            self.folders.add(real)
            if os.path.normcase(real) != os.path.normcase(os.path.abspath(named)):
                self._plan.notes.append(f"{named} leads through a link to {real}.")
        return self._real[folder]

    def _in_real_folder(self, path: str) -> str:
        """The path with its folder resolved. If it is itself a link, it stays that link."""
        folder, name = os.path.split(path)
        if name in ("", ".", "..") or path in self._granted:
            return self._real_folder(path)
        return os.path.join(self._real_folder(folder), name)

    def _named(self, selection: Selection) -> list[Match]:
        path = self._in_real_folder(str(selection.base))
        if not self._files.lexists(path):
            raise Problem(
                f"{self._name(path)} does not exist. Each path means what is there before the "
                "call, so a swap needs no temporary name."
            )
        guarded = (*self._workspace.folders, Path.home(), Path(self._home))
        if selection.rule.action != "copy" and any(f.is_relative_to(path) for f in guarded):
            raise Problem(f"{path} itself must stay. For the files in it, write {path}/*.")
        status = self._files.lstat(path)
        return [Match(self._names.as_stored(path), status)] * selection.admits(path, status)

    def _operations(
        self, chosen: list[tuple[Selection, Match]], claimed: set[str]
    ) -> Iterator[Operation]:
        numbers = Counter[Selection]()
        for selection, match in chosen:
            numbers[selection] += 1
            verb, source, target = selection.rule.action, match.path, ""
            if verb != "delete":
                to = selection.target(match, numbers[selection])
                target = "" if selection.into_folder else self._in_real_folder(to)
                if not target or (
                    self._files.isdir(target) and self._names.as_stored(target) not in claimed
                ):
                    target = os.path.join(self._real_folder(to), os.path.basename(source))
            if any(_within(p, self._home) or _within(self._home, p) for p in (source, target) if p):
                raise Problem(f"{selection.rule.path} would touch the app's own data.")
            stamp = stamp_of(match.status)
            if stamp.form == "special":
                raise Problem(f"{self._name(source)} is a pipe, socket or device, not a file.")
            if verb == "move" and source == target:
                self._plan.left_alone["already sorted file"] += 1
            else:
                yield Operation(verb, source, stamp, target)

    def _without_collisions(self, wanted: list[Operation], if_taken: IfTaken) -> list[Operation]:
        key = self._names.key
        self._vacated = {key(o.source): o for o in wanted if o.verb != "copy"}
        asked = {key(o.target) for o in wanted if o.target}
        taken: dict[str, Operation] = {}
        numbers: dict[str, Iterator[int]] = {}
        kept: dict[Operation, None] = {}
        collisions: list[tuple[Operation, Operation | None]] = []

        def is_free(path: str) -> bool:
            there = key(path) not in self._vacated and self._files.lexists(path)
            return not there and key(path) not in taken

        for operation in wanted:
            if (target := operation.target) and not is_free(target):
                if if_taken != "number":
                    collisions.append((operation, taken.get(key(target))))
                    continue
                folder, name = os.path.split(target)
                stem, extension = split_name(name)
                unused = numbers.setdefault(key(target), count(2))
                others = (os.path.join(folder, f"{stem} ({n}){extension}") for n in unused)
                target = next(p for p in others if is_free(p) and key(p) not in asked)
            kept[placed := replace(operation, target=target)] = None
            if target:
                taken[key(target)] = placed
        if collisions and if_taken == "refuse":
            raise Problem(self._refusal(collisions))
        for skipped, _ in collisions:  # it stays, so what was to take its place is skipped too
            if skipped.verb == "move":
                del self._vacated[key(skipped.source)]
                if (follower := taken.pop(key(skipped.source), None)) in kept and follower:
                    del kept[follower]
                    collisions.append((follower, None))
        if collisions:
            some = ", ".join(self._name(o.source) for o, _ in collisions[:_NAMED])
            more = ", …" * (len(collisions) > _NAMED)
            self._plan.notes.append(f"Skipped, since the new name is taken: {some}{more}.")
        if numbers:
            self._plan.notes.append(f"Numbered, since taken: {counted(len(numbers), 'name')}.")
        return list(kept)

    def _refusal(self, collisions: list[tuple[Operation, Operation | None]]) -> str:
        lines = [
            f"{self._name(operation.source)} -> {self._name(operation.target)}, "
            + (f"where {self._name(rival.source)} goes too" if rival else "which exists")
            for operation, rival in collisions[:_NAMED]
        ]
        return "\n".join(
            (
                f"Nothing was changed, because of {counted(len(collisions), 'collision')}:",
                *lines,
                'Call again with if_taken "number" to keep both or "skip", or with other names. '
                "To replace a file, add a rule that deletes it. A folder in `to` ends with /.",
            )
        )

    def _check_nesting(self, operations: list[Operation]) -> None:
        """Refuse what has no one meaning: to fill a folder while it comes or goes."""
        key = self._names.key
        targets = {key(o.target): o for o in operations if o.target}
        for folder in {os.path.dirname(o.target) for o in operations if o.target}:
            for each in (folder, *parents(folder)):
                leaving = self._vacated.get(key(each))
                if key(each) in targets or (leaving and leaving.stamp.form == "folder"):
                    raise Problem(
                        f"{self._name(each)} cannot be filled in the call that moves, copies or "
                        "deletes it. Use two calls."
                    )
        for folder in {os.path.dirname(o.source) for o in operations}:
            for each in (folder, *parents(folder)):
                if key(each) in targets:
                    raise Problem(
                        f"Empty {self._name(each)} in one call, and replace it in another."
                    )
        for copy in (o for o in operations if o.verb == "copy" and o.stamp.form == "folder"):
            if _within(key(copy.target), key(copy.source)):
                raise Problem(f"{self._name(copy.source)} cannot be copied into itself.")

    def _with_tree(self, operation: Operation) -> Operation:
        if operation.stamp.form != "folder" or operation.verb == "move":
            return operation
        tree = tuple(islice(below(operation.source, self._files), MOST_FILES + 1))
        if special := next((path for path, stamp in tree if stamp.form == "special"), ""):
            name = self._name(os.path.join(operation.source, special))
            raise Problem(f"{name} is a pipe, socket or device, not a file.")
        return replace(operation, tree=tree)

    def _check_folders(self, operations: list[Operation]) -> None:
        """Note the folders to make, and refuse what the system would refuse halfway."""
        key = self._names.key
        new: dict[str, str] = {}
        written = {os.path.dirname(o.source) for o in operations if o.verb != "copy"}
        for folder in {os.path.dirname(o.target): None for o in operations if o.target}:
            for each in (folder, *parents(folder)):
                if self._files.isdir(each):
                    written.add(each)
                    break
                if self._files.lexists(each) and key(each) not in self._vacated:
                    raise Problem(f"{self._name(each)} is a file, so nothing can go into it.")
                new.setdefault(key(each), each)
        self._plan.new_folders = sorted(new.values())
        for path in (*new.values(), *(o.target for o in operations if o.target)):
            if not host.files.is_valid_name(name := os.path.basename(path)):
                raise Problem(f"This system does not allow the name {name}.")
        for folder in written:
            if not self._files.access(folder, os.W_OK | os.X_OK):
                raise Problem(f"{self._name(folder)} is read-only.")


def _within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _check_count(files: int) -> None:
    if files > MOST_FILES:
        raise Problem(f"That is over {MOST_FILES:,} files. Do it in parts.")


def _described(rule: Rule) -> str:
    limits = {"of the kind": rule.kind, "from before": rule.before, "since": rule.since}
    return " ".join((rule.path, *(f"{word} {value}" for word, value in limits.items() if value)))
