"""The forms in which a weak model gives its choice, as a JSON schema with real paths in it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from desktop_agent.core.model import ToolSpec
from desktop_agent.core.rehearsal import RealPaths

Schema = dict[str, Any]
HOME = "~/"
INTENT = "intent"
_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "integer"}
LIMITS = {
    "except": _TEXT,
    "older_than_days": _NUMBER,
    "newer_than_days": _NUMBER,
    "year": {"$ref": "#/$defs/year"},
    "over_mb": _NUMBER,
    "duplicates": {"const": True},
}
_SHOWN = ["all", "count", "total size", "largest", "smallest", "newest", "oldest"]
YEARS_AGO = {"this year": 0, "last year": 1}
# These stand in for write_file, join_files, edit_file and append_file.
_FOR_DOCUMENTS = {"make_document", "combine_pdfs", "edit_word", "add_rows"}
_CHAINED = ("move", "copy", "delete", "rename")  # one may follow another in a choice
_WRITTEN_PATH = re.compile(r"(?<![\w/:])~?/[^\s\"',;]*[\w/]|[\w~][\w./-]*\.[A-Za-z]\w{0,4}\b", re.A)


class Form(NamedTuple):
    tools: tuple[str, ...]  # that it needs
    purpose: str


FORMS = {
    "find_files": Form(("find_files",), "where files are, which ones, how many, the largest"),
    "search_text": Form(("search_files",), "which files mention a word"),
    "read_file": Form(("read_file",), "answer from what a file says, summarise or compare"),
    "query_table": Form(("query_table",), "any question about a spreadsheet or CSV file"),
    "export_rows": Form(("query_table", "write_file"), "save some rows of a table as a new CSV"),
    "count_text": Form(("count_text",), "count the lines, words or pages in one file"),
    "move": Form(("manage_files", "organise_files"), "put files or a folder somewhere else"),
    "copy": Form(("manage_files", "organise_files"), "copy, duplicate or back up"),
    "delete": Form(("manage_files", "organise_files"), "only when asked to delete or remove files"),
    "rename": Form(("manage_files",), "give one file or folder another name"),
    "rename_files": Form(
        ("rename_files",), "rename many: add_before, add_after, remove, replace, letters or name"
    ),
    "tidy": Form(
        ("manage_files", "organise_files"),
        "sort into subfolders by kind, year, month or words",
    ),
    "zip": Form(("pack_files",), "pack into an archive"),
    "extract": Form(("unpack_archive",), "unpack an archive"),
    "list_archive": Form(("list_archive",), "see what an archive holds"),
    "make_folders": Form(("make_folders",), "create empty folders"),
    "write_file": Form(("write_file",), "create a new file, note or script"),
    "append_file": Form(("append_file",), "add lines to a list or file"),
    "edit_file": Form(("edit_file", "read_file"), "change, fix, sort or remove text in a file"),
    "join_files": Form(("join_files",), "merge text files or PDFs into one"),
    "run_command": Form(("run_command",), "a shell command, when no other tool fits"),
}


@dataclass(frozen=True)
class Paths:
    """The paths that one request can choose from."""

    real: RealPaths
    written: tuple[str, ...] = ()  # that the request spells out, and that were not found
    earlier: tuple[str, ...] = ()  # that the last request was about
    years: tuple[str, ...] = ()  # that the request has; a weak model would make one up

    @classmethod
    def of(cls, wish: str, real: RealPaths, earlier: Sequence[str] = ()) -> "Paths":
        known = [path.rstrip("/").casefold() for path in (*real.named, *real.attached)]
        spelt = dict.fromkeys(_WRITTEN_PATH.findall(wish))
        unknown = (p for p in spelt if not any(k.endswith(p.rstrip("/").casefold()) for k in known))
        years = dict.fromkeys(re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", wish))
        return cls(real, tuple(unknown)[:8], tuple(earlier), tuple(years))

    @property
    def meant(self) -> list[str]:
        """Those that the person can have meant. No other is changed."""
        real = self.real
        return _distinct(real.attached, real.shown, real.named, self.earlier, self.written)

    @property
    def files(self) -> list[str]:
        return [path for path in _distinct(self.meant, self.real.others) if path[-1] != "/"]

    @property
    def folders(self) -> list[str]:
        around = (folder_of(path) for path in self.meant if path[-1] != "/")
        written = (f"{path.rstrip('/')}/" for path in self.written if "." not in name_of(path))
        every = _distinct(self.meant, around, written, self.real.usual, self.real.others, ["./"])
        # The default workspace would catch each path that the model starts wrongly.
        elsewhere = self.real.shown and all(path.startswith(HOME) for path in self.real.shown)
        return [path for path in every if path[-1] == "/" and not (elsewhere and path == "./")]


def folder_of(path: str) -> str:
    """The folder that holds a file or folder."""
    above, slash, _ = path.rstrip("/").rpartition("/")
    return above + slash or "./"


def name_of(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def offered(tools: Sequence[ToolSpec]) -> dict[str, str]:
    """The purpose of each choice that these tools allow. A tool with no form stands for itself."""
    names = {tool.name for tool in tools}
    forms = {name: form for name, form in FORMS.items() if names.issuperset(form.tools)}
    covered = {tool for form in forms.values() for tool in form.tools} | _FOR_DOCUMENTS
    plain = {
        tool.name: tool.description.strip().partition("\n")[0]
        for tool in tools
        if tool.name not in covered
    }
    return {name: form.purpose for name, form in forms.items()} | plain


def has_form(name: str, tools: Sequence[ToolSpec]) -> bool:
    return name in FORMS and {tool.name for tool in tools}.issuperset(FORMS[name].tools)


def schema(
    names: Iterable[str], tools: Sequence[ToolSpec], paths: Paths, *, among: str = ""
) -> Schema:
    """The schema of a choice among these names, of which "chat" may be one.

    With `among`, a form that takes one path or some files has to pick files of that folder.
    """
    shapes, specs = _shapes(among), {tool.name: tool for tool in tools}
    takes = {
        name: shapes[name] if has_form(name, tools) else _plain(specs[name])
        for name in names
        if name != "chat"
    }
    chained = [shape({name: takes[name]}) for name in _CHAINED if name in takes]
    then = {"then": _defined("then")}
    takes |= {"chat": {"const": True}} if "chat" in names else {}
    # To say it in its own words first keeps it from copying the example that sounds most alike.
    intent = {INTENT: _defined(INTENT)}
    options = [shape(intent | {n: t}, then if n in _CHAINED else {}) for n, t in takes.items()]
    defined = {
        INTENT: {"type": "string", "maxLength": 60},
        "meant": _one_of(paths.meant),
        "file": _one_of(paths.files),
        "folder": _one_of(paths.folders),
        "anywhere": _one_of([*paths.folders, HOME]),
        "year": {"enum": [*map(int, paths.years), *YEARS_AGO]},
        "then": {"anyOf": chained} if chained else _TEXT,
    }
    own = (specs[name] for name in takes if name in specs and not has_form(name, tools))
    shared = {key: value for tool in own for key, value in tool.parameters.get("$defs", {}).items()}
    return {"anyOf": options, "$defs": shared | defined}


def shape(required: Mapping[str, Schema], optional: Mapping[str, Schema] = {}) -> Schema:
    properties = {**required, **optional}
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def required(tool: ToolSpec) -> dict[str, Any]:
    """A tool's parameters less the optional ones, which a weak model fills with noise."""
    known = tool.parameters.get("properties", {})
    return {name: known.get(name, {}) for name in tool.parameters.get("required", ())}


