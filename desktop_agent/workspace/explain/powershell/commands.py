"""What one cmdlet or program does with its arguments, in PowerShell."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from posixpath import dirname, join

from desktop_agent.workspace.explain.findings import UNKNOWN_PLACE, Findings
from desktop_agent.workspace.explain.powershell.parser import Node
from desktop_agent.workspace.explain.powershell.rules import COMMON, Call, arguments, bind
from desktop_agent.workspace.explain.powershell.words import as_path, unknown
from desktop_agent.workspace.explain.programs import ProgramAnalyser, fill, listed
from desktop_agent.workspace.explain.words import Word

Fed = list[Word]  # what comes through a pipe; a loose word stands for files that were listed

_LISTERS = ("Get-ChildItem", "Get-Item")
_FILTERS = ("Where-Object", "Sort-Object", "Select-Object")
_BEYOND_FILES = re.compile(r"(?i)(hk\w+|registry|cert|wsman|microsoft\.powershell\.\w+\\\w+):")
# Windows has programs of its own by these names, which the rules do not describe.
_NAMESAKES = frozenset(("find", "sort", "timeout", "tree", "more", "at", "expand", "cd"))
_SAME_EVERYWHERE = frozenset(("git", "rg"))
_GIVEN = "the files it is given"


def program_name(text: str) -> str:
    """As the rules have it."""
    return re.sub(r"\.(exe|cmd)$", "", text.lower()) if re.fullmatch(r"[\w.+-]+", text) else text


def native_words(command: Node, words_of: Callable[[Node], list[Word]]) -> list[Word]:
    """The words that a program gets, its own name first."""
    found = []
    for node in (command.children[0], *arguments(command)):
        if node.kind == "CommandParameter":
            plain = not node.children and node.text.isascii()
            found += [Word(node.text)] if plain else unknown(node)
        else:
            given = words_of(node)
            # 5.1 lets a quote in a word start further words; after --% nothing is parsed.
            odd = any(re.search(r'"|\0|\s.*\\$|^--%$|^$', w.text, re.S) or w.loose for w in given)
            found += unknown(node) if odd or len(given) != 1 else given
    name = program_name(found[0].text).replace("\\", "/")
    return [replace(found[0], text=f"{name}.exe" if name in _NAMESAKES else name), *found[1:]]


@dataclass(frozen=True, slots=True)
class CommandAnalyser:
    found: Findings
    words: Callable[[Node], list[Word]]

    def run(self, command: Node, fed: Fed, *, piped: bool, downloaded: bool) -> Fed:
        """Returns the files that it puts out, where those are known."""
        if call := bind(command):
            return self._cmdlet(call, fed, piped, downloaded)
        if command.cmdlet:
            self.found.program(name := command.cmdlet.name)
            self.found.doubt(f"What {name} does is not known.", name)
            return []
        words = native_words(command, self.words)

        def inner(text: str) -> None:
            self.found.doubt(f"Has {words[0].text} run a script.", words[0].text)

        ProgramAnalyser(self.found, inner, downloaded).run(words)
        self.found.read_only &= words[0].text in _SAME_EVERYWHERE or words[1:] == [
            Word("--version")
        ]
        return []

    def _cmdlet(self, call: Call, fed: Fed, piped: bool, downloaded: bool) -> Fed:
        rule, found = call.rule, self.found
        found.program(rule.name)
        paths = self._paths(call, fed, piped)
        names: dict[str, list[str]] = defaultdict(list)
        for role, word in paths:
            names[role].append(self._use(role, word))
        for name, node in call.values.items():
            names[name] = [word.text for word in self.words(node)] if node else []
        line = " ".join(f"-{name} {' '.join(names[name])}".strip() for name in call.values)
        line += " | " * piped
        cases = [case for case in rule.cases if re.search(case.when, line, re.IGNORECASE)]
        does = next((case.does for case in cases if case.does), rule.does)
        if sentence := fill(does, rule.name, names):
            found.say(sentence)
        for case in cases:
            if case.danger:
                found.danger(fill(case.danger, rule.name, names))
        for deed in filter(None, (rule.beyond, *(case.beyond for case in cases))):
            found.beyond(deed.format(program=rule.name))
        found.privilege |= "-verb runas" in line.lower()
        if rule.network:
            found.connect(names["Uri"])
        if rule.runs_code:
            found.opaque(rule.name)
            if downloaded:
                found.danger("Runs code straight from the network, unseen.")
        self._check_parameters(call)
        if rule.name in _LISTERS:
            return [self._listed(call, word) for _, word in paths]
        keeps = call.values.keys().isdisjoint(("Property", "ExpandProperty"))
        if rule.name in _FILTERS and (keeps or rule.name != "Select-Object"):
            return [_some_of(word) for word in fed]
        return []

    def _check_parameters(self, call: Call) -> None:
        rule, odd = call.rule, [node.text for node in call.unbound]
        self.found.read_only &= rule.read_only
        if rule.read_only and rule.allows != "*":
            allowed = {*rule.positions.split(), *rule.allows.split(), *rule.paths, *COMMON}
            odd += (f"-{name}" for name in call.values if name not in allowed)
        elif rule.read_only:
            odd = [f"-{name}" for name in call.values if name.endswith("Variable")]
            odd += (
                n.text for n in call.unbound if n.kind == "CommandParameter" or n.value[:1] == "@"
            )
        if rule.name == "ForEach-Object":  # given a name, it calls the method of that name
            given = filter(None, call.values.values())
            odd += (node.text for node in given if node.kind != "ScriptBlockExpression")
        if odd:
            self.found.doubt(f"What {rule.name} does with {listed(odd)} is not known.", rule.name)

    def _paths(self, call: Call, fed: Fed, piped: bool) -> list[tuple[str, Word]]:
        """Each path that the call names or is fed, with its role."""
        rule, found = call.rule, list[tuple[str, Word]]()
        for name, role in rule.paths.items():
            literal = call.values.get("LiteralPath") if name in ("Path", "FilePath") else None
            if node := literal or call.values.get(name):
                is_new = name.startswith(("Dest", "New")) or rule.name in ("New-Item", "mkdir")
                plain = bool(literal) or is_new
                given = [as_path(word, literal=plain) for word in self.words(node)]
            elif name == "Path" and piped and role != "write":
                given = [as_path(word, literal=False) for word in fed] or [Word(_GIVEN, False)]
            else:
                given = [Word(".")] * (name == rule.default)
            if name == "NewName":  # which lies beside the old one
                given = [_beside(old, new) for _, old in found for new in given]
            if name == "Path" and (last := call.values.get("Name")) and role == "write":
                inner = [as_path(word, literal=True) for word in self.words(last)]
                given = [_below(top, word) for top in given or [Word(".")] for word in inner]
            found += [(role, word) for word in given]
        return found

    def _use(self, role: str, word: Word) -> str:
        if role == "enter":
            return self.found.enter(word)
        if role != "read" and _BEYOND_FILES.match(word.text):
            self.found.beyond("changes the registry or other settings of Windows")
            return word.text
        if word.text == _GIVEN:
            self.found.read_only = False
            if role != "read":
                self.found.opaque(UNKNOWN_PLACE)
            if role == "delete":
                self.found.danger("Deletes files that are known only when it runs.")
            return word.text
        return self.found.use(role, word)

    def _listed(self, call: Call, folder: Word) -> Word:
        """What stands for the files that Get-ChildItem or Get-Item finds at a path."""
        given = call.values
        word = replace(folder, loose=True)
        if not folder.known or call.rule.name == "Get-Item":
            return word
        if not folder.pattern:
            only = self.words(node) if (node := given.get("Filter")) else [Word("*")]
            word = _below(folder, as_path(only[0], literal=False))
        if "Name" in given:
            return Word(_GIVEN, known=False)
        narrowed = not given.keys().isdisjoint(("Recurse", "Depth", "Include", "Exclude"))
        return _some_of(word) if narrowed else replace(word, loose=True)


def _below(folder: Word, name: Word) -> Word:
    text = name.text if folder.text == "." else join(folder.text, name.text)
    return Word(text, folder.known and name.known, text if name.pattern else "")


def _beside(old: Word, new: Word) -> Word:
    return _below(Word(dirname(old.text) or ".", old.known), new)


def _some_of(files: Word) -> Word:
    """As for `find`, the folder's path and an ellipsis."""
    if not files.pattern or not files.known:
        return files
    folder = dirname(files.text) or "."
    return Word(f"{folder}/…", known=not re.search(r"[*?[]", folder), loose=True)
