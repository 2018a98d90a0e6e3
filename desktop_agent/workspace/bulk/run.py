"""Carries out a plan, and tells Undo's observer of each operation just before it. It blocks."""

import errno
import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.journal import Observer
from desktop_agent.system.platform import host
from desktop_agent.workspace.bulk.disk import Names, Stamp, Tree, below, parents, stamp_at
from desktop_agent.workspace.bulk.order import in_order
from desktop_agent.workspace.bulk.plan import Operation, Plan
from desktop_agent.workspace.rewrite import draft_of

_CHUNK = 4 << 20  # bytes that are copied between two looks at the Stop button


@dataclass(slots=True)
class _Call:
    over: bool = False

    def is_over(self) -> bool:
        return self.over


def first_change(plan: Plan) -> str:
    """A path that is no longer as the plan found it; empty if there is none."""
    key = Names().key
    leaving = {key(o.source) for o in plan.operations if o.verb != "copy"}
    paths = (path for o in plan.operations for path in (o.source, o.target) if path)
    for folder in {os.path.dirname(path) for path in paths}:
        if os.path.normcase(os.path.realpath(folder)) != os.path.normcase(folder):
            return folder
    for folder in plan.new_folders:
        if os.path.lexists(folder) and not os.path.isdir(folder) and key(folder) not in leaving:
            return folder
    for each in plan.operations:
        listed = each.stamp.form == "folder" and each.verb != "move"
        if stamp_at(each.source) != each.stamp or (
            listed and tuple(below(each.source)) != each.tree
        ):
            return each.source
        if each.target and os.path.lexists(each.target) and key(each.target) not in leaving:
            return each.target
    return ""


