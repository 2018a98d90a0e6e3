"""Office files as zip packages, and the patch by which docx and pptx keep untouched parts."""

import io
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

TYPES = "[Content_Types].xml"


def parts_of(package: bytes) -> dict[str, bytes]:
    from zipfile import ZipFile

    with ZipFile(io.BytesIO(package)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def package_of(parts: Mapping[str, bytes]) -> bytes:
    from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

    with ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return data.getvalue()


def saved(save: Callable[[io.BytesIO], object]) -> bytes:
    """What a library's `save` method writes."""
    save(data := io.BytesIO())
    return data.getvalue()


def write(target: Any, data: bytes) -> None:
    """To a path or an open file."""
    if isinstance(target, str | os.PathLike):
        with open(target, "wb") as file:
            file.write(data)
        return
    target.write(data)
    if getattr(target, "seekable", bool)():
        target.truncate()


def keep_untouched_parts(library: Any) -> None:
    package = sys.modules[f"{library.__name__}.opc.package"].OpcPackage
    load, save = package.open.__func__, package.save

    def open_package(kind: Any, source: Any) -> Any:
        opened = load(kind, source)
        if not (isinstance(source, str) and os.path.isdir(source)):
            opened.original = _read(source)
        return opened

    def save_package(self: Any, target: Any) -> None:
        data = saved(lambda file: save(self, file))
        if original := getattr(self, "original", None):
            unedited = saved(lambda file: save(load(type(self), io.BytesIO(original)), file))
            data = _with_untouched_parts(original, unedited, data)
        write(target, data)

    package.open, package.save = classmethod(open_package), save_package


def _with_untouched_parts(original: bytes, unedited: bytes, edited: bytes) -> bytes:
    """`unedited` is how the library saves the original. Parts that it saves alike are restored."""
    old, rewritten, new = map(parts_of, (original, unedited, edited))
    if new == rewritten:
        return original
    new |= {name: old[name] for name in new if name in old and new[name] == rewritten.get(name)}
    if new[TYPES] == old[TYPES]:  # which still names the parts that nothing refers to
        new |= {name: old[name] for name in old if name not in rewritten and name not in new}
    return package_of(new)


def _read(source: Any) -> bytes:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            return file.read()
    source.seek(0)
    return bytes(source.read())
