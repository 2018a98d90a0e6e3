"""Turns a weak model's choice into calls of real tools."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from desktop_agent.core.mentions import Mentions
from desktop_agent.core.messages import ToolCall, new_id
from desktop_agent.core.model import ToolSpec
from desktop_agent.documents.tables import is_table
from desktop_agent.models.constrained import forms
from desktop_agent.models.constrained.forms import HOME, Paths, folder_of, name_of

Choice = dict[str, Any]
TO_EDIT, TO_EXTEND = "edit", "extend"  # start the id of a read that an edit, or new rows, follow
_MOST_READ = 3  # files for one answer
_SORTED_INTO = {"kind": "{kind}", "year": "{year}", "month": "{year}-{month}"}
_TABLES = (".csv", ".tsv", ".xlsx")  # that rows can be added to
_EXTENSION = re.compile(r"\.[A-Za-z0-9]*[A-Za-z][A-Za-z0-9]*\Z")
# JSON has no \; so a model that is held to it ends find's -exec with whatever may follow a \.
_BROKEN_EXEC = re.compile(r"""(-exec .*\{\}) (?:\\+[\n;]?|"(?=\s|$))""")


class Unusable(Exception):
    """A choice that fits no form."""


def call(tool: str, arguments: Mapping[str, object], kind: str = "call") -> ToolCall:
    return ToolCall(f"{kind}_{new_id()}", tool, json.dumps(arguments, ensure_ascii=False))


def is_word(path: str) -> bool:
    return path.lower().endswith(".docx")


def steps_of(choice: Choice) -> list[tuple[str, Any]]:
    """Each form of a choice, with what was filled in."""
    then = choice.get("then")
    own = [(name, given) for name, given in choice.items() if name not in ("then", forms.INTENT)]
    later = steps_of(then) if isinstance(then, dict) else []
    return own[:1] + [step for step in later if not _repeats(step, own[0])] if own else []


def _repeats(step: tuple[str, Any], first: tuple[str, Any]) -> bool:
    """Whether a further step only sends the first one's files to where they are or were."""
    match step, first:
        case (_, {"from": source, "to": to}), (_, {"to": went} as given) if source == went:
            return to in (went, given.get("from"))
    return step == first


