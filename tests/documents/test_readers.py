import json
import sys
import zipfile
from email.message import EmailMessage

import docx
import pptx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.documents import ocr, sources
from desktop_agent.documents.sources import find_tesseract
from desktop_agent.memory.passages import passages, pieces
from tests.support import documents
from tests.support.documents import Scan, word_xml
from tests.support.reading import content_of, text_of


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("第三季度的销售报告已经完成，请各部门经理查阅。\n", "gbk"),
        ("会議は明日の午後三時から始まります。資料を準備してください。\n", "shift_jis"),
        ("Отчёт о продажах за третий квартал готов к проверке.\n", "cp1251"),
        ("Grüße aus Köln\n", "utf-16"),
        ("Grüße aus Köln\n", "utf-8-sig"),
        ("", "utf-8"),
    ],
)
def test_text_in_common_encodings(folder, text, encoding):
    (folder / "a.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert text_of(folder / "a.txt") == text


def test_a_log_with_a_hole_from_a_crash_is_read(folder):
    (folder / "a.log").write_bytes(b"Started the job.\n" + bytes(4000) + b"Started again.\n")
    assert text_of(folder / "a.log") == "Started the job.\n␀Started again.\n"


def test_a_table_stays_as_written_and_its_header_follows_its_passages(folder):
    text = "Orders;;\n\nItem;Due;Price\n" + "Bolts;01/02/2024;1.234,50\n" * 100
    documents.tree(folder, {"a.csv": text})
    assert text_of(folder / "a.csv") == text
    assert list(passages(0, content_of(folder / "a.csv"), len))[-1].header == "Item;Due;Price"


def test_pdf_pages_are_marked(folder):
    path = documents.pdf(folder / "a.pdf", ["Café", "", "Last"])
    assert text_of(path) == "[page 1]\nCafé\n\n[page 2]\n\n\n[page 3]\nLast\n\n"
    assert content_of(path).unread == ""


def test_a_pdf_keeps_powers_and_real_hyphens(folder):
    page = "1,012 is not 10{12}\nA well-known inter-\nnational and well-\nknown ISO-\n9001 firm."
    assert text_of(documents.pdf(folder / "a.pdf", [page])).split()[2:] == [
        *("1,012", "is", "not", "10^12", "A", "well-known", "international", "and", "well-known"),
        *("ISO-9001", "firm."),
    ]


@pytest.fixture
def half_scanned(folder):
    stamped = Scan("Ferries leave hourly.")
    stamped.stamp = "Received 12"
    return documents.pdf(folder / "a.pdf", ["Typed", Scan("The harbour closes at noon."), stamped])


@pytest.mark.skipif(not find_tesseract(), reason="Tesseract is not installed")
def test_scanned_pages_are_recognised(half_scanned):
    content = content_of(half_scanned)
    assert content.sections[1].text.endswith("may have errors]\nThe harbour closes at noon.")
    assert "Ferries leave hourly." in content.sections[2].text
    assert content.unread == ""


def test_scans_that_cannot_be_recognised_are_named(half_scanned, monkeypatch):
    monkeypatch.setattr(ocr, "find_tesseract", lambda: str(half_scanned))
    content = content_of(half_scanned)
    assert content.unread == "Pages 2–3 are unread: scanned. Tesseract failed."
    assert content.sections[2].text == "[unread: scanned. Tesseract failed]\nReceived 12"
    assert content.provisional


def test_pages_lost_with_the_end_of_a_pdf_are_named(folder):
    path = documents.pdf(folder / "a.pdf", ["Kept", "Lost"])
    data = path.read_bytes().replace(b"6 0 obj", b"%      ").replace(b"%%EOF", b"")
    path.write_bytes(data)
    assert content_of(path).unread == "Page 2 is unread: the file is cut short."


def test_docx_keeps_its_order_columns_and_numbering(folder):
    assert text_of(documents.docx(folder / "a.docx")) == (
        "# Supply agreement\nBefore the table.\n\nItem | Count | Price\nBolts |  | 3.50\n"
        "Total |  | 42.00\n\nAfter the table.\n1. Pay on time.\n2. Deliver on time.\n\n"
        "[header]\nConfidential draft\n\n"
    )


def test_docx_footnotes_text_boxes_and_tracked_changes(folder):
    def run(text):
        return f"<w:r><w:t>{text}</w:t></w:r>"

    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    body = f"""<w:body><w:p>{run("Pay")}<w:r><w:tab/></w:r><w:del>{run("90")}</w:del>
        <w:ins>{run("30")}</w:ins><w:r><w:br/></w:r>{run("days")}
        <w:r><w:footnoteReference w:id="2"/></w:r></w:p>
        <w:p><mc:AlternateContent><mc:Choice>{box}</mc:Choice>
        <mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:p></w:body>"""
    note = f'<w:footnote w:id="2"><w:p>{run("Working days.")}</w:p></w:footnote>'
    parts = {"document": body, "footnotes": note}
    path = documents.package(
        folder / "a.docx", {f"word/{name}.xml": word_xml(name, xml) for name, xml in parts.items()}
    )
    assert [line for line in text_of(path).split("\n") if line] == [
        *(
            "Pay\t30",
            "days[^1] [has tracked changes, shown as if accepted]",
            "Boxed",
            "[footnotes]",
            "[^1]: Working days.",
        )
    ]


def test_slides_with_groups_tables_charts_and_notes(folder):
    assert text_of(documents.pptx(folder / "a.pptx")) == (
        "[slide 1]\nRoadmap\nInside a group\nNotes: Mention the delay.\n\n"
        "[slide 2]\nLaunch | May\n[pie chart]\nChart | North | South\nSales | 12 | 7.5\n\n"
    )


def test_html_is_read_in_its_declared_encoding(folder):
    page = "<meta charset=koi8-r><h1>Да</h1><script>no</script><table><tr><td>1<td>2</table>a<br>b"
    (folder / "a.html").write_bytes(page.encode("koi8-r"))
    assert text_of(folder / "a.html") == "# Да\n1 | 2\na\nb"


def test_mail_with_its_attachment(folder):
    text = text_of(documents.eml(folder / "a.eml", documents.pdf(folder / "bill.pdf", ["Due: 40"])))
    assert "Subject: Grüße\n\nThe café opens at nine." in text
    assert "[attachment bill.pdf page 1]\nDue: 40" in text


def test_an_attachment_is_never_passed_over_in_silence(folder):
    letter = EmailMessage()
    letter["Subject"] = "Order"
    letter.set_content("Attached.")
    letter.add_attachment(b"PK", "application", "zip", filename="all.zip")
    letter.add_attachment("SUMMARY:£5 lunch", subtype="csv", charset="cp1252")
    (folder / "a.eml").write_bytes(bytes(letter))
    assert "all.zip is damaged" in content_of(folder / "a.eml").unread
    assert "SUMMARY:£5 lunch" in text_of(folder / "a.eml")


def test_a_notebook_has_outputs_but_no_picture_data(folder):
    outputs = [
        {"output_type": "stream", "text": ["4\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA"}},
    ]
    cell = {"cell_type": "code", "source": ["x = 4\n", "print(x)"], "outputs": outputs}
    documents.tree(folder, {"a.ipynb": json.dumps({"cells": [cell]})})
    assert (
        text_of(folder / "a.ipynb")
        == "[cell 1, code]\nx = 4\nprint(x)\nOutput:\n4\n[unread: picture]\n\n"
    )


def test_a_file_is_read_by_what_it_is_rather_than_by_its_name(folder):
    assert "Bolts" in text_of(documents.xlsx(folder / "export.xls"))
    assert "Hello" in text_of(documents.pdf(folder / "download", ["Hello"]))


@pytest.mark.parametrize("kind", ["docx", "pptx", "xlsx", "xls", "ods", "long_pdf"])
def test_a_truncated_document_is_refused(folder, kind):
    path = getattr(documents, kind)(folder / f"a.{kind.removeprefix('long_')}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(Problem, match="damaged, cut short"):
        content_of(path)


def test_locked_documents_are_refused(folder):
    (folder / "a.docx").write_bytes(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"))
    for path in (folder / "a.docx", documents.pdf(folder / "a.pdf", ["x"], locked=True)):
        with pytest.raises(Problem, match="locked with a password"):
            content_of(path)


def test_a_zip_bomb_is_refused_unopened(folder):
    archive = zipfile.ZipFile(folder / "a.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("word/document.xml", "w") as part:
        for _ in range(30):
            part.write(bytes(10**6))
    with pytest.raises(Problem, match="unpacks to 30 MB"):
        content_of(folder / "a.docx")


def test_xml_cannot_pull_in_another_file(folder):
    documents.tree(folder, {"other": "private"})
    xml = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(folder / "other").as_uri()}">]>'
    xml += word_xml("document", "<w:p><w:t>a&e;</w:t></w:p>")
    assert text_of(documents.package(folder / "a.docx", {"word/document.xml": xml})).strip() == "a"


@given(st.lists(st.sampled_from(["word ", "\n", "\n\n", "字" * 90, "x" * 700, ". "])).map("".join))
def test_passages_add_up_to_the_text(text):
    parts = list(pieces(text))
    assert "".join(parts) == text
    assert all(0 < len(part) <= 1000 for part in parts)


def test_formatting_that_changes_the_meaning_is_kept(tmp_path):
    document, slides = docx.Document(), pptx.Presentation()
    paragraph = document.add_paragraph("10")
    paragraph.add_run("6").font.superscript = True
    paragraph.add_run(" on the 1")
    paragraph.add_run("st").font.superscript = True
    for text in ("o", "ld"):
        paragraph.add_run(text).font.strike = True
    paragraph.add_run("new").font.strike = False
    document.add_paragraph().add_run("unseen").font.hidden = True
    document.save(tmp_path / "a.docx")
    (tmp_path / "a.html").write_text(
        "10<sup>6</sup> on the 1<sup>st</sup><s>old</s>new<p>[hidden: unseen]"
    )
    for name in ("a.docx", "a.html"):
        assert text_of(tmp_path / name).strip() == "10^6 on the 1st~~old~~new\n[hidden: unseen]"
    title = slides.slides.add_slide(slides.slide_layouts[0]).shapes.title
    title.text = "10"
    power = title.text_frame.paragraphs[0].add_run()
    power.text = "6"
    power.font._element.set("baseline", "30000")
    slides.slides[0].element.set("show", "0")
    slides.save(tmp_path / "a.pptx")
    assert text_of(tmp_path / "a.pptx").strip() == "[hidden slide 1]\n10^6"


def test_html_keeps_its_list_numbers_and_its_columns(tmp_path):
    (tmp_path / "a.html").write_text(
        "<ol start=4 type=a><li>x<li>y</ol><table><tr><td rowspan=2 colspan=2>A<td>B<tr><td>C"
        "<tr><td>D<td>E<td>F</table>"
    )
    lines = [line.strip() for line in text_of(tmp_path / "a.html").split("\n")]
    assert lines == ["d. x", "e. y", "A |  | B", "|  | C", "D | E | F"]


def test_text_in_unusual_places_is_not_dropped(tmp_path):
    letter = EmailMessage()
    letter["Subject"] = "Photos"
    letter.set_content("first words")
    letter.add_attachment(b"\x89PNG", "image", "png", filename="a.png")
    letter.add_attachment("last wörds", disposition="inline")
    shown = {"text/html": "<b>last wörds</b>", "text/plain": "<IPython.core.display.HTML object>"}
    outputs = [{"output_type": "display_data", "data": shown}]
    cell = {"cell_type": "code", "source": "first words", "outputs": outputs}
    for name, data in {
        "a.eml": bytes(letter),
        "a.html": "\ufeff<meta charset=latin-1>first words</body></html><p>last wörds".encode(),
        "a.ipynb": json.dumps({"cells": [cell]}).encode(),
    }.items():
        (tmp_path / name).write_bytes(data)
        text = text_of(tmp_path / name)
        assert (text.count("first words"), text.count("last wörds")) == (1, 1), name


def test_a_system_with_no_engine_reads_the_rest_and_says_what_it_lacks(half_scanned, monkeypatch):
    for module in (ocr, sources):
        monkeypatch.setattr(module, "find_tesseract", lambda: None)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    content = content_of(half_scanned)
    assert "Typed" in content.text and "needs Tesseract here" in content.unread
