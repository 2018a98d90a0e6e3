"""Push-to-talk: the view-model behind the microphone button and the talk key."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import QObject, Signal

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.ui.session import Session

if TYPE_CHECKING:
    from desktop_agent.speech.dictation import Dictation

State = Literal["idle", "opening", "recording", "writing", "failed"]

TAP = 0.4  # seconds; a shorter press leaves the microphone on until the next one


class PushToTalk(QObject):
    changed = Signal()
    level = Signal(float)
    transcribed = Signal(str, bool)  # the words, and whether they may be sent at once

    def __init__(
        self, session: Session, parent: QObject, inform: Callable[[str], None] | None = None
    ) -> None:
        """`inform` shows a passing sentence, if the window's notices are not the place for it."""
        super().__init__(parent)
        self._inform = inform or partial(session.inform, seconds=4)
        self.state: State = "idle"
        self.download: Progress | None = None
        self.problem: Problem | None = None
        self._session = session
        self._chat = session.chat
        self._dictation: Dictation | None = None
        self._job: asyncio.Task[None] | None = None
        self._warmed = False
        self._pressed: float | None = None

    @property
    def listening(self) -> bool:
        return self.state in ("opening", "recording")

    @property
    def held(self) -> bool:
        return self.listening and self._pressed is not None

    @property
    def seconds(self) -> float:
        """The length of the recording."""
        return self._dictation.seconds if self._dictation else 0

    def warm(self) -> None:
        """Load PortAudio, which would delay the first word, but is too big to load at the start."""

        async def load() -> None:
            from desktop_agent.speech import devices

            with suppress(Problem):  # it is reported when a recording starts
                await devices.microphones()

        if not self._warmed:
            self._warmed = True
            self._session.start(load())

    def toggle(self) -> None:
        if self.listening:
            self._finish(deliberate=True)
        elif self.state != "writing":
            self.cancel()
            self._chat = self._session.chat
            self._dictation = self._session.app.speech.dictate(self._on_level, self._report)
            self._job = self._session.start(self._watch(self._dictation))
            self._set_state("opening")

    def press(self) -> None:
        self.toggle()
        self._pressed = time.monotonic() if self.listening else None
        self.changed.emit()

    def release(self) -> None:
        pressed, self._pressed = self._pressed, None
        if self.listening and pressed is not None and time.monotonic() - pressed > TAP:
            self._finish(deliberate=True)
        self.changed.emit()

    def focus_lost(self) -> None:
        """Finish if the key is down: with the focus gone, its release will never be seen."""
        if self.held:
            self._finish(deliberate=False)

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()
        if self._dictation:
            self._dictation.cancel()
        self._reset()

    def retry(self) -> None:
        if self.state == "failed" and self._dictation:
            self._transcribe(self._dictation.retry, deliberate=False)

    async def _watch(self, dictation: "Dictation") -> None:
        await dictation.ended()
        if self.listening:  # at the limit, or on a failure
            self._finish(deliberate=False)

    def _finish(self, *, deliberate: bool) -> None:
        assert self._dictation
        self._transcribe(self._dictation.finish, deliberate=deliberate)

    def _transcribe(self, words: Callable[[], Awaitable[str]], *, deliberate: bool) -> None:
        async def transcribe() -> None:
            try:
                text = await words()
            except Problem as problem:
                self.problem, self.download = problem, None
                self._set_state("failed")
                return
            self._reset()
            if text:
                self.transcribed.emit(text, deliberate and self._chat is self._session.chat)
            else:
                self._inform("No speech was heard.")

        self._job = self._session.start(transcribe())
        self._set_state("writing")

    def _on_level(self, level: float) -> None:
        if self.state == "opening":
            self._set_state("recording")
        self.level.emit(level)

    def _report(self, progress: Progress) -> None:
        self.download = progress if progress.done < progress.total else None
        self.changed.emit()

    def _reset(self) -> None:
        self._dictation = self._job = self._pressed = self.download = self.problem = None
        self._set_state("idle")

    def _set_state(self, state: State) -> None:
        self.state = state
        self.changed.emit()
