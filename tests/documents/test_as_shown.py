"""Whatever a document shows is read, or named as unread at its place."""

import gzip
import io
import zipfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

from desktop_agent.core.errors import Problem
from desktop_agent.documents.readers import Locked
from desktop_agent.documents.sources import find_tesseract
from tests.support import containers, documents, showcase
from tests.support.reading import content_of, text_of
from tests.support.showcase import SITE, drawn, picture

pytestmark = pytest.mark.skipif(not find_tesseract(), reason="Tesseract is not installed")
IN_PICTURE = "Invoice total 1234.56 EUR"


def lines_of(path, **options):
    return [line for line in text_of(path, **options).split("\n") if line]


def test_word(folder):
    lines = lines_of(showcase.docx(folder / "a.docx", showcase.EQUATIONS.values()))
    expected = [*showcase.PARAGRAPHS, f"Click [here]({SITE})", *showcase.EQUATIONS]
    assert lines[1 : len(expected) + 1] == expected
    assert {"Acme |  | 500.00", "Smith | 75.00", f"{IN_PICTURE}]"} <= set(lines)


def test_tracked_changes_are_named_and_shown_on_request(folder):
    path = showcase.docx(folder / "a.docx", [showcase.TRACKED])
    assert "Pay in sixty [has tracked changes, shown as if accepted]" in lines_of(path)
    shown = "Pay in [deleted by Buyer: thirty][inserted by Buyer: sixty]"
    assert shown in lines_of(path, details=True)


def test_what_word_draws_and_no_reader_knows_is_named(folder):
    body = """<w:p><w:r><w:t>See</w:t><w:drawing><a:graphicData xmlns:a="a" uri="new/hologram"/>
        </w:drawing></w:r><w:future><w:r><w:t>kept</w:t></w:r></w:future></w:p>"""
    path = documents.package(
        folder / "a.docx", {"word/document.xml": documents.word_xml("d", body)}
    )
    assert lines_of(path) == ["See[unread: drawing (hologram)]", "kept"]


def test_a_workbook(folder):
    path = showcase.xlsx(folder / "a.xlsx")
    assert lines_of(path)[1:] == [
        *("1: Rate | 4% (=0.0449)", "2: Price | 0 (=0.4)", "3: Revenue | 1,235 (=1234567)"),
        *("4: Fee | ($1,234.50)", "5: Due | 2024-02-01", "6: Lap | 00:01:02.340"),
        *("7: Postcode | 00501", "8: Paid | TRUE", "9: Double | 0.8", "10: Broken | #DIV/0!"),
        *(f"11: [here]({SITE})", "12: Merged title", "13: 10^6 | ~~withdrawn~~"),
        *("At A22: [picture “a.png”, with this text:", f"{IN_PICTURE}]"),
        *("At A28: [pie chart]", "Split overview", "Chart | Rate | Price", "Shares | 0.0449 | 0.4"),
        *("At A15: Boxed remark", "Comment on A1: Check source"),
        "Printed header: Quarterly figures",
    ]
    assert "9: Double | 0.8 {=B2*2}" in lines_of(path, details=True)


def test_slides(folder):
    assert lines_of(showcase.pptx(folder / "a.pptx")) == [
        *("[slide 1]", "Roadmap", "Grouped words", f"[here]({SITE})", "I. Plan", "II. Build"),
        *("[picture “image.png”, with this text:", f"{IN_PICTURE}]"),
        *("On all slides of this layout: Company motto", "Notes: Mention delay"),
        *("[slide 2]", "Step | Spent | Left", "Launch |  | 40", "[pie chart]", "Regional split"),
        *("Chart | North | South", "Sales | 12 | 7.5"),
        *("[slide 3]", "[scatter chart]", "Yield", "Chart | 1.5", "Trial | 3"),
    ]


def test_html(folder):
    assert [" ".join(line.split()) for line in lines_of(showcase.html(folder / "a.html"))] == [
        *("# Bakery", f"Click [here]({SITE}) now", "Flour 10^3 ~~sugar~~", "3. Knead", "4. Bake"),
        *("Loaf | Small | Large", "Rye | | 4.20", "Name Baker ☒ Sliced White", "(a/(b+1))"),
        *("Drawn", "[unread: frame map.html]", "[unread: picture “Shop front”]"),
        *("[picture, with this text:", f"{IN_PICTURE}]"),
    ]


def test_all_that_lies_over_a_pdf_page(folder):
    assert lines_of(showcase.form(folder / "a.pdf"))[1:] == [
        *("Name: | Jane Doe", "Smoker: | ☒", "Pets: | ☐", "Plan: | Premium"),
        *(f"Click [here]({SITE}) now", "[comment by Buyer: Since when?]"),
        *("Fee [highlight: waived]", "~~Old~~ price", "Typed remark", "APPROVED"),
        "[unread: handwriting]",
    ]


