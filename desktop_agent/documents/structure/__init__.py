"""Office documents as the paragraphs, cells and charts that are compared and drawn. For workers."""

from collections.abc import Iterator
from contextlib import contextmanager

from desktop_agent.core.errors import Problem
from desktop_agent.documents.detection import is_locked, real_suffix
from desktop_agent.documents.readers import File, package
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.sources import suffix_of


@contextmanager
def main_part(file: File) -> Iterator[Part]:
    """The document, workbook or presentation of a package that is neither locked nor too large."""
    with open(file.path, "rb") as stream:
        start = stream.read(1024)
    if not start.startswith(b"PK") and is_locked(file.path):
        raise Problem(f"{file.name} is locked with a password.")
    real_suffix(file.path, file.name, suffix_of(file.name), start)
    with package.opened(file) as top:
        yield top.related("officeDocument")[0]


@contextmanager
def worded_errors(name: str) -> Iterator[None]:
    """Turn whatever a parser raises into a sentence."""
    try:
        yield
    except (Problem, PermissionError, FileNotFoundError):
        raise
    except MemoryError:
        raise Problem(f"{name} needs too much memory.") from None
    except ImportError as error:
        raise Problem(f"{name} cannot be shown on this computer: {error}.") from None
    except Exception as error:  # parsers fail on a damaged file in every way there is
        cause = "locked with a password" if "password" in str(error).lower() else ""
        raise Problem(f"{name} is {cause or 'damaged, or not what its name says'}.") from error
