"""The sets of libraries that make documents, and which of them a script needs."""

import ast
import sys

from desktop_agent.system.libraries import Libraries

DOCUMENTS = Libraries("documents", "the document libraries")
CHARTS = Libraries("charts", "the chart libraries")
TABLES = Libraries("tables", "pandas")
TYPESETTING = Libraries("typesetting", "the PDF typesetter")

FOR_SCRIPTS = (DOCUMENTS, CHARTS, TABLES)  # each needs those before it
_KEEP_FILES_WHOLE = frozenset(("docx", "openpyxl", "pptx"))


def needed_by(code: str) -> tuple[Libraries, ...]:
    """The sets that a script imports. None if it is better served by the person's own Python."""
    ours = {name for libraries in FOR_SCRIPTS for name in libraries.imports}
    imported, quoted = _names(code)
    imported = (imported - sys.stdlib_module_names) | (quoted & _KEEP_FILES_WHOLE)
    if imported - ours and imported.isdisjoint(_KEEP_FILES_WHOLE):
        return ()
    used = [count for count, each in enumerate(FOR_SCRIPTS, 1) if imported & each.imports]
    return FOR_SCRIPTS[: max(used, default=0)]


def _names(code: str) -> tuple[set[str], set[str]]:
    """The packages that code imports, and the strings in it, by which it may import more."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):  # Python says so when it runs
        nodes = []
    modules = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    modules += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module]
    quoted = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    return {module.partition(".")[0] for module in modules}, quoted
