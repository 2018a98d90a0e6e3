"""Reads what Word, Excel and PowerPoint all draw: shapes, tables, pictures, charts, objects."""

from collections.abc import Callable, Iterator

from desktop_agent.documents import notation
from desktop_agent.documents.notation import row, unread
from desktop_agent.documents.readers.equations import from_omml
from desktop_agent.documents.readers.markup import Element, attribute, child, local_name, setting
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.symbols import as_shown

MAX_CHART_POINTS = 500
_UNREADABLE = {
    "videoFile": "video",
    "audioFile": "sound",
    "wavAudioFile": "sound",
    "contentPart": "handwriting",
    "control": "control",
    "model3d": "3D model",
}
_NUMBERING = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_CHART_KINDS = ("bar", "line", "pie", "doughnut", "area", "scatter", "bubble", "radar", "stock")


def embedded(element: Element, part: Part, inner: Callable[[Element], str]) -> str | None:
    """The text for an element that holds something other than text; None for any other element.

    `inner` reads the text of an element in the host's own markup.
    """
    match tag := local_name(element):
        case "AlternateContent":  # the same thing twice, for new programs and old ones
            return next(filter(str.strip, map(inner, element)), "")
        case "oMath" | "oMathPara":
            return from_omml(element)
        case "blip" | "imagedata":
            return f"{_picture(element, part)}\n"
        case "textpath":  # WordArt, or a watermark
            return f"{element.get('string', '')}\n"
        case "chart" if linked := part.follow(attribute(element, "id")):
            return "".join(f"{line}\n" for line in _chart(linked) if line)
        case "relIds" if linked := part.follow(attribute(element, "dm")):  # SmartArt
            return shape_text(linked.root, linked)
        case "OLEObject" | "oleObj" | "oleObject":
            kind = element.get("ProgID") or element.get("progId") or "unknown"
            return f"{unread(f'embedded object ({kind})')}\n{''.join(map(inner, element))}"
        case "graphicData":
            kind = element.get("uri", "").rpartition("/")[2]
            text = "".join(map(inner, element))
            return text if text.strip() or kind == "table" else f"{unread(f'drawing ({kind})')}\n"
    return f"{unread(_UNREADABLE[tag])}\n" if tag in _UNREADABLE else None


def shape_text(element: Element, part: Part) -> str:
    """All the text in and below an element of DrawingML, a line for each paragraph or row."""

    def read(element: Element) -> str:
        match local_name(element):
            case "txBody" | "rich" | "t":
                return "".join(_paragraphs(element, part, read))
            case "tr":
                return f"{row(map(read, element.iterfind('{*}tc')))}\n"
            case "nvSpPr" | "style" | "timing" | "xfrm":
                return ""
        if (found := embedded(element, part, read)) is not None:
            return found
        text = "".join(map(read, element))
        if (click := element.find("*/{*}cNvPr/{*}hlinkClick")) is not None:
            return notation.link(text, part.address(attribute(click, "id")))
        return text

    return read(element)


def _paragraphs(body: Element, part: Part, read: Callable[[Element], str]) -> Iterator[str]:
    counts: dict[int, int] = {}  # of numbered items, by level
    for paragraph in body.iterfind("{*}p"):
        text = "".join(_run(run, part, read) for run in paragraph).replace("~~~~", "")
        if not text.strip():
            continue
        level = int(attribute(child(paragraph, "pPr"), "lvl") or 0)
        scheme = child(paragraph, "pPr", "buAutoNum")
        counts = {n: count for n, count in counts.items() if n < level + (scheme is not None)}
        if scheme is not None:
            counts[level] = counts.get(level, int(scheme.get("startAt", 1)) - 1) + 1
            kind = scheme.get("type", "")
            style = notation.NUMERALS.get(_NUMBERING.get(kind[:7], ""), "")
            form = "({}) " if "ParenBoth" in kind else "{}) " if "Paren" in kind else "{}. "
            text = form.format(notation.numeral(counts[level], style)) + text
        yield f"{'  ' * min(level, 8)}{text}\n"


