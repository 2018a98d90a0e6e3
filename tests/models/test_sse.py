from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.models.transport.sse import EventParser

LINES = st.lists(st.text("aé报\u2028:{", max_size=4).map("<{}>".format), min_size=1, max_size=3)


@given(st.lists(LINES), st.sampled_from(["\n", "\r", "\r\n"]), st.sets(st.integers(1, 200)))
def test_events_are_the_same_whatever_the_line_ends_and_reads(events, end, cuts):
    blocks = ([": ping", "", "event: x", *(f"data: {x}" for x in lines), ""] for lines in events)
    data = "".join(line + end for block in blocks for line in block).encode()
    reads = [data[start:stop] for start, stop in pairwise([0, *sorted(cuts), None])]
    splitter = EventParser()
    heard = [event for read in reads for event in splitter.feed(read)]
    assert heard == ["\n".join(lines) for lines in events]
