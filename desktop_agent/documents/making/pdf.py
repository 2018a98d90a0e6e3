"""Typesets Markdown as a PDF, with Typst. Text reaches it only as strings, so never as code."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import typst

from desktop_agent.core.errors import Problem
from desktop_agent.core.resources import resource
from desktop_agent.core.text import counted
from desktop_agent.documents.making import style
from desktop_agent.documents.making.inputs import Picture, open_picture
from desktop_agent.documents.making.markdown import (
    Block,
    Code,
    Items,
    Paragraph,
    Quote,
    Run,
    Runs,
    Table,
    parse,
    text_of,
    title_of,
)
from desktop_agent.documents.making.pdf_pages import open_pdf
from desktop_agent.documents.making.specs import Made, PageSetup, Source

_MARKS = {"strong": "strong", "em": "emph", "s": "strike"}
_NO_FONT = re.compile(r"the text (.*) could not be displayed")


def make(markdown: str, sources: Mapping[str, Source], page: PageSetup) -> Made:
    blocks, pictures = parse(markdown), {path: open_picture(s) for path, s in sources.items()}
    writer = _Writer(pictures, page, style.is_right_to_left(markdown))
    settings = {
        "title": _string(title_of(blocks)),
        "size": f"({page.width}in, {page.height}in, {page.margin}in)",
        "fonts": _array(map(_string, style.fonts_for(markdown))),
        "language": _string(style.cjk_language(markdown) or "en"),
        "direction": _direction(writer.right_to_left),
    }
    for name in ("ink", "muted", "rule", "tint", "accent"):
        settings[name] = f'rgb("{getattr(style, name.upper())}")'
    head = "".join(f"#let {name} = {value}\n" for name, value in settings.items())
    template = resource("documents/report.typ").read_text("utf-8")
    with TemporaryDirectory(prefix="desktop-agent-") as folder:
        for path, picture in pictures.items():
            Path(folder, writer.file_name(path)).write_bytes(picture.data)
        main = Path(folder, "main.typ")
        main.write_text(f"{head}{template}\n#{writer.blocks(blocks)}", "utf-8")
        try:
            # PDF/A, under which a character that no font has is an error, not an empty box.
            data = typst.compile(str(main), root=folder, pdf_standards=["a-2b"])
        except typst.TypstError as error:
            if missing := _NO_FONT.search(error.message):
                cause = f"No font on this computer has {missing[1]}"
                raise Problem(f"{cause}. Leave it out, or make a .docx file.") from None
            raise Problem(f"The PDF could not be laid out: {error.message}.") from None
    pages = len(open_pdf(Source("The PDF", data)).pages)
    return Made((data,), (f"It has {counted(pages, 'page')}.",))


def _string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _array(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def _joined(contents: Iterable[str]) -> str:
    return f"{_array(('[]', *contents))}.join()"


def _direction(right_to_left: bool) -> str:
    return "rtl" if right_to_left else "ltr"


@dataclass
class _Writer:
    pictures: Mapping[str, Picture]
    page: PageSetup
    right_to_left: bool

    def file_name(self, path: str) -> str:
        return f"{list(self.pictures).index(path)}.{self.pictures[path].suffix}"

    def blocks(self, blocks: Iterable[Block]) -> str:
        return _joined(map(self._block, blocks))

    def _block(self, block: Block) -> str:
        match block:
            case Paragraph(runs, level):
                body = self._runs(runs)
                kind = {None: "par(", 0: "headline("}.get(level, f"heading(level: {level}, ")
                return self._directed(text_of(runs), f"{kind}{body})")
            case Code(text, language):
                return f"raw({_string(text)}, block: true, lang: {_string(language or 'txt')})"
            case Quote(blocks):
                return f"aside({self.blocks(blocks)})"
            case Items(items, start):
                kind = "list(" if start is None else f"enum(start: {start}, "
                firsts = (item[0] for item in items if item and isinstance(item[0], Paragraph))
                text = "".join(text_of(first.runs) for first in firsts)
                return self._directed(text, f"{kind}..{_array(map(self.blocks, items))})")
            case Table(rows, alignments):
                widths = _array(f"{share:.3f}fr" for share in style.column_shares(block.texts))
                cells = _array(_array(map(self._runs, row)) for row in rows)
                table = f"ruled({widths}, {_array(alignments)}, {cells})"
                return self._directed("".join(block.texts[0]), table)
            case Run(text):
                caption = f"text({_string(text)})" if text else "none"
                return (
                    f"figure({self._image(block, *self.page.room_for_picture)}, caption: {caption})"
                )
        return "pagebreak(weak: true)" if block == "page" else "line(length: 100%, stroke: rule)"

    def _directed(self, text: str, content: str) -> str:
        direction = _direction(style.is_right_to_left(text, self.right_to_left))
        return f"{{set text(dir: {direction}); {content}}}"

    def _runs(self, runs: Runs) -> str:
        return _joined(map(self._run, runs))

    def _run(self, run: Run) -> str:
        if run.picture:
            return f"box({self._image(run, *self.page.room_in_line)})"
        content = f"{'raw' if 'code' in run.marks else 'text'}({_string(run.text)})"
        for mark in sorted(run.marks & _MARKS.keys()):
            content = f"{_MARKS[mark]}({content})"
        return f"link({_string(run.link)}, {content})" if run.link else content

    def _image(self, run: Run, *room: float) -> str:
        width, _ = self.pictures[run.picture].fitted(room[0], room[1])
        name = _string(self.file_name(run.picture))
        return f"image({name}, width: {width:.3f}in, alt: {_string(run.text)})"
