"""Patches for openpyxl, docx, pptx and xlsxwriter, so that ordinary code saves documents well.

A saved file keeps the bytes of every part that was not touched, and its formulas have results.
This module is copied into the environment of scripts, so it imports nothing of the app's.
"""

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_TYPES, _BOOK = "[Content_Types].xml", "xl/workbook.xml"
_PLAIN_WORKBOOK = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_MACRO_WORKBOOK = b"application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_LATER = "The results of formulas will appear once the workbook is opened in a spreadsheet program"


class FormulaWarning(UserWarning):
    """Formulas could not be calculated, or some give errors."""


def install() -> None:
    """Patch each of the libraries as it is imported."""
    if _Patcher not in sys.meta_path:
        sys.meta_path.insert(0, _Patcher)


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


def calculated(workbook: bytes) -> bytes:
    """The workbook with the results of its formulas, or as it is if they are in doubt."""
    parts = parts_of(workbook)
    sheets = [name for name in parts if name.startswith("xl/worksheets/")]
    if not any(mark in parts[name] for name in sheets for mark in (b"<f>", b"<f ", b":f>")):
        return workbook
    import formualizer

    plain = parts | {_TYPES: parts[_TYPES].replace(_MACRO_WORKBOOK, _PLAIN_WORKBOOK)}
    try:
        outcome = formualizer.recalculate_xlsx_bytes(package_of(plain), error_location_limit=5)
    except OSError as error:
        warnings.warn(f"{_LATER} ({error}).", FormulaWarning, stacklevel=3)
        return workbook
    summary = outcome["summary"]
    if unknown := ", ".join(each["name"] for each in summary.get("unknown_functions", ())):
        warnings.warn(f"{_LATER}: {unknown} is not known here.", FormulaWarning, stacklevel=3)
        return workbook
    for kind, found in summary.get("error_summary", {}).items():
        where = ", ".join(found["locations"])
        warnings.warn(f"Formulas give {kind}, as in {where}.", FormulaWarning, stacklevel=3)
    results = parts_of(outcome["bytes"])
    if plain != parts:
        results[_TYPES] = results[_TYPES].replace(_PLAIN_WORKBOOK, _MACRO_WORKBOOK)
    # openpyxl sets this, and Excel would then calculate every cell after each keystroke.
    results[_BOOK] = results[_BOOK].replace(b' forceFullCalc="1"', b"")
    return package_of(results)


def _with_untouched_parts(original: bytes, unedited: bytes, edited: bytes) -> bytes:
    """`unedited` is how the library saves the original. Parts that it saves alike are restored."""
    old, rewritten, new = map(parts_of, (original, unedited, edited))
    if new == rewritten:
        return original
    new |= {name: old[name] for name in new if name in old and new[name] == rewritten.get(name)}
    if new[_TYPES] == old[_TYPES]:  # which still names the parts that nothing refers to
        new |= {name: old[name] for name in old if name not in rewritten and name not in new}
    return package_of(new)


def _read(source: Any) -> bytes:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            return file.read()
    source.seek(0)
    return bytes(source.read())


def _write(target: Any, data: bytes) -> None:
    if isinstance(target, str | os.PathLike):
        with open(target, "wb") as file:
            file.write(data)
        return
    target.write(data)
    if getattr(target, "seekable", bool)():
        target.truncate()


def _keep_untouched_parts(library: Any) -> None:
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
        _write(target, data)

    package.open, package.save = classmethod(open_package), save_package


def _calculate_on_save(openpyxl: Any) -> None:
    save = openpyxl.Workbook.save

    def save_workbook(self: Any, filename: Any, **options: Any) -> Any:
        receipt = save(self, data := io.BytesIO(), **options)
        _write(filename, calculated(data.getvalue()))
        return receipt

    openpyxl.Workbook.save = save_workbook


def _calculate_on_close(xlsxwriter: Any) -> None:
    close = xlsxwriter.Workbook.close

    def close_workbook(self: Any) -> None:
        if self.fileclosed:
            return
        target, self.filename = self.filename, io.BytesIO()
        close(self)
        data, self.filename = self.filename.getvalue(), target
        _write(target, calculated(data))

    xlsxwriter.Workbook.close = close_workbook


_PATCHES: dict[str, Callable[[Any], None]] = {
    "docx": _keep_untouched_parts,
    "pptx": _keep_untouched_parts,
    "openpyxl": _calculate_on_save,
    "xlsxwriter": _calculate_on_close,
}


@contextmanager
def _distributions_only_in(folder: str) -> Iterator[None]:
    """The forks refuse to load if the original is installed too, even in another folder."""
    from importlib.metadata import DistributionFinder

    context: Any = DistributionFinder.Context
    everywhere, context.path = context.path, [folder]
    try:
        yield
    finally:
        context.path = everywhere


class _Patcher:
    """An import hook, so that a script pays for no library that it does not use."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        library = name.partition(".")[0]
        if library not in _PATCHES or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_patch(module: Any) -> None:
            with _distributions_only_in(os.path.dirname(sys.modules[library].__path__[0])):
                execute(module)
            if name == library:
                _PATCHES[name](module)

        loader.exec_module = execute_and_patch
        return spec
