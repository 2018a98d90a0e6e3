"""Word files, PDFs, pictures of charts, and decks."""

import io
import re
from contextlib import closing

import docx
import pptx
import pypdfium2
import pytest
from PIL import Image

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.libraries import CHARTS, TYPESETTING
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.specs import (
    Chart,
    Pages,
    PageSetup,
    Series,
    Slide,
    SlideEdit,
    Source,
    WordEdit,
)
from tests.support.making import changed_parts, parts

A4 = PageSetup(8.268, 11.693)
PICTURES = {"a b.png": Source("a b.png", saved(lambda f: Image.new("P", (90, 60)).save(f, "png")))}
CHART = Chart("column", ("=1+1", "Feb"), (Series("Sales", (1, None)),), "From $5 to $9")
REPORT = """# Report

## Sales

Up **12%**, [see](https://example.org). Привет. #read("x") \\\\ $a$ <b>

| Region | Sum |
|---|---|
| North | €1,200 |

![Map](<a b.png>)

3. three
   - inner

שלום PDF עולם
"""


def pages(data):
    with closing(pypdfium2.PdfDocument(data)) as document:
        return [page.get_textpage().get_text_range() for page in document]


def pdf(make, markdown):
    return Source("a.pdf", make("pdf:make", markdown, PICTURES, A4, needs=[TYPESETTING]).files[0])


def test_markdown_becomes_words_own_styles_lists_and_tables(make):
    (data,) = make("word:make", REPORT, PICTURES, A4).files
    document = docx.Document(io.BytesIO(data))
    title, heading, text, _, caption, item, inner, hebrew = document.paragraphs
    assert [p.style.name for p in (title, heading, caption)] == ["Title", "Heading 1", "Caption"]
    assert text.runs[1].bold and text.hyperlinks[0].url == "https://example.org"
    assert (item._p.pPr.numPr.ilvl.val, inner._p.pPr.numPr.ilvl.val) == (0, 1)
    assert document.tables[0].cell(1, 1).paragraphs[0].alignment.name == "RIGHT"
    assert len(document.inline_shapes) == 1 and hebrew._p.xpath("w:pPr/w:bidi")
    assert [run.text for run in hebrew.runs if not run.font.rtl] == ["PDF"]


def test_a_pdf_shows_its_text_as_text(make):
    (page,) = pages(pdf(make, REPORT).data)
    assert 'Привет. #read("x") \\ $a$ <b>' in page and "€1,200" in page and "3. three" in page


def test_a_character_that_no_font_has_is_no_empty_box(make):
    with pytest.raises(Problem, match="No font"):
        pdf(make, "a \U0010fffd")
    with pytest.raises(Problem, match="No font"):
        make(
            "chart_picture:draw", Chart("pie", ("\U0010fffd",), (Series("", (1,)),)), needs=[CHARTS]
        )


def test_a_chart_is_drawn(make):
    (data,) = make("chart_picture:draw", CHART, needs=[CHARTS]).files
    colours = Image.open(io.BytesIO(data)).convert("RGB").getcolors(1 << 16)
    assert sorted(colours)[-2][1] == (0x2F, 0x6F, 0xAD)


def test_pdfs_are_combined_and_split(make):
    source = pdf(make, "\n\n\\newpage\n\n".join(["one", "two", "three"]))
    wanted = [(source, Pages("", "3-2")), (source, Pages("", "1", 90))]
    (data,) = make("pdf_pages:combine", wanted).files
    assert [page.split()[0] for page in pages(data)] == ["three", "two", "one"]
    assert [len(pages(each)) for each in make("pdf_pages:split", source, ["1", "2-"]).files] == [
        1,
        2,
    ]
    with pytest.raises(Problem, match="has 3 pages"):
        make("pdf_pages:split", source, ["2-4"])
    with pytest.raises(Problem, match="damaged"):
        make("pdf_pages:split", Source("a.pdf", b"%PDF-1.7 and no more"), [])


FORM = b"""%PDF-1.7
1 0 obj<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R 5 0 R]/DA(/F 10 Tf 0 g)
/DR<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>>>>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 99]/Annots[4 0 R 5 0 R]>>endobj
4 0 obj<</Subtype/Widget/FT/Tx/T(name)/TU(Your name)/Rect[9 60 190 80]/F 4>>endobj
5 0 obj<</Subtype/Widget/FT/Btn/T(agree)/Rect[9 9 29 29]/F 4/AP<</N<</Ja 6 0 R/Off 6 0 R>>>>>>endobj
6 0 obj<</BBox[0 0 20 20]/Length 0>>stream
endstream endobj
trailer<</Root 1 0 R/Size 7>>
startxref
0
%%EOF"""


def test_a_form_is_filled_or_its_fields_are_listed(make):
    form = Source("form.pdf", FORM)
    (data,) = make("pdf_pages:fill", form, {"name": "Zoë", "agree": True}).files
    assert b"/AS /Ja" in data and b"Tj" in data
    (data,) = make("pdf_pages:fill", form, {"name": "Жанна"}).files
    assert b"/NeedAppearances true" in data
    with pytest.raises(Problem, match=r"name \(Your name\): text\nagree: true or false"):
        make("pdf_pages:fill", form, {"nome": "x"})


