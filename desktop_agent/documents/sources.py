"""Names, checks and version stamps for sources. A source is a path or a web address."""

import errno
import os
import stat
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host

MAX_FILE_BYTES = 500_000_000
_HOMEBREW = os.pathsep.join(("/opt/homebrew/bin", "/usr/local/bin"))


class SourceMissing(Problem):
    """Nothing is at the path."""


def is_address(source: str) -> bool:
    return source[:8].lower().startswith(("http://", "https://"))


def resolved(source: str | Path) -> str:
    """Return a source's canonical form. A `Path` is resolved already, and stays as it is."""
    if isinstance(source, Path):
        return str(source)
    if is_address(source):
        return source.strip()
    if not source or "\0" in source:
        raise Problem("That is not the name of a file.")
    real = os.path.realpath(named := os.path.expanduser(source))
    # What /dev/stdin and `<(command)` lead to has no path of its own.
    return os.path.abspath(named) if os.path.exists(named) and not os.path.exists(real) else real


def printable(name: str) -> str:
    """Return a file name on one line, without the bytes that are not text."""
    if name.isprintable():
        return name
    return "".join("\ufffd" if c < " " or "\ud800" <= c <= "\udfff" else c for c in name)


def name_of(source: str) -> str:
    """Return the short name under which a source is shown."""
    if not is_address(source):
        return printable(Path(source).name or source)
    try:
        parts = urlsplit(source)
    except ValueError:
        raise Problem(f"{source} is not a valid address.") from None
    return printable(f"{parts.hostname or ''}{unquote(parts.path)}".rstrip("/")[:100])


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def stat_source(path: str) -> os.stat_result:
    """Return the status of a file or folder. Anything else is refused before it is opened."""
    name = name_of(path)
    try:
        status = host.files.status(path, follow=True)
    except (FileNotFoundError, NotADirectoryError):
        raise SourceMissing(f"{printable(path)} does not exist.") from None
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise Problem(f"{name} is a symbolic link that leads in a circle.") from None
        raise Problem(f"{name} cannot be read: {error.strerror}.") from None
    if stat.S_ISDIR(status.st_mode):
        return status
    if not stat.S_ISREG(status.st_mode):
        kinds = {stat.S_IFIFO: "a pipe", stat.S_IFSOCK: "a socket"}
        kind = kinds.get(stat.S_IFMT(status.st_mode), "a device")
        raise Problem(f"{name} is {kind}, not a file.")
    return status


def stat_file(path: str) -> os.stat_result:
    """Return the status of a file, and refuse a folder."""
    if stat.S_ISDIR((status := stat_source(path)).st_mode):
        raise Problem(f"{name_of(path)} is a folder, not a file.")
    return status


def stamp_of(status: os.stat_result) -> str:
    """Return a version stamp, which changes even if the size and date were put back."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


@cache
def find_tesseract() -> str | None:
    # Started from the Dock, we lack Homebrew's folders; asking the login shell would block.
    return host.find_program("tesseract") or host.find_program("tesseract", _HOMEBREW)


def require_ocr() -> None:
    """Refuse where neither engine for text recognition can run."""
    if not (find_tesseract() or find_spec("onnxruntime")):
        raise Problem("Text recognition needs Tesseract here, as this system has no onnxruntime.")
