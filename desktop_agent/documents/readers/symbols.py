"""The characters that symbol fonts show in place of the ones that are stored."""

import re

from desktop_agent.documents.notation import unread

_SYMBOL = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"
    "αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
)
_SYMBOL_HIGH = (
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"
    "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭"
)
_FONTS = {
    "symbol": dict(enumerate(_SYMBOL, 0x20)) | dict(enumerate(_SYMBOL_HIGH, 0xA0)),
    "wingdings": dict(
        zip(
            b' "(*CDJKLlnopqruv'
            b"\x9f\xa1\xa7\xa8\xab\xd8\xdf\xe0\xe1\xe2\xe7\xe8\xf0\xfb\xfc\xfd\xfe",
            " ✂☎✉👍👎☺😐☹●■☐☐☐☐◆❖•○▪☐★➢←→↑↓←→⇨✗✓☒☑",
            strict=True,
        )
    ),
    "wingdings 2": dict(zip(b" OPQRST\xa3", " ✗✓☒☑☒☒☐", strict=True)),
    "wingdings 3": {0x20: " "},
    "webdings": dict(zip(b" ar", " ✓✗", strict=True)),
}
PRIVATE = re.compile("[\uf020-\uf0ff]")
_STANDS_IN = re.compile("[a-zA-Z\uf020-\uf0ff]")
_EITHER = re.compile("[\x20-\xff\uf020-\uf0ff]")


def is_symbol_font(font: str) -> bool:
    return font.lower().strip("'") in _FONTS


def as_shown(text: str, font: str) -> str:
    """Text as it looks in a font. A symbol that is not known is named as unread."""
    table = _FONTS.get(font.lower().strip("'"), {})

    def shown(match: re.Match[str]) -> str:
        code = ord(match[0]) & 0xFF
        return table.get(code) or unread(f"symbol {code:X} of {font or 'a symbol font'}")

    return (_EITHER if table else PRIVATE).sub(shown, text)


def as_shown_in_unicode(text: str, font: str) -> str:
    """The same for a format in which Symbol's signs, such as ° and µ, may come as themselves."""
    if font.lower() != "symbol":
        return as_shown(text, font)
    return _STANDS_IN.sub(lambda found: as_shown(found[0], font), text)


def in_unknown_font(text: str) -> str:
    """Name each symbol whose font is not known, with what the usual two would show."""

    def shown(match: re.Match[str]) -> str:
        code = ord(match[0]) & 0xFF
        known = [f"{t[code]} in {name.title()}" for name, t in _FONTS.items() if code in t]
        return unread(f"a symbol, which is {' or '.join(known[:2])}" if known else "a symbol")

    return PRIVATE.sub(shown, text)
