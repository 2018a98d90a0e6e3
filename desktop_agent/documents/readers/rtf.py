"""Rewrites RTF, so that anydoc reads what it would leave out or misread."""

import re

from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers.symbols import as_shown

_BRACE = re.compile(r"\\[\\{}]|[{}]")
_STORY = re.compile(r"\{(?:\\\*)?\\(header|footer|annotation|shptxt)[lrf]?(?![a-z])")
_LABELS = {"annotation": "comment", "shptxt": "text box"}
_SETTINGS = r"(?:\s*\\(?!u-?\d|f\d|par\b|plain|nosupersub)[a-z]+-?\d*+)*+ ?[\r\n]*"
_RAISED = re.compile(rf"\\(?:super|up[1-9]\d*+)(?![a-z]){_SETTINGS}(?=[-\d])")
_SYMBOL_FONT = re.compile(
    r"\{(\\f\d+)\\(?:[^{};]|\{[^{}]*\})*?\b(Symbol|Wingdings(?: \d)?|Webdings)[;{]"
)
_SYMBOL_FIELD = re.compile(r'\{\\field\W*fldinst[^"]{0,200}?SYMBOL (\d+) \\\\f "([^"]*)"')
_CHARACTER = re.compile(r"\\u(-?\d+) ?(?:\\'..|\?)?|\\'(..)|([^\\{}\r\n])")
_UNREAD = {
    r"\{\\object": "embedded object",
    r"\{\\mmath(?![a-zA-Z])": "equation",
    r"\{\\field(?=[^}]{0,200}?FORM(?:CHECKBOX|DROPDOWN))": "check box or list",
}


def in_full(data: bytes) -> bytes:
    text = _with_symbols(data.decode("latin-1"))
    text = _RAISED.sub(r"\g<0>^", text)
    for start, what in _UNREAD.items():
        text = re.sub(start, rf"{{{unread(what)}}}\g<0>", text)
    return _with_stories(text).encode("latin-1")


def _escaped(text: str) -> str:
    units = memoryview(text.encode("utf-16")[2:]).cast("h")
    return "{\\uc0" + "".join(f"\\u{unit} " for unit in units) + "}"


def _with_symbols(text: str) -> str:
    """Write out the characters that symbol fonts show."""
    fonts = dict(_SYMBOL_FONT.findall(text))

    def shown(run: re.Match[str]) -> str:
        found = _CHARACTER.findall(run[3])
        codes = (int(n) & 0xFFFF if n else int(x, 16) if x else ord(c) for n, x, c in found)
        return f"{run[1]}{run[2]}{_escaped(as_shown(''.join(map(chr, codes)), fonts[run[1]]))}"

    if fonts:
        body = _group_end(text, text.index("{\\fonttbl"))
        runs = rf"({'|'.join(map(re.escape, fonts))})(?!\d)({_SETTINGS})((?:{_CHARACTER.pattern})+)"
        text = text[:body] + re.sub(runs, shown, text[body:])
    while field := _SYMBOL_FIELD.search(text):
        symbol = _escaped(as_shown(chr(int(field[1])), field[2]))
        text = text[: field.start()] + symbol + text[_group_end(text, field.start()) :]
    return text


def _with_stories(text: str) -> str:
    """Move headers, footers, comments and text boxes to the end of the text."""
    body, stories, at = [], [], 0
    while found := _STORY.search(text, at):
        end, label = _group_end(text, found.start()), _LABELS.get(found[1], found[1])
        story = text[found.end() : end].removeprefix(" ")  # which only ends the control word
        stories.append(f"\\par\\pard\\plain [{label}] {{{story}")
        body.append(text[at : found.start()])
        at = end
    last = text.rindex("}")
    return "".join([*body, text[at:last], *dict.fromkeys(stories), text[last:]])


def _group_end(text: str, start: int) -> int:
    depth = 0
    for token in _BRACE.finditer(text, start):
        if not (depth := depth + (token[0] == "{") - (token[0] == "}")):
            return token.end()
    raise ValueError("a group does not end")
