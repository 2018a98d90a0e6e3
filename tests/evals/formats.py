"""Real files of the usual formats: making them from a text, and reading them back."""

import csv
import hashlib
import io
import random
import re
import tarfile
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import docx
import openpyxl
from PIL import Image

from tests.support.documents import pdf

PICTURES = (".jpg", ".jpeg", ".png")
_OPAQUE = (".mp3", ".mp4", ".mov", ".exe", ".deb", ".iso", ".img", ".bin")


def suffix(name):
    return PurePosixPath(name).suffix.lower()


def filler(name):
    """A text that no file of another name has."""
    return f"Reference {hashlib.sha256(name.encode()).hexdigest()[:12]}"


@cache
def encode(extension, text):
    """A file's bytes.

    A form feed starts a PDF's next page, a workbook's text is CSV, and an archive's names a member
    on each line. Of a picture, a recording or a program, the text only seeds the noise.
    """
    out = io.BytesIO()
    if extension == ".pdf":
        with TemporaryDirectory() as scratch:
            return pdf(Path(scratch, "made.pdf"), text.split("\f")).read_bytes()
    elif extension == ".docx":
        document = docx.Document()
        for line in text.splitlines():
            document.add_paragraph(line)
        document.save(out)
    elif extension == ".xlsx":
        book = openpyxl.Workbook()
        for row in csv.reader(text.splitlines()):
            book.active.append([float(c) if re.fullmatch(r"\d+(\.\d+)?", c) else c for c in row])
        book.save(out)
    elif extension == ".zip":
        with zipfile.ZipFile(out, "w") as archive:
            for name in text.splitlines():
                archive.writestr(name, encode(suffix(name), filler(name)))
    elif extension == ".gz":
        with tarfile.open(fileobj=out, mode="w:gz") as archive:
            for name in text.splitlines():
                member, data = tarfile.TarInfo(name), encode(suffix(name), filler(name))
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    elif extension in PICTURES:
        picture = Image.frombytes("L", (64, 48), random.Random(text).randbytes(64 * 48))
        picture.save(out, "PNG" if extension == ".png" else "JPEG")
    else:
        return random.Random(text).randbytes(20_000) if extension in _OPAQUE else text.encode()
    return out.getvalue()


def text_of(name, data):
    """The text of a Word or text file; empty for any other, and for a broken one."""
    with suppress(UnicodeError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        if suffix(name) == ".docx":
            return "\n".join(p.text for p in docx.Document(io.BytesIO(data)).paragraphs)
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    return ""


def members(name, data):
    """The files in an archive, by name; none for any other file, and for a broken one."""
    with suppress(zipfile.BadZipFile, tarfile.TarError, EOFError):
        if suffix(name) == ".zip":
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                return {m.filename: archive.read(m) for m in archive.infolist() if not m.is_dir()}
        if suffix(name) == ".gz":
            with tarfile.open(fileobj=io.BytesIO(data)) as archive:
                return {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    return {}
