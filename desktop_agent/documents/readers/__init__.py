"""One reader per format, each imported when a file needs it."""

import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple, TypeVar

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import detection, extras
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.picture_text import PictureText
from desktop_agent.documents.pictures import SUFFIXES as PICTURES
from desktop_agent.documents.sources import MAX_FILE_BYTES, printable, suffix_of
from desktop_agent.system.paths import is_secret
from desktop_agent.system.text import Decoded, decode

T = TypeVar("T")
Reading = Generator[Progress, None, Content]

MAX_TEXT_BYTES = 50_000_000
MAX_INNER_FILES = 1000
PASSWORD_TRIES = 3
MAX_DEPTH = 3  # of files in files
WEB_PAGE = "web page"  # in place of a suffix
CALENDARS = (".ics", ".ical", ".ifb")
SOURCES = (".html", ".htm", ".xhtml", ".ipynb", *CALENDARS)  # also edited as text

_READERS = {
    suffix: reader
    for suffixes, reader in {
        (".pdf",): "pdf:read",
        (".docx", ".docm", ".dotx"): "word:read",
        (".pptx", ".pptm", ".ppsx", ".potx"): "slides:read",
        (".xlsx", ".xlsm", ".xltx"): "xlsx:read",
        (".xlsb",): "xlsx:read_binary",
        (".xls",): "xls:read",
        (".odt", ".ott", ".odp", ".odg"): "opendocument:read",
        (".ods",): "ods:read",
        (".doc", ".ppt", ".pps", ".rtf"): "legacy:read",
        (".html", ".htm", ".xhtml"): "html:read",
        (WEB_PAGE,): "html:read_main",
        (".eml", ".mht", ".mhtml"): "mail:read",
        (".mbox",): "mail:read_mailbox",
        (".msg",): "outlook:read",
        CALENDARS: "calendar:read",
        (".epub",): "archives:read_book",
        (".zip",): "archives:read_zip",
        (".ipynb",): "text:read_notebook",
        PICTURES: "picture:read",
    }.items()
    for suffix in suffixes
}
_REFUSALS = {
    f".{suffix}": cause
    for suffixes, cause in {
        "mp3 wav flac ogg oga opus aif aiff caf m4a aac mp4 mov mkv webm avi": (
            "is a recording, not text"
        ),
        "gz tgz bz2 xz zst 7z rar tar jar whl iso dmg": "is an archive: unpack it first",
        "exe dll so dylib o pyc class wasm woff woff2 ttf otf ico": "is not a text file",
        "pages": "is in a format that cannot be read: save it as DOCX or PDF",
        "numbers": "is in a format that cannot be read: save it as XLSX",
    }.items()
    for suffix in suffixes.split()
}
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MEDIA_TYPES = {
    "text/html": WEB_PAGE,
    "application/xhtml+xml": WEB_PAGE,
    "application/pdf": ".pdf",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    "application/vnd.oasis.opendocument.spreadsheet": ".ods",
    "text/csv": ".csv",
    "text/calendar": ".ics",
}
_MARK = re.compile(r"\[unread: [^\]]*\]|\s")
_FEW_CHARACTERS = 100


class Locked(Problem):
    """A file needs a password, and none or a wrong one was given."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is locked with a password.")
        self.name = name

    def question(self, *, again: bool) -> str:
        wrong = "That password is wrong. " * again
        return f"{wrong}What is the password of {self.name}?"

    def __reduce__(self) -> tuple[type["Locked"], tuple[str]]:
        return Locked, (self.name,)


class Inner(NamedTuple):
    """A file within another, such as an attachment."""

    name: str
    data: bytes
    charset: str | None = None


@dataclass(frozen=True, slots=True)
class File:
    """A file to read. Its name and suffix can differ from its path's, as for a download."""

    path: str
    name: str
    suffix: str
    charset: str | None = None  # if a header named one
    address: str = ""  # of a download
    password: str = field(default="", repr=False)
    details: bool = False  # show formulas and tracked changes
    pictures: PictureText = field(default_factory=PictureText)
    depth: int = 0  # how many files it lies within

    def data(self) -> bytes:
        """Read the bytes, up to a limit: a file may be longer than it says, or still growing."""
        data = bytearray()
        with open(self.path, "rb") as stream:
            while block := stream.read(1 << 18):
                data += block
                if len(data) > MAX_TEXT_BYTES:
                    raise too_large(self, MAX_TEXT_BYTES)
        return bytes(data)

    def decoded(self) -> Decoded:
        return decode(self.data(), self.name, self.charset)


def too_large(file: File, limit: int) -> Problem:
    return Problem(f"{file.name} is too large to read: the limit is {limit // 10**6} MB.")


def is_plain(suffix: str) -> bool:
    """Whether such a file is read as plain text, having no reader of its own."""
    return suffix not in _READERS


def is_converted(suffix: str) -> bool:
    """Whether tools give such a file's text in another form than it is stored in."""
    return not is_plain(suffix) and suffix not in SOURCES


def is_refused(suffix: str) -> bool:
    """Whether such a file is known to hold no text that can be read."""
    return suffix in _REFUSALS


def is_searched(suffix: str) -> bool:
    """Whether such a file is read with its folder. Photos and archives would take too long."""
    return not (is_refused(suffix) or suffix in (*PICTURES, ".zip"))