def contract():
    document = docx.Document()
    paragraph = document.add_paragraph("The Buyer’s fee is due in thirty (3")
    paragraph.add_run("0) days of ")
    paragraph.add_run("delivery").bold = True
    paragraph.add_run(" in London.")
    document.add_paragraph("Notice takes 30 days.", "List Number")
    return Source("a.docx", saved(document.save))


def marked(made, tag):
    xml = parts(made.files[0])["word/document.xml"].decode()
    return [
        re.sub("<.*?>", "", each) for each in re.findall(f"<w:{tag} [^>]*[^/]>.*?</w:{tag}>", xml)
    ]


def test_only_the_words_that_differ_are_tracked(make):
    old = "Buyer's fee is due in thirty (30) days of delivery in London"
    edit = WordEdit(old, old.replace("thirty (30", "thirty-five (35").replace("London", "Leeds"))
    made = make("word_edits:edit", source := contract(), [edit], True)
    assert "".join(marked(made, "del")) == " (30)London"
    assert marked(made, "ins") == ["-five (35)", "Leeds"]
    assert changed_parts(source.data, made.files[0]) == {"word/document.xml"}


@pytest.mark.parametrize("new", ["300 days", "30 30 days", "about 30 days", "days", "", "30 days!"])
def test_a_plain_replacement_gives_exactly_the_new_text(make, new):
    made = make("word_edits:edit", contract(), [WordEdit("30 days", new)], False)
    assert docx.Document(io.BytesIO(made.files[0])).paragraphs[1].text == f"Notice takes {new}."


def test_a_comment_and_a_further_numbered_clause(make):
    edit = WordEdit("Notice", comment="Too short?", add_after=("It is in writing.",))
    made = make("word_edits:edit", contract(), [edit], True)
    document = docx.Document(io.BytesIO(made.files[0]))
    assert [comment.text for comment in document.comments] == ["Too short?"]
    assert document.paragraphs[2].style.name == "List Number"
    assert marked(made, "ins") == ["It is in writing."]


def test_a_tracked_change_can_be_changed_again(make):
    made = make("word_edits:edit", contract(), [WordEdit("30 days", "a good 45 days")], True)
    made = make(
        "word_edits:edit", Source("a.docx", made.files[0]), [WordEdit("good", "mere")], True
    )
    body = docx.Document(io.BytesIO(made.files[0])).element
    assert "".join(body.xpath(".//w:p[2]//w:t/text()")) == "Notice takes a mere 45 days."
    assert not body.xpath(".//w:ins/w:ins")
    assert len(ids := body.xpath(".//w:ins/@w:id | .//w:del/@w:id")) == len(set(ids))


@pytest.mark.parametrize("tracked", [True, False])
def test_a_paragraph_goes_with_its_text(make, tracked):
    edit = WordEdit("The Buyer's fee is due in thirty (30) days of delivery in London.", "")
    made = make("word_edits:edit", contract(), [edit], tracked)
    first = docx.Document(io.BytesIO(made.files[0])).paragraphs[0]
    assert first._p.xpath("w:pPr/w:rPr/w:del") if tracked else first.text.startswith("Notice")


def test_words_beside_a_link_and_in_a_table_are_changed(make):
    markdown = "See [our terms](https://example.org) on fees.\n\n| Fee |\n|---|\n| 4,000 |"
    source = Source("a.docx", make("word:make", markdown, {}, A4).files[0])
    edits = [
        WordEdit("See our terms on fees", "Read our terms on late fees"),
        WordEdit("4,000", "4,500", add_after=("a month",)),
    ]
    made = make("word_edits:edit", source, edits, True)
    assert marked(made, "ins") == ["Read", "late ", "4,500", "a month"]


def test_text_in_several_places_is_changed_only_on_request(make):
    with pytest.raises(Problem, match="is in 2 places"):
        make("word_edits:edit", contract(), [WordEdit("days", "weeks")], True)
    edit = WordEdit("days", "working days", everywhere=True)
    assert marked(make("word_edits:edit", contract(), [edit], True), "ins") == ["working "] * 2


def test_a_deck_is_made_and_edited(make):
    slides = [
        Slide("Cover"),
        Slide("Chart", ("Up in 2030",), chart=CHART),
        Slide("Table", table=(("Year", "Sum"), ("2030",))),
        Slide("Picture", picture="a b.png"),
    ]
    source = Source("a.pptx", make("slides:make", slides, PICTURES).files[0])
    embedded = next(data for name, data in parts(source.data).items() if name.endswith(".xlsx"))
    assert b"<f>" not in parts(embedded)["xl/worksheets/sheet1.xml"]
    one = make("slides:edit", source, [SlideEdit("replace_text", 2, old="2030", new="2031")], {})
    assert changed_parts(source.data, one.files[0]) == {"ppt/slides/slide2.xml"}
    edits = [
        SlideEdit("change", 3, Slide("Sums", table=(("New",),))),
        SlideEdit("move", 4, to=2),
        SlideEdit("delete", 1),
        SlideEdit("add", content=Slide("End", ("Thanks",), notes="Smile")),
    ]
    deck = pptx.Presentation(io.BytesIO(make("slides:edit", source, edits, {}).files[0]))
    assert [s.shapes.title.text for s in deck.slides] == ["Picture", "Chart", "Sums", "End"]
    assert [shape.table.cell(0, 0).text for shape in deck.slides[2].shapes if shape.has_table] == [
        "New"
    ]
    _, points, chart = deck.slides[1].shapes
    assert chart.has_chart and points.left + points.width < chart.left
