"""Checks a weak model's plan before the person sees it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from desktop_agent.core.mentions import Mentions, words
from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.model import Request
from desktop_agent.core.rehearsal import Rehearser
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip
from desktop_agent.models.constrained.choices import Asker
from desktop_agent.models.constrained.forms import Paths, folder_of, name_of, shape
from desktop_agent.models.constrained.plans import Choice, steps_of

UNASKED = "It would delete what the request does not ask to delete."
_FRAGMENT = re.compile(r"\*\w\w?\*|\d\d?")  # which many an unrelated name holds


async def wants_deleting(asker: Asker, wish: str) -> bool:
    """Ask that alone, with no tools and examples to mislead the model."""
    asked = Message("user", prompt("constrained-deleting").format(wish=clip(wish, 1000)))
    schema = shape({"wants": {"enum": ["deleted", "kept"]}})
    return (await asker.json(Request("", (asked,), schema=schema))).get("wants") == "deleted"


async def confirmed(asker: Asker, wish: str, choice: Choice) -> Choice:
    """The choice without the options that the model, asked alone, does not find in the request."""
    steps = [(name, given) for name, given in steps_of(choice) if isinstance(given, dict)]
    # To drop "duplicates" from a deletion would take the originals too.
    searches = [(name, given) for name, given in steps if name == "find_files"]
    for option, among in (("subfolders", steps), ("duplicates", searches)):
        if doubted := [given for _, given in among if option in given]:
            asked = Message("user", prompt(f"constrained-{option}").format(wish=clip(wish, 1000)))
            schema = shape({"answer": {"enum": ["yes", "no"]}})
            if (await asker.json(Request("", (asked,), schema=schema))).get("answer") != "yes":
                for given in doubted:
                    del given[option]
    return choice


@dataclass
class Checker:
    """Checks the plans for one request."""

    asker: Asker
    rehearser: Rehearser | None
    wish: str
    paths: Paths
    mentions: Mentions
    _deleting: bool | None = field(default=None, init=False)

    async def problem(self, choice: Choice, calls: Sequence[ToolCall]) -> str:
        """Why this plan should not be shown, if it should not."""
        steps = steps_of(choice)
        if steps[0][0] == "run_command" and self.mentions.spells(steps[0][1]):
            return ""  # the person wrote it
        deleted, overwritten = list[str](), list[str]()
        if self.rehearser and calls:
            rehearsal = await self.rehearser.rehearse(calls)
            if rehearsal.problem:
                return rehearsal.problem
            deleted, overwritten = [*rehearsal.deleted], [*rehearsal.overwritten]
        for name, given in steps:
            if name == "delete":
                deleted.append(given.get("path") or given["from"] + given["files"])
                if "path" in given and not self._names(given["path"]):
                    return UNASKED
                if (
                    _FRAGMENT.fullmatch(files := given.get("files", ""))
                    and "duplicates" not in given
                ):
                    return f"Too many names hold {files.strip('*')} to delete them all."
            elif name in ("append_file", "edit_file"):
                overwritten += [] if self._is_in_a_named_folder(given["path"]) else [given["path"]]
        if stray := next((path for path in overwritten if not self._covers(path)), ""):
            return f"It would change {name_of(stray)}, which the request does not name."
        if not all(map(self._covers, deleted)):
            return UNASKED
        return UNASKED if deleted and not await self._asks_to_delete(deleted) else ""

    def selects_as_asked(self, given: Any) -> bool:
        """Whether a form's pattern or missing path is the request's own, so has to stay."""
        if not isinstance(given, dict):
            return False
        parts = words(given.get("files", ""))
        return given.get("path") in self.paths.written or (
            bool(parts) and all(self.mentions.has(p) or self.mentions.has(f"{p}s") for p in parts)
        )

    async def _asks_to_delete(self, deleted: Sequence[str]) -> bool:
        if (
            len(deleted) == 1
            and "." in (name := name_of(deleted[0]))
            and self.mentions.spells(name)
        ):
            return True
        if self._deleting is None:
            self._deleting = await wants_deleting(self.asker, self.wish)
        return self._deleting

    def _names(self, path: str) -> bool:
        """Whether the request has most of this name, or follows one that was about it."""
        name, real = name_of(path), self.paths.real
        stem = name if path[-1] == "/" else re.sub(r"(?<=.)\.\w+$", "", name)
        known = (*self.paths.earlier, *real.attached, *(set(real.usual) & set(real.shown)))
        return self.mentions.spells(name) or self.mentions.share(stem) > 0.5 or path in known

    def _covers(self, path: str) -> bool:
        """Whether the request names a file, its type or a folder above it."""
        extension = name_of(path).rpartition(".")[2].lower()
        return (
            self._names(path)
            or path in self.paths.meant
            or self.mentions.has(extension)
            or self._is_in_a_named_folder(path)
        )

    def _is_in_a_named_folder(self, path: str) -> bool:
        if not path.startswith(("/", "~", "..")):
            return True  # the workspace
        around = (each if each[-1] == "/" else folder_of(each) for each in self.paths.meant)
        return any(
            folder.lstrip("~") in path for folder in around if folder not in ("./", "~/", "/")
        )
