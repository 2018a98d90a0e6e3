import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.app.output_tail import TAIL_LINES, OutputTail
from desktop_agent.ui.chat.code import commands, highlighted
from desktop_agent.ui.chat.markdown_parser import parser
from desktop_agent.ui.chat.markdown_splitter import LONGEST, Splitter, whole_code
from desktop_agent.ui.chat.text import split_text

DOCUMENTS = [
    "Text\n- a\n- b\n\n  more b\n\nAfter",
    "1. a\n\n   ```sh\n   ls\n\n     x\n   ```\n   then\n2. b\n    - c\n\n      under c",
    "- a\nlazy\n# Heading\ntext",
    "The year\n2024. was long",
    "````md\n```\ninner\n```\n````\nout",
    "~~~\n- not a list\n\n# nor a heading\n~~~",
    "- ```\n  code\n  ```\n- next",
    "Title\n---\n* * *\n- - -\ntext",
    "    indented\n\n    code\n\ntext",
    "> quote\n> - item\n> ```\n> code\n> ```\n\ntext",
    "``` not `a` fence\ntext",
    "-\n  late\n- - nested\n\n10. ten\n    on",
]


def split(*chunks):
    splitter = Splitter()
    for chunk in chunks:
        splitter.feed(chunk)
        splitter.unfinished()
    return splitter.finished + splitter.unfinished()


def leaves(text, depth=0):
    """Each paragraph or code block of a text, and how many list items it lies in."""
    for token in parser().parse(text + "\n"):
        depth += token.nesting if token.tag == "li" else 0
        if token.content:
            yield depth, token.type == "inline", token.content.rstrip("\n")


@pytest.mark.parametrize("text", DOCUMENTS)
def test_pieces_read_as_the_whole_document_does(text):
    found = []
    for piece in split(text):
        code = [(piece.depth, False, piece.text)]
        found += leaves(piece.text, piece.depth) if piece.language is None else code
    assert found == list(leaves(text))


@given(st.lists(st.sampled_from([*DOCUMENTS, "\n", "\n\n", "x" * 2_000, "y\n" * 40])), st.data())
def test_pieces_are_small_and_do_not_depend_on_how_the_text_arrived(parts, data):
    text = "".join(parts)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    chunks = (text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    assert split(*chunks) == split(text)
    assert all(len(piece.text) < 3 * LONGEST for piece in split(text))


@given(
    st.lists(st.sampled_from(["a", " ", "\t", "\n", "\n" * 70, '"""', "b c" * 900])).map("".join)
)
def test_code_comes_back_exactly_however_it_was_cut(code):
    assert whole_code(split(f"```\n{code}\n```\nAfter"), 0) == code


@pytest.mark.parametrize("language", ["python", "console", "json", "no such language"])
def test_highlighting_never_changes_the_code(language):
    code = '\n$ if x:\n\t"""a\n\nb""" # c\n'
    lines = highlighted(code, language)
    assert "\n".join("".join(run.text for run in line) for line in lines) == code


def test_keywords_and_strings_get_their_colours():
    colors = {run.text: run.color for run in highlighted("return 'a'", "python")[0]}
    assert colors == {"return": "syntax_keyword", " ": "", "'a'": "syntax_string"}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("# tidy\nls\necho '$ x'", "# tidy\nls\necho '$ x'"),
        ("$ ls \\\n> -l\ntotal 0\n$ pwd\n/home", "ls \\\n-l\npwd"),
        ("$ cat > a <<'END'\n$ kept\nEND\noutput", "cat > a <<'END'\n$ kept\nEND"),
        ("PS C:\\> dir\nfiles", "dir"),
        ("cat <<END\n$ kept\nEND", "cat <<END\n$ kept\nEND"),
    ],
)
def test_commands_lose_their_prompts_and_output(block, expected):
    assert commands(block) == expected


def test_output_loses_its_escapes_and_progress_keeps_its_last_state():
    tail = OutputTail("\x1b[3")
    for chunk in ("1mred\x1b[0m\r\n", "\x1b]0;title\x07 10%\r", " 99%\r"):
        tail.add(chunk, stderr=False)
    tail.add("oops\n", stderr=True)
    assert tail.lines() == [("red", False), (" 99%", False), ("oops", True)]


def test_a_flood_keeps_a_bounded_tail_and_says_so():
    tail = OutputTail()
    for number in range(3_000):
        tail.add(f"{number}\n" * 50, stderr=bool(number % 2))
    lines = tail.lines()
    assert len(lines) == TAIL_LINES + 1
    assert (lines[0][0], lines[-1]) == ("… earlier output is not shown", ("2999", True))


@given(st.text("ab \n"))
def test_passages_are_bounded_and_lose_no_letter(text):
    parts = list(split_text(text, 5))
    assert max(map(len, parts)) <= 5
    assert "".join("".join(parts).split()) == "".join(text.split())
