"""Sample documents, written with libraries other than those that read them where possible."""

import datetime
import io
import random
import re
import zipfile
import zlib
from contextlib import contextmanager, suppress
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

_WORDS = """account annual balance board budget capital committee contract cost customer delivery
    department district equipment estimate figure forecast growth income insurance interest invoice
    labour market material meeting network office operation order payment period plant policy price
    product project quality quarter rate region report reserve result revenue review risk sales
    schedule service share staff stock supplier survey target tax transport value volume year"""


def prose(seed, lines=40):
    """Sentences of filler, one a line, the same for the same seed."""
    pick, words = random.Random(seed), _WORDS.split()
    joints = ["the", "of", "and", "for", "in"]
    pairs = (
        " ".join(f"{pick.choice(joints)} {pick.choice(words)}" for _ in range(7))
        for _ in range(lines)
    )
    return "\n".join(f"{sentence.capitalize()}." for sentence in pairs)


class Scan(str):
    """A page for `pdf` that shows its text only as a picture, under an optional typed stamp."""

    stamp = ""


def _stream(data, facts=""):
    packed = zlib.compress(data, 1)
    return f"<<{facts}/Filter/FlateDecode/Length {len(packed)}>>stream\n".encode() + (
        packed + b"\nendstream"
    )


def _picture(text):
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("L", (1224, 1584), 255)
    ImageDraw.Draw(image).text((100, 200), text, font=ImageFont.load_default(36), fill=0)
    facts = "/Subtype/Image/Width 1224/Height 1584/ColorSpace/DeviceGray/BitsPerComponent 8"
    return _stream(image.tobytes(), facts)


