"""Replies in other scripts, wide tables, and what copying them gives."""

import pytest
from PySide6.QtWidgets import QApplication

from desktop_agent.core.messages import Message
from tests.support.replies import FIGURES, wide_table


def show(reader, text):
    reader.open(Message("assistant", text))
    return [text for placed in reader.view.column.in_view for text in placed.display.texts]


def test_bold_needs_no_space_in_chinese(reader):
    show(reader, "**注意：**请先备份。")
    assert reader.text == "注意：请先备份。"


@pytest.mark.parametrize(
    "text",
    ["- שלום\n- Python", "1. שלום\n2. Python", "- [x] مرحبا\n- [ ] Python", "> - שלום\n> - Python"],
)
def test_a_right_to_left_list_has_its_markers_on_the_right(reader, text):
    show(reader, text)
    width, picture = reader.view.column.width, reader.view.grab().toImage()
    left = (reader.view.width() - width) // 2
    end = reader.point("Python", end=True)

    def has_ink(start, stop):
        spots = ((x, y) for x in range(start, stop) for y in range(end.y() - 8, end.y() + 8))
        return any(picture.pixel(x, y) != picture.pixel(0, 0) for x, y in spots)

    assert left + width - 50 < end.x() < left + width - 20
    assert has_ink(end.x() + 4, end.x() + 26) and not has_ink(left, left + width // 2)


@pytest.mark.parametrize("width", [360, 820])
@pytest.mark.parametrize("figure", FIGURES)
def test_no_figure_of_a_wide_table_is_broken_and_its_rows_are_copied_whole(reader, width, figure):
    reader.view.resize(width, 2000)
    texts = show(reader, wide_table(figure))
    assert {text.paragraph.height for text in texts} == {21}
    assert all(text.x + text.paragraph.width <= reader.view.column.width for text in texts)
    reader.view.select_message()
    assert reader.copy().split("\n")[1:] == ["\t".join(["Rent", *[figure] * 12])]


def test_a_long_figure_late_in_a_long_table_is_not_broken(reader):
    rows = "|Some words that need room " * 2 + "|1|\n"
    texts = show(reader, f"|a|b|c|\n|-|-|-|\n{rows * 45}|x|y|123,456,789,012.34|")
    assert texts[-1].paragraph.height == 21


def test_copied_tasks_keep_their_boxes(reader):
    show(reader, "- [x] paid\n- [ ] posted\n  - twice")
    reader.view.select_message()
    assert reader.copy() == "- [x] paid\n- [ ] posted\n  - twice"
    reader.drag("paid", "paid")
    assert reader.copy() == "paid"


def test_a_copied_reply_is_formatted_for_mail_and_markdown_for_an_editor(reader):
    text = "**Dear** <Sam>\n\n- [x] paid\n\n|a|\n|-:|\n|1|\n\n![x](https://a.example/x.png)"
    show(reader, text)
    reader.click("Copy reply")
    html = QApplication.clipboard().mimeData().html()
    assert reader.clipboard == text
    assert all(
        part in html for part in ("<strong>Dear</strong> &lt;Sam&gt;", "☑ paid", 'align="right"')
    )
    assert "<img" not in html
