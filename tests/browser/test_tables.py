"""Which of a table's columns become numbers."""

import pytest

from desktop_agent.browser.tables import typed


@pytest.mark.parametrize(
    ("cells", "values", "code"),
    [
        (["1,234.50", "", "-7"], [1234.5, None, -7], "#,##0.00"),
        (["1.234,5 €", "−3 €"], [1234.5, -3], '#,##0.0 "€"'),
        (["$12.00", "-$0.10"], [12, -0.1], '"$"0.00'),
        (["7.1%", "100%"], [0.071, 1], "0.0%"),
        (["2024", "2025"], [2024, 2025], "0"),
    ],
)
def test_a_column_of_figures_becomes_numbers(cells, values, code):
    assert typed([["Head"], *([cell] for cell in cells)]) == (
        [["Head"], *([value] for value in values)],
        {0: code},
    )


@pytest.mark.parametrize(
    "cells",
    [["1,234", "5,678"], ["007", "8"], ["$1", "€1"], ["1", "n/a"], ["1.2.3"], ["1" * 16], [""]],
)
def test_a_column_that_could_be_misread_stays_text(cells):
    rows = [["Head"], *([cell] for cell in cells)]
    assert typed(rows) == (rows, {})
