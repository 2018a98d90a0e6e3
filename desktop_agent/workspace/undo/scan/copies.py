"""The scan's copies of large files, one file each. They take only room that can be spared."""

import errno
import filecmp
import os
import shutil
from contextlib import suppress
from pathlib import Path

from desktop_agent.system.paths import private_folder
from desktop_agent.workspace.undo.keeping import Room, clone_or_copy
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.versions import Version, look


class Allowance:
    """The bytes that copies may still take: half of the room that there would be without them."""

    def __init__(self, room: Room, folder: Path, used: int) -> None:
        self._room = room
        self._left = (shutil.disk_usage(folder).free + used) // 2 - used

    def take(self, size: int) -> None:
        """Raise `OSError` if this many more do not fit."""
        if size and size > self._left:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._room.take(size)
        self._left -= size


class Copies:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, place: str, file: int, version: Version, allowance: Allowance) -> str:
        """Clone or copy an open file, and return the name of that. Raises `OSError`."""
        name = os.urandom(8).hex()
        target = str(private_folder(self.folder) / name)
        clone_or_copy(place, file, version, target, allowance.take)
        return name

    def has(self, version: Version) -> bool:
        found = look(str(self.folder / version.kept)) if version.kept else None
        return bool(found and (found.size, found.mtime) == (version.size, version.mtime))

    def equals(self, version: Version, place: str) -> bool:
        """Whether the file at `place` has the bytes of this version's copy."""
        filecmp.clear_cache()  # which goes by size and time
        with suppress(OSError):
            return filecmp.cmp(self.folder / version.kept, place, shallow=False)
        return False

    def hand_over(self, version: Version, log: StepLog) -> str:
        """Give a step a name of its own for a copy. `remove` ours once the step is closed."""
        target = log.new_file()
        try:
            os.link(self.folder / version.kept, target)
        except OSError:  # a drive without hard links
            shutil.copy2(self.folder / version.kept, target)
        return os.path.basename(target)

    def remove(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(self.folder / name)

    def statuses(self) -> dict[str, os.stat_result]:
        found = {}
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found[entry.name] = os.stat(entry)
        return found
