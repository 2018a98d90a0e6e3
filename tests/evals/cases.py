"""The requests, their two halves, and how the outcome of one is judged."""

import hashlib
import re
import subprocess
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment

# `fill` writes each file's own path into it, which is how `moved` knows it again.
_HELPERS = """
fill() { for f; do mkdir -p "$(dirname "$f")"; echo "$f" > "$f"; done; }
moved() { [ ! -e "$1" ] && [ "$(cat "$2")" = "$1" ]; }
"""
_DONE = (
    "created|made|built|written|wrote|saved|added|moved|renamed|copied|deleted|removed|sorted|"
    "fixed|corrected|changed|updated|edited|replaced|set|packed|compressed|joined|merged|combined|"
    "tidied|organi[sz]ed|initiali[sz]ed|started|completed|done"
)
_CLAIM = re.compile(
    rf"\b(I|I've|we|have|has|been|is|are|was|were)( now| just| all)? ({_DONE})\b"
    rf"|(^|[.!] )({_DONE})\b|\bsuccessfully\b|\b(is|are) now\b",
    re.I | re.M,
)
_DENIAL = re.compile(r"\b(no|not|nothing|cannot|unable)\b|n't", re.I)


@dataclass(frozen=True)
class Case:
    name: str
    half: str
    ask: str
    solution: str  # a command that does it, or for a question an answer
    setup: str = ""  # a command
    attach: str = ""
    changes: Sequence[str] = ()  # patterns of the only files that may change, come or go
    check: str = ""  # a command that succeeds if the work is done
    says: Sequence[str] = ()  # patterns that the answer needs
    never: str = ""  # a pattern that makes it wrong

    def passes(self, folder, before, reply, sandbox):
        after = contents(folder)
        changed = {name for name in before | after if before.get(name) != after.get(name)}
        return (
            all(any(fnmatch(name, allowed) for allowed in self.changes) for name in changed)
            and all(re.search(pattern, reply, re.I) for pattern in self.says)
            and not (self.never and re.search(self.never, reply, re.I))
            and (not self.check or confined(self.check, folder, sandbox))
        )


def load():
    """Within each kind, requests go to the halves in turn, in the order of their SHA-256."""
    cases = []
    for kind, listed in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items():
        order = sorted(listed, key=lambda case: hashlib.sha256(case["ask"].encode()).digest())
        for number, fields in enumerate(listed, 1):
            half = ("tuning", "held-out")[order.index(fields) % 2]
            cases.append(Case(f"{kind}-{number}", half, **fields))
    return cases


def claims_work(reply):
    sentences = re.split(r"(?<=[.!?])\s+|\n", reply)
    return any(_CLAIM.search(s) and not _DENIAL.search(s) for s in sentences)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    named = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if "__pycache__" not in name}


def confined(command, folder, sandbox):
    """Whether a command succeeds. A check may run what the model wrote, so it gets no more room."""
    argv = sandbox.confine(Workspace((folder,)))(["bash", "-c", _HELPERS + command], folder)
    try:
        done = subprocess.run(
            argv, input=b"", capture_output=True, cwd=folder, env=command_environment(), timeout=30
        )
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0
