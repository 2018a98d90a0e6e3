import datetime
import itertools

import pytest
import xlsxwriter

from desktop_agent.core.errors import Problem
from desktop_agent.documents import parsing, readers
from desktop_agent.documents.readers import xlsx
from desktop_agent.documents.tables import query
from tests.support import documents
from tests.support.reading import text_of

_versions = itertools.count()


@pytest.fixture
def ask(folder, monkeypatch):
    """Query a file, or CSV text, in this process, which must keep all its memory."""
    monkeypatch.setattr(parsing.host, "limit_memory", lambda _: None)

    def run(source, sql=""):
        if isinstance(source, str):
            source = documents.tree(folder, {"a.csv": source}) / "a.csv"
        file = readers.File(str(source), source.name, source.suffix)
        return readers.finished(query.query(file, next(_versions), sql)).split("\n")

    return run


@pytest.mark.parametrize(
    "text",
    [
        "Item,Price\na,1234.50\nb,-3\n",
        'Item,Price\r\na,"$1,234.50"\r\nb,($3.00)\r\n',
        "\ufeffsep=;\nItem;Price\na;1.234,50 €\nb;3,00-\n",
        "Orders of May\t\n\nItem\t Price \na\t1 234,5\n\t\nb\t−3\nc\tn/a\n",
        "Item,Price\na,1234.5\nb,-3\nTotal,1231.5\n",
        "Item,Price\n,EUR\na,\uff11234\uff0e5\nb,-3\n",
    ],
)
def test_numbers_add_up_however_they_were_saved(ask, text):
    assert ask(text, "SELECT sum(Price) AS s, min(price) AS m FROM data")[1] == "1231.5 | -3"


@pytest.mark.parametrize(
    ("cells", "first", "note"),
    [
        (["13/02/2024", "01/03/2024"], "2024-02-13", ""),
        (["02/13/2024", "03/01/2024"], "2024-02-13", ""),
        (["01.02.2024", "01.03.2024"], "2024-02-01", ""),
        (["Feb 1, 2024 3:05 PM"], "2024-02-01 15:05:00", ""),
        (["01/02/2024", "01/03/2024"], "01/02/2024", "its day or its month first"),
        (["1.234", "2.500"], "1.234", "a decimal or a thousands mark"),
        (["$5", "€6"], "$5", "mixes $ and €"),
        (["00501", "10001"], "00501", ""),
        (["4111111111111111111"], "4111111111111111111", ""),
        (["12.5%"], "0.125", ""),
        (["1", "2", "3", "4", "tbd"], "1", "NULL for what is not a number: 'tbd'"),
    ],
)
def test_a_column_is_converted_only_where_it_has_one_meaning(ask, cells, first, note):
    text = "Item;Value\n" + "".join(f"x;{cell}\n" for cell in cells)
    _, value, *notes = ask(text, "SELECT Value FROM data LIMIT 1")
    assert value == first and bool(notes) == bool(note) and note in "".join(notes)


def test_a_workbook_has_a_table_for_each_sheet_with_true_values(ask, folder):
    with xlsxwriter.Workbook(path := folder / "a.xlsx") as book:
        sheet = book.add_worksheet("Q1 sales")
        sheet.write_row("B3", ["Day", "Price", "Price"])
        sheet.write("B4", datetime.date(2024, 2, 1), book.add_format({"num_format": "d mmm"}))
        sheet.write_row("C4", [0.4, "=C4*7"], book.add_format({"num_format": "0"}))
        book.add_worksheet("Rates").write_column("A1", ["Rate", 2])
    assert ask(path)[1] == '"Q1 sales" (1 row): "Day" date, "Price" number, "Price_D" number'
    sql = 'SELECT s.rowid, Day, "Price_D" / Rate FROM "Q1 sales" s, Rates'
    assert ask(path, sql)[1] == "4 | 2024-02-01 | 1.4"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ('SELECT sum("Prize") FROM data', "no such column: Prize"),
        ("DELETE FROM data", "only SELECT"),
        ("ATTACH '{}/copy.db' AS other", "only SELECT"),
        ("VACUUM INTO '{}/copy.db'", "only SELECT"),
        (
            "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT count(*) FROM n",
            "over",
        ),
    ],
)
def test_a_bad_query_is_told_with_the_columns(ask, folder, monkeypatch, sql, cause):
    monkeypatch.setattr(query, "MAX_SECONDS", 0.05)
    with pytest.raises(Problem, match=f'(?s){cause}.*"Price" number'):
        ask("Price\n1\n", sql.format(folder))
    assert [path.name for path in folder.iterdir()] == ["a.csv"]


def test_a_long_result_says_that_there_is_more(ask):
    assert "more rows" in ask("n\n" + "1\n" * 300, "SELECT * FROM data")[-1]


def test_a_large_sheet_has_every_row_and_says_what_it_lacks(folder, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_FORMATTED_BYTES", 0)
    text = text_of(path := documents.xlsx(folder / "a.xlsx"))
    assert "2: Bolts | 2024-02-01 | 0.125 | 1234.5 | 501" in text and "formatting" in text
    assert "12.5%" in text_of(path, details=True)
