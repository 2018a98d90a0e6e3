"""Decodes bytes as text, detecting the encoding."""

import codecs
import locale
import os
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
_CLOSE = 0.5  # of the best confidence: enough for the person's own encoding to win
_BY_LANGUAGE = {
    language: encoding
    for encoding, languages in {
        "cp1250": "bs cs hr hu pl ro sk sl sq",
        "cp1251": "be bg kk mk ru sr uk",
        "cp1253": "el",
        "cp1254": "az tr",
        "cp1255": "he",
        "cp1256": "ar fa ur",
        "cp874": "th",
        "cp932": "ja",
        "cp949": "ko",
        "gb18030": "zh",
    }.items()
    for language in languages.split()
}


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
    result, *others = chardet.detect_all(
        sample,
        ignore_threshold=True,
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
    if guessed := not (sure or told or bom):
        close = {r["encoding"] for r in others if r["confidence"] >= result["confidence"] * _CLOSE}
        encoding = local if (local := _local_encoding()) in close else encoding
    if not (told or bom or encoding.startswith("utf")) and _is_damaged_utf8(data):
        # One character stands for each stray byte, so that an edit can leave those in place.
        text = re.sub("[\udc80-\udcff]", "\ufffd", data.decode(errors="surrogateescape"))
        return Decoded(text, "utf-8", guessed=True)
    return Decoded(data[len(bom) :].decode(encoding, "replace"), encoding, bom, guessed)


def _local_encoding() -> str:
    """What old programs write for someone with this person's language."""
    if (own := codecs.lookup(locale.getencoding()).name) in _IN_USE[1:]:
        return _WIDER.get(own, own)
    name = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_CTYPE", "LANG"))), "")
    return _BY_LANGUAGE.get(name[:2], "cp1252")


def _is_damaged_utf8(data: bytes) -> bool:
    """Whether its stray bytes are fewer than its good characters, which are rare by chance."""
    text = data.decode(errors="replace")
    strays = text.count("\ufffd")
    return 0 < strays <= len(text) - len(text.encode("ascii", "ignore")) - strays
