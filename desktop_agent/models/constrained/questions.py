"""Which messages the attached files answer. Left to choose, a small model would search the disk."""

import re
from collections.abc import Sequence

from desktop_agent.models.constrained.marked_data import Data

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
_EMPTY = re.compile(
    r"wh(at|om?|ose|en|ere|ich|y)|how|are|was|were|does|did|can|[cw]ould|should|will|must|the|this"
    r"|that|there|and|for|from|with|about|you|your|our|has|have|any|much|many|please|tell|give"
    r"|find|list|explain|describe|according"
)
FILE_NAME = re.compile(r"\b\w+(?:\.[A-Za-z]\w*)+")


def asks(wish: str) -> bool:
    """Whether it wants to be told something, and neither about the computer nor to do anything."""
    return bool(_QUESTION.search(wish.lower())) and not _FOR_A_TOOL.search(wish.lower())


def about(wish: str, data: Sequence[Data]) -> bool:
    """Whether it points at the files, or has words that they hold.

    What a file says can thus lead to an answer in place of a step, but never to a step.
    """
    wish, files = wish.lower(), [d for d in data if d.tag in ("file", "passages")]
    if not files:
        return False
    text = "\n".join(f"{file.name}\n{file.text}" for file in files).lower()
    if names := FILE_NAME.findall(wish):
        return all(name in text for name in names)
    asked = _stems(wish)
    return bool(_THE_FILE.search(wish)) or 0 < len(asked) <= 3 * len(asked & _stems(text))


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"\w{3,}", text))
    return {word.removesuffix("s")[:5] for word in words if not _EMPTY.fullmatch(word)}
