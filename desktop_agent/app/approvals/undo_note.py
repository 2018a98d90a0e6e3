"""What an approval says about Undo. It is certain only on evidence, and else names the cause."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.core.actions import Action, Command, Effect, UndoNote
from desktop_agent.core.text import clip, visible
from desktop_agent.core.workspace import Explanation, Preview, Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.explain import describe_programs
from desktop_agent.workspace.undo import outlook

CERTAIN = UndoNote("You can undo this.", certain=True)
_NO_ROOM = "There may be no room to keep the files that it changes. If so, you will be asked first."
_UNSCANNED = "Undo may miss changes outside the workspace and the folders that it names."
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
        gaps = []
        if deeds := _deeds(facts, preview):
            gaps.append(f"Undo covers only files, and this {_listed(deeds)}.")
        elif opaque:
            gaps.append(
                f"Undo covers only files, and no complete trial shows what else {opaque[0]} does."
            )
        gaps += self._planned_files(facts, preview)
        if scan_gaps is not None and (opaque or any(fact.privilege for fact in facts)):
            gaps.append(_UNSCANNED)
        return _note([*gaps, *(scan_gaps or ())])

    def _planned_files(self, facts: Sequence[Explanation], preview: Preview) -> Iterator[str]:
        written = self._real(name for fact in facts for name in fact.writes)
        gone = self._real(name for fact in facts for name in fact.deletes)
        # Bytecode that Python leaves outside the workspace is not recorded, and not missed.
        tried = [change for change in preview.files if "/__pycache__" not in change.path]
        changed = [*written, *gone, *self._real(change.path for change in tried)]
        if preview.incomplete:  # a pattern or a search may reach what the trial could not see
            gone += outlook.matches(gone)
            changed += [*gone, *outlook.matches(written)]
            searched = (path.removesuffix(f"{os.sep}…") for path in gone)  # as `find` deletes
            changed += outlook.unrecorded_below(self.home, searched)
        changed += [str(self.home)] * any(map(self.home.is_relative_to, gone))
        overwritten = self._real(change.path for change in tried if change.kind == "modified")
        deleted = self._real(change.path for change in tried if change.kind == "deleted")
        if preview.incomplete:
            moved = self._real(name for fact in facts for name in fact.moves)
            overwritten += outlook.files_at(written)
            deleted += outlook.files_at(set(gone).difference(moved))
        return self._files([p for p in changed if not _is_device(p)], overwritten, deleted)

    def _files(
        self, changed: Iterable[str], written: Sequence[str], deleted: Sequence[str]
    ) -> Iterator[str]:
        if missed := outlook.unrecorded(self.home, self.workspace.folders, changed):
            name = self.workspace.name(Path(missed[0]))
            yield f"Undo does not cover {name}: caches and the app's own data are not kept."
        if locked := outlook.unreadable(self.home, written, deleted):
            name = self.workspace.name(Path(locked))
            yield f"Undo cannot keep {name}, which you may not read. You will be asked first."
        if outlook.lacks_room(self.home, written, deleted):
            yield _NO_ROOM

    def _real(self, names: Iterable[str]) -> list[str]:
        root = str(self.workspace.root)
        return [os.path.normpath(os.path.join(root, name)) for name in names]


def _deeds(facts: Sequence[Explanation], preview: Preview) -> list[str]:
    """What the plan does besides changing files, by its text and by its trial."""
    deeds = [deed for fact in facts for deed in fact.beyond]
    if not deeds and any(fact.privilege for fact in facts):
        deeds.append("uses administrator rights")
    deeds += ["uses the network"] * any(fact.network for fact in facts)
    return list(dict.fromkeys((*deeds, *preview.beyond)))


def _is_device(path: str) -> bool:
    """Writing to one is among the deeds."""
    return path.startswith("/dev/") and not path.startswith("/dev/shm/")


def _listed(deeds: Sequence[str]) -> str:
    shown = [*deeds[:_NAMED], *["more"] * (len(deeds) > _NAMED)]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def _note(gaps: Sequence[str]) -> UndoNote:
    return UndoNote(" ".join(visible(clip(gap, 400)) for gap in gaps)) if gaps else CERTAIN
