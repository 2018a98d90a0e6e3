"""Spots questions that the attached files answer, for which a model would search the disk."""

import re
from collections.abc import Sequence

from desktop_agent.models.constrained.marked_data import MarkedData

_CLAUSE = r"(?:^|[,.:;?!]\s+|\b(?:and|then|please|you)\s+)"
_QUESTION = re.compile(
    rf"{_CLAUSE}(wh(at|o|om|ose|en|ere|ich|y)|how|is|are|was|were|do|does|did|(can|should|must) i"
    r"|tell|explain|describe|summar\w+|translate|quote|give me|list|find|read|show me|i need)\b|\?"
)
_FOR_A_TOOL = re.compile(
    rf"{_CLAUSE}(save|write|put|make|create|delete|remove|move|copy|rename|run|add|fix|set|change"
    r"|replace|edit|sort|remind)\b"
    r"|\b(files|folders?|director(y|ies)|disk|(this|my) (computer|machine)|installed|running)\b"
    r"|\b(how many (lines|words|rows)|sum of|average|column)\b"  # only a program gets these right
)
_THE_FILE = re.compile(
    r"\b((this|that|the|my|attached) (file|document|text|pdf|page|notes?|attachment)"
    r"|summar\w+|tl;?dr)\b"
)
_STOP_WORD = re.compile(
    r"wh(at|om?|ose|en|ere|ich|y)|how|are|was|were|does|did|can|[cw]ould|should|will|must|the|this"
    r"|that|there|and|for|from|with|about|you|your|our|has|have|any|much|many|please|tell|give"
    r"|find|list|explain|describe|according"
)
FILE_NAME = re.compile(r"\b\w+(?:\.[A-Za-z]\w*)+")


def is_question(wanted: str) -> bool:
    """Whether a request asks to be told something, and not about the computer or to act."""
    return bool(_QUESTION.search(wanted.lower())) and not _FOR_A_TOOL.search(wanted.lower())


def is_about_files(wanted: str, data: Sequence[MarkedData]) -> bool:
    """Whether a request points at the attached files, or has words that they hold.

    What a file says can thus lead to an answer in place of a step, but never to a step.
    """
    wanted, files = wanted.lower(), [d for d in data if d.tag in ("file", "passages")]
    if not files:
        return False
    text = "\n".join(f"{file.name}\n{file.text}" for file in files).lower()
    if names := FILE_NAME.findall(wanted):
        return all(name in text for name in names)
    asked = _stems(wanted)
    return bool(_THE_FILE.search(wanted)) or 0 < len(asked) <= 3 * len(asked & _stems(text))


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"\w{3,}", text))
    return {word.removesuffix("s")[:5] for word in words if not _STOP_WORD.fullmatch(word)}
