import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.messages import Message
from desktop_agent.ui.chat.markdown_parser import parse, runs_of
from desktop_agent.ui.chat.maths import formula


def shown(markdown):
    runs = runs_of(parse(markdown, {})[1])
    return "".join(run.text for run in runs).replace("\u2009", " ").replace("\u2002", " ")


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"x = \frac{-b \pm \sqrt{b^2-4ac}}{2a}", "x = (−b ± √(b² − 4ac))/(2a)"),
        (r"\frac{1}{2}mv^2 + \frac{dy}{dx}", "(1/2)mv² + dy/dx"),
        (r"\frac{1}{2}(a+b)", "(1/2)(a + b)"),
        (r"\frac{1}{N} \sum x", "(1/N) ∑ x"),
        (r"\frac{\frac{a}{b}}{c}", "(a/b)/c"),
        (r"\frac{(a+b)(c+d)}{(e+f)}", "((a + b)(c + d))/(e + f)"),
        (r"\left(\frac{a}{b}\right)^2 \ne \frac{a}{b}^2", "(a/b)² ≠ (a/b)²"),
        (r"\sum_{i=1}^{n} x_i \le e^{-x^2}", "∑_(i=1)ⁿ xᵢ ≤ e^(−x²)"),
        (r"\lim_{x \to 0} \frac{\sin x}{x}", "lim_(x→0) (sin x)/x"),
        (r"f'(x) \in \mathbb{R}, \hat{y} = 90^\circ", "f′(x) ∈ ℝ, y\u0302 = 90°"),
        (r"\sqrt[3]{8} \times \binom{n}{k}", "∛8 × (n choose k)"),
        (r"\begin{pmatrix} 1 & -2 \\ 3 & 4 \end{pmatrix}", "(1 −2; 3 4)"),
        (r"\text{cost} = \$1{,}000 \cdot 5\%", "cost = $1,000 · 5%"),
        (r"a \not= b", "a ≠ b"),
        (r"a * b * c_d + e_f", "a * b * c_d + e_f"),
        (r"\unheard x", r"\unheard x"),
        (r"\left( x^", r"\left( x^"),
        (r"\def\a{\a\a}\a", r"\def\a{\a\a}\a"),
    ],
)
def test_a_formula_reads_as_it_is_meant(latex, text):
    assert shown(rf"\({latex}\)") == text


@pytest.mark.parametrize(
    "marked", ["$x^2$", "$ x^2 $", "$$x^2$$", r"\(x^2\)", r"\[ x^2 \]", "**$x^2$**"]
)
def test_each_way_to_mark_a_formula(marked):
    assert shown(f"So {marked}, then") == "So x², then"


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $10",
        "From $5-$10, or US$5 to US$6",
        "It costs 5$ or 10$.",
        "$5 + $10 = $15",
        "$ 5 = half of $ 10",
        "Pay $5 (in $)",
        "Set $HOME/$USER, $a/$b and ${A}=${B}",
        "echo $(date) x=$(pwd)",
        "Prices: $, $$ or $$$",
    ],
)
def test_money_and_variables_stay_text(text):
    assert shown(text) == text


def test_a_tall_tower_of_powers_is_read_once():
    assert shown("$" + "x^{" * 40 + "x" + "}" * 40 + "$").count("x") == 41


def test_code_and_escapes_stay_text():
    assert shown(r"`$x^2$`, \$x^2\$ and \[1\]") == "$x^2$, $x^2$ and [1]"


@given(st.lists(st.sampled_from([*"x2{}^_&()-", r"\frac", r"\sqrt", r"\\", r"\left(", r"\hat"])))
def test_any_source_shows_something_or_itself(parts):
    runs = formula(" ".join(["y", *parts]), display=True)
    assert "y" in "".join(run.text for run in runs)


def test_a_formula_on_display_gets_lines_of_its_own(reader):
    steps = "\\begin{aligned}\ny &= a\n- b \\\\\n&\n=\nc\n\\end{aligned}"
    reader.open(Message("assistant", f"Thus\n$$\n{steps}\n$$\nholds.\n- Next"))
    assert [line.strip() for line in reader.text.splitlines()][:5] == [
        "Thus",
        "y = a − b",
        "= c",
        "holds.",
        "Next",
    ]
