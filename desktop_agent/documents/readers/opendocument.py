"""Reads ODT and ODP, and the text, pictures and charts in any OpenDocument file."""

from collections.abc import Callable, Iterable

from desktop_agent.documents import notation
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File, package
from desktop_agent.documents.readers.equations import from_mathml
from desktop_agent.documents.readers.markup import Element, attribute, child, local_name
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.symbols import as_shown

_CHARACTERS = {"tab": "\t", "line-break": "\n", "s": " "}
# Declarations, the cached number of a list item, and a picture's description, which goes with it.
_SKIPPED = {"tracked-changes", "number", "binary-data", "desc", "date", "creator-initials"}
_MOST_REPEATS = 64


def read(file: File) -> Content:
    with package.opened(file) as top:
        reader = Reader(top.at("content.xml"))
        body = child(reader.part.root, "body")[0]
        sections = []
        for number, page in enumerate(body.iterfind("{*}page"), 1):
            label = f"{'hidden ' * reader.is_hidden(page)}slide {number}"
            sections.append(Section(reader.text(page), label, number))
        sections = sections or [Section(reader.text(body).strip() + "\n\n")]
        others = {"notes": "".join(reader.notes), "on every page": reader.margins()}
    return Content(sections + [Section(text, label) for label, text in others.items() if text])


