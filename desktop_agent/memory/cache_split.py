"""Splits a file that keeps changing in two, so that its unchanged start stays cached.

The parts always add up to the file as it is now. An old version with a list of changes would cache
better for edits near the top, but a small model would answer from the old version.
"""

from os.path import commonprefix

_DRIFT = 2000  # characters that may settle in the second part before they move to the first


class CacheSplit:
    """Remembers where one file has been changing, and cuts it just before there."""

    def __init__(self) -> None:
        self._text = ""
        self._versions = 0
        self._cut = 0

    def parts(self, text: str) -> list[str]:
        """Return the text, whole or cut at a line break that then belongs to neither part."""
        if text != self._text:
            self._versions += 1
            if self._versions > 2:  # a single change says little about the next
                self._cut = self._next_cut(text)
            self._text = text
        return [text[: self._cut], text[self._cut + 1 :]] if self._cut else [text]

    def _next_cut(self, text: str) -> int:
        start = commonprefix([f"{self._text}\n", text])  # noqa: RUF071 (these are no paths)
        same = max(0, start.rfind("\n"))
        if self._cut and 0 <= same - self._cut <= max(_DRIFT, self._cut // 4):
            return self._cut
        return same if same > len(text) // 4 else 0
