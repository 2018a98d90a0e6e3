"""What has been learned about a command so far, and where its paths lead."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from glob import iglob
from itertools import islice
from pathlib import Path
from typing import Any

from desktop_agent.core.workspace import Explanation, Workspace
from desktop_agent.system.paths import app_home, is_secret, runs_later
from desktop_agent.system.platform import host
from desktop_agent.workspace.explain.words import Word

_STREAM = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|tty|fd/\d+)")
_DISK = re.compile(r"/dev/(r?disk|[shv]d|xvd|nvme|mmcblk|mapper/|dm-|md|loop)")
_SYSTEM = re.compile(r"(/private)?/(usr|s?bin|lib\w*|etc|opt|proc|sys|nix|System|Library)(/|$)")
_SYSTEM_SECRET = re.compile(r"/etc/(g?shadow|ssh/.*_key$)|/proc/.*/environ$")
_SCRATCH = re.compile(r"/tmp(/[^/]+)?")
_LOCAL = re.compile(
    r"(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):(\d{1,5})(?:[/?]|$)"
)
_NO_HTTP = re.compile(r"(ftps?|ssh|git|s3)://|[\w.-]+@[\w.-]+:")
_MATCHES, _FOLDERS, _SENTENCES, _STEPS = 500, 8, 100, 10_000
UNCLEAR = "Part of it could not be read for certain."
UNKNOWN_PART = "a part of it"
UNKNOWN_PLACE = "a path that is not known in advance"
# A pattern that may lead through any folder or link, or that `glob` reads otherwise than bash.
_OPEN_PATTERN = re.compile(r"[*?].*/|\[(?![*?[]])")


class TooComplex(Exception):
    """The command has more parts than are worth reading."""


class Findings:
    """Collects what a command reads, changes and risks, as its parts are analysed."""

    def __init__(self, folder: Path, workspace: Workspace) -> None:
        self.folders: tuple[Path, ...] = (folder,)  # where it may be by now, likeliest first
        self.variables: dict[str, Word] = {}
        self.read_only = True
        self.privilege = False
        self.connections = 0
        self._invalid = ""
        self._proxied = True
        self._local_ports: list[int] | None = []  # None once it connects elsewhere
        self._workspace = workspace
        self._home = app_home()
        self._lists: dict[str, dict[str, None]] = defaultdict(dict)
        self._made: set[Path] = set()
        self._steps = 0

    def explanation(self) -> Explanation:
        lists: dict[str, Any] = {name: tuple(found) for name, found in self._lists.items()}
        summary = lists.pop("summary", ("Changes nothing." if self.read_only else UNCLEAR,))
        if len(summary) > _SENTENCES:
            summary = (*summary[:_SENTENCES], f"It has {len(summary) - _SENTENCES} more parts.")
        return Explanation(
            summary=summary,
            network=bool(self.connections),
            proxied=self._proxied,
            local_ports=tuple(self._local_ports or ()),
            privilege=self.privilege,
            read_only=self.read_only and not (self.connections or self.privilege),
            invalid=self._invalid,
            **lists,
        )

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > _STEPS:
            raise TooComplex

    def say(self, sentence: str) -> None:
        self._lists["summary"][sentence] = None

    def doubt(self, sentence: str, about: str = UNKNOWN_PART) -> None:
        self.say(sentence)
        self.opaque(about)

    def refuse(self, sentence: str) -> None:
        """Note that the shell would run no part of it."""
        self._invalid = sentence
        self.doubt(sentence)

    def opaque(self, name: str) -> None:
        """Note something that only a trial run can tell the doings of."""
        self.read_only = False
        self._lists["opaque"][name] = None

    def beyond(self, deed: str) -> None:
        self.read_only = False
        self._lists["beyond"][deed] = None

    def danger(self, sentence: str) -> None:
        self.read_only = False
        self._lists["dangers"][sentence] = None

    def connect(self, addresses: Sequence[str] = (), *, proxied: bool = True) -> None:
        """Note a use of the network, with the words that may say where to."""
        self.connections += 1
        self._proxied &= proxied and not any(map(_NO_HTTP.match, addresses))
        ports = [int(match[1]) for match in map(_LOCAL.match, addresses) if match]
        if self._local_ports is not None and ports and len(ports) == len(addresses):
            self._local_ports += ports
        else:
            self._local_ports = None

    def program(self, name: str) -> None:
        self._lists["programs"][name] = None

    def outside(self, name: str) -> None:
        self._lists["outside"][name] = None

    def may_also_be_in(self, folders: tuple[Path, ...]) -> None:
        self.folders = tuple(dict.fromkeys((*self.folders, *folders)))
        if len(self.folders) > _FOLDERS:
            self.folders = self.folders[:_FOLDERS]
            self.doubt("Changes folder in too many ways to follow.")

    def enter(self, word: Word) -> str:
        if not word.literal or word.text == "-" or self._is_remote(word):
            self.opaque(UNKNOWN_PLACE)
            return f"{word.text} (not known in advance)"
        name, before = self.use("visit", word), self.folders
        # Bash takes `..` off the path as written, before following links.
        self.folders = tuple(_real(os.path.normpath(folder / word.text)) for folder in before)
        certain = all(os.path.isdir(one) or one in self._made for one in self.folders)
        self.may_also_be_in(() if certain else before)
        return name

    def use(self, role: str, word: Word) -> str:
        """Record that a path is read, written, moved, deleted or visited; returns its name."""
        self.count_step()
        if self._is_remote(word):
            self.opaque(UNKNOWN_PLACE)
            return word.text
        moved, role = role == "move", "delete" if role == "move" else role
        if word.known and (word.text == "-" or _STREAM.fullmatch(word.text)) and role == "read":
            return "its input" if word.text == "-" else word.text
        if word.known and _STREAM.fullmatch(word.text) and role == "write":
            return word.text
        if role in ("write", "delete") or not word.known:
            self.read_only = False
        if not word.known:
            name = word.text
            if role in ("write", "delete"):
                self.opaque(UNKNOWN_PLACE)
            if is_secret(Path(name)):
                self._lists["secrets"][name] = None
        else:
            name, *others = [self._place(role, word, folder) for folder in self.folders]
            unsure = set(others) - {name} or _OPEN_PATTERN.search(word.pattern)
            if unsure and role in ("write", "delete"):
                self.opaque(UNKNOWN_PLACE)
        if moved and name not in self._lists.get("deletes", ()):
            self._lists["moves"][name] = None
        elif role == "delete" and not moved:
            self._lists["moves"].pop(name, None)
        if role != "visit":
            self._lists[f"{role}s"][name] = None
        return "the workspace folder" if name == "." else name

    def _is_remote(self, word: Word) -> bool:
        """Whether it is a path on another computer. Nothing may look at that before approval."""
        path = Path(os.path.normpath(word.text))
        if remote := host.files.is_remote(path) and not self._workspace.holds(path):
            self.connect(proxied=False)
        return remote

    def _place(self, role: str, word: Word, folder: Path) -> str:
        name = self._check_path(role, word.text, folder)
        # A pattern stands for its matches, which may be secrets or links that lead out.
        if word.pattern and len(re.findall(r"[*?[][^/]*", word.pattern)) <= 3:
            matches = iglob(word.pattern, root_dir=folder, include_hidden=not host.shell.is_posix)
            for match in (each.replace(os.sep, "/") for each in islice(matches, _MATCHES)):
                if is_secret(Path(match)) or os.path.islink(folder / match) or "/" in match:
                    self._check_path(role, match, folder)
        return name

    def _check_path(self, role: str, text: str, folder: Path) -> str:
        named = folder / text
        keeps_link = role == "delete" and named.name != ".." and not text.endswith(("/", "/."))
        path = _real(named.parent) / named.name if keeps_link else _real(named)
        name, changes = self._workspace.name(path), role in ("write", "delete")
        if is_secret(path) or is_secret(Path(text)) or _SYSTEM_SECRET.match(str(path)):
            self._lists["secrets"][name] = None
        if not self._reachable(path, text, role):
            self.outside(name)
        if role == "write":
            self._made.update((path, *path.parents))
            if runs_later(path):
                self.danger(f"Changes {name}, which other programs run later.")
        if changes and path.is_relative_to("/dev") and not path.is_relative_to("/dev/shm"):
            self.beyond(f"writes to the device {path}")
        if changes and _DISK.match(str(path)):
            self.danger(f"Writes straight to the disk {path}, destroying what is on it.")
        if role == "delete" and self._workspace.root.is_relative_to(path):
            self.danger(f"Can remove the whole workspace ({path}).")
        return name

    def _reachable(self, path: Path, text: str, role: str) -> bool:
        if path.is_relative_to(self._home):
            return False
        if self._workspace.holds(path) or (role in ("read", "visit") and _SYSTEM.match(str(path))):
            return True
        # A confined command has a /tmp of its own, without what is in the real one now.
        scratch = _SCRATCH.match(text)
        if not (scratch and host.shell.is_posix) or ".." in text:
            return False
        return not os.path.lexists(scratch[0]) if scratch[1] else (text, role) == ("/tmp", "visit")


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))