class Reader:
    """Reads into every element that it does not know, so that no text is lost with it."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.notes: list[str] = []
        shared = part.at("styles.xml")
        self._shared = [shared.root] if shared.exists else []
        self._styles: dict[str, Element] = {}
        self._lists: dict[str, Element] = {}
        for root in (*self._shared, part.root):
            self._styles |= {attribute(s, "name"): s for s in root.iterfind("*/{*}style")}
            self._lists |= {attribute(s, "name"): s for s in root.iterfind("*/{*}list-style")}
            self._lists |= dict(zip([""], root.iterfind("*/{*}outline-style"), strict=False))
        self._looks: dict[str, dict[str, str]] = {}
        self._counts: dict[str, dict[int, int]] = {}  # by list style and level

    def text(self, element: Element) -> str:
        match tag := local_name(element):
            case "p" | "h":
                text = self.styled(element, self._mixed(element)).replace("~~~~", "").rstrip("\n")
                return f"{self._heading(element) if tag == 'h' else ''}{text}\n" if text else ""
            case "span":
                return self.styled(element, self._mixed(element))
            case "a":
                address = attribute(element, "href")
                return notation.link(self._mixed(element), "" if address[:1] == "#" else address)
            case "list":
                return self._list(element)
            case "table-row":
                return self._row(element)
            case "note":
                mark = f"[^{len(self.notes) + 1}]"
                self.notes.append(f"{mark}: {self._inner(child(element, 'note-body'))}")
                return mark
            case "annotation":
                author = element.findtext("{*}creator") or "someone"
                return f"[comment by {author}: {self.paragraphs(element).strip()}]"
            case "notes":
                written = (e for e in element if attribute(e, "class") in ("notes", ""))
                return f"Notes: {text}\n" if (text := self._inner(written).strip()) else ""
            case "frame":  # its children are the same thing in several forms
                forms = (self.text(form) for form in element if local_name(form) != "title")
                return f"\n{text.strip()}\n" if (text := next(filter(None, forms), "")) else ""
            case "image" | "object" | "object-ole" | "plugin" | "floating-frame" | "control":
                return self._embedded(element, tag)
            case "change" | "change-start":
                return "[tracked change, shown as if accepted]"
            case "fieldmark":
                return _word_field(element)
            case "date" if local_name(element.getparent()) != "annotation":
                return self._mixed(element)
        if tag in _SKIPPED:
            return ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        return self._inner(element) if len(element) else element.text or ""

    def paragraphs(self, parent: Element) -> str:
        return self._inner(parent.iterchildren("{*}p", "{*}list"))

    def margins(self) -> str:
        """The headers and footers, and the fixed shapes of the slides' masters that are in use."""
        used = {attribute(page, "master-page-name") for page in self.part.root.iter("{*}page")}
        if child(self.part.root, "body", "spreadsheet") is not None:
            tables = (attribute(table, "style-name") for table in self.part.root.iter("{*}table"))
            used = {attribute(self._styles.get(name), "master-page-name") for name in tables}
            used -= {"Default"}  # which prints only the sheet's name and the page's number
            used |= {""}
        texts = (
            self.text(shape)
            for root in self._shared
            for page in root.iter("{*}master-page")
            if not used or attribute(page, "name") in used
            for shape in page
            if local_name(shape) != "notes"
            and not attribute(shape, "class")
            and attribute(shape, "display") != "false"
        )
        return "".join(dict.fromkeys(texts)).strip()

    def is_hidden(self, element: Element) -> bool:
        look = self._look(attribute(element, "style-name"))
        return look.get("display") in ("false", "none") or look.get("visibility") == "hidden"

    def styled(self, element: Element, text: str) -> str:
        """Mark the formatting that changes the meaning: raised, struck, hidden, in symbols."""
        look = self._look(attribute(element, "style-name"))
        marks: dict[Callable[[str], str], bool] = {
            notation.superscript: look.get("text-position", "").startswith(("super", *"123456789")),
            notation.strikethrough: look.get("text-line-through-style", "none") != "none",
            "[hidden: {}]".format: look.get("display") == "none",
        }
        for mark, applies in marks.items():
            text = mark(text) if applies and text.strip() else text
        return text

    def _look(self, name: str, depth: int = 0) -> dict[str, str]:
        if (style := self._styles.get(name)) is None or depth > 20:
            return {}
        if name not in self._looks:
            own = {key.rpartition("}")[2]: value for part in style for key, value in part.items()}
            self._looks[name] = self._look(attribute(style, "parent-style-name"), depth + 1) | own
        return self._looks[name]

    def _inner(self, elements: Iterable[Element]) -> str:
        return "".join(map(self.text, elements))

    def _mixed(self, element: Element) -> str:
        font = self._look(attribute(element, "style-name")).get("font-name", "")
        font = "Symbol" if font.startswith("Symbol") else font
        text = as_shown(element.text or "", font)
        return text + "".join(self.text(e) + as_shown(e.tail or "", font) for e in element)

    def _row(self, element: Element) -> str:
        repeats = (int(attribute(cell, "number-columns-repeated") or 1) for cell in element)
        texts = zip(map(self._inner, element), repeats, strict=True)
        return (
            notation.row(t for t, times in texts for _ in range(min(times, _MOST_REPEATS))) + "\n"
        )

    def _heading(self, element: Element) -> str:
        level = min(int(attribute(element, "outline-level") or 1), 10)
        listed = local_name(element.getparent()) == "list-item"
        return f"\n{'#' * level} {'' if listed else self._number('', level, element)}"

    def _list(self, element: Element) -> str:
        lists = [element, *element.iterancestors("{*}list")]
        style = next(filter(None, (attribute(each, "style-name") for each in lists)), "unnamed")
        if len(lists) == 1 and not any("continue" in key for key in element.attrib):
            self._counts.pop(style, None)
        text = ""
        for item in element:
            counted = local_name(item) == "list-item" and child(item, "list") is not next(
                iter(item), None
            )
            mark = self._number(style, len(lists), item) if counted else ""
            if (own := self._inner(item)).strip():
                text += mark + own.lstrip("\n")
        return text

    def _number(self, style: str, level: int, item: Element) -> str:
        levels = {int(attribute(e, "level") or 0): e for e in self._lists.get(style, ())}
        if not attribute(own := levels.get(level), "num-format"):
            return "  " * min(level - 1, 8) + "- " if style else ""
        counts = {n: count for n, count in self._counts.get(style, {}).items() if n <= level}
        following = counts[level] + 1 if level in counts else attribute(own, "start-value") or 1
        counts[level] = int(attribute(item, "start-value") or following)
        self._counts[style] = counts
        shown = range(max(1, level + 1 - int(attribute(own, "display-levels") or 1)), level + 1)
        forms = {
            n: notation.NUMERALS.get(attribute(levels.get(n), "num-format"), "") for n in shown
        }
        number = ".".join(notation.numeral(counts.get(n, 1), form) for n, form in forms.items())
        return f"{attribute(own, 'num-prefix')}{number}{attribute(own, 'num-suffix')} "

    def _embedded(self, element: Element, tag: str) -> str:
        path, frame = attribute(element, "href"), element.getparent()
        if tag == "image" and (image := self.part.at(path)).exists:
            description = frame.findtext("{*}desc") or frame.findtext("{*}title") or ""
            return self.part.file.pictures.embedded(image.data, description)
        if tag == "object" and (inner := self.part.at(f"{path}/content.xml")).exists:
            if local_name(inner.root) == "math":
                return from_mathml(inner.root)
            is_chart = child(inner.root, "body", "chart") is not None
            reader = Reader(inner)
            titles = reader._inner(inner.root.iterfind(".//{*}title/{*}p"))
            shown = inner.root.iterfind(".//{*}table") if is_chart else child(inner.root, "body")
            return "[chart]\n" * is_chart + titles + reader._inner(shown)
        if tag == "control":
            key = attribute(element, "control")
            for control in self.part.root.iterfind(".//{*}form//*"):
                if attribute(control, "id") == key:
                    return _control(control)
        return unread(
            "picture that is not stored in the file" if tag == "image" else "embedded object"
        )


def _word_field(field: Element) -> str:
    """What a check box or list shows that came from Word."""
    settings = [(attribute(e, "name"), attribute(e, "value")) for e in field]
    if "CHECKBOX" in attribute(field, "type"):
        return notation.checkbox(("Checkbox_Checked", "true") in settings)
    entries = [value for name, value in settings if name == "Dropdown_ListEntry"]
    at = int(dict(settings).get("Dropdown_Selected", 0))
    return "".join(entries[at : at + 1])


def _control(control: Element) -> str:
    """What a form's field shows."""
    if local_name(control) in ("checkbox", "radio"):
        ticked = (
            "checked" in attribute(control, "current-state").split()
            or attribute(control, "current-selected") == "true"
        )
        return f"{notation.checkbox(ticked)} {attribute(control, 'label')} "
    chosen = [attribute(e, "label") for e in control if attribute(e, "current-selected") == "true"]
    shown = ", ".join(chosen) or attribute(control, "current-value") or attribute(control, "label")
    return f"{shown} "
