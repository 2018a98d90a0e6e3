"""An undo's files on their way into place. Their names say enough to clear up after a crash."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.workspace.rewrite import tag


@dataclass(frozen=True, slots=True)
class Drafts:
    checkpoint: str  # the undo's own

    def unfinished(self, place: str, path: str) -> str:
        return os.path.join(place, f"{self._prefix}part-{tag(path)}")

    def whole(self, place: str, path: str, source: str = "") -> str:
        """The draft for `path`. With a `source`, it is the very file that was there."""
        return os.path.join(place, f"{self._prefix}{tag(path)}-{source and tag(source)}")

    def clear(self, paths: Sequence[str]) -> None:
        """Put whole drafts where nothing is in their way, and remove the other copies."""
        paths = sorted(paths)  # parents first
        tagged = {tag(path): path for path in paths}
        left = self._left(paths)
        for goal, path in (*tagged.items(), ("part", "")):
            for draft, source in left.get(goal, ()):
                with suppress(OSError):
                    if path and _placed(draft, path):
                        continue
                    if not (path and source):
                        discard(draft)
                    elif not _placed(draft, tagged[source]):
                        name = f"{os.path.basename(path)}.{self.checkpoint[:6]}.recovered"
                        _placed(draft, os.path.join(os.path.dirname(draft), name))

    @property
    def _prefix(self) -> str:
        return f".undo-{self.checkpoint[:12]}-"

    def _left(self, paths: Sequence[str]) -> dict[str, list[tuple[str, str]]]:
        left: dict[str, list[tuple[str, str]]] = {}
        folders = {Path(os.path.dirname(path)) for path in paths}
        for place in folders.union(*(folder.parents for folder in folders)):
            with suppress(OSError):
                for name in os.listdir(place):
                    if name.startswith(self._prefix):
                        goal, _, source = name.removeprefix(self._prefix).partition("-")
                        left.setdefault(goal, []).append((str(place / name), source))
        return left


def discard(draft: str) -> None:
    (shutil.rmtree if os.path.isdir(draft) and not os.path.islink(draft) else os.unlink)(draft)


def _placed(draft: str, path: str) -> bool:
    folder = os.path.dirname(path)
    free = not os.path.lexists(path) and os.path.isdir(folder)
    if free := free and os.path.realpath(folder) == folder:
        os.rename(draft, path)
    return free