@dataclass(frozen=True)
class Planner:
    """Plans for one request."""

    tools: Sequence[ToolSpec]
    paths: Paths
    mentions: Mentions

    def calls(self, choice: Choice) -> list[ToolCall]:
        """There are none if the answer needs no step."""
        if not (steps := steps_of(choice)):
            raise Unusable
        try:
            return [each for name, given in steps for each in self._calls(name, given)]
        except (LookupError, TypeError, AttributeError):  # a server that ignores the schema
            raise Unusable from None

    def place(self, to: str, beside: str) -> str:
        """Where a new name belongs: in a folder that the request names, or else in `beside`.

        A weak model puts it in the home, or in whatever folder an example had.
        """
        to = to.strip().removeprefix("./").rstrip("/")
        if to in ("", "."):
            return "."
        if to.startswith(("/", "~")) and self.mentions.spells(to):
            return to
        folders, meant = self.paths.folders, self.paths.meant
        if f"{HOME}{to}/".startswith(tuple(self.paths.real.usual)) and beside.startswith(HOME):
            to = HOME + to
        base = max((f for f in (*folders, HOME) if f"{to}/".startswith(f)), key=len, default="")
        if not (rest := "/".join(map(self.mentions.as_written, to[len(base) :].split("/")))):
            return to
        to = base + rest
        if base not in ("", HOME) and (base in meant or beside.startswith(base) or base[0] != "~"):
            return to
        if rest.startswith("/"):
            rest = name_of(rest)
        first, _, below = rest.partition("/")
        same = (f for f in meant if f[-1] == "/" and name_of(f).casefold() == first.casefold())
        if beside.startswith(HOME) and (known := next(same, "")):
            return (known + below).rstrip("/")
        return beside.removeprefix("./") + rest

    def is_asked_for(self, folder: str) -> bool:
        """Whether a folder to put files in is there already, or has its name from the request."""
        name = name_of(folder)
        if _EXTENSION.search(name) and any(name_of(path) == name for path in self.paths.files):
            return False
        return name == "." or f"{folder}/" in self.paths.folders or self.mentions.share(name) > 0

    def folder_of_alike(self, file: str) -> str:
        """A file's folder, if the request names it only in part, and another there just as much."""
        shown, share = self.paths.real.shown, self.mentions.share
        beside = (p for p in shown if p[-1] != "/" and folder_of(p) == folder_of(file))
        shares = [share(os.path.splitext(name_of(path))[0]) for path in beside]
        alike = file in shown and file[-1] != "/" and len(shares) > 1 and len({*shares}) == 1
        return folder_of(file) if alike and shares[0] < 1 else ""

    def table_to_save(self, given: Any, calls: Sequence[ToolCall]) -> str:
        """Where a query's rows go: where the form says, or to a new CSV that the request names."""
        if not (calls and calls[0].name == "query_table" and self._has("write_file")):
            return ""
        table = json.loads(calls[0].arguments)["path"]
        new = (
            path for path in self.paths.written if path.lower().endswith(".csv") and path != table
        )
        to = (isinstance(given, dict) and given.get("to")) or next(new, "")
        return self.place(to, folder_of(table)) if to else ""

    def _calls(self, name: str, given: Any) -> list[ToolCall]:
        if name == "chat":
            return []
        if not forms.has_form(name, self.tools):
            return [self._plain(name, given)]
        match name:
            case "read_file" | "query_table":
                return self._read(given)
            case "export_rows":
                return [call("query_table", {"path": given["path"]})]
            case "find_files":
                which = _filter(given | {"from": given["in"], "subfolders": True})
                return [call(name, {"which": which, "show": given["show"]})]
            case "count_text" if is_table(given["path"]) and given["unit"] == "lines":
                return self._read(given["path"])
            case "search_text" if file := self._file_meant_in(given["in"]):
                return self._read(file)
            case "search_text" if self._is_at_hand(given["in"]):
                return []
            case "search_text":
                pattern = re.escape(given["text"].lower()).replace("\\ ", " ")
                return [call("search_files", {"pattern": pattern, "path": given["in"]})]
            case "move" | "copy" | "delete":
                return [self._organise(name, given)]
            case "rename":
                return [self._rename(given["path"], given["name"])]
            case "rename_files":
                return [call(name, {"which": _filter(given), **_renaming(given)})]
            case "tidy" if isinstance(given["by"], list):
                some = ({"from": given["folder"], "files": f"*{w}*", "to": w} for w in given["by"])
                return [self._organise("move", each) for each in some]
            case "tidy":
                folder = given["folder"]
                return [_manage("move", f"{folder}*", f"{folder}{_SORTED_INTO[given['by']]}/")]
            case "zip":
                return [self._pack(given)]
            case "extract":
                to = given.get("to") and self.place(given["to"], folder_of(given["path"]))
                to = to if to and self.is_asked_for(to) else ""
                return [call("unpack_archive", {"path": given["path"], "to": to or ""})]
            case "make_folders":
                return [call(name, {"paths": [self.place(path, self._here) for path in given]})]
            case "write_file":
                path = self.place(given["path"], self._here)
                if path in self.paths.meant and path not in self.paths.written and self._can_edit:
                    return self._calls("edit_file", {"path": path})
                if path.lower().endswith((".docx", ".pdf")) and self._has("make_document"):
                    return [call("make_document", {"path": path, "markdown": given["content"]})]
                return [call(name, {"path": path, "content": given["content"]})]
            case "append_file" if given["path"].lower().endswith(_TABLES) and self._can_edit:
                return [call("read_file", {"path": given["path"], "lines": 20}, TO_EXTEND)]
            case "append_file" if is_word(given["path"]) and self._can_edit:
                return self._calls("edit_file", given)
            case "edit_file":
                return [call("read_file", {"path": given["path"]}, TO_EDIT)]
            case "join_files":
                to = self.place(given["to"], folder_of(given["paths"][0]))
                if to.lower().endswith(".pdf") and self._has("combine_pdfs"):
                    sources = [{"path": path} for path in given["paths"]]
                    return [call("combine_pdfs", {"path": to, "sources": sources})]
                return [call(name, {"paths": given["paths"], "to": to})]
            case "run_command":
                return [call(name, {"command": _BROKEN_EXEC.sub(r"\1 \\;", given)})]
        return [call(name, dict(given))]

    @property
    def _here(self) -> str:
        """The folder for something new: the one that the request names, or the workspace."""
        shown = self.paths.real.shown
        return next((path for path in shown if path[-1] == "/"), "./")

    @property
    def _can_edit(self) -> bool:
        return forms.has_form("edit_file", self.tools)

    def _file_meant_in(self, folder: str) -> str:
        """The one file there that the request is about, which makes a search of all needless."""
        real = self.paths.real
        spelt = (path for path in real.shown if self.mentions.spells(name_of(path)))
        tables = (path for path in real.attached if is_table(path) and folder not in real.named)
        inside = (path for path in spelt if path.startswith(folder.removeprefix("./")))
        return next((path for path in (*inside, *tables) if path[-1] != "/"), "")

    def _is_at_hand(self, folder: str) -> bool:
        """Whether a search there would only look for what is attached, and so in the prompt."""
        real = self.paths.real
        return folder in real.attached or (bool(real.attached) and folder not in real.named)

    def _has(self, name: str) -> bool:
        return any(tool.name == name for tool in self.tools)

    def _plain(self, name: str, given: Any) -> ToolCall:
        names = forms.required({tool.name: tool for tool in self.tools}[name]).keys()
        if len(names) == 1:
            return call(name, dict.fromkeys(names, given))
        if not (isinstance(given, dict) and given.keys() == names):
            raise Unusable
        return call(name, given)

    def _read(self, path: str) -> list[ToolCall]:
        """With the other files that are named. A table is queried: a weak model cannot add up."""
        if is_table(path) and forms.has_form("query_table", self.tools):
            return [call("query_table", {"path": path})]
        named = (p for p in self.paths.real.shown if p[-1] != "/" and name_of(p) != name_of(path))
        paths = [path, *(each for each in named if self.mentions.spells(name_of(each)))]
        unread = [each for each in paths if each not in self.paths.real.attached]
        return [call("read_file", {"path": each}) for each in unread[:_MOST_READ]]

    def _organise(self, verb: str, given: Choice) -> ToolCall:
        path = given.get("path", "")
        if path in self.paths.real.usual and verb != "copy":  # which itself stays
            given, path = given | {"from": path, "files": "*"}, ""
        if not path:
            to = self.place(given["to"], given["from"]) + "/" if verb != "delete" else ""
            if to[:-1] in self.paths.files:
                raise Unusable
            return call("organise_files", {"action": verb, "which": _filter(given), "to": to})
        if verb == "delete":
            return _manage(verb, path.rstrip("/"))
        to = self.place(given["to"], folder_of(path))
        if path[-1] == "/":
            itself = name_of(to) == name_of(path) or verb == "copy"
        else:
            itself = bool(_EXTENSION.search(to))
        into = f"{to}/" in self.paths.folders or not itself
        return _manage(verb, path.rstrip("/"), to + "/" * into)

    def _rename(self, path: str, name: str) -> ToolCall:
        name = self.mentions.as_written(name_of(name))
        if path[-1] != "/" and not _EXTENSION.search(name):
            name += os.path.splitext(path)[1]
        return _manage("move", path.rstrip("/"), folder_of(path) + name, "refuse")

    def _pack(self, given: Choice) -> ToolCall:
        path = given.get("path", "")
        source = path or given["from"]
        inside = source in self.paths.real.usual or not path
        to = self.place(given["to"], source if inside else folder_of(source))
        if to == "." or (f"{to}/" in self.paths.folders and f"{to}/" != source):
            to = f"{to}/{os.path.splitext(name_of(source))[0].strip('.') or 'Archive'}"
        to += "" if _EXTENSION.search(to) else ".zip"
        return call(
            "pack_files", {"to": to} | ({"path": path} if path else {"which": _filter(given)})
        )


def _manage(verb: str, path: str, to: str = "", if_taken: str = "number") -> ToolCall:
    rule = {"action": verb, "path": path} | ({"to": to} if to else {})
    return call("manage_files", {"rules": [rule], "if_taken": if_taken})


def _filter(given: Choice) -> dict[str, object]:
    names = {"from": "folder", "except": "keep"}
    known = (*names, *forms.LIMITS, "files", "subfolders")
    if given.get("year") in forms.YEARS_AGO:
        given = given | {"year": date.today().year - forms.YEARS_AGO[given["year"]]}
    return {names.get(key, key): value for key, value in given.items() if key in known}


def _renaming(given: Choice) -> dict[str, str]:
    if "add_before" in given or "add_after" in given:
        return {"name": f"{given.get('add_before', '')}{{name}}{given.get('add_after', '')}"}
    how = {"name": "name", "remove": "old", "replace": "old", "with": "new", "letters": "letters"}
    return {how[key]: value for key, value in given.items() if key in how}
