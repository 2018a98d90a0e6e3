"""The programs that a confined command can use, without the credentials kept beside them."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.system.paths import is_secret, is_secret_name
from desktop_agent.system.platform.sandbox import outermost

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store"),
    *("/gnu/store", "/home/linuxbrew/.linuxbrew"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library/Developer"),
    *("/Library/Frameworks", "/Library/Java", "/Applications/Xcode.app", "/private/etc"),
    *("/private/var/select", "/private/var/db/timezone"),
)
# Under the home folder: where version managers keep what their launchers on PATH start.
_MANAGED = (
    *(".pyenv", ".rbenv", ".nodenv", ".asdf", ".nvm", ".volta", ".rustup", ".sdkman/candidates"),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".ghcup", ".local/pipx"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx"),
    ".local/share/mise/installs",
)


@dataclass(frozen=True, slots=True)
class Toolchains:
    folders: dict[Path, os.stat_result]
    secrets: tuple[Path, ...]

    def present(self) -> Iterator[Path]:
        """The folders that are safe to show. One in a workspace may have become a link."""
        for folder, was in self.folders.items():
            with suppress(OSError):
                if os.path.samestat(folder.stat(), was) or folder.resolve() == folder:
                    yield folder


def toolchains(search_path: str, home: Path) -> Toolchains:
    found = [home / name for name in _MANAGED]
    for name in filter(os.path.isabs, search_path.split(os.pathsep)):
        with suppress(OSError):
            found += _installation(Path(os.path.normpath(name)))
    personal = {home, home.resolve(), Path("/tmp"), Path("/run"), Path("/var")}
    own = [
        folder
        for folder in found
        if os.path.isdir(folder)
        and not is_secret(folder / "file")
        and not any(path.is_relative_to(folder.resolve()) for path in personal)
    ]
    folders = outermost([*map(Path, filter(os.path.isdir, _SYSTEM)), *own])
    secrets = [path for folder in own for path in credentials(folder)]
    secrets += _private(os.path.realpath("/etc"))
    return Toolchains({folder: folder.stat() for folder in folders}, tuple(secrets))


def _installation(programs: Path) -> Iterator[Path]:
    """A folder on PATH, with the libraries that its programs load."""
    yield programs
    prefix = programs.parent
    if (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").exists():
        yield prefix
        base = (programs / "python").resolve().parent
        yield from (base, base.parent / "lib") if base.name == "bin" else ()
    elif programs.name == "bin":
        yield from (prefix / name for name in ("lib", "lib64", "libexec", "include"))


def credentials(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        for path in (*folder.iterdir(), *folder.glob("versions/node/*/etc/npmrc")):
            named = is_secret_name(path.name) or path.name in (".condarc", "pip.conf", "npmrc")
            if named and not path.is_symlink():
                yield path


def _private(folder: str) -> Iterator[Path]:
    """What we can read although not everyone can, such as /etc/shadow when we are root."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                if os.access(entry, os.R_OK) and entry.stat().st_size:
                    yield Path(entry)
            elif entry.is_dir():
                yield from _private(entry.path)
