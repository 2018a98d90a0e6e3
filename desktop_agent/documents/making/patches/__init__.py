"""Patches for openpyxl, docx, pptx and xlsxwriter, so that ordinary code saves documents well.

A saved file keeps the bytes of every part that was not touched, and its formulas have results.
This package is copied into the environment of scripts, so it imports nothing of the app's.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from . import outside_text, packages, workbooks

FONT_LIST = "fonts"  # a folder beside the sets of libraries, since listing fonts takes seconds

_PATCHES: dict[str, list[Callable[[Any], None]]] = {
    "docx": [packages.keep_untouched_parts],
    "pptx": [packages.keep_untouched_parts],
    "openpyxl": [workbooks.calculate_on_save],
    "xlsxwriter": [workbooks.calculate_on_close],
}


def install(for_script: bool = True) -> None:
    """Patch each of the libraries as it is imported. The app's own code names its formulas."""
    if _Patcher in sys.meta_path:
        return
    sys.meta_path.insert(0, _Patcher)
    if for_script:
        outside_text.watch_files()
        _PATCHES["openpyxl"].append(outside_text.guard_openpyxl)
        _PATCHES["xlsxwriter"].append(outside_text.guard_xlsxwriter)


def _prepare_matplotlib() -> None:
    """Keep it out of the person's home, which a preview hides. `show` must not wait for them."""
    import atexit
    import shutil
    from tempfile import mkdtemp

    os.environ.setdefault("MPLBACKEND", "Agg")
    if "MPLCONFIGDIR" not in os.environ:
        os.environ["MPLCONFIGDIR"] = folder = mkdtemp(prefix="matplotlib-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        with suppress(OSError):
            shutil.copytree(
                os.path.join(os.path.dirname(sys.prefix), FONT_LIST), folder, dirs_exist_ok=True
            )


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
        if name == "matplotlib":
            _prepare_matplotlib()
        library = name.partition(".")[0]
        if library not in _PATCHES or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_patch(module: Any) -> None:
            with _distributions_only_in(os.path.dirname(sys.modules[library].__path__[0])):
                execute(module)
            for patch in _PATCHES.get(name, ()):
                patch(module)

        loader.exec_module = execute_and_patch
        return spec
