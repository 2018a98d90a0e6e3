"""A group of changed files that is shown as one row, and the files that are still to be grouped."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from desktop_agent.core.workspace import Change, ChangeGroup, ChangeKind, Workspace

# Gives the bytes of a changed path, after the change or before it, if they are at hand.
Reader = Callable[[str, bool], bytes | None]


@dataclass(eq=False, slots=True)
class Group:
    name: ChangeGroup
    kind: ChangeKind
    path: str
    label: str
    moved_from: str = ""
    # Each with its root: the outermost folder around it that is the group's.
    members: list[tuple[Change, str]] = field(default_factory=list)


class Files:
    """The changes that no group has claimed yet."""

    def __init__(self, changes: Sequence[Change], read: Reader, workspace: Workspace) -> None:
        self.workspace = workspace
        self.groups: list[Group] = []
        self.by_path = {change.path: change for change in changes}  # claimed or not
        self._read = read
        self._left = {id(change): change for change in changes}

    def before(self, path: str) -> bytes | None:
        return self._read(path, False)

    def after(self, path: str) -> bytes | None:
        return self._read(path, True)

    def unclaimed(self, *words: str) -> list[Change]:
        """With `words`, only those whose path has one of them."""
        if not words:
            return list(self._left.values())
        has_word = re.compile("|".join(map(re.escape, words))).search
        return [change for change in self._left.values() if has_word(change.path)]

    def add(self, group: Group) -> Group:
        self.groups.append(group)
        return group

    def claim(self, group: Group, change: Change, root: str) -> None:
        """Put a change in a group, unless it moves a file there from elsewhere, which must show."""
        source = change.moved_from
        if not source or _same_place(source, change.path, root) or _inside(source, group):
            del self._left[id(change)]
            group.members.append((change, root))


def package(name: str, path: str, old: str | None, new: str | None) -> Group:
    """The group of a package, by its versions: None where it is absent, and "" where unknown."""
    kind: ChangeKind = "created" if old is None else "deleted" if new is None else "modified"
    if old is None or new is None:
        label = f"{'Installed' if old is None else 'Removed'} {name} {old or new or ''}"
    elif old == new:
        label = f"Reinstalled {name} {new}"
    else:
        verb = "Downgraded" if _numbers(new) < _numbers(old) else "Upgraded"
        label = f"{verb} {name} from {old} to {new}"
    return Group("package", kind, path, label.strip())


def folders_above(path: str) -> Iterator[str]:
    """From the innermost outwards."""
    while path := path.rpartition("/")[0]:
        yield path


def _numbers(version: str) -> list[int]:
    release = re.split(r"[^\d.]", version)[0]
    return [int(part[:18]) for part in release.split(".") if part]


def _same_place(source: str, path: str, root: str) -> bool:
    """Whether a move stays within the root, or is a part of moving a folder around the root."""
    return source.startswith(f"{root}/") or (
        path != root and f"/{source}".endswith(f"/{path[root.rfind('/') + 1 :]}")
    )


def _inside(source: str, group: Group) -> bool:
    """Whether it comes from the group's old place, or, as in an upgrade, from another package."""
    if group.moved_from and f"{source}/".startswith(f"{group.moved_from}/"):
        return True
    return group.name == "package" and bool(re.search(r"(node_modules|site-packages)/", source))
