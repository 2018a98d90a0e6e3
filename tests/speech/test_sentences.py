import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.speech.sentences import Sentences

CASES = {
    "# Title\nOne **bold. Two** _end_!": ["Title", "One bold.", "Two end!"],
    "Dr. Smith paid 3.50, e.g. today. Why?": ["Dr. Smith paid 3.50, e.g. today.", "Why?"],
    "Run:\n```sh\nrm x. Then\n~~~\n```\nDone.": ["Run:", "Done."],
    "1. Open it\n   ````\n   ```\n   code\n   ````\n2. Shut it": ["Open it", "Shut it"],
    "Code:\n\n    a = 1\n    b = 2\n\nEnd": ["Code:", "End"],
    "- [x] one\n\n    More of it.\n> quoted": ["one", "More of it.", "quoted"],
    "| Name | Size |\n|:--|--:|\n| a | 1 |\n\n---": ["Name, Size", "a, 1"],
    "See [the guide. It helps](http://a.test/x) or https://a.test/y.": [
        "See the guide. It helps or."
    ],
    "Open `my_notes.txt` with `cat a | grep '. X'` now.": ["Open my notes.txt with now."],
    "![a cat](c.png)<b>Fish</b> &amp; chips 🎉\n\n[1]: http://a.test": ["Fish & chips"],
    "A line that was\r\nwrapped by hand.": ["A line that was wrapped by hand."],
    "今天天气很好。我们去公园吧！好吗": ["今天天气很好。", "我们去公园吧！", "好吗"],
    "```\nnever closed": [],
}


def said(*deltas):
    sentences = Sentences()
    return [*(s for delta in deltas for s in sentences.feed(delta)), *sentences.end()]


@pytest.mark.parametrize(("markdown", "expected"), CASES.items())
def test_only_the_prose_is_said(markdown, expected):
    assert said(markdown) == said(*markdown) == expected


def test_a_sentence_is_ready_as_soon_as_the_next_begins():
    assert list(Sentences().feed("Here is the plan. F")) == ["Here is the plan."]


def test_an_unclosed_bracket_does_not_hold_up_the_rest():
    assert list(Sentences().feed("A bracket opens here [ and. " + "More words. " * 200))


def test_an_endless_sentence_is_said_in_pieces():
    pieces = said("word " * 1000)
    assert max(map(len, pieces)) <= 300 and " ".join(pieces).split() == ["word"] * 1000


@given(st.lists(st.sampled_from(list(CASES)), max_size=4), st.integers(1, 20))
def test_the_cuts_between_deltas_make_no_difference(parts, size):
    text = "\n\n".join(parts)
    assert said(*(text[i : i + size] for i in range(0, len(text), size))) == said(text)
