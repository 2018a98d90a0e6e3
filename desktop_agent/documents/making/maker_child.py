"""The worker's side of `Maker`: limits, and the libraries' refusals and warnings as sentences."""

import faulthandler
import os
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making import patches
from desktop_agent.documents.making.patches.workbooks import FormulaWarning
from desktop_agent.documents.making.specs import Made, Source
from desktop_agent.system.libraries import libraries_home

LONGEST_SECONDS = 180
_FOR_PROGRAMMERS = re.compile(r"[Rr]eopen with|Nothing was |Options:")  # how those refusals end


def run(function: str, args: Sequence[object], folders: Sequence[str]) -> Made:
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    os.environ.setdefault("MPLCONFIGDIR", str(libraries_home() / patches.FONT_LIST))
    patches.install(for_script=False)
    faulthandler.dump_traceback_later(LONGEST_SECONDS, exit=True)
    try:
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always", FormulaWarning)
            made: Made = resolve_name(function)(*args)
    except Exception as error:
        # Each of the three forks has a class of this name.
        if any(kind.__name__ == "PaperRefusal" for kind in type(error).__mro__):
            cause = _FOR_PROGRAMMERS.split(str(error))[0].rstrip(". —")
            raise Problem(f"Nothing was changed: {cause}.") from None
        if isinstance(error, KeyError | SyntaxError) and args and isinstance(args[0], Source):
            raise Problem(f"{args[0].name} seems damaged, so it was left ({error}).") from None
        raise
    finally:
        faulthandler.cancel_dump_traceback_later()
    notes = (str(each.message) for each in heard if each.category is FormulaWarning)
    return replace(made, notes=(*made.notes, *notes))
