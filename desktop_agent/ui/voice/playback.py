"""Plays one thing at a time: a reply read aloud, each reply as it streams, or a recording."""

import asyncio
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal

from desktop_agent.core import events
from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.protocols import Progress
from desktop_agent.ui.chat.controls import Playing
from desktop_agent.ui.session import Notice, Session
from desktop_agent.ui.voice.dictation import PushToTalk

if TYPE_CHECKING:
    from desktop_agent.speech.read_aloud import ReadAloud
    from desktop_agent.speech.service import Speech


class Playback(QObject):
    changed = Signal()
    moved = Signal(object)  # `playing`, also as a recording advances

    def __init__(self, session: Session, talk: PushToTalk) -> None:
        super().__init__(talk)
        self.playing: Playing | None = None
        self.download: Progress | None = None
        self._session = session
        self._talk = talk
        self._job: asyncio.Task[None] | None = None
        self._streaming: ReadAloud | None = None
        self._silenced = False  # for the rest of this turn
        self._begun = 0.0
        self._clock = QTimer(self, interval=100)
        self._clock.timeout.connect(self._tick)
        session.chat_event.connect(self._on_event)
        session.switched.connect(self.silence)
        talk.changed.connect(lambda: self.silence() if talk.listening else None)

    @property
    def _speech(self) -> "Speech":
        return self._session.app.speech

    def read(self, text: str) -> None:
        """Read Markdown aloud; or stop, if this is what is being read."""
        if not self._stop_if_playing(text):
            reader = self._reader(text)
            reader.feed(text)
            reader.end()

    def read_last(self) -> None:
        messages = reversed(self._session.chat.conversation.messages)
        if self.playing:
            self.silence()
        elif text := next((m.text for m in messages if m.role == "assistant" and m.text), ""):
            self.read(text)

    def play(self, path: str) -> None:
        """Play a recording; or stop, if this is the one that is playing."""

        def begun(progress: Progress) -> None:
            # The file is read well ahead of the speaker, so the clock tells where the sound is.
            if self.playing == Playing(path):
                self._begun, self.playing = time.monotonic(), Playing(path, 0, progress.total or 1)
                self._clock.start()

        if not self._stop_if_playing(path):
            self._start(path, self._speech.play(Path(path), begun))

    def silence(self) -> None:
        self._silenced = True
        if self._job:
            self._job.cancel()
            self._speech.silence()
            self._reset()

    def _stop_if_playing(self, what: str) -> bool:
        same = bool(self.playing and self.playing.what == what)
        self.silence()
        return same

    def _reader(self, text: str) -> "ReadAloud":
        async def wait() -> None:
            try:
                await reader.wait()
            except Problem as problem:
                settings = ("Voice settings", lambda: self._session.settings_wanted.emit("voice"))
                buttons = (settings,) if problem.fix is Fix.SETTINGS else ()
                self._session.notice_posted.emit(Notice(str(problem), buttons))

        reader = self._speech.read(self._report)
        self._start(text, wait())
        return reader

    def _start(self, what: str, sound: Coroutine[Any, Any, None]) -> None:
        self._job = self._session.start(sound)
        self._job.add_done_callback(lambda job: self._reset() if job is self._job else None)
        self._show(Playing(what))

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self._silenced = False
            case events.Done(stopped=True):
                self.silence()
            case events.MessageAdded(Message(role="assistant", state="running")):
                wanted = self._session.app.settings.now.read_aloud
                if wanted and not (self._silenced or self._talk.listening):
                    self.silence()  # this also leaves a voice that fails to say so once a turn
                    self._streaming = self._reader("")
            case events.TextDelta() if self._streaming:
                self._streaming.feed(event.text)
            case events.MessageChanged(Message(role="assistant") as reply) if self._streaming:
                if reply.state != "running":
                    self._streaming.feed("\n\n")
                    self._show(Playing(reply.text))
            case events.Done() if self._streaming:
                self._streaming.end()
                self._streaming = None

    def _report(self, progress: Progress) -> None:
        self.download = progress if progress.done < progress.total else None
        self.changed.emit()

    def _tick(self) -> None:
        if self.playing:
            seconds = min(time.monotonic() - self._begun, self.playing.length)
            self.playing = self.playing._replace(seconds=seconds)
            self.moved.emit(self.playing)

    def _reset(self) -> None:
        self._job = self._streaming = self.download = None
        self._clock.stop()
        self._show(None)

    def _show(self, playing: Playing | None) -> None:
        self.playing = playing
        self.moved.emit(playing)
        self.changed.emit()
