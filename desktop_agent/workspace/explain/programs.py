"""What one program does with its arguments."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from os.path import expanduser

from desktop_agent.system.apps import opens_app
from desktop_agent.system.script_python import is_script_python
from desktop_agent.workspace.explain.findings import UNKNOWN_PLACE, Findings
from desktop_agent.workspace.explain.rules import (
    Arguments,
    families,
    family_of,
    read_arguments,
    rules,
)
from desktop_agent.workspace.explain.words import Word

OPENS_APP = "opens an app ({program})"
_SYSTEM_PROGRAM = re.compile(r"^(/usr)?/s?bin/(?=[^/]+$)")
_ADDRESS = re.compile(r"(https?|ftps?|ssh|git|s3)://|[\w.-]+@[\w.-]+:")
_SHELLS = ("sh", "bash", "dash", "zsh")
_FED = Word("the files it is given", loose=True)  # what xargs and find add to a command


@dataclass(frozen=True, slots=True)
class ProgramAnalyser:
    found: Findings
    analyse_script: Callable[[str], None]  # takes a script that is an argument
    downloaded: bool  # whether its input or arguments come from the network

    def run(self, words: list[Word]) -> None:
        self.found.count_step()
        program, *arguments = words
        if not program.literal or program is _FED:
            self.found.doubt(f"Runs a program that is not known in advance ({program.text}).")
            return
        name = "python" if is_script_python(program.text) else _SYSTEM_PROGRAM.sub("", program.text)
        self.found.program(name)
        family = family_of(name)
        if "/" in name:
            self.found.doubt(f"Runs the program {self.found.use('read', program)}.", family)
        if opens_app(family, [word.text for word in arguments]):
            self.found.beyond(OPENS_APP.format(program=family))
        if name == "cd":
            self._cd(arguments)
        elif arguments == [Word("--version")] and re.fullmatch(rules()["--version"].only, family):
            self.found.say(rules()["--version"].does.format(program=name))
        elif family == "find":
            self._find(arguments)
        elif family in rules() and " " not in family:
            folders = self.found.folders
            self._follow(family, arguments)
            self.found.folders = folders
        else:
            self._unknown(name, arguments)

    def _follow(self, name: str, words: list[Word]) -> None:
        rule, found = rules()[name], self.found
        if rule.interprets and self._interpret(name, words):
            return
        if name in families():
            arguments = read_arguments(rule, words, 0)
            inner = f"{name} {arguments.rest[0].text}" if arguments.rest else ""
            if inner in rules() and re.fullmatch(r"[\w-]+", arguments.rest[0].text):
                # Settings given before a subcommand can name programs to run.
                arguments.unknown += [one.text for role, one in arguments.values if role == "value"]
                self._record(name, arguments)
                self._follow(inner, arguments.rest[1:])
                return
        arguments = read_arguments(rule, words, rule.runs)
        line = " ".join(word.text for word in words)
        cases = [case for case in rule.cases if re.search(case.when, line)]
        for case in cases:
            rule = replace(rule, does=case.does or rule.does, network=rule.network or case.network)
            if case.outside:
                found.outside(case.outside)
            if case.role:
                found.read_only = False
                if case.does:  # which says what its flags are for
                    arguments.unknown = [one for one in arguments.unknown if one[:1] != "-"]
                arguments.values = [
                    (case.role if role == "read" else role, word) for role, word in arguments.values
                ]
        for deed in filter(None, (rule.beyond, *(case.beyond for case in cases))):
            found.beyond(deed.format(program=name))
        if rule.interprets or rule.runs_code:
            found.opaque(name)
        found.read_only &= rule.read_only
        found.privilege |= rule.privilege
        if rule.network:
            addresses = [word.text for role, word in arguments.values if role == "text"]
            found.connect(addresses, proxied=not (rule.direct or any(c.direct for c in cases)))
        names = self._record(name if rule.read_only else "", arguments)
        if sentence := fill(rule.does, name, names):
            found.say(sentence)
        if names["write"] and "{write}" not in rule.does:
            found.say(f"Writes {listed(names['write'])}.")
        for case in cases:
            if case.danger:
                found.danger(fill(case.danger, name, names))
        if arguments.rest and not any(case.runs_nothing for case in cases):
            self._run_inner(name, arguments, words)

    def _run_inner(self, name: str, arguments: Arguments, words: list[Word]) -> None:
        inner = arguments.rest
        while len(inner) > 1 and re.match(r"\w+=", inner[0].text):
            self.found.doubt(f"Sets the variable {inner[0].text.partition('=')[0]}.")
            inner = inner[1:]
        if name == "xargs":
            own = words[: len(words) - len(arguments.rest)]
            marks = [word.text for _, word in arguments.values]
            marks = marks if any(re.match(r"-\w*I", word.text) for word in own) else []
            inner = [_FED if any(mark in one.text for mark in marks) else one for one in inner]
            inner += [] if _FED in inner else [_FED]
        if inner[0].text == "cd":
            self.found.doubt("Changes folder in a way that is not followed.")
        folders = self.found.folders
        self.run(inner)
        self.found.folders = folders

    def _record(self, name: str, arguments: Arguments) -> dict[str, list[str]]:
        """Note the paths, and for a `name`, what its rule does not permit. Names by role."""
        names: dict[str, list[str]] = defaultdict(list)
        for role, word in arguments.values:
            if role in ("text", "value", "script"):
                names[role].append(word.text)
            elif word is _FED:
                if role not in ("read", "visit"):
                    self.found.opaque(UNKNOWN_PLACE)
                names[role].append(word.text)
                if role == "delete":
                    self.found.danger("Deletes files that are known only when it runs.")
            elif role == "write" and word.text == "-" and self.found.connections:
                continue  # a download's way to say standard output
            elif _ADDRESS.match(word.text):
                self.found.connect([word.text])
                names[role].append(word.text)
            elif role == "enter":
                self.found.enter(word)
            elif role == "pair":
                key, _, path = word.text.partition("=")
                if role := {"if": "read", "of": "write"}.get(key, ""):
                    names[role].append(self.found.use(role, Word(expanduser(path), word.known)))
            else:
                names[role].append(self.found.use(role, word))
        if arguments.unknown and name:
            self.found.read_only = False
            self.found.say(f"What {name} does with {listed(arguments.unknown)} is not known.")
            if not name.startswith("git "):  # `git branch x`, say, which changes only files
                self.found.opaque(name)
        return names

    def _interpret(self, name: str, words: list[Word]) -> bool:
        """True when the arguments are a command or a script that could be followed."""
        flags = list(takewhile(lambda word: word.text.startswith("-"), words))
        rest, last = words[len(flags) :], flags[-1].text if flags else ""
        from_input = not rest or any(flag.text in ("-", "-s") for flag in flags)
        if self.downloaded and (from_input or not rest[0].known):
            self.found.danger("Runs code straight from the network, unseen.")
        if name == "python" and last == "-m" and rest and rest[0].text in rules():
            self.found.opaque(rest[0].text)  # a file in the folder can pose as the module
            self.run(rest)
            return True
        inline = name == "eval" or (name in _SHELLS and re.fullmatch(r"-[a-z]*c", last))
        if inline and rest and rest[0].literal:
            self.found.read_only = False
            self.analyse_script(
                " ".join(word.text for word in rest) if name == "eval" else rest[0].text
            )
            return True
        return False

    def _cd(self, words: list[Word]) -> None:
        words = words[1:] if words[:1] == [Word("--")] else words
        if len(words) > 1 or (words and words[0].text.startswith("-")):
            self.found.doubt("Changes folder in a way that is not followed.")
        else:
            target = words[0] if words else self.found.variables.get("HOME", Word("~", False))
            self.found.say(f"Goes to {self.found.enter(target)}.")

    def _find(self, words: list[Word]) -> None:
        rule, found = rules()["find"], self.found
        lead = len(list(takewhile(lambda word: word.text in ("-H", "-L", "-P"), words)))
        starts = list(takewhile(lambda word: not re.match("[-(!]", word.text), words[lead:]))
        queue, starts = iter(words[lead + len(starts) :]), starts or [Word(".")]
        places = listed([found.use("read", start) for start in starts])
        found.say(rule.does.format(read=places))
        arguments = Arguments(unknown=[word.text for word in words if word.loose])
        for word in queue:
            if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
                self._find_runs(queue)
            elif word.text == "-delete":
                for start in starts:
                    found.use("delete", replace(start, text=f"{start.text}/…", pattern=""))
                if any(one.pattern or one.text == "-L" for one in (*starts, *words[:lead])):
                    found.opaque(UNKNOWN_PLACE)
                found.danger(f"Deletes whatever it finds in {places}.")
            elif word.text in rule.writes.split():
                found.say(f"Writes {found.use('write', next(queue, word))}.")
            elif word.text in rule.takes.split():
                next(queue, None)
            elif word.text not in rule.flags.split():
                arguments.unknown.append(word.text)
        self._record("find", arguments)

    def _find_runs(self, queue: Iterator[Word]) -> None:
        folders, words = self.found.folders, list[Word]()
        for word in queue:
            if word.text == ";" or (word.text == "+" and words[-1:] == [Word("{}")]):
                break
            words.append(word)
        if words:
            self.run([_FED if "{}" in word.text else word for word in words])
        self.found.folders = folders

    def _unknown(self, name: str, words: list[Word]) -> None:
        self.found.doubt(f"What {name} does is not known.", family_of(name))
        for word in words:
            text = word.text.partition("=")[2] if word.text.startswith("-") else word.text
            if _ADDRESS.match(text):
                self.found.connect([text])
            elif word.known and re.fullmatch(r"[^\s]{1,1000}", text):
                self.found.use("visit", word if text == word.text else Word(text))


def fill(sentence: str, program: str, names: dict[str, list[str]]) -> str:
    """Put names for `{role}`. A part in square brackets is dropped when it has none."""

    def optional(part: re.Match[str]) -> str:
        return part[1] if all(names[role] for role in re.findall(r"{(\w+)}", part[1])) else ""

    names["program"] = [program]
    sentence = re.sub(r"\[(.*?)]", optional, sentence)
    return re.sub(r"{(\w+)}", lambda role: listed(names[role[1]]) or "its input", sentence)


def listed(names: list[str]) -> str:
    shown = [re.sub(r"\s", " ", name[:80]) + "…" * (len(name) > 80) for name in names[:5]]
    if len(names) > len(shown):
        shown.append(f"{len(names) - len(shown)} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