STATEMENT = [
    *((50, 700, "Date"), (120, 700, "Item"), (300, 700, "Debit"), (400, 700, "Credit")),
    *((50, 686, "01 Mar"), (120, 686, "ACME Ltd"), (440, 686, "500.00")),
    *((50, 672, "02 Mar"), (120, 672, "J Smith"), (340, 672, "75.00")),
    *((50, 500, "03 Mar"), (120, 500, "Refund"), (445, 500, "12.00")),
]
ROWS = ["Date | Item | Debit | Credit", "01 Mar | ACME Ltd |  | 500.00", "02 Mar | J Smith | 75.00"]


@pytest.mark.parametrize(
    "cells", [STATEMENT, sorted(STATEMENT, key=lambda c: (c[0] // 100, -c[1]))]
)
@pytest.mark.parametrize("turned", [False, True])
def test_a_pdf_table_keeps_its_empty_cells_however_it_is_drawn(folder, cells, turned):
    content = "0 1 -1 0 750 0 cm " * turned + drawn(*cells)
    path = showcase.pdf(folder / "a.pdf", content, page="/Rotate 90/MediaBox[0 0 792 792]" * turned)
    assert lines_of(path)[1:] == [*ROWS, "03 Mar | Refund |  | 12.00"]


@pytest.mark.parametrize("font", ["Symbol", "ABCDEF+StandardSymbolsPS/Encoding/WinAnsiEncoding"])
def test_a_symbol_font_in_a_pdf_is_read_as_shown(folder, font):
    path = showcase.pdf(folder / "a.pdf", r"BT /F 9 Tf 50 700 Td (50 ) Tj /S 9 Tf (m\260) Tj ET")
    symbols = f"/S<</Type/Font/Subtype/Type1/BaseFont/{font}>>/F 5 0 R"
    path.write_bytes(path.read_bytes().replace(b"/F 5 0 R", symbols.encode()))
    assert lines_of(path)[1].replace("\u03bc", "µ") == "50 µ°"


def test_columns_of_prose_are_no_table(folder):
    columns = [
        [f"The {side} column goes on in its line {n}" for n in "abcd"] for side in ("left", "right")
    ]
    texts = [
        (50 + 250 * x, 700 - 12 * y, t) for x, c in enumerate(columns) for y, t in enumerate(c)
    ]
    assert lines_of(showcase.pdf(folder / "a.pdf", drawn(*texts)))[1:] == [*columns[0], *columns[1]]


@pytest.mark.parametrize("angle", [1.5, 90])
def test_a_scanned_table_is_read_though_slanted_or_on_its_side(folder, angle):
    page = Image.new("L", (1500, 400), 255)
    for x, y, text in STATEMENT[:10]:
        place = (x * 3, 100 + (700 - y) * 4)
        ImageDraw.Draw(page).text(place, text, font=ImageFont.load_default(34), fill=0)
    page.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255).save(folder / "a.png")
    rows = [line.split(" | ")[2:] for line in lines_of(folder / "a.png")]
    assert rows == [["Debit", "Credit"], ["", "500.00"], ["75.00"]]


def test_a_scan_is_read_under_a_typed_letterhead(folder):
    scan = documents.Scan("Ferries leave hourly.")
    scan.stamp = documents.prose(1, 5)
    assert "Ferries leave hourly." in lines_of(documents.pdf(folder / "a.pdf", [scan]))


def test_a_picture_with_no_text_says_so(folder):
    Image.effect_noise((200, 200), 30).save(folder / "a.jpg")
    content = content_of(folder / "a.jpg")
    assert (content.text, content.unread) == ("", "It is a picture in which no text was found.")


def saved(name, folder):
    """A showcase document as LibreOffice saved it in an old format."""
    data = (Path(__file__).parent / "saved" / f"{name}.gz").read_bytes()
    (folder / name).write_bytes(gzip.decompress(data))
    return folder / name


def test_old_word_and_powerpoint(folder):
    lines = lines_of(path := saved("showcase.doc", folder))
    assert [line for line in showcase.PARAGRAPHS if line not in lines] == [
        "Consent ☒",
        "Billing Monthly",
    ]
    assert {"Consent [unread: check box or list]", "Acme |  | 500.00", "Check clause"} <= set(lines)
    assert not content_of(path).unread
    slides = content_of(saved("showcase.ppt", folder))
    assert "Roadmap" in slides.text and "Pictures, charts" in slides.unread


def test_one_odd_message_does_not_spoil_a_mailbox(folder):
    letter = "From a Mon Jan 1 00:00:00 2024\nSubject: {}\n\n{}\n\n"
    text = letter.format("A", "Hi.\n\nFrom Monday on, café\nis free.") + letter.format("B", "Yes.")
    (folder / "a.mbox").write_text(text + letter.format("C", "\0" * 198), "utf-8")
    assert lines_of(folder / "a.mbox")[-1] == "[unread: The message holds binary data, not text]"
    assert lines_of(folder / "a.mbox")[3:7] == [
        *("[message 1 continued]", "From Monday on, café", "is free.", "[message 2]")
    ]


def test_rtf(folder):
    (folder / "a.rtf").write_text(
        r"{\rtf1\ansi{\fonttbl{\f0\froman Times;}{\f1\ftech\fcharset2 Symbol;}}{\header Draft}"
        r'50 {\field{\*\fldinst SYMBOL 109 \\f "Symbol"}{\fldrslt}}g, 5 {\f1\fs20 m}m,'
        r" 10{\super 6} caf\'e9\par}"
    )
    assert lines_of(folder / "a.rtf") == ["50 µg, 5 µm, 10^6 café", "[header] Draft"]


def test_opendocument_text(folder):
    names = " ".join(f'xmlns:{n}="urn:{n}"' for n in ("o", "t", "s", "x"))
    content = f"""<o:d {names}><o:automatic-styles>
        <s:style s:name="up"><s:text-properties s:text-position="super 58%"/></s:style>
        <t:list-style s:name="L"><t:l t:level="1" s:num-format="a" s:num-suffix=")"/></t:list-style>
        </o:automatic-styles><o:body><o:text><t:h t:outline-level="2">Terms</t:h>
        <t:list t:style-name="L"><t:list-item><t:p>10<t:span t:style-name="up">6</t:span></t:p>
        </t:list-item><t:list-item><t:p><t:a x:href="{SITE}">here</t:a><t:note><t:note-body>
        <t:p>Why</t:p></t:note-body></t:note></t:p></t:list-item></t:list></o:text></o:body></o:d>"""
    path = documents.package(folder / "a.odt", {"content.xml": content})
    assert lines_of(path) == [
        "## Terms",
        "a) 10^6",
        f"b) [here]({SITE})[^1]",
        "[notes]",
        "[^1]: Why",
    ]


def test_a_book_is_read_in_its_order(folder):
    contents = """<package><item id="a" href="a%201.xhtml"/><item id="b" href="b.xhtml"/>
        <item id="s" href="s.css"/><itemref idref="b"/><itemref idref="a"/></package>"""
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<c><rootfile full-path="book/c.opf"/></c>',
        "book/c.opf": contents,
        "book/a 1.xhtml": '<style>.r{vertical-align:super}</style>10<span class="r">6</span>',
        "book/b.xhtml": '<h1>First</h1>5 <span class="s">m</span>g <font face="Symbol">a°</font>',
        "book/s.css": ".s { font-family: 'Symbol'; }",
    }
    path = documents.package(folder / "a.epub", parts)
    assert lines_of(path) == ["[part 1]", "# First", "5 µg α°", "[part 2]", "10^6"]


def test_mailboxes_saved_pages_and_outlook(folder):
    letter = EmailMessage()
    letter["Subject"] = "Grüße"
    letter.set_content("Open this in a browser.")
    letter.add_alternative('Café <img src="cid:p">', subtype="html", cte="base64")
    letter.get_body(("html",)).add_related(picture().read(), "image", "png", cid="<p>")
    (folder / "a.mhtml").write_bytes(bytes(letter))
    shown = ["Subject: Grüße", "Café [picture, with this text:", f"{IN_PICTURE}]"]
    assert lines_of(folder / "a.mhtml") == shown
    (folder / "a.mbox").write_bytes(b"From a Mon Jan 1 00:00:00 2024\n%b\n" % bytes(letter) * 2)
    assert lines_of(folder / "a.mbox") == ["[message 1]", *shown, "[message 2]", *shown]
    path = containers.msg(folder / "a.msg", "Grüße", "See list.", ("list.txt", b"Bolts"))
    assert lines_of(path) == ["Subject: Grüße", "See list.", "[attachment list.txt]", "Bolts"]


def test_a_binary_workbook(folder):
    path = containers.xlsb(folder / "a.xlsb", [["Item", "Price"], ["Bolts", 0.4]])
    assert lines_of(path)[2:] == ["1: Item | Price", "2: Bolts | 0.4"]


def test_an_archive_is_read_bar_its_secrets_and_what_lies_too_deep(folder):
    nested = b"bottom"
    for name in ("deep.txt", "c.zip", "b.zip"):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.writestr(name, nested)
        nested = data.getvalue()
    bill = documents.pdf(folder / "bill.pdf", ["Due: 40"]).read_bytes()
    files = {"word/bill.pdf": bill, "app/.env": "KEY=hunter2", "a.zip": nested}
    lines = lines_of(documents.package(folder / "all.zip", files))
    assert lines[:2] == ["[file word/bill.pdf page 1]", "Due: 40"]
    assert lines[3::2] == [
        "[unread: app/.env may hold keys or passwords]",
        "[unread: deep.txt lies within too many other files]",
    ]


def test_a_locked_workbook_opens_with_its_password_only(folder):
    path = documents.locked(documents.xlsx(folder / "a.xlsx"), "sesame")
    before = path.read_bytes()
    for password in ("", "wrong"):
        with pytest.raises(Locked):
            content_of(path, password=password)
    assert "Bolts" in text_of(path, password="sesame") and path.read_bytes() == before


@pytest.mark.parametrize(
    "suffix", ["doc", "ppt", "odt", "epub", "msg", "xlsb", "zip", "png", "rtf"]
)
def test_a_damaged_file_gets_a_sentence(folder, suffix):
    (path := folder / f"a.{suffix}").write_bytes(bytes(600) + b"\xff" * 600)
    with pytest.raises(Problem, match=f"a.{suffix} is damaged"):
        content_of(path)
