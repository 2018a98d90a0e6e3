import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.speech.splitter import Splitter
from desktop_agent.speech.transcript import Transcript


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(5, 700)), max_size=6))
def test_every_frame_of_voice_is_in_a_short_segment(spells):
    voice = [v for pause, speech in spells for v in [0.0] * pause + [0.9] * speech]
    splitter = Splitter(longest=10)
    found = [splitter.add(b"%d " % number, v) for number, v in enumerate(voice)]
    heard = set()
    for segment in filter(None, [*found, splitter.end()]):
        numbers = [int(number) for number in segment.data.split()]
        assert numbers == list(range(numbers[0], numbers[-1] + 1)) and len(numbers) <= 313
        assert segment.overlaps == any(voice[number] for number in heard.intersection(numbers))
        heard.update(numbers)
    assert heard >= {number for number, v in enumerate(voice) if v}


@pytest.mark.parametrize(
    ("first", "second", "overlaps", "joined"),
    [
        ("Go on.", "Go on.", False, "Go on. Go on."),
        ("We walked to the riv.", "To the river bank.", True, "We walked to the river bank."),
        ("It was on my desk.", "Ozon my desktop, yes.", True, "It was on my desktop, yes."),
        ("the cat sat on a mat", "and then the dog", True, "the cat sat on a mat and then the dog"),
        ("One two.", "", True, "One two."),
        ("", "Three.", True, "Three."),
        ("我们今天去公园。", "去公园散步。", True, "我们今天去公园散步。"),
        ("你好。", "再见。", False, "你好。再见。"),
    ],
)
def test_what_two_segments_both_heard_is_written_once(first, second, overlaps, joined):
    transcript = Transcript()
    transcript.add(first, False)
    transcript.add(second, overlaps)
    assert transcript.text == joined
