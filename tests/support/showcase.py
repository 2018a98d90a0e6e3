"""Documents that use every feature which these libraries, or markup written here, can make.

Each piece of text is different, so that one which a reader drops is missed.
"""

import datetime
import io
from base64 import b64encode

from PIL import Image, ImageDraw, ImageFont

SITE = "https://example.org/terms"


def picture(text="Invoice total 1234.56 EUR", kind="PNG", size=(900, 160)):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text((30, 50), text, font=ImageFont.load_default(40), fill="black")
    image.save(data := io.BytesIO(), kind)
    data.seek(0)
    return data


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, shown, settings=""):
    def mark(kind, inner=""):
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{inner}</w:fldChar></w:r>'

    code = f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
    return mark("begin", settings) + code + (shown and mark("separate") + run(shown)) + mark("end")


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def _math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def _formula(tag, settings="", **parts):
    inner = (f"<m:{n}>{p if '<' in p else _math(p)}</m:{n}>" for n, p in parts.items())
    return f"<m:{tag}>{settings}{''.join(inner)}</m:{tag}>"


# Markup for a paragraph, by the line that it is to read as.
EQUATIONS = {
    text: f"<m:oMath>{markup}</m:oMath>"
    for text, markup in {
        "y=√(x+9)": _math("y=") + _formula("rad", deg="", e="x+9"),
        "y=2(a+b)": _math("y=2") + _formula("d", e="a+b"),
        "((p+1)/2)": _formula("f", num="p+1", den="2"),
        "e^(n+1)": _formula("sSup", e="e", sup="n+1"),
        "27^(1/3)": _formula("rad", deg="3", e="27"),
        "|k|": _formula("d", '<m:dPr><m:begChr m:val="|"/><m:endChr m:val="|"/></m:dPr>', e="k"),
        "∑_(i=1)^n (i+2)": _formula(
            "nary", '<m:naryPr><m:chr m:val="∑"/></m:naryPr>', sub="i=1", sup="n", e="i+2"
        ),
        "sin(t)": _formula("func", fName="sin", e="t"),
    }.items()
}
_TICKED = "<w:ffData><w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox></w:ffData>"
_LIST = "<w:ffData><w:ddList><w:result w:val='1'/><w:listEntry w:val='Weekly'/>"
_LIST += "<w:listEntry w:val='Monthly'/></w:ddList></w:ffData>"
_BOX = """<w:r><w:pict><v:rect style="width:150pt;height:30pt"><v:textbox><w:txbxContent>
    <w:p>{}</w:p></w:txbxContent></v:textbox></v:rect></w:pict></w:r>"""
PARAGRAPHS = {
    "Dose 50 µg": run("Dose 50 ") + symbol("Symbol", "F06D") + run("g"),
    "Store at −20": run("Store at ") + symbol("Symbol", "F02D") + run("20"),
    "Approved ✓": run("Approved ") + symbol("Wingdings", "F0FC"),
    "Odd [unread: symbol 4E of Wingdings]": run("Odd ") + symbol("Wingdings", "F04E"),
    "Angle αβ": run("Angle ") + run("ab", '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'),
    "Cells 10^6": run("Cells 10") + run("6", '<w:vertAlign w:val="superscript"/>'),
    "Price ~~withdrawn~~": run("Price ") + run("withdrawn", "<w:strike/>"),
    f"Read [these]({SITE}) first": run("Read ")
    + field(f'HYPERLINK "{SITE}"', "these")
    + run(" first"),
    "Signed Thursday": run("Signed ") + field("QUOTE Thursday", "Thursday"),
    "Consent ☒": run("Consent ") + field("FORMCHECKBOX", "", _TICKED),
    "Billing Monthly": run("Billing ") + field("FORMDROPDOWN", "", _LIST),
    "Controlled": f"<w:sdt><w:sdtPr/><w:sdtContent>{run('Controlled')}</w:sdtContent></w:sdt>",
    "Tagged": f'<w:smartTag w:element="place">{run("Tagged")}</w:smartTag>',
    "Boxed": _BOX.format(run("Boxed")),
    "well-known": run("well") + "<w:r><w:noBreakHyphen/></w:r>" + run("known"),
}
TRACKED = (
    run("Pay in ")
    + '<w:del w:id="8" w:author="Buyer"><w:r><w:delText>thirty</w:delText></w:r></w:del>'
    + f'<w:ins w:id="9" w:author="Buyer">{run("sixty")}</w:ins>'
)