def _run(run: Element, part: Part, read: Callable[[Element], str]) -> str:
    if (tag := local_name(run)) not in ("r", "fld"):
        return "\n" if tag == "br" else "" if tag.endswith("Pr") else read(run)
    text, look = run.findtext("{*}t", ""), child(run, "rPr")
    if look is None:
        return as_shown(text, "")
    font = "sym" if any("\uf020" <= c <= "\uf0ff" for c in text[:1]) else "latin"
    text = as_shown(text, attribute(child(look, font), "typeface"))
    if look.get("baseline", "0")[0] not in "-0":
        text = notation.superscript(text)
    if look.get("strike", "noStrike") != "noStrike":
        text = notation.strikethrough(text)
    return notation.link(text, part.address(attribute(child(look, "hlinkClick"), "id")))


def _picture(element: Element, part: Part) -> str:
    description = element.getparent().get("alt", "")
    for frame in element.iterancestors("{*}pic", "{*}inline", "{*}anchor"):
        for facts in frame.xpath("*[@descr] | */*[@descr]"):
            description = description or facts.get("descr")
    keys = (attribute(element, name) for name in ("embed", "id", "relid"))
    if image := next(filter(None, map(part.follow, keys)), None):
        return part.file.pictures.embedded(image.data, description)
    return unread(f"picture that is not stored in the file {description}".strip())


def _chart(part: Part) -> Iterator[str]:
    """A chart's kind, titles and the values that it was last drawn with."""
    root = part.root
    tags = [local_name(plot) for plot in root.iterfind(".//{*}plotArea/*")]
    kinds = [kind for kind in _CHART_KINDS if any(tag.startswith(kind) for tag in tags)]
    yield f"[{' and '.join(kinds)} chart]".replace("[ ", "[")
    for text in root.iter("{*}rich", "{*}title"):
        if local_name(text) == "rich":
            yield shape_text(text, part).strip()
        else:  # a title may come from a cell
            yield " ".join(text.itertext("{*}v", with_tail=False))
    before = None
    for series in root.iter("{*}ser"):
        labels = _points(series, "cat", "xVal")
        if labels and labels != before:
            yield row(["Chart", *labels])
        before = labels
        name = " ".join(v.text or "" for v in series.iterfind("{*}tx//{*}v"))
        yield row([name or "Series", *_points(series, "val", "yVal")])
        if sizes := _points(series, "bubbleSize"):
            yield row(["Size", *sizes])
    for level in root.iterfind(".//{*}chartData//{*}lvl"):  # the newer kinds, such as waterfall
        yield row(["Chart", *_clipped([point.text or "" for point in level])])
    for shapes in part.related("chartUserShapes"):
        yield shape_text(shapes.root, shapes).strip()


def _points(series: Element, *names: str) -> list[str]:
    from desktop_agent.documents.readers.number_formats import format_stored

    data = next(series.iterchildren(*(f"{{*}}{name}" for name in names)), None)
    if data is None:
        return []
    code = data.findtext(".//{*}formatCode") or "General"
    numeric = local_name(data[0]).startswith("num") if len(data) else False
    points: dict[int, str] = {}
    for point in data.iter("{*}pt"):
        text, at = point.findtext("{*}v", ""), int(point.get("idx", 0))
        text = format_stored(text, code) if numeric else text
        points[at] = f"{text} {points.get(at, '')}".strip()  # a category may have levels
    if not points:
        return [f"the cells {data.findtext('.//{*}f', '')}"]
    count = int(setting(data[0], "*", "ptCount") or max(points) + 1)
    return _clipped([points.get(at, "") for at in range(min(count, MAX_CHART_POINTS + 1))])


def _clipped(points: list[str]) -> list[str]:
    more = [unread("further points")] if points[MAX_CHART_POINTS:] else []
    return points[:MAX_CHART_POINTS] + more
