"""What every front end shares in showing a reply."""

import io

import pytest
from hypothesis import given, strategies
from markdown_it import MarkdownIt
from rich.console import Console

from desktop_agent.app import reply_html
from desktop_agent.app.table_bands import bands
from desktop_agent.documents.markdown import markdown_parser
from desktop_agent.frontends.terminal.rendering import Markdown
from tests.support.replies import FIGURES, wide_table


def in_terminal(text, width=80):
    Console(file=(screen := io.StringIO()), width=width).print(Markdown(text), crop=False)
    return screen.getvalue()


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**注意：**请", "<strong>注意：</strong>请"),
        ("**注意:**请", "<strong>注意:</strong>请"),
        (
            "这是**“重点”**内容和**（二）**项",
            "这是<strong>“重点”</strong>内容和<strong>（二）</strong>项",
        ),
        ("**重要。**Python", "<strong>重要。</strong>Python"),
        ("これは*「強調」*です", "これは<em>「強調」</em>です"),
        ("**스크립트(script)**는", "<strong>스크립트(script)</strong>는"),
        ("**หมายเหตุ:**กรุณา", "<strong>หมายเหตุ:</strong>กรุณา"),
        ("~~旧的。~~新的", "<s>旧的。</s>新的"),
        ("运行**`ls`**命令", "运行<strong><code>ls</code></strong>命令"),
        ("**Note:**this", "<strong>Note:</strong>this"),
        ("文件_名_称 和 2 * 3 * 4", "文件_名_称 和 2 * 3 * 4"),
    ],
)
def test_emphasis_needs_no_space_beside_it(text, html):
    assert markdown_parser().renderInline(text) == html
    assert html in reply_html.html(text)
    assert ("*" in in_terminal(text)) == ("*" in html)


@given(strategies.text("*_~ab(). \n", max_size=30))
def test_other_text_is_read_as_commonmark_has_it(text):
    assert markdown_parser().render(text) == MarkdownIt().enable("strikethrough").render(text)


@given(
    strategies.lists(strategies.integers(1, 60), min_size=1, max_size=20),
    strategies.integers(60, 200),
)
def test_bands_fit_and_have_every_column_in_order(widths, room):
    found = bands(widths, room)
    assert all(sum(widths[at] for at in band) <= room for band in found)
    assert [at for band in found for at in band if at] == list(range(1, len(widths)))


@pytest.mark.parametrize("width", [40, 80, 200])
@pytest.mark.parametrize("figure", FIGURES)
def test_the_terminal_breaks_no_figure_of_a_wide_table(figure, width):
    shown = in_terminal(wide_table(figure), width)
    assert shown.count(figure) == 12
    assert max(map(len, shown.splitlines())) <= width
