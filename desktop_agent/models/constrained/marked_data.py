"""Takes apart what `core.messages.marked` has put together."""

import re
from typing import NamedTuple

_OPENING = re.compile(r'^<([\w-]+)(?: name="([^"\n]*)")?(?: \w+="[^"\n]*")*>\n', re.M)


class MarkedData(NamedTuple):
    tag: str
    name: str
    text: str


def split_marked(text: str) -> tuple[str, list[MarkedData]]:
    """Split a message into its own words and the marked data in it."""
    words, data, at = [], [], 0
    while opening := _OPENING.search(text, at):
        closing = f"\n</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            break
        words.append(text[at : opening.start()])
        data.append(MarkedData(opening[1], opening[2] or "", text[opening.end() : end]))
        at = end + len(closing)
    return "".join([*words, text[at:]]).strip(), data
