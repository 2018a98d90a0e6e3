"""What an approval says about Undo. It is certain only on evidence, and else names the cause."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.app.approvals.wording import with_tilde
from desktop_agent.core.actions import Action, Command, Effect, UndoNote
from desktop_agent.core.text import clip, listed
from desktop_agent.core.workspace import Change, Explanation, Preview, Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.explain import describe_programs
from desktop_agent.workspace.explain.findings import UNKNOWN_PLACE
from desktop_agent.workspace.undo import outlook

CERTAIN = UndoNote("You can undo this.", certain=True)
_NO_ROOM = "There may be no room to keep the files that it changes. If so, you will be asked first."
_UNSCANNED = "Undo may miss changes outside the workspace and the folders that it names."
_UNPLACED = (
    "Neither its text nor a complete trial shows which files it changes, "
    "and Undo does not cover caches."
)
_NAMED = 3


@dataclass(frozen=True, slots=True)
class UndoCheck:
    """Looks for what Undo could not take back. Calls block. `home` is the app's."""

    workspace: Workspace
    home: Path

    def action(self, action: Action) -> UndoNote:
        """The note for an action that is no command."""
        written = list(map(str, action.writes))
        gaps = list(self._files(written, written, ()))
        outside = action.effect in (Effect.EXTERNAL, Effect.SENSITIVE)
        if not (written or action.records_itself or action.effect is Effect.EDIT):
            return UndoNote("Undo cannot take this back." * outside)
        if not written and host.why_no_journal():
            return UndoNote("Undo may miss files that it changes, and covers nothing else.")
        # A plugin's caution says that it has the network, or that no sandbox holds it.
        if outside or (action.caution and not written):
            gaps.insert(0, "Undo covers the files that it changes, but not what else it does.")
        return _note(gaps)

    def plan(
        self, commands: Sequence[Command], preview: Preview, scan_gaps: Sequence[str] | None
    ) -> UndoNote:
        """The note for a plan. `scan_gaps` are None if all of it runs under the journal."""
        facts = [command.explanation for command in commands]
        named = {os.path.basename(name) for fact in facts for name in fact.programs}
        facts.append(describe_programs(name for name in preview.programs if name not in named))
        opaque = [name for fact in facts for name in fact.opaque if preview.incomplete]
        opaque = [name for name in opaque if not (preview.foreseen and name == UNKNOWN_PLACE)]
        if preview.incomplete and "ln" in named and len(named) > 1:
            opaque.append(UNKNOWN_PLACE)  # a later path may lead through the new link
        gaps = []
        if more := deeds(facts, preview):
            gaps.append(f"Undo covers only files, and this {listed(more, _NAMED)}.")
        elif unknown := next((name for name in opaque if name != UNKNOWN_PLACE), ""):
            gaps.append(
                f"Undo covers only files, and no complete trial shows what else {unknown} does."
            )
        elif opaque:
            gaps.append(_UNPLACED)
        gaps += self._planned_files(commands, preview)
        if scan_gaps is not None and (opaque or any(fact.privilege for fact in facts)):
            gaps.append(_UNSCANNED)
        return _note([*gaps, *(scan_gaps or ())])

    def _planned_files(self, commands: Sequence[Command], preview: Preview) -> Iterator[str]:
        facts = [command.explanation for command in commands]
        written = self._real(name for fact in facts for name in fact.writes)
        gone = self._real(name for fact in facts for name in fact.deletes)
        # Bytecode that Python leaves outside the workspace is not recorded, and not missed.
        tried = [change for change in preview.files if "/__pycache__" not in change.path]
        changed = [*written, *gone, *self._real(change.path for change in tried)]
        if preview.incomplete:  # a pattern or a search may reach what the trial could not see
            gone += outlook.matches(gone)
            changed += [*gone, *map(os.path.realpath, outlook.matches(written))]
            # A program such as git or tar changes the folder that it is in, and names no path.
            working = (one for one in commands if not one.explanation.read_only)
            changed += (str(folder) for one in working for folder in (one.folder, one.then))
            searched = (path.removesuffix(f"{os.sep}…") for path in gone)  # as `find` deletes
            changed += outlook.unrecorded_below(self.home, searched)
            # As `chmod -R` does, which changes all that lies below the folder that it names.
            sweeping = self._real(name for fact in facts if fact.dangers for name in fact.writes)
            changed += outlook.unrecorded_below(self.home, outlook.matches(sweeping))
        changed += [str(self.home)] * any(map(self.home.is_relative_to, gone))
        overwritten = self._real(change.path for change in tried if change.kind == "modified")
        deleted = self._real(change.path for change in tried if change.kind == "deleted")
        if preview.incomplete:
            moved = self._real(name for fact in facts for name in fact.moves)
            overwritten += outlook.files_at(written)
            deleted += outlook.files_at(set(gone).difference(moved))
        deleted += self._real(
            change.moved_from for change in tried if change.moved_from and self._is_copied(change)
        )
        return self._files([p for p in changed if not _is_device(p)], overwritten, deleted)

    def _is_copied(self, move: Change) -> bool:
        """Whether a move leads to another drive, and so makes a new file and deletes the old."""
        source, target = self._real((move.moved_from, move.path))
        while not os.path.exists(target := os.path.dirname(target)):
            pass
        with suppress(OSError):
            return os.lstat(source).st_dev != os.stat(target).st_dev
        return False

    def _files(
        self, changed: Iterable[str], written: Sequence[str], deleted: Sequence[str]
    ) -> Iterator[str]:
        if missed := outlook.unrecorded(self.home, self.workspace.folders, changed):
            name = self.workspace.name(Path(missed[0]))
            yield f"Undo does not cover {name}: caches and the app's own data are not kept."
        if locked := outlook.unreadable(self.home, written, deleted):
            name = self.workspace.name(Path(locked))
            yield f"Undo cannot keep {name}, which you may not read. You will be asked first."
        edited = (path for path in written if not os.path.isdir(path))
        for path in (*deleted, *edited):
            if not Path(path).is_relative_to(self.home) and (loss := _loss(path)):
                yield loss.format(self.workspace.name(Path(path)))
                break
        if outlook.lacks_room(self.home, written, deleted):
            yield _NO_ROOM

    def _real(self, names: Iterable[str]) -> list[str]:
        root = str(self.workspace.root)
        return [os.path.normpath(os.path.join(root, name)) for name in names]


