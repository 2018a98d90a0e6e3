"""Decodes bytes as text, detecting the encoding."""

import codecs
import re
from dataclasses import dataclass

from desktop_agent.core.errors import Problem

_PLAIN_TO_SEE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]  # by their form or their mark
# Among all hundred encodings, a short text often fits one that nobody uses.
_IN_USE = [
    *("ascii", "cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949", "koi8-r", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("iso8859-1", "iso8859-2", "iso8859-15", "utf-16-le", "utf-16-be"),
]
# What is written under the one name is in practice the other, which holds more.
_WIDER = {"ascii": "utf-8", "iso8859-1": "cp1252", "shift_jis_2004": "cp932", "euc_kr": "cp949"}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_HOLE = re.compile(rb"\0\0\0\0\0\0\0\0+")
_SURE = 0.9


@dataclass(frozen=True, slots=True)
class Decoded:
    """Text, and how it was encoded."""

    text: str  # without the byte order mark; line endings are as they were
    encoding: str  # a Python codec that adds no mark of its own
    bom: bytes = b""
    guessed: bool = False  # the bytes would do as well in another encoding

    def encode(self, text: str) -> bytes:
        """Encode other text the way this was."""
        return self.bom + text.encode(self.encoding)

    @property
    def doubt(self) -> str:
        """A warning for the reader on what may be wrong with the text; empty if nothing."""
        if not (self.guessed and (odd := re.search(r"[^\0-\x7f]+", self.text))):
            return ""
        line = self.text.count("\n", 0, odd.start()) + 1
        return (
            f"It is not valid UTF-8, and its encoding ({self.encoding}) is a guess: characters such"
            f" as {odd[0][:8]!r} in line {line} may be wrong. Saving it as UTF-8 settles that."
        )


def decode(data: bytes, name: str = "The file", charset: str | None = None) -> Decoded:
    """Decode bytes, or refuse binary data. Blocking.

    `name` is for the error message; `charset` is from a header.
    """
    import chardet
    from chardet.registry import lookup_encoding

    named = lookup_encoding(charset or "")
    told = [named] if named and named not in ("ascii", "utf-8") else []  # those are often defaults
    # A log is still text when it is in colour, or when a crash has left a hole in it.
    sample = _HOLE.sub(b"\0", data.replace(b"\x1b[" if told else b"\x1b", b" "))
    result = chardet.detect(
        sample,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=_PLAIN_TO_SEE + (told or _IN_USE),
        no_match_encoding=told[0] if told else "cp1252",
    )
    if (found := result["encoding"]) is None:
        raise Problem(f"{name} holds binary data, not text.")
    # The mark is kept apart, so that an edit can write it back in the same byte order.
    bom = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    encoding = _MARKS.get(bom) or _WIDER.get(found, found)
    # One stray NUL can make a short text pass, with confidence, for UTF-16 that has no mark.
    sure = encoding == "utf-8" or (result["confidence"] >= _SURE and "utf-16" not in encoding)
    guessed = not (sure or told or bom)
    return Decoded(data[len(bom) :].decode(encoding, "replace"), encoding, bom, guessed)
