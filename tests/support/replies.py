"""Replies that are hard to show."""

import calendar

FIGURES = ("12,345.67", "1 234,50 €", "2027-01-04")


def wide_table(figure):
    head = "|".join(["Item", *calendar.month_abbr[1:]])
    return f"|{head}|\n|-|{'-:|' * 12}\n|Rent|{f'{figure}|' * 12}\n"
