"""Saved prompts: texts of the person's own, which a message calls as /name."""

import re
from collections.abc import Callable, Iterable

from desktop_agent.core.errors import Problem
from desktop_agent.storage.settings_file import SettingsFile

INPUT = "{input}"  # stands for what is typed after the name
LONGEST = 20_000  # characters

_NAME = re.compile(r"\w[\w-]{0,31}")
_CALL = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)
_OF_FRONT_ENDS = ("quit", "exit", "new", "stop", "start", "inbox", "unpair", "clear")


class SavedPrompts:
    """`taken` gives the names of the chat commands, skills and servers' prompts."""

    def __init__(self, settings: SettingsFile, taken: Callable[[], Iterable[str]]) -> None:
        self._settings = settings
        self._taken = taken

    def all(self) -> dict[str, str]:
        """Their texts, by name."""
        return dict(sorted(self._settings.fresh().prompts.items()))

    def save(self, name: str, text: str, replacing: str = "") -> None:
        """Add one; or change the one that is named `replacing`."""
        name, text = "-".join(name.strip().removeprefix("/").lower().split()), text.strip()
        others = {other: kept for other, kept in self.all().items() if other != replacing}
        if not _NAME.fullmatch(name):
            raise Problem("A name has 1 to 32 letters, digits and hyphens, as in weekly-report.")
        if _key(name) in map(_key, (*others, *self._taken(), *_OF_FRONT_ENDS)):
            raise Problem(f"/{name} is taken. Choose another name.")
        if not 0 < len(text) <= LONGEST:
            raise Problem(f"A prompt has 1 to {LONGEST:,} characters.")
        self._settings.change(prompts=others | {name: text})

    def delete(self, name: str) -> None:
        self._settings.change(prompts={n: text for n, text in self.all().items() if n != name})

    def expanded(self, typed: str) -> str:
        """A message that calls a prompt, as that prompt's text; any other as it is."""
        if call := _CALL.fullmatch(typed):
            for name, text in self.all().items():
                if _key(name) == _key(call[1]):
                    filled = (
                        text.replace(INPUT, call[2]) if INPUT in text else f"{text}\n\n{call[2]}"
                    )
                    if not filled.strip():
                        raise Problem(f"/{name} needs some text after it.")
                    return filled.strip()
        return typed


def _key(name: str) -> str:
    return name.lower().replace("-", "_")  # Telegram's commands can have no hyphen
