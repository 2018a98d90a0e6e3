import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.models.providers.think_tags import ThinkTagSplitter
from tests.models.talk import gather


def sort(*chunks):
    thinking = ThinkTagSplitter()
    heard = gather([*(part for chunk in chunks for part in thinking.feed(chunk)), *thinking.end()])
    return heard.reasoning, heard.text


@pytest.mark.parametrize(
    ("written", "reasoning", "answer"),
    [
        ("\n<think>Hm</think>\n\nYes", "Hm", "Yes"),
        ("Hm, `x`</think>\nYes", "Hm, `x`", "Yes"),
        ("<think>Cut sho", "Cut sho", ""),
        ("<think>a</think>b</think>c", "a", "b</think>c"),
        ("End it with `</think>`.", "", "End it with `</think>`."),
        ("Use <think> and </think>.", "", "Use <think> and </think>."),
        ("<thing>", "", "<thing>"),
        ("    indented", "", "    indented"),
    ],
)
def test_reasoning_is_kept_out_of_the_answer(written, reasoning, answer):
    assert sort(written) == sort(*written) == (reasoning, answer)


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "think>", "`", " ", "a"])))
def test_where_chunks_are_split_makes_no_difference(chunks):
    written = "".join(chunks)
    assert sort(*chunks) == sort(written) == sort(*written)
