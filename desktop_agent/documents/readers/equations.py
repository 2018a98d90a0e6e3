"""Writes equations on one line, from Office's markup (OMML) and from MathML."""

import re

from desktop_agent.documents.readers.markup import Element, attribute, child, local_name, setting

_ONE_TERM = re.compile(r"[\d.]+|[^\W\d]|[∞′*+−-]|\([^()]*\)|")
_MATHML_FORMS = {
    "mfrac": "{}/{}",
    "mroot": "{}^(1/{})",
    "msup": "{}^{}",
    "mover": "{}^{}",
    "msub": "{}_{}",
    "munder": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
}


def _term(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) or len(text) == 1 else f"({text})"


def _scripts(low: str, high: str) -> str:
    return (low and f"_{_term(low)}") + (high and f"^{_term(high)}")


def from_omml(element: Element) -> str:
    tag = local_name(element)
    if tag == "t":
        return element.text or ""
    if tag.endswith("Pr") or tag == "del":
        return ""

    def part(name: str) -> str:
        return "".join(parts(name))

    def parts(name: str) -> list[str]:
        return [from_omml(found) for found in element.iterfind(f"{{*}}{name}")]

    def sign(name: str, default: str) -> str:
        found = child(element, f"{tag}Pr", name)
        return default if found is None else attribute(found, "val")

    match tag:
        case "f":
            bar = " over " if setting(element, "fPr", "type") == "noBar" else "/"
            return f"({_term(part('num'))}{bar}{_term(part('den'))})"
        case "rad" if part("deg"):
            return f"{_term(part('e'))}^(1/{_term(part('deg'))})"
        case "rad":
            return f"√({part('e')})"
        case "d":
            return sign("begChr", "(") + sign("sepChr", "|").join(parts("e")) + sign("endChr", ")")
        case "sSup" | "sSub" | "sSubSup":
            return part("e") + _scripts(part("sub"), part("sup"))
        case "sPre":
            return f"{_scripts(part('sub'), part('sup'))} {part('e')}"
        case "nary":
            return f"{sign('chr', '∫')}{_scripts(part('sub'), part('sup'))} {_term(part('e'))}"
        case "func":
            argument = part("e")
            return part("fName") + (argument if argument.startswith("(") else f"({argument})")
        case "limLow":
            return part("e") + _scripts(part("lim"), "")
        case "limUpp":
            return part("e") + _scripts("", part("lim"))
        case "acc":
            return _term(part("e")) + sign("chr", "\u0302")
        case "bar":
            return _term(part("e")) + ("\u0305" if sign("pos", "bot") == "top" else "\u0332")
        case "m":
            return f"[{'; '.join(parts('mr'))}]"
        case "mr":
            return ", ".join(parts("e"))
        case "eqArr":
            return "; ".join(parts("e"))
        case "oMathPara":
            return "\n".join(parts("oMath"))
    return "".join(map(from_omml, element))


def from_mathml(element: Element) -> str:
    tag = local_name(element)
    if tag.startswith("annotation") or tag == "mphantom":
        return ""
    parts = [from_mathml(part) for part in element]
    if (form := _MATHML_FORMS.get(tag)) and form.count("{}") == len(parts):
        text = form.format(*map(_term, parts))
        return f"({text})" if tag == "mfrac" else text
    match tag:
        case "msqrt":
            return f"√({''.join(parts)})"
        case "mfenced":
            return f"{element.get('open', '(')}{','.join(parts)}{element.get('close', ')')}"
        case "mtable":
            return f"[{'; '.join(parts)}]"
        case "mtr":
            return ", ".join(parts)
    return (element.text or "").strip() + "".join(parts)
