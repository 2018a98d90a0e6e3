"""How the rows of a step get their outcome: as it runs, when it ends, and after a crash."""

import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count, pairwise, takewhile
from pathlib import Path

from desktop_agent.core.documents import format_of
from desktop_agent.workspace.comparison import LARGEST_DESCRIBING, MOST_DIFFS
from desktop_agent.workspace.folding import describes_group, is_machinery
from desktop_agent.workspace.rewrite import draft_of
from desktop_agent.workspace.undo import git
from desktop_agent.workspace.undo.keeping import FULL
from desktop_agent.workspace.undo.steplog import LINKED, Row, StepLog
from desktop_agent.workspace.undo.versions import (
    SMALL,
    Version,
    alike,
    digest,
    examine,
    look,
    open_plain,
    untouched,
)

TIE = "tie-"  # begins the name of a further hard link to a removed file; then comes its inode


def outcome(row: Row) -> tuple[Version | None, bool | None]:
    """What the row's calls have left at its path, and whether that is open for writing."""
    if row.removing:
        found = look(row.path)
        if not found or row.removing not in ([found.inode, found.mtime], [found.inode, 0]):
            return None, False  # whatever is there now is someone else's
    found, has_writer = examine(row.path, row.path, read=row.kind == "content")
    return found, has_writer if row.kind == "content" else False


def settle(log: StepLog, afters: Sequence[tuple[Row, Version | None]]) -> None:
    """Write what has become of these rows."""
    records: list[tuple[object, ...]] = []
    for row, after in afters:
        old = row.before
        if old and after and old.kept.endswith(LINKED) and old.inode == after.inode:
            # It did not go after all, and a write to it would change what is kept.
            records.append(("drop", row.number))
            with suppress(OSError):
                os.unlink(log.folder / old.kept)
        else:
            records.append(("after", row.number, after))
    if records:
        log.write(*records)


def has_arrived(move: Row) -> bool:
    found = look(move.path)
    return bool(found and move.before and found.inode == move.before.inode)


def settle_moves(log: StepLog, moves: Sequence[Row]) -> bool:
    """Keep or drop the rows of one rename, by whether it happened. Returns that."""
    first, left = moves[0], look(moves[0].source)
    stayed = left and first.before and left.inode == first.before.inode
    happened = has_arrived(moves[-1]) or not stayed
    log.write(*(("after", m.number, m.before) if happened else ("drop", m.number) for m in moves))
    return happened


def recover(log: StepLog) -> None:
    """Finish a log whose process was killed. Anyone may have written to its open files since."""
    unsettled = [row for row in log.rows.values() if not row.settled]
    if moves := [row for row in unsettled if row.kind == "move"]:
        settle_moves(log, moves)
    for row in (row for row in unsettled if row.kind != "move"):
        with suppress(OSError):
            draft_of(Path(row.path)).unlink()  # of an edit by a file tool
        if row.removing:  # it may have stayed, and been written since
            row.removing[1] = 0
        after, _ = outcome(row)
        if after and not after.is_folder:
            log.write(("uncertain", row.number, True))
        settle(log, [(row, after)])
    tidy(log, {})


def tidy(log: StepLog, folder_times: Mapping[str, list[int | None]]) -> None:
    """Drop the rows that came to nothing, and add what a diff and an Undo will need."""
    _follow_quarantine(log)
    if idle := [row for row in log.rows.values() if _changed_nothing(row)]:
        log.write(*(("drop", row.number) for row in idle))
    if temporary := _temporary(log):
        log.write(*(("drop", row.number) for row in temporary))
    if not log.rows:
        return
    if folder_times:
        log.write(("times", folder_times))
    with suppress(OSError):
        _keep_new_texts(log)
    kept = {v.kept for row in log.rows.values() for v in (row.before, row.after) if v}
    for name in os.listdir(log.folder):
        if name != "log" and name not in kept and not name.startswith(TIE):
            os.unlink(log.folder / name)


def _follow_quarantine(log: StepLog) -> None:
    """Add the renames by which the sandbox set new files aside, which no journal sees."""
    paths = {row.path for row in log.rows.values()}
    for row in [row for row in log.rows.values() if row.before is None]:
        names = (f"{row.path}.blocked{number or ''}" for number in count())
        taken = list(takewhile(os.path.lexists, names))
        if not taken or taken[-1] in paths or os.path.lexists(row.path):
            continue
        found, _ = examine(taken[-1], taken[-1], read=True)
        if found and found.ctime >= (log.header.time - 1) * 1e9:
            log.write(("after", row.number, row.after or found))
            move = log.add("move", taken[-1], found, source=row.path)
            log.write(("after", move.number, found))
            paths.add(taken[-1])


def _changed_nothing(row: Row) -> bool:
    old, new = row.before, row.after
    if row.kind == "move" or not (old and new):
        return old is new and row.kind != "move"
    if old.is_folder:  # what happens inside a folder moves its times
        return row.kind == "content" or (row.trivial and old.mtime == new.mtime)
    return alike(old, new) and (untouched(old, new) or (row.trivial and old.mtime == new.mtime))


def _temporary(log: StepLog) -> list[Row]:
    """The rows of what the step made and then removed again, with nothing left that needs it."""
    if not any(row.after is None for row in log.rows.values()):
        return []
    inside = Counter(
        os.path.dirname(path) for row in log.rows.values() for path in (row.path, row.source)
    )
    lives: dict[str, list[Row]] = defaultdict(list)
    temporary = []
    for row in log.rows.values():
        if row.source:
            lives[row.source].append(row)
        (life := lives[row.path]).append(row)
        if (
            row.after is None
            and life[0].before is None
            and not inside[row.path]
            and not any(each.source or _wrote_to_other_names(each) for each in life)
            and all(a.after and alike(a.after, b.before) for a, b in pairwise(life))
        ):
            temporary += lives.pop(row.path)
            inside[os.path.dirname(row.path)] -= len(life)
    return temporary


def _wrote_to_other_names(row: Row) -> bool:
    return bool(row.in_place and row.before and row.before.links > 1)


def _keep_new_texts(log: StepLog) -> None:
    """Keep the new bytes of the first few small files, and of those that name a folded row.

    So their diffs and labels can be shown. On a full disk, what room there is stays for Undo.
    """
    left = MOST_DIFFS
    moved = {row.before.inode: row.path for row in log.rows.values() if row.source and row.before}
    for row in log.rows.values():
        new = row.after
        if not (new and new.is_file and row.kind == "content") or new.kept or row.trivial:
            continue
        if is_machinery(row.path) and describes_group(row.path):
            _keep_new(log, row, new, LARGEST_DESCRIBING, row.path)
        elif left and new.size <= SMALL and not (len(log.rows) > left and is_machinery(row.path)):
            left -= 1
            _keep_new(log, row, new, SMALL, moved.get(new.inode, row.path))


def _keep_new(log: StepLog, row: Row, new: Version, most: int, place: str) -> None:
    # A draft has since taken the place of the file that it was for.
    path = re.sub(r"(?<=[/\\]index)\.lock$|(?<=[/\\]RECORD)\w+\.tmp$", "", place)
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        fits = new.size <= min(most, shutil.disk_usage(log.folder).free - FULL)
        if fits and (found := look(path)) and found.inode == new.inode:
            with open(open_plain(path), "rb") as file:
                data = file.read(new.size + 1)
            same = digest(row.path, data) == new.digest if new.digest else untouched(new, found)
            if same and (b"\0" not in data or git.is_index(path) or format_of(path)):
                log.keep_bytes("after", row, new._replace(digest=digest(row.path, data)), data)