def pdf(path, pages, *, locked=False):
    """One page for each text, in Latin-1. Braces at the end of a line are small and raised."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]
    objects.append(b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>")
    kids = []
    for page in pages:
        drawing = images = ""
        text = page
        if isinstance(page, Scan):
            objects.append(_picture(page))
            images = f"/XObject<</I {len(objects)} 0 R>>"
            drawing, text = "q 612 0 0 792 0 0 cm /I Do Q ", page.stamp
        escaped = text.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
        shown = " ".join(f"({line}) '" for line in escaped.splitlines())
        shown = re.sub(r"\{(.*?)\}\) '", r") ' /F 6 Tf 4 Ts (\1) Tj /F 10 Tf 0 Ts", shown)
        objects.append(_stream(f"{drawing}BT /F 10 Tf 15 TL 50 760 Td {shown} ET".encode("cp1252")))
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects)} 0 R"
            f"/Resources<</Font<</F 3 0 R>>{images}>>>>".encode()
        )
        kids.append(f"{len(objects)} 0 R")
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>".encode()
    data, table = bytearray(b"%PDF-1.4\n"), "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>/ID[<00><00>]"
    size = len(objects) + 1
    trailer = f"<</Size {size}/Root 1 0 R{lock * locked}>>"
    data += f"xref\n0 {size}\n{table}trailer\n{trailer}\nstartxref\n{len(data)}\n%%EOF\n".encode()
    path.write_bytes(data)
    return path


def long_pdf(path, pages=500, facts=None):
    """Filler, with a sentence in the middle of each page that `facts` names by number."""
    facts = {300: "The lighthouse keeper's cat is called Marmalade."} if facts is None else facts
    texts = (
        "\n".join(filter(None, [prose(n, 20), facts.get(n), prose(-n - pages, 20)]))
        for n in range(1, pages + 1)
    )
    return pdf(path, texts)


def package(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


def word_xml(root, body):
    return (
        f'<w:{root} xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
        ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">'
        f"{body}</w:{root}>"
    )


def docx(path):
    import docx

    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential draft"
    document.add_heading("Supply agreement", 1)
    document.add_paragraph("Before the table.")
    table = document.add_table(3, 3)
    rows = [("Item", "Count", "Price"), ("Bolts", "", "3.50"), ("", "", "42.00")]
    for line, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(line.cells, texts, strict=True):
            cell.text = text
    table.cell(2, 0).merge(table.cell(2, 1)).text = "Total"
    document.add_paragraph("After the table.")
    document.add_paragraph("Pay on time.", "List Number")
    document.add_paragraph("Deliver on time.", "List Number")
    document.save(path)
    return path


def pptx(path):
    from pptx import Presentation
    from pptx.chart.data import CategoryChartData
    from pptx.enum.chart import XL_CHART_TYPE

    deck = Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text = "Roadmap"
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Inside a group"
    first.notes_slide.notes_text_frame.text = "Mention the delay."
    table = second.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Launch", "May"
    data = CategoryChartData()
    data.categories = ["North", "South"]
    data.add_series("Sales", (12, 7.5))
    second.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    deck.save(path)
    return path


HEADER = ["Item", "Due", "Share", "Price", "Code"]
_ROW = [
    ("Bolts", "General"),
    (datetime.date(2024, 2, 1), "dd/mm/yyyy"),
    (0.125, "0.0%"),
    (1234.5, '"$"#,##0.00'),
    (501, "00000"),
]


def xlsx(path):
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Orders")
        sheet.write_row(0, 0, HEADER)
        for column, (value, code) in enumerate(_ROW):
            sheet.write(1, column, value, book.add_format({"num_format": code}))
        book.add_worksheet("Totals").write_formula(2, 1, "=Orders!D2*2", None, 2469)
    return path


def xls(path):
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("Orders")
    for column, (value, code) in enumerate(_ROW):
        sheet.write(0, column, HEADER[column])
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=code))
    book.add_sheet("Totals").write(2, 1, 2469)
    book.save(path)
    return path


def ods_cell(text, facts=""):
    return f"<t:table-cell {facts}><x:p>{text}</x:p></t:table-cell>"


def ods_row(*cells, times=1):
    edge = f'<t:table-cell t:number-columns-repeated="{16_384 - len(cells)}"/>'
    return f'<t:table-row t:number-rows-repeated="{times}">{"".join(cells)}{edge}</t:table-row>'


def ods_package(path, tables, styles=""):
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    content = f"""<o:document-content xmlns:o="{urn}:office:1.0" xmlns:t="{urn}:table:1.0"
        xmlns:x="{urn}:text:1.0" xmlns:s="{urn}:style:1.0">
        <o:automatic-styles>{styles}</o:automatic-styles>
        <o:body><o:spreadsheet>{tables}</o:spreadsheet></o:body></o:document-content>"""
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return package(path, {"mimetype": kind, "content.xml": content})


def ods(path):
    values = [ods_cell("Bolts"), ods_cell("01/02/24", 'o:date-value="2024-02-01"')]
    values += [ods_cell("12.5%", 'o:value="0.125"'), ods_cell("$1,234.50"), ods_cell("00501")]
    orders = ods_row(*map(ods_cell, HEADER)) + ods_row(*values) + ods_row(times=1_048_574)
    totals = ods_row(times=2) + ods_row("<t:table-cell/>", ods_cell(2469))
    tables = {"Orders": orders, "Totals": totals}
    return ods_package(
        path, "".join(f'<t:table t:name="{name}">{rows}</t:table>' for name, rows in tables.items())
    )


def eml(path, attached=None):
    message = EmailMessage()
    message["From"], message["Subject"] = "Büro <office@example.org>", "Grüße"
    message.set_content("<p>The café opens at <b>nine</b>.</p>", subtype="html", charset="latin-1")
    if attached:
        data = attached.read_bytes()
        message.add_attachment(data, "application", "octet-stream", filename=attached.name)
    path.write_bytes(bytes(message))
    return path


def tree(root, files):
    """Write texts by relative path."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8", newline="")
    return root


@contextmanager
def site(pages):
    """A loopback web server. A page is (status, headers, body); a body may be a generator function.

    Yields its address and the requests that it has had.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self)
            status, headers, body = pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(OSError):
                for block in body() if callable(body) else [body]:
                    self.wfile.write(block)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def locked(path, password):
    """Lock an Office file with a password."""
    from msoffcrypto.format.ooxml import OOXMLFile

    plain = io.BytesIO(path.read_bytes())
    with path.open("wb") as stream:
        OOXMLFile(plain).encrypt(password, stream)
    return path