def _shapes(among: str) -> dict[str, Schema]:
    meant, file, folder = _defined("meant"), _defined("file"), _defined("folder")
    some, to = {"from": folder, "files": _TEXT}, {"to": _TEXT}
    limits = LIMITS | {"subfolders": {"const": True}}

    def one_or_some(more: Mapping[str, Schema]) -> Schema:
        if among:
            return shape({**some, "from": {"const": among}, **more}, limits)
        return {"anyOf": [shape({"path": meant, **more}), shape({**some, **more}, limits)]}

    finding = {"in": _defined("anywhere"), "files": _TEXT, "show": {"enum": _SHOWN}}
    counting = {"path": file, "unit": {"enum": ["lines", "words", "pages", "characters"]}}
    renaming = [
        *(shape({**some, how: _TEXT}) for how in ("name", "add_before", "add_after", "remove")),
        shape({**some, "replace": _TEXT, "with": _TEXT}),
        shape({**some, "letters": {"enum": ["lower", "upper"]}}),
    ]
    texts = {"type": "array", "items": _TEXT, "minItems": 1, "maxItems": 24}
    sorting = {"anyOf": [{"enum": ["kind", "year", "month"]}, texts]}
    return {
        "find_files": shape(finding, LIMITS),
        "search_text": shape({"in": folder, "text": _TEXT}),
        "read_file": file,
        "query_table": file,
        "export_rows": shape({"path": file, **to}),
        "count_text": shape(counting, {"containing": _TEXT}),
        "move": one_or_some(to),
        "copy": one_or_some(to),
        "delete": one_or_some({}),
        "rename": shape({"path": meant, "name": _TEXT}),
        "rename_files": {"anyOf": renaming},
        "tidy": shape({"folder": folder, "by": sorting}),
        "zip": one_or_some(to),
        "extract": shape({"path": file}, to),
        "list_archive": shape({"path": file}),
        "make_folders": texts,
        "write_file": shape({"path": _TEXT, "content": _TEXT}),
        "append_file": shape({"path": file, "content": _TEXT}),
        "edit_file": shape({"path": file}),
        "join_files": shape({"paths": {"type": "array", "items": file, "maxItems": 24}, **to}),
        "run_command": _TEXT,
    }


def _plain(tool: ToolSpec) -> Schema:
    """Its only argument, or an object of them."""
    takes = required(tool)
    only: Schema = next(iter(takes.values()), {})
    return only if len(takes) == 1 else shape(takes)


def _defined(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _one_of(paths: Sequence[str]) -> Schema:
    return {"enum": list(paths)} if paths else _TEXT


def _distinct(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(path for group in groups for path in group if path))
