"""LaTeX as styled text on one line. A library reads it into MathML, which is flattened here."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from desktop_agent.ui.chat.paragraph import Run, Runs

_MACRO = re.compile(r"\\(def|newcommand|newenvironment)")  # a few can expand without end
_ALIGNED = re.compile(r"(\\(?:begin|end))\{(?:aligned|align|split|gathered|gather)\*?\}")
_SIGNS = "+−±∓*×·⋅÷∗∘∪∩∧∨⊕⊗∖"  # spaced where they stand between two things
_RELATIONS = re.compile(r"[=<>←-⇿∈-∍∝∣-∦∼-⊋⊑⊒⊢-⊯⟂⟵-⟿⩽⩾]")
_OPENING, _CLOSING = "([{⟨⌊⌈", ")]}⟩⌋⌉"
_LARGE = "∑∏∐∫∬∭∮⋃⋂"
_ACCENTS = dict(zip("^~¯―→˙¨ˇ", "\u0302\u0303\u0304\u0305\u20d7\u0307\u0308\u030c", strict=True))
_ALREADY_RAISED = {"∘": "°", "′": "′", "″": "″", "‴": "‴"}
_ROOTS = {"2": "√", "3": "∛", "4": "∜"}
_SMALL = {
    "^": dict(zip("0123456789+−ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿⁱ", strict=True)),
    "_": dict(zip("0123456789+−ijkn", "₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₙ", strict=True)),
}
_SCRIPTS = {
    **dict.fromkeys(("msub", "munder"), "_"),
    **dict.fromkeys(("msup", "mover"), "^"),
    **dict.fromkeys(("msubsup", "munderover"), "_^"),
}
_ONE_THING = re.compile(r"[√∛∜∂d]?([\d.,]+|\w)[\u0300-\u036f\u20d7!′]*")
_THIN = "\u2009"


@lru_cache(maxsize=256)
def formula(latex: str, *, display: bool) -> Runs:
    """Render LaTeX, or its source if that fails. Only on `display` do rows get a line each."""
    if not _MACRO.search(latex):
        try:
            tree = convert_to_element(_ALIGNED.sub(r"\1{split}", latex).replace(r"\not=", r"\ne "))
            return _Flattener("\n" if display else "; ").runs(tree)
        except Exception:  # the library's errors have no common base, and bad input causes others
            pass
    return (Run(latex.strip(), code=True),)


class _Flattener:
    def __init__(self, row_break: str, *, small: bool = False) -> None:
        self._break = row_break
        self._small = small  # within a subscript or a superscript

    def runs(self, node: Element) -> Runs:
        match node.tag:
            case "mi" | "mn" | "mo" | "mtext":
                return _symbol(node)
            case "mspace":
                return (Run(self._break if node.get("linebreak") else _space(node)),)
            case "mfrac":
                above, below = map(self.runs, node)
                if node.get("linethickness") == "0":
                    return (*above, Run(" choose "), *below)
                return (*_grouped(above), Run("/"), *_grouped(below))
            case "msqrt":
                return (Run("√"), *_grouped(self._row(node)))
            case "mroot":
                sign = _ROOTS.get(_letters(node[1]))
                start = (Run(sign),) if sign else (*self._script("^", node[1]), Run("√"))
                return (*start, *_grouped(self.runs(node[0])))
            case "mtable":
                return self._table(node)
            case "menclose":
                style = "struck" if "strike" in node.get("notation", "") else "bold"
                return tuple(run._replace(**{style: True}) for run in self._row(node))  # type: ignore[arg-type]
            case "mphantom":
                return ()
            case tag if tag in _SCRIPTS:
                return self._scripted(node)
        return self._row(node)

    def _row(self, nodes: Iterable[Element]) -> Runs:
        parts = [(node, runs) for node in nodes if (runs := self.runs(node))]
        line: list[Run] = []
        before = ""
        for (node, runs), (_, following) in pairwise([*parts, (Element(""), ())]):
            text, after = _text(runs), _text(following)
            between = bool(before) and not _expects_more(before)
            if _RELATIONS.fullmatch(text) or (text in _SIGNS and between):
                gap = "" if self._small else " "
                line += (Run(gap), *runs, Run(gap))
            elif node.tag == "mfrac" and (_is_factor(before[-1:]) or _is_factor(after[:1], "(")):
                line += _bracketed(runs)  # or 1/2 x would read as 1/(2x)
            elif _is_operator(node):
                touching = after[:1] == "(" and node.tag not in _SCRIPTS
                line += (Run(_THIN * between), *runs, Run("" if touching else _THIN))
            elif text in ",;:" and not (self._small or (before + after[:1]).isdigit()):
                line += (*runs, Run(" " if after else ""))
            else:
                line += runs
            before = text if text.strip() else before
        return tuple(_tidied(line))

    def _scripted(self, node: Element) -> Runs:
        base, marks = self.runs(node[0]), _SCRIPTS[node.tag]
        sign = _letters(node[1])
        if node.tag == "mover" and sign in _ACCENTS:
            accent = _ACCENTS[sign]
            return tuple(r._replace(text="".join(c + accent for c in r.text)) for r in base)
        if sign in ("⏞", "⏟", "―"):  # a brace or a line that spans the base
            return _grouped(base)
        if "/" in _text(base) and _text(base)[-1] not in _CLOSING:
            base = _bracketed(base)
        scripts = map(self._script, marks, node[1:])
        return (*base, *(run for script in scripts for run in script))

    def _script(self, mark: str, node: Element) -> Runs:
        """Render a sub- or superscript so that it stays distinct when copied or spoken."""
        runs = _Flattener("; ", small=True).runs(node)
        text, small = _text(runs), _SMALL[mark]
        if text in _ALREADY_RAISED:
            return (Run(_ALREADY_RAISED[text]),)
        if all(letter in small for letter in text):
            return (Run("".join(small[letter] for letter in text)),)
        if self._small:
            return (Run(mark), *_grouped(runs))
        opening, closing = (f"{mark}(", ")") if len(text) > 1 else (mark, "")
        moved = (run._replace(level=mark) for run in runs)
        return (Run(opening, level="unseen"), *moved, Run(closing, level="unseen"))

    def _table(self, node: Element) -> Runs:
        """Render a table. A matrix or cases lie within brackets, and so stay on one line."""
        steps = node.get("displaystyle") == "true"
        line: list[Run] = []
        for row in node:
            cells = [[part for cell in row for part in cell]] if steps else list(map(list, row))
            line.append(Run((self._break if steps else "; ") if line else ""))
            for number, cell in enumerate(cells):
                line += (Run("\u2002" if number else ""), *self._row(cell))
        return tuple(_tidied(line))


def _symbol(node: Element) -> Runs:
    text = html.unescape(node.text or "").replace("\xa0", " ")
    if node.tag == "mtext":
        text = re.sub(r"\\([$%&#_{}])", r"\1", text)
    variant = node.get("mathvariant", "")
    variable = node.tag == "mi" and len(text) == 1 and unicodedata.category(text) in ("Ll", "Lu")
    italic = "italic" in variant or (variable and not variant and text < "Ѐ")
    return (Run(text, bold="bold" in variant, italic=italic),) if text else ()


def _letters(node: Element) -> str:
    return html.unescape("".join(node.itertext()))


def _space(node: Element) -> str:
    width = node.get("width", "")
    return "" if width.startswith(("-", "negative")) else _THIN if width < "1" else "\u2003"


def _is_operator(node: Element) -> bool:
    """Whether a node is an operator such as sin, lim or ∑, with any limits."""
    while node.tag in _SCRIPTS:
        node = node[0]
    text = _text(_symbol(node)) if node.tag in ("mi", "mo") else ""
    return bool(text) and (text in _LARGE or (len(text) > 1 and text[-1].isalpha()))


def _expects_more(text: str) -> bool:
    return text in _SIGNS + _OPENING + ",;&" or bool(_RELATIONS.fullmatch(text))


def _is_factor(letter: str, others: str = "") -> bool:
    return bool(letter) and (letter.isalnum() or letter in f"√/!÷{_LARGE}{others}")


def _text(runs: Iterable[Run]) -> str:
    return "".join(run.text for run in runs)


def _grouped(runs: Runs) -> Runs:
    """Put runs in brackets, unless they read as one term without them."""
    text = _text(run for run in runs if not run.level)
    text = text.rstrip("".join(small for table in _SMALL.values() for small in table.values()))
    return runs if _ONE_THING.fullmatch(text) or _is_bracketed(text) else _bracketed(runs)


def _is_bracketed(text: str) -> bool:
    depth = 0
    for letter in text[:-1]:
        depth += (letter in _OPENING) - (letter in _CLOSING)
        if depth <= 0:
            return False
    return depth == 1 and text[-1] in _CLOSING


def _bracketed(runs: Runs) -> Runs:
    return (Run("("), *runs, Run(")"))


def _tidied(runs: Iterable[Run]) -> Iterator[Run]:
    """Drop empty runs and repeated spaces."""
    last = ""
    for run in runs:
        if run.text and not (run.text in (" ", _THIN) and last.isspace()):
            yield run
            last = run.text[-1]
