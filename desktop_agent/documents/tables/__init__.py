"""Answers questions about a spreadsheet or CSV file with SQL, on a copy in memory."""

from desktop_agent.documents.sources import suffix_of

WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xlsb", ".xls", ".ods")
ADVICE = (
    "Never count, total or rank from a part of this table: query_table (in the family tables)"
    " runs SQL on all its rows."
)


def is_table(name: str) -> bool:
    return suffix_of(name) in (*WORKBOOKS, ".csv", ".tsv")
