"""The look that all made documents share, and what their text says about its layout."""

import re
import unicodedata
from collections.abc import Iterable

INK, MUTED, RULE, TINT, ACCENT = "1F2933", "616E7C", "CBD2D9", "F1F5F9", "1F4E79"
PALETTE = ("2F6FAD", "E8913A", "3E9C76", "C4504E", "8467B3", "4FB0C6", "B5A033", "7B8794")

OFFICE_FONT = "Calibri"
# For what is drawn here: the first of these that is installed, and has the character.
FONTS = (
    *("Segoe UI", "Helvetica Neue", "Noto Sans", "Liberation Sans", "Arial", "DejaVu Sans"),
    *("Noto Sans Arabic", "Noto Sans Hebrew", "Noto Sans Devanagari", "Noto Sans Thai"),
)
_CJK_FONTS = {
    "ja": ("Yu Gothic", "Hiragino Sans", "Noto Sans CJK JP"),
    "ko": ("Malgun Gothic", "Apple SD Gothic Neo", "Noto Sans CJK KR"),
    "zh": ("Microsoft YaHei", "PingFang SC", "Noto Sans CJK SC"),
}
_SCRIPTS = {"ja": "[\u3040-\u30ff]", "ko": "[\uac00-\ud7af]", "zh": "[\u4e00-\u9fff]"}
_FIGURE = re.compile(r"[^\w]*(?:[A-Z]{3} ?)?[^\w]*\d[\d\s.,'’]*\w{0,3}[^\w]*")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def clean(text: str) -> str:
    """Without the characters that no document can hold."""
    return _NOT_IN_XML.sub("", text)


def cjk_language(text: str) -> str:
    """Which shapes its Han characters should have; "" if it has no East Asian text."""
    return next((name for name, script in _SCRIPTS.items() if re.search(script, text)), "")


def fonts_for(text: str) -> list[str]:
    first = _CJK_FONTS.get(cjk_language(text), ())
    return list(dict.fromkeys((*FONTS, *first, *(f for own in _CJK_FONTS.values() for f in own))))


def is_right_to_left(text: str, otherwise: bool = False) -> bool:
    """Whether most of its letters are."""
    kinds = [unicodedata.bidirectional(character) for character in text[:20_000]]
    left, right = kinds.count("L"), kinds.count("R") + kinds.count("AL")
    return right > left if left != right else otherwise


def are_figures(texts: Iterable[str]) -> bool:
    """Whether a column holds amounts, which are set flush right."""
    filled = [text for text in texts if text.strip(" -–—")]
    return bool(filled) and all(map(_FIGURE.fullmatch, filled))


def column_shares(rows: Iterable[Iterable[str]]) -> list[float]:
    """How much of a table's width each column should get."""
    wanted = [
        max(min(width_of(text), 45) + 4 for text in column) ** 0.8
        for column in zip(*rows, strict=True)
    ]
    return [each / sum(wanted) for each in wanted]


def width_of(text: str) -> int:
    """In letters. An East Asian character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(each) == "W" for each in text)
