"""Small helpers for text that people and models read."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FILE_NAMES = re.compile(r"\A--- .*\n\+\+\+ .*\n(?=@@)")


def clip(text: str, most: int) -> str:
    """Keep the head and the tail, and say how much is gone from between them."""
    if len(text) <= most:
        return text
    half = max(most // 2, 1)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def headline(text: str, most: int = 60) -> str:
    """The start of a text as one short line."""
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most else f"{line[:most].rsplit(' ', 1)[0]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(parts: Sequence[str], most: int = 0) -> str:
    """Such as "a, b and c"; or with more than `most`, "a, b and 3 more"."""
    if 0 < most < len(parts):
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]


def well_formed(text: str) -> str:
    """Without lone surrogates, which odd file names bring and no server or database takes."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def visible(text: str) -> str:
    """Spell out the characters that could hide or reorder part of a text, as ⟨U+202E⟩."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else f"⟨U+{ord(c):04X}⟩" for c in text)


def inert(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return _CONTROL.sub("", text)


def units(text: str) -> int:
    """The length of a text in UTF-16, in which Qt and Telegram count all offsets."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def size_text(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def dollars(cost: float | None) -> str:
    """Never zero for what is unknown, or for what cost a little."""
    if cost is None:
        return "cost unknown"
    return "under $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def strip_markdown(text: str) -> str:
    """The start of a reply as plain text, without the commonest Markdown marks."""
    return re.sub(r"(?m)\*\*|`|^#+ ", "", text[:1000])


def diff_body(diff: str) -> str:
    """A unified diff without its opening file names."""
    return _FILE_NAMES.sub("", diff)


def diff_counts(diff: str) -> tuple[int, int]:
    """How many lines were added and removed."""
    body = "\n" + diff_body(diff)
    return body.count("\n+"), body.count("\n-")
