"""The person's git settings as a confined command gets them: copies, with no credential.

Each file is copied by itself, so git still decides which `includeIf` holds for a repository.
"""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from desktop_agent.system.environment import command_environment
from desktop_agent.system.files import stamp
from desktop_agent.system.paths import is_secret
from desktop_agent.system.secret_values import recognise

# Sections on work within a repository. Those on servers, mail and other programs hold credentials.
_KEPT = re.compile(
    r"(add|advice|alias|am|apply|author|blame|branch|checkout|clean|color|column|commit|committer"
    r"|core|diff|feature|filter|format|gc|gpg|grep|hooks?|i18n|index|init|log|mailmap|merge|notes"
    r"|pretty|pull|rebase|rerere|revert|safe|secrets|stash|status|submodule|tag|trailer|worktree)\."
    r"|user\.(name|email|useconfigonly)$"
)
_NEEDS_THE_SESSION = re.compile(r"core\.(sshcommand|askpass|gitproxy|editor|pager|fsmonitor)$")
_CREDENTIAL = re.compile(
    r"(?i)token|passw|secret[=_]|authorization|bearer|api.?key|://\S+@| -u \S+:"
)
_NAMES_A_FILE = ("core.excludesfile", "core.attributesfile", "commit.template", "mailmap.file")
_MOST_FILES = 100  # or settings that include themselves would have no end

Entry = tuple[str, str | None]  # a key with no value is true


class GitSettings:
    """Reads the settings, for a git that will find `files` in the folder `place`. Blocking."""

    def __init__(self, place: Path) -> None:
        self.files: dict[str, bytes] = {}  # by name; git starts at "config"
        self.hooks: list[Path] = []  # which are run from where they are
        self.sources: dict[Path, object] = {}  # all that was read, and its stamp
        self._place = place
        self._env = command_environment()
        self._home = Path(self._env.get("HOME") or Path.home())
        own = Path(self._env.get("XDG_CONFIG_HOME") or self._home / ".config", "git")
        chosen = self._env.get("GIT_CONFIG_GLOBAL")
        tops = [Path(chosen)] if chosen else [own / "config", self._home / ".gitconfig"]
        entries: list[Entry] = [
            ("core.excludesfile", self._copy(own / "ignore")),
            ("core.attributesfile", self._copy(own / "attributes")),
            *(("include.path", self._include(path)) for path in tops),
        ]
        self.files["config"] = _written(entries)

    @property
    def outdated(self) -> bool:
        return any(stamp(path) != was for path, was in self.sources.items())

    def _include(self, path: Path) -> str:
        """Copy what may be seen of one file of settings. Returns where git finds that."""
        self.sources[path] = stamp(path)
        git = shutil.which("git", path=self._env.get("PATH"))
        if not (git and os.path.isfile(path) and len(self.files) < _MOST_FILES):
            return os.devnull
        self.files[name := str(len(self.files))] = b""
        argv = [git, "config", "--file", str(path), "--no-includes", "--list", "-z"]
        listed = subprocess.run(argv, env=self._env, cwd="/", capture_output=True, check=False)
        lines = (line.partition("\n") for line in os.fsdecode(listed.stdout).split("\0")[:-1])
        entries = [self._entry(key, value if has else None, path) for key, has, value in lines]
        self.files[name] = _written([entry for entry in entries if entry])
        return str(self._place / name)

    def _entry(self, key: str, value: str | None, source: Path) -> Entry | None:
        named = Path(
            os.path.expanduser(re.sub(r"^~(?=/|$)", lambda _: str(self._home), value or ""))
        )
        if value and re.fullmatch(r"include(if\..*)?\.path", key):
            beside = f"{source.resolve().parent}/"
            key = re.sub(r"^(includeif\.gitdir(?:/i)?:)\./", lambda m: m[1] + beside, key)
            return (
                None if "@" in key and "://" in key else (key, self._include(source.parent / named))
            )
        if named.is_absolute() and key in _NAMES_A_FILE:
            return key, self._copy(named)
        if named.is_absolute() and key == "core.hookspath":
            return key, self._show_hooks(named)
        line = f"{key} {value}"
        # A name, or a pattern by which a hook finds secrets, may well have such a word.
        worded = _CREDENTIAL.search(line) and not key.startswith(("user.", "secrets."))
        unsafe = worded or _NEEDS_THE_SESSION.match(key) or any(recognise(line))
        return (key, value) if _KEPT.match(key) and not unsafe else None

    def _copy(self, path: Path) -> str:
        self.sources[path] = stamp(path)
        with suppress(OSError):
            if path.is_file() and not is_secret(path.resolve()):
                self.files[name := str(len(self.files))] = path.read_bytes()
                return str(self._place / name)
        return os.devnull

    def _show_hooks(self, folder: Path) -> str:
        self.sources[folder] = stamp(folder)
        if not os.path.isdir(real := folder.resolve()):
            return os.devnull
        with suppress(OSError):
            linked = [path.resolve() for path in real.iterdir() if path.is_symlink()]
            for path in (real, *filter(os.path.isfile, linked)):
                if not (is_secret(path) or self._home.resolve().is_relative_to(path)):
                    self.hooks.append(path)
        return str(real)


def _written(entries: list[Entry]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    lines = []
    for key, value in entries:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        lines.append(f"[{section} {quoted(subsection)}]" if dot else f"[{section}]")
        lines.append(name if value is None else f"{name} = {quoted(value)}")
    return os.fsencode("\n".join([*lines, ""]))