def docx(path, extra=()):
    import docx
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    document = docx.Document()
    section = document.sections[0]
    section.header.paragraphs[0].text = "Confidential draft"
    section.footer.paragraphs[0].text = "Registered office"
    document.add_heading("Supply agreement", 1)
    key = document.part.relate_to(SITE, docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, True)
    linked = f'{run("Click ")}<w:hyperlink r:id="{key}">{run("here")}</w:hyperlink>'
    names = f'{nsdecls("w", "m", "r")} xmlns:v="urn:schemas-microsoft-com:vml"'
    for markup in (*PARAGRAPHS.values(), linked, *extra):
        document.add_paragraph()._p.extend(parse_xml(f"<w:p {names}>{markup}</w:p>"))
    document.add_comment(document.add_paragraph("Disputed").runs, "Check clause", "Buyer")
    for text in ("Deliver promptly", "Insure goods"):
        document.add_paragraph(text, "List Number")
    document.add_paragraph("Bulleted point", "List Bullet")
    table = document.add_table(4, 3)
    rows = [("Party", "Debit", "Credit"), ("Acme", "", "500.00"), ("Smith", "75.00", "")]
    for line, texts in zip(table.rows, rows, strict=False):
        for cell, text in zip(line.cells, texts, strict=True):
            cell.text = text
    table.cell(3, 0).merge(table.cell(3, 1)).text = "Merged"
    table.cell(3, 2).add_table(1, 1).cell(0, 0).text = "Nested"
    document.add_picture(picture(), width=docx.shared.Cm(12))
    document.save(path)
    return path


def xlsx(path):
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Budget")
        sheet.set_column(0, 3, 18)
        sheet.fit_to_pages(1, 0)
        sheet.set_header("&CQuarterly figures")
        values = [
            ("Rate", 0.0449, "0%"),
            ("Price", 0.4, "0"),
            ("Revenue", 1234567, "#,##0,"),
            ("Fee", -1234.5, '"$"#,##0.00;("$"#,##0.00)'),
            ("Due", datetime.date(2024, 2, 1), "yyyy-mm-dd"),
            ("Lap", 62.34 / 86_400, "hh:mm:ss.000"),
            ("Postcode", 501, "00000"),
            ("Paid", True, "General"),
        ]
        for at, (name, value, code) in enumerate(values):
            sheet.write(at, 0, name)
            sheet.write(at, 1, value, book.add_format({"num_format": code}))
        sheet.write_row("A9", ["Double", "=B2*2"])
        sheet.write_row("A10", ["Broken", "=1/0"])
        sheet.write_url("A11", SITE, string="here")
        sheet.merge_range("A12:B12", "Merged title")
        sheet.write_rich_string("A13", "10", book.add_format({"font_script": 1}), "6")
        sheet.write("B13", "withdrawn", book.add_format({"font_strikeout": True}))
        sheet.write_comment("A1", "Check source")
        sheet.insert_textbox("A15", "Boxed remark")
        sheet.insert_image(
            "A22", "a.png", {"image_data": picture(), "x_scale": 0.5, "y_scale": 0.5}
        )
        chart = book.add_chart({"type": "pie"})
        chart.add_series(
            {"name": "Shares", "categories": "=Budget!A1:A2", "values": "=Budget!B1:B2"}
        )
        chart.set_title({"name": "Split overview"})
        sheet.insert_chart("A28", chart)
    return path


def pptx(path):
    from pptx import Presentation
    from pptx.chart.data import CategoryChartData, XyChartData
    from pptx.enum.chart import XL_CHART_TYPE
    from pptx.util import Cm

    deck = Presentation()
    first, second, third = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(3))

    def box(shapes, top, text):
        shape = shapes.add_textbox(Cm(1), Cm(top), Cm(15), Cm(1))
        shape.text = text
        return shape

    first.shapes.title.text = "Roadmap"
    box(first.shapes.add_group_shape().shapes, 5, "Grouped words")
    box(first.shapes, 7, "here").text_frame.paragraphs[0].runs[0].hyperlink.address = SITE
    for paragraph in box(first.shapes, 9, "Plan\nBuild").text_frame.paragraphs:
        settings = paragraph._p.get_or_add_pPr()
        settings.append(settings.makeelement(settings.tag[:-3] + "buAutoNum", type="romanUcPeriod"))
    first.slide_layout.shapes._spTree.append(box(first.shapes, 17, "Company motto")._element)
    first.shapes.add_picture(picture(), Cm(1), Cm(12), Cm(15))
    first.notes_slide.notes_text_frame.text = "Mention delay"
    table = second.shapes.add_table(2, 3, Cm(1), Cm(4), Cm(20), Cm(2)).table
    for cell, text in zip(
        table.iter_cells(), ["Step", "Spent", "Left", "Launch", "", "40"], strict=True
    ):
        cell.text = text
    data = CategoryChartData()
    data.categories = ["North", "South"]
    data.add_series("Sales", (12, 7.5))
    chart = second.shapes.add_chart(XL_CHART_TYPE.PIE, Cm(1), Cm(8), Cm(15), Cm(9), data).chart
    chart.chart_title.text_frame.text, chart.has_legend = "Regional split", True
    points = XyChartData()
    points.add_series("Trial").add_data_point(1.5, 3)
    chart = third.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, Cm(5), Cm(20), Cm(9), points).chart
    chart.value_axis.axis_title.text_frame.text = "Yield"
    deck.save(path)
    return path


