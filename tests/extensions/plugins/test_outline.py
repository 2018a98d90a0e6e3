from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.extensions.plugins.outline import outline
from tests.support.plugins import source

TYPED = source('''
    from typing import Literal

    @tool
    def find(context: Context, word: str, tags: list[int], *, how: Literal["a", "b"] = "a",
             most: int = 5, exact: bool = False):
        """Find a word.

        Args:
            word: What to find.
        """
''')


def test_the_syntax_alone_gives_the_schema_that_running_the_file_would():
    names = {}
    exec(TYPED, names)
    real, (read,) = names["find"].spec, outline(TYPED).tools
    del real.parameters["properties"]["how"]["type"]
    assert read.spec == real


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def (", "Line 1 is not valid Python"),
        ("x = 1", "no top-level function"),
        (source("", access=["root"]), "no access named root"),
        (source("", access="read"), "access must be a list"),
        (source("", acess=[]), "no key named acess"),
        (source("", timeout=0), "timeout must be"),
        (source("", ["x @ file:///x.whl"]), "not a package's name"),
        (source("", ["--index-url=x"]), "not a package's name"),
        ("# /// script\n# = 1\n# ///\n", "not valid TOML"),
        (source("@command(pattern='(')\ndef f(): pass"), "pattern of f"),
        (source("@tool(effect='write')\ndef f(): pass"), "effect of f must be one of read"),
        (source("@cache\n@tool\ndef f(): pass"), "@tool must be the first"),
        (source("@tool\ndef größe(): pass"), "ASCII"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(Problem, match=cause):
        outline(text)


def test_the_files_own_types_are_spelt_out():
    text = """
        class Side(Enum):
            LEFT = "l"
        @dataclass
        class Place:
            side: "Side | None"
            within: "list[Place]" = ()
        @tool
        def go(place: Place, /, context, *rest, by: Union[int, Side] = 1, **more): pass
    """
    side = {"enum": ["l"]}
    inner = {"side": side, "within": {"type": "array", "items": {}}}
    assert outline(source(text)).tools[0].spec.parameters["properties"] == {
        "place": {"type": "object", "properties": inner, "required": ["side"]},
        "by": {"anyOf": [{"type": "integer"}, side], "default": 1},
    }


def test_windows_line_endings_do_not_hide_the_declared_access():
    text = source("@tool\ndef f(): pass", access=["read"]).replace("\n", "\r\n")
    assert outline(text).manifest.access == {"read"}


@given(st.integers(0, len(TYPED)), st.integers(0, 20), st.text('[](),:=#\n"1a |', max_size=4))
def test_a_damaged_file_gives_an_outline_or_a_sentence(at, cut, put):
    with suppress(Problem):
        assert outline(TYPED[:at] + put + TYPED[at + cut :]).tools
