"""Opens and closes checkpoints. Blocking; the caller holds the workspace's turn."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.system.platform.sandbox import outermost
from desktop_agent.workspace.checkpoints.contents import Allowance, Contents
from desktop_agent.workspace.checkpoints.database import batched, transaction
from desktop_agent.workspace.checkpoints.drafts import Drafts
from desktop_agent.workspace.checkpoints.entry import (
    Entry,
    Glance,
    alike,
    dump,
    identical,
    load,
    same_content,
)
from desktop_agent.workspace.checkpoints.tree import Tree
from desktop_agent.workspace.checkpoints.turns import overlap
from desktop_agent.workspace.comparison import Comparison
from desktop_agent.workspace.rewrite import draft_of


@dataclass(frozen=True, slots=True)
class Header:
    """A checkpoint, without its changes."""

    number: int
    id: str
    label: str
    run: str
    workspace: Workspace
    only: bool
    undoes: tuple[str, ...]
    uncertain: bool
    undone: bool


class Ledger:
    def __init__(self, db: sqlite3.Connection, folder: Path, home: Path, budget: int) -> None:
        self.db = db
        self.contents = Contents(db, folder)
        self._home = home
        self._budget = budget

    def headers(self, condition: str, *values: object) -> Iterator[Header]:
        """The checkpoints that meet an SQL condition, newest first."""
        rows = self.db.execute(
            "SELECT number, id, label, run, folders, only, undoes, uncertain, undone"
            f" FROM checkpoints WHERE {condition} ORDER BY number DESC",
            values,
        ).fetchall()
        for number, name, label, run, folders, only, undoes, uncertain, undone in rows:
            workspace = Workspace(tuple(map(Path, json.loads(folders))))
            rest = (bool(only), tuple(undoes.split()), bool(uncertain), bool(undone))
            yield Header(number, name, label, run, workspace, *rest)

    def find(self, checkpoint: str) -> Header:
        for header in self.headers("id = ?", checkpoint):
            return header
        raise Problem("That change can no longer be undone: its checkpoint was pruned or damaged.")

    def rows(self, header: Header) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        query = "SELECT path, before, after FROM changes WHERE checkpoint = ? ORDER BY path"
        for path, before, after in self.db.execute(query, (header.number,)):
            yield os.fsdecode(path), load(before), load(after)

    def recover(self, folders: Sequence[Path]) -> None:
        """Close what a crash left open. Anyone may have written since."""
        for header in self.headers("open = 1"):
            if overlap(header.workspace.folders, folders):
                self._clear_drafts(header)
                self.close(header, uncertain=True)

    def refresh(self, workspace: Workspace, check: Callable[[], None]) -> list[Tree]:
        trees = self._trees(workspace)
        for tree in trees:
            tree.update(self._budget, check)
        return trees

    def open(
        self,
        workspace: Workspace,
        label: str,
        run: str,
        only: Sequence[str] = (),
        undoes: Sequence[str] = (),
    ) -> Header:
        """Start a checkpoint of the `only` paths, or else of the trees as just refreshed."""
        name = uuid4().hex
        folders = json.dumps([str(folder) for folder in workspace.folders])
        label = label.encode(errors="replace").decode()
        keep = self._keeper(copy_linked=not undoes)
        with transaction(self.db):
            self.db.execute(
                "INSERT INTO checkpoints (id, label, run, time, folders, only, undoes)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                (name, label, run, time.time(), folders, bool(only or undoes), " ".join(undoes)),
            )
            header = self.find(name)
            for path in batched(self.db, only):
                if not f"{path}{os.sep}".startswith(f"{self._home}{os.sep}"):
                    entry = keep(path)
                    self._write(header, path, entry, entry)
        return header

    def close(
        self, header: Header, *, uncertain: bool, restored: Mapping[str, Entry | None] = {}
    ) -> tuple[Change, ...]:
        """Files that are still as an undo has just `restored` them are not read again."""
        if header.only:
            keep = self._keeper(copy_linked=not header.undoes, known=restored)
            query = "SELECT path, before FROM changes WHERE checkpoint = ?"
            rows = self.db.execute(query, (header.number,)).fetchall()
            with transaction(self.db):
                for name, before in batched(self.db, rows):
                    path = os.fsdecode(name)
                    self._record(header, path, load(before), keep(path))
        else:
            for tree in self._trees(header.workspace):
                tree.update(self._budget, lambda: None, partial(self._merge, header))
        comparison = Comparison(header.workspace, same_content, self.contents.read)
        changes = comparison.changes(partial(self.rows, header), uncertain=uncertain)
        self.db.execute(
            "UPDATE checkpoints SET open = 0, changed = ?, uncertain = ? WHERE number = ?",
            (len(changes), uncertain, header.number),
        )
        return changes

    def carry_on(self, header: Header, earlier: Header) -> None:
        """Make an open undo answer for an earlier try too, so that one redo brings all back."""
        found = {path: before for path, before, _ in self.rows(header)}
        with transaction(self.db):
            for path, before, after in list(self.rows(earlier)):
                if alike(found.get(path, after), after):  # or else someone has changed it since
                    self._write(header, path, before, after)

    def mark(self, checkpoint: str, *, undone: bool) -> None:
        """Taking back an undo brings back what it took back."""
        for header in self.headers("id = ?", checkpoint):
            self.db.execute("UPDATE checkpoints SET undone = ? WHERE id = ?", (undone, checkpoint))
            for earlier in header.undoes:
                self.mark(earlier, undone=not undone)

    def unkeepable(self, paths: Sequence[str]) -> list[str]:
        keep = self._keeper(copy_linked=False)
        with transaction(self.db):
            entries = ((path, keep(path)) for path in batched(self.db, paths))
            return [path for path, it in entries if it and it.is_file and not self.contents.has(it)]

    def _clear_drafts(self, header: Header) -> None:
        paths = [path for path, _, _ in self.rows(header)] if header.only else []
        if header.undoes:
            Drafts(header.id).clear(paths)
            return
        for path in paths:
            with suppress(OSError):
                draft_of(Path(path)).unlink()

    def _trees(self, workspace: Workspace) -> list[Tree]:
        roots = [root for root in workspace.folders if not root.is_relative_to(self._home)]
        return [Tree(self.db, self.contents, root, self._home) for root in outermost(roots)]

    def _keeper(
        self, *, copy_linked: bool, known: Mapping[str, Entry | None] = {}
    ) -> Callable[[str], Entry | None]:
        """Keeps single paths as they are now, outside any tree. Use within a transaction."""
        glance, allowance = Glance(), Allowance(self._budget)

        def keep(path: str) -> Entry | None:
            if now := glance.at(path):
                like = known.get(path)
                if like and not like.is_sampled and like[:3] == now[:3]:  # mode, size and time
                    return now._replace(content=like.content)
                with suppress(FileNotFoundError):
                    place = glance.held(path)
                    entry, _ = self.contents.keep(place, now, allowance, copy_linked=copy_linked)
                    self.db.execute("UPDATE upkeep SET grown = grown + ?", (entry.size,))
                    return entry
            return None

        return keep

    def _merge(self, header: Header, path: str, old: Entry | None, new: Entry | None) -> None:
        # A closing that was cut short has recorded the true earlier state already.
        query = "SELECT before FROM changes WHERE checkpoint = ? AND path = ?"
        row = self.db.execute(query, (header.number, os.fsencode(path))).fetchone()
        self._record(header, path, load(row[0]) if row else old, new)

    def _record(self, header: Header, path: str, old: Entry | None, new: Entry | None) -> None:
        if identical(old, new):
            query = "DELETE FROM changes WHERE checkpoint = ? AND path = ?"
            self.db.execute(query, (header.number, os.fsencode(path)))
        else:
            self._write(header, path, old, new)

    def _write(self, header: Header, path: str, old: Entry | None, new: Entry | None) -> None:
        content = old.content if old and old.is_file else None
        row = (header.number, os.fsencode(path), dump(old), dump(new), content)
        self.db.execute("REPLACE INTO changes VALUES (?, ?, ?, ?, ?)", row)