def html(path):
    stored = b64encode(picture().read()).decode()
    path.write_text(
        f"""<meta charset=utf-8><h1>Bakery</h1><p>Click <a href="{SITE}">here</a> now
        <p>Flour 10<sup>3</sup> <s>sugar</s><ol start=3><li>Knead<li>Bake</ol>
        <table><tr><th>Loaf<th>Small<th>Large<tr><td>Rye<td><td>4.20</table>
        <p>Name <input value="Baker"> <input type=checkbox checked> Sliced
        <select><option>Brown<option selected>White</select>
        <p><math><mfrac><mi>a</mi><mrow><mi>b</mi><mo>+</mo><mn>1</mn></mrow></mfrac></math>
        <p><svg><text>Drawn</text></svg><iframe src="map.html"></iframe>
        <p><img src="gone.png" alt="Shop front"><p><img src="data:image/png;base64,{stored}">""",
        "utf-8",
    )
    return path


def pdf(path, content="", annotations=(), page="", catalog=""):
    """One page, drawn by these operators in Helvetica. Annotations are objects 6, 7 and so on."""
    keys = " ".join(f"{6 + n} 0 R" for n in range(len(annotations)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "<</Type/Pages/Count 1/Kids[3 0 R]>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Annots[{keys}]{page}"
        "/Resources<</Font<</F 5 0 R>>>>>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        *annotations,
    ]
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    path.write_bytes(f"%PDF-1.7\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode("cp1252"))
    return path


def drawn(*texts):
    """Operators that draw each (x, y, text) in 10 points."""
    return " ".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in texts)


def form(path):
    labels = ["Name:", "Smoker:", "Pets:", "Plan:", "Click here now", "Fee waived", "Old price"]
    content = drawn(*((50, 700 - 30 * n, label) for n, label in enumerate(labels)))
    widget = "<</Type/Annot/Subtype/Widget/F 4/DA(/F 10 Tf)/T({})/Rect[150 {} 300 {}]{}>>".format
    stamp = drawn((2, 5, "APPROVED"))
    annotations = [
        widget("name", 695, 712, "/FT/Tx/V(Jane Doe)"),
        widget("smoker", 665, 682, "/FT/Btn/V/Yes/AS/Yes"),
        widget("pets", 635, 652, "/FT/Btn/V/Off/AS/Off"),
        widget("plan", 605, 622, "/FT/Ch/Ff 131072/Opt[[(1)(Basic)][(2)(Premium)]]/V(2)"),
        f"<</Subtype/Link/Rect[73 577 95 590]/A<</S/URI/URI({SITE})>>>>",
        "<</Subtype/Highlight/Rect[68 547 102 560]/T(Buyer)/Contents(Since when?)>>",
        "<</Subtype/FreeText/Rect[50 480 200 495]/DA(/F 10 Tf)/Contents(Typed remark)>>",
        "<</Subtype/Stamp/Rect[50 440 150 460]/AP<</N 15 0 R>>>>",
        "<</Subtype/Ink/Rect[50 400 150 420]/InkList[[50 400 150 420]]>>",
        f"<</Subtype/Form/BBox[0 0 100 20]/Resources<</Font<</F 5 0 R>>>>/Length {len(stamp)}>>"
        f"stream\n{stamp}\nendstream",
    ]
    fields = "/AcroForm<</Fields[6 0 R 7 0 R 8 0 R 9 0 R]/NeedAppearances true"
    fields += "/DR<</Font<</F 5 0 R>>>>>>"
    pdf(path, f"{content} 0.5 w 50 523 m 66 523 l S", annotations, catalog=fields)
    path.write_bytes(path.read_bytes().replace(b" 15 0 R]", b"]"))  # the stamp's drawing
    return path
