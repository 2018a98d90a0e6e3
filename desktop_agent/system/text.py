"""Bytes as text."""

from dataclasses import dataclass

from desktop_agent.core.errors import Problem

_MESS = 0.4  # the default takes French, with its many accents, for binary data
# Among all hundred encodings, a short text often fits one that nobody uses.
_IN_USE = [
    *("ascii", "utf_8", "utf_16", "utf_32", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8_r", "cp874"),
]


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
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import identify_sig_or_bom

    match = from_bytes(
        data, threshold=_MESS, cp_isolation=_IN_USE, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise Problem(f"{name} holds binary data, not text.")
    bom = identify_sig_or_bom(data)[1] if match.bom else b""
    encoding = "utf_8" if match.encoding == "ascii" else match.encoding
    if encoding in ("utf_16", "utf_32"):
        encoding += "_le" if bom.startswith(b"\xff") else "_be"
    return Decoded(text.removeprefix("\ufeff") if bom else text, encoding, bom)
