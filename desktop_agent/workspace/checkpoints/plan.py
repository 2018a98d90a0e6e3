"""Decides what an undo will put back, and what it must leave or ask about."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.system.platform import host
from desktop_agent.workspace.checkpoints.entry import Entry, Glance, alike, identical, same_content
from desktop_agent.workspace.checkpoints.ledger import Header, Ledger

CHANGED = "It has changed since."
UNCERTAIN = "Someone else may have made this change."
LOST = "Its earlier content was too large to copy, and is gone."
ONLY_VERSION = "It is all that is left of a file that was too large to copy."
UNKEPT = "Its present content could not be saved, so this undo could not be undone."
BLOCKED = "Its folder has been replaced by a file or a link."
CLOSED = "It is a folder that cannot be read, so what it holds is not known."
OCCUPIED = "A folder with newer files has taken its place."


@dataclass(slots=True)
class Plan:
    now: dict[str, Entry | None] = field(default_factory=dict)
    wanted: dict[str, Entry | None] = field(default_factory=dict)  # parents come first
    moves: dict[str, str] = field(default_factory=dict)  # wanted path: where that file is now
    conflicts: dict[str, str] = field(default_factory=dict)  # what will not be put back
    forced: set[str] = field(default_factory=set)  # paths that may hold the person's work
    names: dict[str, set[str]] = field(default_factory=dict)  # listings, read when first needed

    def leave(self, path: str, why: str) -> None:
        del self.wanted[path]
        self.conflicts[path] = why


def plan(ledger: Ledger, headers: Sequence[Header], *, force: bool) -> Plan:
    """`headers` come newest first."""
    made, glance = Plan(), Glance()
    earliest: dict[str, Entry | None] = {}
    for header in headers:
        for path, before, after in ledger.rows(header):
            if path not in made.now:
                found = glance.at(path)
                if found and not after and not _is_spelled_so(path, made):
                    found = None
                now = found and ledger.contents.identify(glance.held(path), found, after or before)
                made.now[path] = made.wanted[path] = now
            if path not in made.conflicts:
                _step_back(made, path, before, after, header.uncertain, force)
            earliest[path] = before
    for path in [path for path in made.conflicts if alike(made.now[path], earliest[path])]:
        del made.conflicts[path]  # it is back already, as after an undo that was cut short
        made.wanted[path] = made.now[path]
    made.wanted = {
        path: wanted
        for path in _in_order(made.wanted)
        if not identical(wanted := made.wanted[path], made.now[path])
    }
    _find_contents(made, ledger, glance)
    _spare_unkept(made, ledger)
    _spare_full_folders(made)
    _provide_folders(made, glance)
    _spare_full_folders(made)
    for folder in {os.path.dirname(path) for path in made.wanted}.difference(made.wanted):
        # The work inside a folder must not leave its mark on the folder's time.
        inside = any(header.workspace.holds(Path(folder)) for header in headers)
        if inside and (found := glance.at(folder)) and found.is_folder:
            made.now[folder] = made.wanted[folder] = found
    made.wanted = {path: made.wanted[path] for path in _in_order(made.wanted)}
    return made


def _is_spelled_so(path: str, made: Plan) -> bool:
    """Where case is ignored, a file that was renamed from a to A still answers to a."""
    folder, name = os.path.split(path)
    if folder not in made.names:
        made.names[folder] = set(_names(folder) if made.now.get(folder, True) else ())
    return name in made.names[folder]


def _in_order(paths: Iterable[str]) -> list[str]:
    """Parents first, without one long sort, which would hold the GIL."""
    by_depth = defaultdict(list)
    for path in paths:
        by_depth[path.rstrip(os.sep).count(os.sep)].append(path)
    return [path for depth in sorted(by_depth) for path in by_depth[depth]]


def _names(folder: str) -> list[str]:
    with host.files.scan(folder) as entries:
        return [entry.name for entry in entries]


def _step_back(
    made: Plan, path: str, before: Entry | None, after: Entry | None, uncertain: bool, force: bool
) -> None:
    state = made.wanted[path]
    if alike(before, after):  # only the time changed, which is never worth a question
        if identical(state, after):
            made.wanted[path] = before
    elif alike(state, after) and not uncertain:
        made.wanted[path] = before
    elif force:
        made.wanted[path] = before
        made.forced.add(path)
    elif not alike(state, before):
        made.conflicts[path] = UNCERTAIN if alike(state, after) else CHANGED


def _find_contents(made: Plan, ledger: Ledger, glance: Glance) -> None:
    """A file that was moved is moved back; any other must have been kept."""
    leaving = {
        now.inode: path
        for path, wanted in made.wanted.items()
        if (now := made.now[path]) and now.is_file and now.inode and not alike(now, wanted)
    }
    for path, wanted in list(made.wanted.items()):
        if not wanted or not wanted.is_file or path not in made.wanted:
            continue
        now, source = made.now[path], leaving.get(wanted.inode)
        if now and same_content(now, wanted):
            continue
        if source and source in made.wanted and (there := made.now[source]):
            there = ledger.contents.identify(glance.held(source), there, wanted)
            if same_content(there, wanted):
                made.moves[path] = leaving.pop(wanted.inode)
                continue
        if not ledger.contents.has(wanted):
            made.leave(path, LOST)
            if source and source in made.wanted:
                made.leave(source, ONLY_VERSION)


def _spare_unkept(made: Plan, ledger: Ledger) -> None:
    """What an undo removes, it must be able to bring back."""
    moving = set(made.moves.values())
    doubtful = [
        path
        for path, wanted in made.wanted.items()
        if (now := made.now[path])
        and (now.is_sampled or path in made.forced)
        and not (path in moving or (wanted and same_content(now, wanted)))
    ]
    for path in ledger.unkeepable(doubtful):
        made.leave(path, UNKEPT)


def _spare_full_folders(made: Plan) -> None:
    for path in reversed(_in_order(made.wanted)):
        now, wanted = made.now[path], made.wanted[path]
        if not (now and now.is_folder) or (wanted and wanted.is_folder):
            continue
        try:
            inside = [os.path.join(path, name) for name in _names(path)]
        except PermissionError:
            made.leave(path, CLOSED)
            continue
        if any(made.wanted.get(child, now) for child in inside):
            if wanted:
                made.leave(path, OCCUPIED)
            else:
                del made.wanted[path]


def _provide_folders(made: Plan, glance: Glance) -> None:
    """Bring back the folders that a file needs, but never write through a link."""
    usable: dict[str, bool] = {}

    def provide(folder: str) -> bool:
        if folder not in usable:
            state = made.wanted[folder] if folder in made.wanted else glance.at(folder)
            parent = os.path.dirname(folder)
            usable[folder] = state.is_folder if state else parent != folder and provide(parent)
            if not state and usable[folder]:
                made.now.setdefault(folder, None)
                made.wanted[folder] = Entry(0o40755, 0, time.time_ns(), 0, 0, -1, -1)
        return usable[folder]

    for path, wanted in list(made.wanted.items()):
        if wanted and not provide(os.path.dirname(path)):
            made.leave(path, BLOCKED)
    for path in [path for path in made.moves if path not in made.wanted]:
        if (source := made.moves.pop(path)) in made.wanted and not made.wanted[source]:
            made.leave(source, made.conflicts[path])
