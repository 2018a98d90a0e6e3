from tests.support.audio import audio, speech

__all__ = ["audio", "speech"]
