"""Turns text and questions into terms for the full-text index, in any script."""

import re
import unicodedata
from itertools import pairwise

# Scripts with no spaces between words, or with endings glued on, are indexed by the character:
# Thai and Lao, Myanmar, Khmer, kana, Han, Hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af"
)
_RUN = re.compile(f"([{_UNSPACED}]+)")
# Accents, and the vowel points of Hebrew and Arabic, which people leave out when they type.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u00ad]")
_COMMON = """a about all also am an and any are as at be been but by can could did do does for from
    had has have how i if in into is it its many me much my of on or our please s say says should
    so t tell than that the their them then there these they this those to us was we were what when
    where which who whom why will with would you your according"""
_STOP_WORDS = frozenset(_COMMON.split())
_PAGE = re.compile(r"\b(?:pages?|p\.|slides?)\s*(\d{1,6})\b", re.IGNORECASE)
_MAX_TERMS = 48
_MAX_SUBSTRINGS = 12
_ENDING = re.compile(r"(?<=[a-z]{4})(?:ies|ing|e[sd]|(?<!s)s)$")


def _fold(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def for_index(text: str) -> str:
    """The text for SQLite's tokenizer, which needs no help with ASCII."""
    if text.isascii():
        return text
    return _RUN.sub(lambda run: f" {' '.join(run[0])} ", _fold(text))


def fts_query(question: str) -> str:
    """An FTS5 query for any of the words, in which neighbours that stay together count extra.

    Only letters, marks and digits get into it, each term in quotes: none of it is syntax.
    """
    words = _words(question)
    keywords = [word for word in words if word not in _STOP_WORDS] or words
    terms: list[str] = []
    for word in keywords:
        by_character = len(word) > 1 and _RUN.match(word)
        terms += map(" ".join, pairwise(word)) if by_character else [word]
    terms += [" ".join(pair) for pair in pairwise(words) if _STOP_WORDS.isdisjoint(pair)]
    terms = list(dict.fromkeys(terms))
    if len(terms) > _MAX_TERMS:
        terms = sorted(terms, key=lambda term: (" " in term, -len(term)))[:_MAX_TERMS]
    return " OR ".join(f'"{term}"' for term in terms)


def exact_query(question: str) -> str:
    """An FTS5 query for all of its numbers and codes, or if it has none, for all of its words."""
    keywords = [word for word in _words(question) if word not in _STOP_WORDS][:_MAX_TERMS]
    codes = [word for word in keywords if len(word) > 2 and any(map(str.isdigit, word))]
    return " AND ".join(f'"{for_index(word)}"' for word in codes or keywords)


def _words(question: str) -> list[str]:
    if len(question) > 2000:  # what is asked about a long paste stands before or after it
        question = f"{question[:1000]} {question[-1000:]}"
    return _split(_fold(question))


def _split(text: str) -> list[str]:
    letters = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return _RUN.sub(r" \1 ", letters).split()


def substrings(question: str) -> list[str]:
    """A question's keywords for an index of trigrams, without the commonest English endings.

    One too short for the index costs a scan of all, so it is kept only where it tells much.
    """
    words = _split(question[:1000].lower())
    parts: list[str] = []
    for word in [word for word in words if word not in _STOP_WORDS] or words:
        unspaced = len(word) > 3 and _RUN.match(word)
        parts += map("".join, pairwise(word)) if unspaced else [_ENDING.sub("", word)]
    telling = [p for p in parts if len(p) > 2 or _RUN.match(p) or (len(p) > 1 and not p.isalpha())]
    return list(dict.fromkeys(telling or parts))[:_MAX_SUBSTRINGS]


def pages_named(question: str) -> list[int]:
    return [int(number) for number in _PAGE.findall(question)[:3]]
