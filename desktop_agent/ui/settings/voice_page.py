"""The settings page for dictation, reading aloud, and cloud models for sound and pictures."""

from collections.abc import Mapping

from PySide6.QtCore import QLocale
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.models.images import image_models
from desktop_agent.speech import devices, options
from desktop_agent.speech.read_aloud import ReadAloud
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import Page, group, list_card, option_row
from desktop_agent.ui.settings.section_page import section_card
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import Banner, Button, Text, line_edit
from desktop_agent.ui.widgets.forms import Dropdown

SAMPLE = "Hello. This is how I will read my replies to you."
WIDTH = 200


class VoicePage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._settings = app.settings
        self._speech = app.speech
        self._reader: ReadAloud | None = None
        self.microphone = self._choice("microphone", "Microphone", {"": "System default"})
        self._devices = Text("Open only while you talk.", "muted")
        language = self._choice("language", "Language", _languages())
        self.trial = Button("Try it", self._play_sample, picture="volume")
        self.status = Banner()
        voice = self._described_choice("voice", "Voice", options.voices(), self.trial)
        cloud = options.cloud_models()
        self.fill(
            "Voice",
            list_card(
                option_row("Microphone", self._devices, self.microphone),
                self._described_choice("recogniser", "Recogniser", options.recognisers()),
                option_row("Language", "The one that you speak.", language),
                column(voice, self.status, spacing=10),
            ),
            section_card(app, "Voice"),
            group(
                "Cloud models",
                "For pictures, and for speech where you chose OpenAI above. Empty is the default.",
                list_card(
                    self._model_field(
                        "cloud_recognition_model", "Recognition", cloud["recognition"]
                    ),
                    self._model_field("cloud_voice_model", "Speech", cloud["synthesis"]),
                    self._model_field("image_model", "Pictures", image_models()[0]),
                ),
            ),
            about="Speech stays on this computer, unless you choose OpenAI for it.",
        )
        spawn(self, self._find_microphones(), lambda problem: self._devices.show_text(str(problem)))

    def hideEvent(self, event: QHideEvent) -> None:
        if self._reader:
            self._reader.stop()

    def _choice(self, name: str, title: str, titles: dict[str, str]) -> Dropdown:
        choice = Dropdown(title, titles, getattr(self._settings.now, name))
        choice.setFixedWidth(WIDTH)
        choice.currentIndexChanged.connect(lambda _: self._settings.change(**{name: choice.value}))
        return choice

    def _described_choice(
        self, name: str, title: str, known: Mapping[str, options.Choice], *before: QWidget
    ) -> QWidget:
        choice = self._choice(name, title, {value: each.title for value, each in known.items()})
        about = Text(role="muted")

        def describe() -> None:
            chosen = known.get(choice.value)
            about.show_text(
                chosen.description if chosen else "This one is not known. Choose another."
            )

        choice.currentIndexChanged.connect(describe)
        describe()
        return option_row(title, about, *before, choice)

    def _model_field(self, name: str, title: str, default: str) -> QWidget:
        edit = line_edit(f"Cloud model: {title}", default)
        edit.setText(getattr(self._settings.now, name))
        edit.setFixedWidth(WIDTH)
        edit.editingFinished.connect(lambda: self._settings.change(**{name: edit.text().strip()}))
        return option_row(title, "", edit)

    async def _find_microphones(self) -> None:
        names, chosen = await devices.microphones(), self.microphone.value
        self.microphone.add_choices({name: name for name in names})
        if chosen and chosen not in names:
            self._devices.show_text("The chosen one is not connected.")
        elif not names:
            self._devices.show_text("None is connected.")

    def _play_sample(self) -> None:
        if self._reader:
            self._reader.stop()
            return
        self.status.show_text("")
        self.trial.setText(" Stop")
        self._reader = self._speech.read(self._report)
        self._reader.feed(SAMPLE)
        self._reader.end()
        spawn(self, self._wait_for_sample(self._reader), self._failed)

    async def _wait_for_sample(self, reader: ReadAloud) -> None:
        await reader.wait()
        self._ended("")

    def _failed(self, problem: Problem) -> None:
        self._ended(str(problem))

    def _ended(self, failure: str) -> None:
        self._reader = None
        self.trial.setText(" Try it")
        self.status.show_text(failure, "danger")

    def _report(self, progress: Progress) -> None:
        if self._reader and self.isVisible():
            share = f": {progress.done / progress.total:.0%}" if progress.total else "…"
            self.status.show_text(f"{progress.text}{share}", "info")


def _languages() -> dict[str, str]:
    def name(code: str) -> str:
        language = QLocale.codeToLanguage(code)
        known = language != QLocale.Language.AnyLanguage
        return QLocale.languageToString(language) if known else code

    named = {code: name(code) for code in options.languages() if code != options.AUTO}
    return {options.AUTO: "Detect it"} | dict(sorted(named.items(), key=lambda pair: pair[1]))
