"""Writes the actions of format 1 as steps. It can be cut short at any moment, and run again."""

import asyncio
import logging
import os
import shutil
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from desktop_agent.core.undo import AdoptSteps, Origin
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host
from desktop_agent.system.threads import to_the_end
from desktop_agent.workspace.comparison import MOST_DIFFS
from desktop_agent.workspace.undo.closing import tidy
from desktop_agent.workspace.undo.keeping import copy, new_file
from desktop_agent.workspace.undo.migration.format1 import OldStore
from desktop_agent.workspace.undo.migration.replay import OldAction, replay
from desktop_agent.workspace.undo.scan import rows
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.store import Store
from desktop_agent.workspace.undo.versions import Version, look, same_content

logger = logging.getLogger(__name__)

Times = dict[str, list[int | None]]


async def convert(old: Path, store: Store, adopt: AdoptSteps | None) -> None:
    """Convert the store at `old`, unless another process does, and remove it. Raises `OSError`."""
    folder = await to_the_end(private_folder, store.folder)
    lock = FileLock(folder / "migration.lock", mode=0o600, thread_local=False)
    try:
        while not await to_the_end(_take, lock):  # noqa: ASYNC110 (another process cannot wake us)
            await asyncio.sleep(0.05)
        if (actions := await to_the_end(_read, old)) is not None:
            ids = {id: tuple(a.checkpoint.id for a in own) for id, own in actions.items()}
            origins = await adopt(ids) if adopt else {}
            distinct = dict.fromkeys(action for own in actions.values() for action in own)
            await to_the_end(_write_all, old, store, list(distinct), origins)
    except sqlite3.Error as error:
        raise OSError(0, str(error)) from error
    finally:
        lock.release()


def _take(lock: FileLock) -> bool:
    with suppress(Timeout):
        return bool(lock.acquire(blocking=False))
    return False


def _read(old: Path) -> dict[str, list[OldAction]] | None:
    """None if there is nothing to convert. A store that cannot be understood is set aside."""
    if not (old / "index.sqlite").exists():
        shutil.rmtree(old, ignore_errors=True)
        return None
    try:
        with closing(OldStore(old)) as source:
            return replay(source)
    except sqlite3.OperationalError:
        raise
    except (sqlite3.DatabaseError, ValueError) as error:
        aside = old.rename(old.with_name(f"{old.name}-damaged-{os.urandom(3).hex()}"))
        logger.warning("The old checkpoints cannot be read (%s). They are now in %s", error, aside)
        return None


def _write_all(
    old: Path, store: Store, actions: Sequence[OldAction], origins: Mapping[str, Origin]
) -> None:
    store.discard([action.checkpoint.id for action in actions])  # of a try that was cut short
    times = _folder_times(actions)
    with closing(OldStore(old)) as source:
        for place, action in enumerate(actions):
            made = action.checkpoint
            origin = origins.get(made.id) or Origin("", made.run, made.label, "", ())
            log = store.new_log(made.id, replace(origin, label=made.label, folders=made.folders))
            log.header = replace(log.header, time=made.time)
            undone_at = int(action.undone_at * 1e9) if action.undone else 0
            with closing(log):
                # Of actions that were undone together, the later went first.
                later = sum(a.undone_at == action.undone_at for a in actions[place:] if undone_at)
                _write(log, source, action, times[action], undone_at + (later << 24))
                store.finish(log, batch=undone_at)
    (old / "index.sqlite").unlink()  # from here on, the steps are all that there is
    shutil.rmtree(old, ignore_errors=True)


def _write(log: StepLog, source: OldStore, action: OldAction, times: Times, moment: int) -> None:
    uncertain = bool(action.checkpoint.uncertain or action.checkpoint.open)
    found = [
        rows.Difference(path, old, new, not (old and new and _same(old, new)), uncertain)
        for path, (old, new) in action.changes.items()
    ]
    supply, undone = partial(_supply, source, log), []
    for is_undone in (False, True):
        part = [each for each in found if (each.path in action.undone) == is_undone]
        for operation in rows.operations(part):
            number = rows.write(log, operation, None if is_undone else lambda _, old: supply(old))
            new = operation.after
            if new and new.is_file and operation.kind == "content":
                for_diff = number <= MOST_DIFFS and source.read(new) is not None
                if is_undone or for_diff:
                    log.keep_bytes("after", log.rows[number], *supply(new))
            undone += [number] * is_undone
    times |= rows.folder_times(found)
    whole = action.undone >= action.changes.keys()
    tidy(log, {folder: pair[::-1] if whole else pair for folder, pair in times.items()})
    flips = [("flipped", number, moment - number) for number in undone if number in log.rows]
    if flips:
        log.write(*flips)


def _same(old: Version, new: Version) -> bool:
    if old.is_file and old.kept and new.kept and "@" not in old.kept + new.kept:
        return old.kept == new.kept
    return same_content(old, new)


def _supply(source: OldStore, log: StepLog, version: Version) -> tuple[Version, bytes | None]:
    if (data := source.read(version)) is not None or not (file := source.file(version)):
        return version._replace(kept=""), data
    target = log.new_file()
    try:
        if file.stat().st_nlink > 1:  # another step has it, or it is still one of the person's
            raise FileExistsError
        os.link(file, target)
    except OSError:
        if not host.files.clone(file, target):
            with file.open("rb") as opened, new_file(target) as duplicate:
                copy(opened.fileno(), duplicate)
    os.utime(target, ns=(version.mtime, version.mtime))
    return version._replace(kept=os.path.basename(target)), None


def _folder_times(actions: Sequence[OldAction]) -> dict[OldAction, Times]:
    """The time that each action's folders had after it, which format 1 noted only if it moved."""
    times: dict[OldAction, Times] = {}
    earlier: dict[str, int | None] = {}
    for action in reversed(actions):
        for folder in set(map(os.path.dirname, action.changes)).difference(earlier):
            earlier[folder] = found.mtime if (found := look(folder)) else None
        folders = map(os.path.dirname, action.changes)
        times[action] = {folder: [earlier[folder]] * 2 for folder in folders}
        for path, (old, _) in action.changes.items():
            if old and old.is_folder and path not in action.undone:
                earlier[path] = old.mtime
    return times