def joined(notes: Sequence[UndoNote]) -> UndoNote:
    """The note for several steps, which is certain only if each of theirs is."""
    gaps = dict.fromkeys(note.text for note in notes if note.text and not note.certain)
    return (
        UndoNote(" ".join(gaps))
        if gaps
        else max(notes, key=lambda n: n.certain, default=UndoNote())
    )


def deeds(facts: Sequence[Explanation], preview: Preview) -> list[str]:
    """What the plan does besides changing files, by its text and by its trial."""
    found = [deed for fact in facts for deed in fact.beyond]
    if not found and any(fact.privilege for fact in facts):
        found.append("uses administrator rights")
    found += ["uses the network"] * any(fact.network for fact in facts)
    return list(dict.fromkeys((*found, *preview.beyond)))


def _loss(path: str) -> str:
    """A sentence on what Undo could not make again of this file, with a gap for its name."""
    with suppress(OSError):
        found = os.lstat(path)
        if stat.S_ISSOCK(found.st_mode):
            return "Undo cannot bring back {}, which is a socket."
        # Only root may give a file away, or to a group that it is not in.
        if hasattr(os, "geteuid") and (user := os.geteuid()) and not _is_device(path):
            if found.st_uid != user:
                return "{} belongs to another user, and Undo may bring it back as yours."
            groups = (os.getegid(), *os.getgroups(), os.stat(os.path.dirname(path)).st_gid)
            if found.st_gid not in groups:
                return "{} belongs to a group that you are not in, which Undo may not restore."
    return ""


def _is_device(path: str) -> bool:
    """Writing to one is among the deeds."""
    return path.startswith("/dev/") and not path.startswith("/dev/shm/")


def _note(gaps: Sequence[str]) -> UndoNote:
    return UndoNote(" ".join(with_tilde(clip(gap, 400)) for gap in gaps)) if gaps else CERTAIN
