"""Tells what a file is from its bytes, since downloads and exports often have a wrong name."""

import io
import os

from desktop_agent.core.errors import Problem
from desktop_agent.documents.sources import MAX_FILE_BYTES

MAX_UNPACKED_BYTES = 400_000_000  # of the XML in an office document
OLE = b"\xd0\xcf\x11\xe0"  # the container of the old Office formats, and of locked new ones
_PACKAGES = {"word/": ".docx", "ppt/": ".pptx", "xl/workbook.xml": ".xlsx"}
_PACKAGES |= {"xl/workbook.bin": ".xlsb"}
_MEDIA_TYPES = {"text": ".odt", "spreadsheet": ".ods", "presentation": ".odp", "epub+zip": ".epub"}
_STREAMS = {"WordDocument": ".doc", "Workbook": ".xls", "Book": ".xls"}
_STREAMS |= {"PowerPoint Document": ".ppt", "__properties_version1.0": ".msg"}


def real_suffix(path: str, name: str, suffix: str, start: bytes) -> str:
    """The suffix that a file should have, given its first bytes."""
    if start.startswith(b"%PDF-"):
        return ".pdf"
    if start.startswith(b"{\\rtf"):
        return ".rtf"
    if start.startswith(b"PK\x03\x04"):
        return _package_suffix(path, name) or (".zip" if suffix == "" else suffix)
    if start.startswith(OLE):
        from olefile import OleFileIO

        with OleFileIO(path) as container:
            return next((own for s, own in _STREAMS.items() if container.exists(s)), suffix)
    if suffix in (".xls", ".doc", ".msg") and start:  # text under the name of a program's format
        lower = start.lower()
        if b"mime-version:" in lower:
            return ".eml"
        if b"<table" in lower or b"<html" in lower:
            return ".html"
        return suffix if b"\0\0" in start else ".csv" if suffix == ".xls" else ".txt"
    return suffix


def is_locked(path: str) -> bool:
    """Whether a file in the `OLE` container is encrypted."""
    import msoffcrypto

    with open(path, "rb") as stream:
        try:
            return bool(msoffcrypto.OfficeFile(stream).is_encrypted())
        except Exception:  # another format, another kind of lock, or damage
            stream.seek(0)
            return "EncryptedPackage".encode("utf-16-le") in stream.read()


def unlock(path: str, password: str) -> bytes:
    """An encrypted Office file's plain bytes. Empty if the password is wrong."""
    import msoffcrypto
    from msoffcrypto.exceptions import InvalidKeyError

    with open(path, "rb") as stream:
        locked = msoffcrypto.OfficeFile(stream)
        try:
            locked.load_key(password=password)
            locked.decrypt(plain := io.BytesIO())
        except InvalidKeyError:
            return b""
    return plain.getvalue()


def _package_suffix(path: str, name: str) -> str:
    """Tell which format a ZIP file holds. Refuse it if locked or too large unpacked."""
    from zipfile import ZipFile

    with ZipFile(path) as package:
        parts, names = package.infolist(), package.namelist()
        markup = sum(p.file_size for p in parts if p.filename.endswith((".xml", ".rels")))
        unpacked = sum(part.file_size for part in parts)
        believable = max(20_000_000, 200 * os.path.getsize(path))
        if markup > MAX_UNPACKED_BYTES or unpacked > min(believable, 2 * MAX_FILE_BYTES):
            raise Problem(f"{name} unpacks to {unpacked // 10**6:,} MB, too much to read.")
        if any(part.flag_bits & 1 for part in parts):
            raise Problem(f"{name} is locked with a password: unpack it first.")
        manifest = "META-INF/manifest.xml"
        if manifest in names and b"encryption-data" in package.read(manifest):
            raise Problem(f"{name} is locked with a password: save a copy without one.")
        if "mimetype" in names:
            kind = package.read("mimetype").decode(errors="replace").strip()
            return next((own for end, own in _MEDIA_TYPES.items() if kind.endswith(end)), "")
    names = [each.replace("\\", "/") for each in names]
    if name.lower().endswith(".zip") and "[Content_Types].xml" not in names:
        return ""
    return next(
        (own for top, own in _PACKAGES.items() if any(n.startswith(top) for n in names)), ""
    )