class Run:
    """One run of a plan. If it fails, its fields say how far it came."""

    def __init__(self, plan: Plan) -> None:
        self.done: list[Operation] = []
        self.current: Operation | None = None
        self.aside: dict[str, str] = {}  # where each file is that waits under a temporary name
        self._plan = plan
        self._names = Names()
        self._stopped = threading.Event()
        self._place: Callable[[str], str] = host.files.stable_paths()
        self._folders: set[str] = set()  # known to be there

    def stop(self) -> None:
        """End it soon. Any thread may call this."""
        self._stopped.set()

    def perform(self, observer: Observer) -> None:
        """Raises `OSError` or `Problem` at the first operation that fails."""
        self._observer = observer
        try:
            for operation, aside in in_order(self._plan.operations):
                self.current = operation
                if aside:
                    self._step_aside(operation.source)
                else:
                    self._perform(operation)
                    self.done.append(operation)
        finally:
            for source, waiting in list(self.aside.items()):
                if not os.path.lexists(source):
                    with suppress(OSError):
                        self._rename(waiting, source)
                        del self.aside[source]

    def _step_aside(self, path: str) -> None:
        waiting = os.path.join(os.path.dirname(path), f"moving-{os.urandom(6).hex()}")
        self._rename(path, waiting)
        self.aside[path] = waiting

    def _perform(self, operation: Operation) -> None:
        if not self.aside:  # a swap that has begun is finished
            self._check_not_stopped()
        source, target = self.aside.get(operation.source, operation.source), operation.target
        self._check(source, operation.stamp)
        if operation.verb == "delete":
            self._delete(source, operation.stamp, operation.tree)
        elif operation.verb == "copy":
            self._make_folders_for(target)
            self._copy(source, target, operation.stamp, operation.tree)
        else:
            self._make_folders_for(target)
            self._move(source, target, operation.stamp)
        if operation.verb != "copy":
            self.aside.pop(operation.source, None)

    def _check_not_stopped(self) -> None:
        if self._stopped.is_set():
            raise Problem("The user stopped it.")

    def _check(self, path: str, stamp: Stamp) -> None:
        if stamp_at(self._place(path)) != stamp:
            raise Problem(f"{os.path.basename(path)} has just changed.")

    @contextmanager
    def _call(self) -> Iterator[_Call]:
        call = _Call()
        try:
            yield call
        finally:
            call.over = True

    def _make_folders_for(self, path: str) -> None:
        if (folder := os.path.dirname(path)) not in self._folders:
            for missing in reversed([f for f in parents(path) if not os.path.isdir(f)]):
                self._make_folder(missing)
            self._folders.add(folder)

    def _make_folder(self, path: str, mode: int = 0o777) -> None:
        with self._call() as call:
            self._observer.create(path, call)
            os.mkdir(self._place(path), mode)

    def _rename(self, source: str, target: str) -> None:
        respelled = self._names.key(source) == self._names.key(target)
        rename = host.files.change_case if respelled else host.files.rename_new
        with self._call() as call:
            self._observer.move(source, target, call)
            rename(self._place(source), self._place(target))

    def _move(self, source: str, target: str, stamp: Stamp) -> None:
        try:
            self._rename(source, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            tree = tuple(below(source)) if stamp.form == "folder" else ()
            self._copy(source, target, stamp, tree, durable=True)
            self._delete(source, stamp, tree)

    def _delete(self, source: str, stamp: Stamp, tree: Tree) -> None:
        for path, each in reversed([(source, stamp), *_inside(source, tree)]):
            if not os.path.lexists(path):  # another operation of the plan has taken it
                continue
            if path != source:
                self._check_not_stopped()
            self._check(path, each)
            with self._call() as call:
                self._observer.remove(path, call)
                (os.rmdir if each.form == "folder" else host.files.remove)(self._place(path))

    def _copy(
        self, source: str, target: str, stamp: Stamp, tree: Tree, *, durable: bool = False
    ) -> None:
        """With `durable`, the bytes are on the drive when it returns: the original is to go."""
        folders = []
        targets = (target, *(path for path, _ in _inside(target, tree)))
        for (old, each), new in zip(
            ((source, stamp), *_inside(source, tree)), targets, strict=True
        ):
            if each.form == "folder":
                self._make_folder(new, 0o700)
                folders.append((old, new))
                continue
            with self._call() as call:
                self._observer.create(new, call)
                if each.form == "link":
                    leads_to = os.readlink(self._place(old))
                    os.symlink(leads_to, self._place(new), os.path.isdir(old))
                    self._copy_attributes(old, new)
                else:
                    self._copy_file(old, new, each, durable)
        for old, new in reversed(folders):
            self._copy_attributes(old, new)

    def _copy_file(self, source: str, target: str, stamp: Stamp, durable: bool) -> None:
        draft = str(draft_of(Path(target)))
        try:
            if not host.files.clone(self._place(source), self._place(draft)):
                with (
                    host.files.stable_file(source) as held,
                    open(held, "rb") as old,
                    open(self._place(draft), "xb", opener=_private) as new,
                ):
                    while chunk := old.read(_CHUNK):
                        self._check_not_stopped()
                        new.write(chunk)
                    if durable:
                        new.flush()
                        os.fsync(new.fileno())
            self._check(source, stamp)
            self._copy_attributes(source, draft)
            host.files.rename_new(self._place(draft), self._place(target))
        finally:
            with suppress(OSError):
                host.files.remove(self._place(draft))

    def _copy_attributes(self, source: str, target: str) -> None:
        """As far as the other drive can hold them, and we may set them."""
        old, new = self._place(source), self._place(target)
        status = os.lstat(old)
        with suppress(OSError):
            host.files.set_owner(new, status.st_uid, status.st_gid)
        if stat.S_ISREG(status.st_mode) and host.files.is_downloaded(old):
            host.files.mark_as_downloaded(new)
        with suppress(PermissionError, NotImplementedError):
            shutil.copystat(old, new, follow_symlinks=False)


def _inside(folder: str, tree: Tree) -> Iterator[tuple[str, Stamp]]:
    return ((os.path.join(folder, path), stamp) for path, stamp in tree)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
