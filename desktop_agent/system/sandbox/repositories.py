"""What git needs from outside a workspace that is a subfolder, a worktree or a submodule.

Anyone can write a `.git` file, so one is followed only to a repository that points back at it.
It never runs git, which would obey whatever it found.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.system.platform import host
from desktop_agent.system.platform.sandbox import within

_RULES = (".gitignore", ".gitattributes")  # of each folder on the way down
_AT_THE_TOP = (".gitmodules", ".mailmap", ".githooks", ".husky", ".pre-commit-config.yaml")


@dataclass(slots=True)
class GitAccess:
    """Real paths outside the workspace."""

    read: list[Path] = field(default_factory=list)
    write: list[Path] = field(default_factory=list)  # repositories
    protect: list[Path] = field(default_factory=list)  # within those: of other worktrees
    in_repository: bool = False


def git_access(folders: Sequence[Path], home: Path) -> GitAccess:
    """What lets git work in these folders. `home` is the app's. Blocking."""
    access, used = GitAccess(), set[Path]()
    for folder in folders:
        with suppress(OSError, ValueError, RuntimeError):  # a link or a path that leads nowhere
            top = _top(folder)
            if not (top and (own := _own_folder(top))) or own.is_relative_to(home):
                continue
            access.in_repository = True
            shared = own.parent.parent if own.parent.name == "worktrees" else own
            if within(folders, [shared]) or not _is_the_persons_repository(shared):
                continue
            used.add(own)
            access.read += _rules_above(folder, top)
            # Only under `.git` are new hooks noticed.
            guarded = host.sandbox and host.sandbox.GUARDS_GIT
            writable = ".git" in shared.parts and (top == folder or guarded)
            (access.write if writable else access.read).append(shared)
    for shared in access.write:
        access.protect += [other for other in shared.glob("worktrees/*") if other not in used]
        access.protect += [] if shared in used else [shared / "HEAD", shared / "index"]
    # A mount would follow a link, to wherever its maker chose.
    access.protect = [path for path in access.protect if os.path.realpath(path) == str(path)]
    return access


def _top(folder: Path) -> Path | None:
    """The top of the working tree. A repository of the whole home is not a project's."""
    person = Path.home().resolve()
    for above in (folder, *folder.parents):
        if above != folder and person.is_relative_to(above):
            break
        if os.path.lexists(above / ".git"):
            return above
    return None


def _own_folder(top: Path) -> Path | None:
    """Where git keeps this working tree's index."""
    mark = top / ".git"
    if mark.is_symlink():
        return None
    if mark.is_dir():
        return mark
    if not (named := _text(mark)).startswith("gitdir: "):
        return None
    own = (top / named.removeprefix("gitdir: ")).resolve()
    if own.parent.name == "worktrees":
        # By its name too, or an archive could dress up the folder that it is unpacked in.
        in_repository = own.parent.parent.name.endswith((".git", ".bare")) or _is_module(own)
        return own if in_repository and (own / _text(own / "gitdir")).resolve() == mark else None
    back = re.search(r'(?m)^\s*worktree = "?(.*?)"?$', _text(own / "config"))
    return own if _is_module(own) and back and (own / back[1]).resolve() == top else None


def _is_module(path: Path) -> bool:
    return bool(re.search(r"/\.git/(worktrees/[^/]+/)?modules/", path.as_posix()))


def _is_the_persons_repository(path: Path) -> bool:
    return (path / "objects").is_dir() and path.stat().st_uid == os.getuid()


def _rules_above(folder: Path, top: Path) -> Iterator[Path]:
    for above in folder.parents:
        names = (*_RULES, *_AT_THE_TOP) if above == top else _RULES
        if above.is_relative_to(top):
            paths = (above / name for name in names)
            yield from (path for path in paths if path.exists() and not path.is_symlink())


def _text(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.read(1 << 16)).rstrip("\r\n")