def suffix_for(media_type: str, name: str) -> str:
    """Choose the suffix by which a download is read."""
    if media_type.startswith("image/") and not media_type.endswith("+xml"):
        return ".png"
    return _MEDIA_TYPES.get(media_type) or suffix_of(name)


def check(file: File, size: int) -> None:
    """Refuse a file whose suffix or size rules it out."""
    if is_refused(file.suffix):
        raise Problem(f"{file.name} {_REFUSALS[file.suffix]}.")
    limit = MAX_TEXT_BYTES if is_plain(file.suffix) else MAX_FILE_BYTES
    if size > limit:
        raise too_large(file, limit)


def read(file: File) -> Reading:
    """Read a file with the reader for its format.

    Raises `Problem` for what is wrong with the file, `OSError` if it cannot be opened.
    """
    figures = file.pictures.figures
    while True:
        pictures = PictureText(figures)
        try:
            content = yield from _read(replace(file, pictures=pictures))
        except extras.NotInstalled as missing:
            yield from extras.install(missing.libraries)
            continue
        words = sum(len(_MARK.sub("", s.text)) for s in content.sections) if not figures else 0
        if figures or not pictures.passed_over or words >= _FEW_CHARACTERS:
            return replace(content, provisional=pictures.passed_over)
        figures = True  # its pictures are all that it has


def read_inner(outer: File, kind: str, files: Iterable[Inner]) -> Reading:
    """Read the files that a file holds. Their sections are labelled with `kind` and a name."""
    notes: list[str] = []
    sections, size = [], 0
    for number, (given, data, charset) in enumerate(files):
        name = printable(given)
        yield Progress(f"Reading {name}")
        if number == MAX_INNER_FILES or size > MAX_TEXT_BYTES / 2:
            notes.insert(0, f"{name} and what follows it is unread: there is too much.")
            sections.append(Section(unread("this and all further files"), f"{kind} {name}"))
            break
        try:
            content = yield from _read_bytes(outer, name, data, charset)
        except Problem as problem:
            content = Content([Section(unread(str(problem).removesuffix(".")))], str(problem))
        if content.unread:
            notes.append(content.unread if name in content.unread else f"{name}: {content.unread}")
        for section in content.sections:
            label = f"{kind} {name} {section.label}".strip()
            sections.append(Section(section.text, label, header=section.header))
        size += content.size
    return Content(sections, " ".join(notes[:5]) + " More are unread." * (len(notes) > 5))


def inner_text(outer: File, name: str, data: bytes) -> str:
    """The text of a file that is part of another's text."""
    content = finished(read_inner(outer, "part", [Inner(name, data)]))
    return "\n".join(section.text.strip() for section in content.sections)


def finished(steps: Generator[Progress, None, T]) -> T:
    """Run steps to their end, with nobody to tell of the progress."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        result: T = stop.value
        return result


@contextmanager
def in_scratch(file: File, data: bytes) -> Iterator[File]:
    """The file with other bytes, in a private folder that goes afterwards."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="desktop-agent-") as scratch:
        (path := Path(scratch, "file")).write_bytes(data)
        yield replace(file, path=str(path))


@contextmanager
def unwrapped(file: File) -> Iterator[File]:
    """Give the file unlocked, with the suffix of what it really is, and word any failure."""
    with open(file.path, "rb") as stream:
        start = stream.read(1024)
        check(file, os.fstat(stream.fileno()).st_size)
    try:
        with ExitStack() as stack:
            if start.startswith(detection.OLE) and detection.is_locked(file.path):
                if not (data := file.password and detection.unlock(file.path, file.password)):
                    raise Locked(file.name)
                file, start = stack.enter_context(in_scratch(file, data)), data[:1024]
            file = replace(
                file, suffix=detection.real_suffix(file.path, file.name, file.suffix, start)
            )
            yield file
    except (Problem, ImportError, PermissionError, extras.NotInstalled):
        raise
    except MemoryError:
        raise Problem(f"{file.name} needs too much memory to read.") from None
    except Exception as error:  # parsers fail on a damaged file in every way there is
        if not start:
            raise Problem(f"{file.name} is empty.") from None
        kind = file.suffix.lstrip(".").upper()
        raise Problem(f"{file.name} is damaged, cut short or not a real {kind} file.") from error


def _read(file: File) -> Reading:
    with unwrapped(file) as real:
        result = resolve_name(f"{__name__}.{_READERS.get(real.suffix, 'text:read')}")(real)
        content: Content = (yield from result) if isinstance(result, Generator) else result
    if content.size > MAX_TEXT_BYTES:
        raise too_large(file, MAX_TEXT_BYTES)
    return content


def _read_bytes(outer: File, name: str, data: bytes, charset: str | None) -> Reading:
    if outer.depth >= MAX_DEPTH:
        raise Problem(f"{name} lies within too many other files.")
    if is_secret(Path("/", name)):
        raise Problem(f"{name} may hold keys or passwords.")
    file = replace(outer, name=name, suffix=suffix_of(name), charset=charset, depth=outer.depth + 1)
    with in_scratch(file, data) as stored:
        return (yield from _read(stored))
