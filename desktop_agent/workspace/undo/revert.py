"""Undo and Redo: flips the rows of some steps, after a simulation has found the conflicts."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from desktop_agent.workspace.undo import folder_times
from desktop_agent.workspace.undo.disk import Overtaken, RealDisk
from desktop_agent.workspace.undo.keeping import FULL, Room, spare
from desktop_agent.workspace.undo.simulation import Simulation
from desktop_agent.workspace.undo.steplog import Row, StepLog
from desktop_agent.workspace.undo.versions import alike, look, same_content
from desktop_agent.workspace.undo.walk import Item, Walk


@dataclass
class Reverted:
    flipped: list[Item] = field(default_factory=list)  # the rows that changed the disk, in order
    conflicts: dict[str, str] = field(default_factory=dict)
    discarded: list[str] = field(default_factory=list)  # paths removed for good, to free the disk
    refused: bool = False  # nothing was tried, because of the conflicts
    skippable: bool = False  # the conflicts leave something that could be flipped


def revert(
    logs: Sequence[StepLog],
    room: Room,
    *,
    redo: bool,
    skip: bool,
    force: bool,
    chosen: Callable[[Row], bool] | None = None,
    dry: bool = False,
) -> Reverted:
    """Flip the rows of these steps that are not yet undone; with `redo`, those that are.

    If there are conflicts nothing changes, unless `skip` leaves those rows or `force` flips them.
    With `dry`, the result is that of the simulation.
    """
    items = [(log, row) for log in logs for row in log.rows.values() if row.undone == redo]
    items = [item for item in items if not chosen or chosen(item[1])]
    items.sort(key=lambda item: item[1].moment, reverse=True)
    if not items:
        return Reverted()
    trial = Walk(Simulation(), force)
    trial.run(items)
    if dry:
        return Reverted(trial.flipped, trial.conflicts)
    if trial.conflicts and not (skip or force):
        rest = any(not row.trivial for _, row in trial.flipped)
        return Reverted(conflicts=trial.conflicts, refused=True, skippable=rest)
    disk, times = RealDisk(room), folder_times.read(f for log in logs for f in log.times)
    discarded = [] if redo else _free_space(disk, trial.flipped, logs)
    real = Walk(disk, force, dict(trial.conflicts), trial.held_groups)
    real.run(items)
    whole = [log for log in dict(items) if all(r.undone != redo for r in log.rows.values())]
    folder_times.restore(whole, times)
    return Reverted(real.flipped, real.conflicts, discarded)


def finish_flips(log: StepLog, room: Room) -> None:
    """Clear up after an Undo or Redo that was killed, and finish a file that it had taken away."""
    disk = RealDisk(room)
    for row in [row for row in log.rows.values() if row.flipping]:
        disk.clear_up(log, row)
        if row.vacant or (not row.live and _is_there(disk, row)):
            Walk(disk, force=False).run([(log, row)])
        if row.flipping:
            log.write(("flipping", row.number, False))


def _is_there(disk: RealDisk, row: Row) -> bool:
    now = disk.at(row.path)[0]
    return bool(now and row.saved and same_content(now, row.saved))


def _free_space(disk: RealDisk, items: Sequence[Item], logs: Sequence[StepLog]) -> list[str]:
    """On a full disk, first take away the largest files that the steps wrote, until it has room.

    Where the store is on that disk too, keeping them would free nothing. They are then discarded,
    provided that they are as the step left them and that all which it removed can come back.
    """
    needed = FULL + sum(
        row.saved.size for _, row in items if row.saved and row.saved.kept[:1] == "@"
    )
    store, discarded, seen = look(str(logs[0].folder)), [], set[str]()
    candidates, folders = [], dict[str, int]()
    for log, row in items:
        folder = os.path.dirname(row.path)
        if row.kind == "content" and row.live and row.live.is_file and row.path not in seen:
            if folder not in folders:
                folders[folder] = _free(folder)
            if folders[folder] < needed:
                candidates.append((row.live.size, log, row))
        seen.update((row.path, row.source))
    complete = not any(log.gaps for log in logs)
    for _, log, row in sorted(candidates, key=lambda each: each[0], reverse=True):
        now, has_writer = disk.at(row.path)
        if not now or not alike(now, row.live) or has_writer or row.uncertain or now.links > 1:
            continue
        discard = bool(store and store.device == now.device)
        if _free(os.path.dirname(row.path), less_spare=True) < needed and (complete or not discard):
            with suppress(OSError, Overtaken):
                disk.vacate(log, row, now, discard=discard)
                discarded += [row.path] * discard
    return discarded


def _free(folder: str, *, less_spare: bool = False) -> int:
    try:
        disk = shutil.disk_usage(folder)
        return disk.free - less_spare * spare(disk.total)
    except OSError:
        return 1 << 62
