"""Cuts a recording into segments of speech, given how likely each frame is to be a voice.

Whisper invents words for silence and drops words from long clips, so it gets neither.
"""

from desktop_agent.speech.sound import RATE, Segment

FRAME = 512  # samples that the voice detector judges at a time


def _frame_count(seconds: float) -> int:
    return round(seconds * RATE / FRAME)


_STARTS, _CONTINUES = 0.5, 0.3  # likelihoods
_LEAD = _frame_count(0.5)  # kept before a voice, as the detector is late for soft first sounds
_TRAIL = _frame_count(0.3)
_SHORTEST = _frame_count(0.15)  # less voice than this is a click or a knock
_OVERLAP = _frame_count(2)
# A segment that has reached this share of its longest ends at a pause of this length. Short ones
# wait for more, since words are recognised better in company.
_PAUSES = ((0.7, _frame_count(0.16)), (0.35, _frame_count(0.35)), (0, _frame_count(1)))


class Splitter:
    def __init__(self, longest: float) -> None:
        self._longest = _frame_count(longest)
        self._frames: list[bytes] = []
        self._speaking = False
        self._overlaps = False
        self._voiced = 0
        self._quiet = 0

    def add(self, frame: bytes, voice: float) -> Segment | None:
        """Take the next frame, and return the segment that it completes."""
        self._frames.append(frame)
        if voice >= (_CONTINUES if self._speaking else _STARTS):
            self._speaking = True
            self._voiced += 1
            self._quiet = 0
        elif self._speaking:
            self._quiet += 1
        else:
            del self._frames[:-_LEAD]
            return None
        share = len(self._frames) / self._longest
        if any(share >= least and self._quiet >= pause for least, pause in _PAUSES):
            return self.end()
        return self._cut() if share >= 1 else None

    def end(self) -> Segment | None:
        """The segment that is under way, if it holds speech."""
        keep = len(self._frames) - max(0, self._quiet - _TRAIL)
        # After a cut, even a moment of voice is the rest of a word.
        wanted = self._voiced >= (1 if self._overlaps else _SHORTEST)
        segment = Segment(b"".join(self._frames[:keep]), self._overlaps) if wanted else None
        del self._frames[: len(self._frames) - self._quiet]  # the next word may have begun, softly
        self._speaking = self._overlaps = False
        self._voiced = self._quiet = 0
        return segment

    def _cut(self) -> Segment:
        """No pause came. The cut may halve a word, so the next segment hears that word again."""
        segment = Segment(b"".join(self._frames), self._overlaps)
        del self._frames[:-_OVERLAP]
        self._overlaps = True
        self._voiced = 0
        return segment
