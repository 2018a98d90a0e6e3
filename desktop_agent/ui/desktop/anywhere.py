"""Quick ask, dictation and screenshots, which reach into other programs. It loads on first use."""

from functools import cached_property

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Desktop
from desktop_agent.ui.composer.drops import attach_picture
from desktop_agent.ui.desktop import screenshots
from desktop_agent.ui.desktop.dictation_popup import DictationPopup, Writer
from desktop_agent.ui.desktop.other_programs import OtherPrograms
from desktop_agent.ui.desktop.quick_ask import QuickAsk
from desktop_agent.ui.voice.dictation import PushToTalk
from desktop_agent.ui.window.main_window import Window


class Anywhere(QObject):
    window_wanted = Signal(object)  # with the conversation that it should show

    def __init__(self, window: Window, desktop: Desktop) -> None:
        super().__init__(window)
        self._window = window
        self._desktop = desktop
        self._programs = OtherPrograms(desktop)
        self.screenshots = screenshots.Screenshots(desktop)

    @cached_property
    def quick_ask(self) -> QuickAsk:
        made = QuickAsk(self._window.session, self._desktop, self._programs, self.screenshots)
        made.window_wanted.connect(self.window_wanted)
        self.destroyed.connect(made.deleteLater)
        return made

    @cached_property
    def dictation(self) -> DictationPopup:
        made = DictationPopup(self._window.session, self._window.pane.playback, self._writer)
        self.destroyed.connect(made.deleteLater)
        return made

    @property
    def talk(self) -> PushToTalk:
        """What the talk key acts on: the recording under way, or one for where the person is."""
        own, active = self._window.pane.talk, QApplication.activeWindow()
        if "dictation" in vars(self) and self.dictation.talk.state not in ("idle", "failed"):
            return self.dictation.talk
        in_window = active and not isinstance(active, QuickAsk | DictationPopup)
        return own if own.listening or in_window else self.dictation.talk

    def talk_key(self, down: bool) -> None:
        self.talk.press() if down else self.talk.release()

    def screenshot(self) -> None:
        """Have the person take one for the message box."""

        async def take(chat: Chat) -> None:
            if picture := await self.screenshots.choose():
                await attach_picture(chat, picture, screenshots.NAME)
            self._window.editor.setFocus()

        self._window.session.start(take(self._window.session.chat))

    async def _writer(self) -> Writer:
        asking = self.quick_ask if "quick_ask" in vars(self) else None
        program = await self._desktop.front()
        in_quick_ask = asking and asking.isActiveWindow()

        async def write(words: str) -> None:
            if asking and in_quick_ask:
                asking.editor.insert_words(words.strip())
            elif program:
                await self._programs.insert(program, words)
            else:
                raise Problem("No program was in front to take these words.")

        return write
