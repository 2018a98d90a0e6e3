"""Carries out a plan. Every file is written out and checked before anything is replaced."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from desktop_agent.workspace.checkpoints.contents import Contents
from desktop_agent.workspace.checkpoints.drafts import Drafts, discard
from desktop_agent.workspace.checkpoints.entry import Entry, Glance, same_content
from desktop_agent.workspace.checkpoints.plan import Plan


def restore(plan: Plan, contents: Contents, names: Drafts) -> None:
    """Each path goes from its present state to the wanted one in a single step."""
    drafts: dict[str, str] = {}
    with _writable(plan):
        try:
            _draft(plan, contents, names, drafts)
            _replace(plan, drafts)
        finally:
            for path, draft in drafts.items():
                with suppress(OSError):
                    if path in plan.moves:
                        os.rename(draft, plan.moves[path])
                    else:
                        discard(draft)
    for path, wanted in reversed(plan.wanted.items()):
        if wanted:
            _set_attributes(path, wanted)


def _draft(plan: Plan, contents: Contents, names: Drafts, drafts: dict[str, str]) -> None:
    nearest_folder = cache(Glance().nearest_folder)
    for path, wanted in plan.wanted.items():
        now, source = plan.now[path], plan.moves.get(path, "")
        if not wanted or (now and same_content(now, wanted) and not source):
            continue
        place = nearest_folder(os.path.dirname(path))
        whole = names.whole(place, path, source)
        if not source:
            drafts[path] = names.unfinished(place)
            _make(drafts[path], wanted, contents, os.path.basename(path))
            os.rename(drafts[path], whole)
        drafts[path] = whole
    for path, source in plan.moves.items():
        os.rename(source, drafts[path])


def _make(draft: str, wanted: Entry, contents: Contents, name: str) -> None:
    if wanted.is_folder:
        os.mkdir(draft, 0o700)
        wanted = wanted._replace(mode=wanted.mode | stat.S_IRWXU)  # until it has been filled
    elif wanted.is_file:
        contents.extract(wanted, draft, name)
    else:
        os.symlink(wanted.content, draft)
    _set_attributes(draft, wanted)


def _replace(plan: Plan, drafts: dict[str, str]) -> None:
    for path, wanted in reversed(plan.wanted.items()):
        now = plan.now[path]
        if now and (not wanted or wanted.is_folder != now.is_folder):
            with suppress(FileNotFoundError):
                (os.rmdir if now.is_folder else os.unlink)(path)
    for path in list(drafts):
        os.replace(drafts[path], path)
        del drafts[path]


@contextmanager
def _writable(plan: Plan) -> Iterator[None]:
    """Open up the read-only folders that the work happens in, for as long as it takes."""
    modes = {}
    for folder in map(Glance().nearest_folder, {os.path.dirname(path) for path in plan.wanted}):
        if not os.access(folder, os.W_OK | os.X_OK):
            with suppress(OSError):  # someone else's, which matters only if we must write there
                mode = os.stat(folder).st_mode
                os.chmod(folder, mode | stat.S_IRWXU)
                modes[folder] = mode
    try:
        yield
    finally:
        for folder, mode in modes.items():
            if Glance().nearest_folder(folder) == folder:
                os.chmod(folder, mode)


def _set_attributes(path: str, wanted: Entry) -> None:
    found = os.lstat(path)
    is_link = stat.S_ISLNK(found.st_mode)
    if sys.platform != "win32" and (found.st_uid, found.st_gid) != (wanted.owner, wanted.group):
        with suppress(OSError):  # only root may give a file away
            os.chown(path, wanted.owner, wanted.group, follow_symlinks=False)
    if not is_link and os.lstat(path).st_mode != wanted.mode:
        os.chmod(path, stat.S_IMODE(wanted.mode))
    if not is_link or os.utime in os.supports_follow_symlinks:
        with suppress(PermissionError):  # a shared folder, such as /tmp
            os.utime(path, ns=(found.st_atime_ns, wanted.mtime), follow_symlinks=not is_link)
