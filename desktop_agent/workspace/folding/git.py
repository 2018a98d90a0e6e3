"""Says what happened in a repository, from the files that changed in its .git folder."""

import re
from collections import defaultdict
from collections.abc import Iterator

from desktop_agent.core.text import counted
from desktop_agent.core.workspace import Change
from desktop_agent.workspace import git_index
from desktop_agent.workspace.folding.git_objects import count_files
from desktop_agent.workspace.folding.groups import Files, Group

_LOGGED = re.compile(r"^[0-9a-f]+ ([0-9a-f]{40,64}) [^\t\n]*\t(.*)$", re.MULTILINE)
_COMMIT = re.compile(r"commit|cherry-pick|revert|am:")
_MOVES = {
    r"checkout: moving from \S+ to (\S+)": "switched to {}",
    r"reset: moving to (?!HEAD$)(\S+)": "reset to {}",
    r"merge (\S+):": "merged {}",
    r"rebase": "rebased",
    r"pull": "pulled",
}
_REFS = {"heads": ("branch", "branches"), "tags": ("tag", "tags")}
_VERBS = {"created": "new", "deleted": "deleted", "modified": "moved", "moved": "renamed"}


def claim(files: Files) -> None:
    repositories: dict[str, dict[str, Change]] = defaultdict(dict)
    members: dict[str, list[Change]] = defaultdict(list)
    for change in files.unclaimed(".git"):
        above, found, inner = f"/{change.path}/".partition("/.git/")
        if found and (inner or change.folder):  # a file of that name points to a repository
            root = f"{above}/.git"[1:]
            repositories[root][inner[:-1]] = change
            members[root].append(change)
    for root, inside in repositories.items():
        group = files.add(_group(files, root, inside))
        for change in members[root]:
            files.claim(group, change, root)


def _group(files: Files, root: str, inside: dict[str, Change]) -> Group:
    head = inside.get("HEAD")
    if head and head.kind == "deleted":
        return Group("git", "deleted", root, "Deleted repository, with its history")
    if head and head.moved_from.endswith(".git/HEAD"):
        return Group("git", "moved", root, "Moved repository", head.moved_from[: -len("/HEAD")])
    is_new = bool(head and head.kind == "created")
    history = list(_history(files, root, inside))
    said = ["new repository"] * is_new + history
    said += _refs(inside, is_new=is_new, explained=bool(history))
    if not history and "refs/stash" not in inside:
        said += _staged(files, f"{root}/index", inside.get("index"))
    said += _upkeep(inside, is_new=is_new)
    label = ", ".join(dict.fromkeys(said)) or "git's own records"
    return Group("git", "created" if is_new else "modified", root, label[0].upper() + label[1:])


def _history(files: Files, root: str, inside: dict[str, Change]) -> Iterator[str]:
    """What HEAD's log has gained, or has lost to an Undo."""
    if not (change := inside.get("logs/HEAD")):
        return
    old = b"" if change.kind == "created" else files.before(change.path)
    new = b"" if change.kind == "deleted" else files.after(change.path)
    if old is None or new is None:
        return
    shorter, longer = sorted((old, new), key=len)
    added = longer[len(shorter) :] if longer.startswith(shorter) else b""
    entries = _LOGGED.findall(added.decode(errors="replace"))
    said = []
    if commits := [commit for commit, message in entries if _COMMIT.match(message)]:
        loose = (c.path for name, c in inside.items() if name[:8] == "objects/" and not c.folder)
        objects = ((path, files.after(path)) for path in loose)
        count = count_files(files.workspace.root / root, commits, objects)
        amended = all(m.startswith("commit (amend)") for _, m in entries if _COMMIT.match(m))
        said.append(counted(len(commits), "amended commit" if amended else "commit"))
        said += [counted(count, "file")] if count else []
    for pattern, words in _MOVES.items():
        if matches := [match for _, message in entries if (match := re.match(pattern, message))]:
            said.append(words.format(*(name[:60] for name in matches[-1].groups())))
    if said:
        yield ("taken back: " if len(new) < len(old) else "") + ", ".join(said)


def _refs(inside: dict[str, Change], *, is_new: bool, explained: bool) -> Iterator[str]:
    """Branches and tags. Those that only moved are left out if the history has `explained` it."""
    packed = "packed-refs" in inside
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, change in inside.items():
        if (match := re.fullmatch(r"refs/(heads|tags)/(.+)", name)) and not change.folder:
            names[match[1], change.kind].append(match[2])
    for (space, kind), own in () if is_new else names.items():
        if not (kind == "modified" and explained) and not (kind == "deleted" and packed):
            one, many = _REFS[space]
            verb = _VERBS[kind]
            yield f"{verb} {one} {own[0]}" if len(own) == 1 else f"{len(own):,} {verb} {many}"
    if packed and not is_new:
        yield "packed or deleted branches and tags"


def _staged(files: Files, path: str, change: Change | None) -> Iterator[str]:
    if not change:
        return
    old = [] if change.kind == "created" else git_index.entries(files.before(path) or b"")
    new = [] if change.kind == "deleted" else git_index.entries(files.after(path) or b"")
    if old is None or new is None:
        yield "staged files changed"
    elif names := {name for *_, name in set(old) ^ set(new)}:
        yield f"staging of {counted(len(names), 'file')}"


def _upkeep(inside: dict[str, Change], *, is_new: bool) -> Iterator[str]:
    names = [name for name, change in inside.items() if not change.folder]
    if "refs/stash" in inside or "logs/refs/stash" in inside:
        yield "stash changed"
    if not is_new and any(name.startswith("refs/remotes/") for name in names):
        yield "remote branches updated"
    if not is_new and "config" in inside:
        yield "settings changed"
    if hooks := [name[6:] for name in names if name[:6] == "hooks/" and name[-7:] != ".sample"]:
        yield f"hook {hooks[0]} changed" if len(hooks) == 1 else f"{len(hooks)} hooks changed"
    if gone := sum(name[:8] == "objects/" and inside[name].kind == "deleted" for name in names):
        yield f"{counted(gone, 'object file')} deleted"
