"""Carries out a plan. Every file is written out and checked before anything is replaced."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from desktop_agent.system.platform import host
from desktop_agent.workspace.checkpoints.contents import Contents
from desktop_agent.workspace.checkpoints.drafts import Drafts, discard
from desktop_agent.workspace.checkpoints.entry import Entry, Glance, same_content
from desktop_agent.workspace.checkpoints.plan import Plan


def restore(plan: Plan, contents: Contents, names: Drafts) -> None:
    """Each path goes from its present state to the wanted one in a single step."""
    drafts: dict[str, str] = {}
    with _writable(plan):
        try:
            made = _draft(plan, _Maker(contents), names, drafts)
            _replace(plan, drafts)
        finally:
            held = host.files.stable_paths()
            for path, draft in drafts.items():
                with suppress(OSError):
                    if path in plan.moves:
                        os.rename(held(draft), held(plan.moves[path]))
                    else:
                        discard(held(draft))
    held = host.files.stable_paths()
    for path, wanted in reversed(plan.wanted.items()):
        if wanted and (wanted.is_folder or path not in made):
            _set_attributes(held(path), wanted)


class _Maker:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._held = host.files.stable_paths()
        self._first: dict[tuple[int, int, int, str], str] = {}  # name of a file with several

    def make(self, draft: str, wanted: Entry, name: str) -> None:
        place = self._held(draft)
        if wanted.is_folder:
            os.mkdir(place, 0o700)
            wanted = wanted._replace(mode=wanted.mode | stat.S_IRWXU)  # until it has been filled
        elif not wanted.is_file:
            os.symlink(wanted.content, place)
        elif not self._link(draft, wanted):
            self._contents.extract(wanted, place, name)
        _set_attributes(place, wanted)

    def _link(self, draft: str, wanted: Entry) -> bool:
        """Names that were hard links to one file become so again."""
        file = (wanted.inode, wanted.mtime, wanted.mode, wanted.content)
        if wanted.inode and (first := self._first.setdefault(file, draft)) != draft:
            with suppress(OSError):  # another drive
                os.link(self._held(first), self._held(draft))
                return True
        return False


def _draft(plan: Plan, maker: _Maker, names: Drafts, drafts: dict[str, str]) -> dict[str, str]:
    """A new folder is one draft, with all that it holds. Returns where each path was made."""
    nearest_folder, held = cache(Glance().nearest_folder), host.files.stable_paths()
    made: dict[str, str] = {}
    for path, wanted in plan.wanted.items():
        now, (folder, name) = plan.now[path], os.path.split(path)
        if not wanted or path in plan.moves or (now and same_content(now, wanted)):
            continue
        if folder in made:
            made[path] = os.path.join(made[folder], name)
        else:
            made[path] = drafts[path] = names.unfinished(nearest_folder(folder), path)
        maker.make(made[path], wanted, name)
    for path, draft in drafts.items():
        whole = names.whole(os.path.dirname(draft), path)
        os.rename(held(draft), held(whole))
        drafts[path] = whole
    for path, source in plan.moves.items():
        drafts[path] = names.whole(nearest_folder(os.path.dirname(path)), path, source)
        os.rename(held(source), held(drafts[path]))
    return made


def _replace(plan: Plan, drafts: dict[str, str]) -> None:
    held = host.files.stable_paths()
    for path, wanted in reversed(plan.wanted.items()):
        now = plan.now[path]
        if now and (not wanted or wanted.is_folder != now.is_folder):
            with suppress(FileNotFoundError):
                (os.rmdir if now.is_folder else os.unlink)(held(path))
    for path in list(drafts):
        os.replace(held(drafts[path]), held(path))
        del drafts[path]


@contextmanager
def _writable(plan: Plan) -> Iterator[None]:
    """Open up the read-only folders that the work happens in, for as long as it takes."""
    modes, glance = {}, Glance()
    for folder in {*map(glance.nearest_folder, {os.path.dirname(path) for path in plan.wanted})}:
        with suppress(OSError):  # someone else's, which matters only if we must write there
            if not os.access(place := glance.held(folder), os.W_OK | os.X_OK):
                mode = os.lstat(place).st_mode
                host.files.set_mode(place, mode | stat.S_IRWXU)
                modes[folder] = mode
    try:
        yield
    finally:
        glance = Glance()
        for folder in sorted(modes, reverse=True):
            if (found := glance.at(folder)) and found.is_folder:
                host.files.set_mode(glance.held(folder), modes[folder])


def _set_attributes(path: str, wanted: Entry) -> None:
    found = os.lstat(path)
    is_link = stat.S_ISLNK(found.st_mode)
    if (found.st_uid, found.st_gid) != (wanted.owner, wanted.group):
        with suppress(OSError):  # only root may give a file away
            host.files.set_owner(path, wanted.owner, wanted.group)
        found = os.lstat(path)  # which can have cost it its setuid bit
    if not is_link and found.st_mode != wanted.mode:
        host.files.set_mode(path, wanted.mode)
    follows = os.utime not in os.supports_follow_symlinks
    if not (is_link and follows):
        with suppress(PermissionError):  # a shared folder, such as /tmp
            os.utime(path, ns=(found.st_atime_ns, wanted.mtime), follow_symlinks=follows)
