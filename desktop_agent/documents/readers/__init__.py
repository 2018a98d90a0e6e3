"""One reader per format, each imported when a file needs it."""

import os
from collections.abc import Generator
from dataclasses import dataclass, replace
from pkgutil import resolve_name

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content
from desktop_agent.documents.sources import MAX_FILE_BYTES, suffix_of
from desktop_agent.system.text import Decoded, decode

MAX_TEXT_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 200_000_000  # of the XML in an office document
WEB_PAGE = "web page"  # in place of a suffix
SOURCES = (".html", ".htm", ".xhtml", ".ipynb")  # documents that are also edited as text

_READERS = {
    suffix: reader
    for suffixes, reader in {
        (".pdf",): "pdf:read",
        (".docx", ".docm", ".dotx"): "word:read",
        (".pptx", ".pptm"): "slides:read",
        (".xlsx", ".xlsm", ".xltx"): "excel:read_xlsx",
        (".xls",): "excel:read_xls",
        (".ods",): "ods:read",
        (".html", ".htm", ".xhtml"): "html:read",
        (WEB_PAGE,): "html:read_main",
        (".eml",): "mail:read",
        (".ipynb",): "text:read_notebook",
    }.items()
    for suffix in suffixes
}
_REFUSALS = {
    f".{suffix}": cause
    for suffixes, cause in {
        "png jpg jpeg gif webp bmp tif tiff heic avif ico": (
            "is a picture: attach it to a message instead"
        ),
        "mp3 wav flac ogg oga opus aif aiff caf m4a aac mp4 mov mkv webm avi": (
            "is a recording, not text"
        ),
        "zip gz tgz bz2 xz zst 7z rar tar jar whl iso dmg": "is an archive: unpack it first",
        "exe dll so dylib o pyc class wasm woff woff2 ttf otf": "is not a text file",
        "doc odt pages rtf": "is in a format that cannot be read: save it as DOCX or PDF",
        "ppt odp": "is in a format that cannot be read: save it as PPTX or PDF",
        "xlsb numbers": "is in a format that cannot be read: save it as XLSX",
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
}
_PACKAGES = {"word/": ".docx", "ppt/": ".pptx", "xl/workbook.xml": ".xlsx"}
_ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, slots=True)
class File:
    """A file to read. Its name and suffix can differ from its path's, as for a download."""

    path: str
    name: str
    suffix: str
    charset: str | None = None  # if a header named one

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


def read(file: File) -> Generator[Progress, None, Content]:
    """Read a file with the reader for its format.

    Raises `Problem` for what is wrong with the file, `OSError` if it cannot be opened.
    """
    with open(file.path, "rb") as stream:
        start = stream.read(1024)
        check(file, os.fstat(stream.fileno()).st_size)
    try:
        file = replace(file, suffix=_detect_suffix(file, start))
        result = resolve_name(f"{__name__}.{_READERS.get(file.suffix, 'text:read')}")(file)
        content: Content = (yield from result) if isinstance(result, Generator) else result
    except (Problem, ImportError, PermissionError):
        raise
    except MemoryError:
        raise Problem(f"{file.name} needs too much memory to read.") from None
    except Exception as error:  # parsers fail on a damaged file in every way there is
        if not start:
            raise Problem(f"{file.name} is empty.") from None
        kind = file.suffix.lstrip(".").upper()
        raise Problem(f"{file.name} is damaged, cut short or not a real {kind} file.") from error
    if content.size > MAX_TEXT_BYTES:
        raise too_large(file, MAX_TEXT_BYTES)
    return content


def _detect_suffix(file: File, start: bytes) -> str:
    """Tell the format from the first bytes: downloads and exports often have a wrong name."""
    if start.startswith(b"%PDF-"):
        return ".pdf"
    if start.startswith(_ZIP):
        return _package_suffix(file)
    if start.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in file.data():
            raise Problem(f"{file.name} is locked with a password.")
        return ".xls" if file.suffix == ".xlsx" else file.suffix
    if file.suffix == ".xls" and start:
        return ".html" if b"<table" in start.lower() or b"<html" in start.lower() else ".csv"
    return file.suffix


def _package_suffix(file: File) -> str:
    """Tell which Office format a ZIP file holds. Refuse it if locked or too large unpacked."""
    from zipfile import ZipFile

    with ZipFile(file.path) as package:
        parts = package.infolist()
        markup = sum(p.file_size for p in parts if p.filename.endswith((".xml", ".rels")))
        unpacked = sum(part.file_size for part in parts)
        believable = max(20_000_000, 200 * os.path.getsize(file.path))
        if markup > MAX_UNPACKED_BYTES or unpacked > min(believable, 2 * MAX_FILE_BYTES):
            raise Problem(f"{file.name} unpacks to {unpacked // 10**6:,} MB, too much to read.")
        manifest = "META-INF/manifest.xml"
        if any(part.flag_bits & 1 for part in parts) or (
            manifest in package.namelist() and b"encryption-data" in package.read(manifest)
        ):
            raise Problem(f"{file.name} is locked with a password.")
    for start, suffix in _PACKAGES.items():
        if any(part.filename.startswith(start) for part in parts):
            return suffix
    return file.suffix
