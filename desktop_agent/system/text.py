"""Bytes as text."""

import codecs
from dataclasses import dataclass

from desktop_agent.core.errors import Problem

# Among all hundred encodings, a short text often fits one that nobody uses.
_IN_USE = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949", "koi8-r", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
]
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str  # without the byte order mark; line endings are as they were
    encoding: str  # a Python codec that adds no mark of its own
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        """Other text, stored the way this was."""
        return self.bom + text.encode(self.encoding)


def decode(data: bytes, name: str = "The file") -> Decoded:
    """Blocking. `name` is for the sentence that refuses binary data."""
    import chardet

    sample = data.replace(b"\x1b", b" ")  # a log in colour is still text
    found = chardet.detect(
        sample, max_bytes=len(data) + 1, compat_names=False, include_encodings=_IN_USE
    )["encoding"]
    if found is None:
        raise Problem(f"{name} holds binary data, not text.")
    # The mark is kept apart, so that an edit can write it back in the same byte order.
    bom = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    encoding = _MARKS.get(bom, "utf-8" if found == "ascii" else found)
    return Decoded(data[len(bom) :].decode(encoding, "replace"), encoding, bom)
