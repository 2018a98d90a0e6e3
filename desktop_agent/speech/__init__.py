"""Microphone, speaker, recognition and synthesis. `Speech` is the way in."""
