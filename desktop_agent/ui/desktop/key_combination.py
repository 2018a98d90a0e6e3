"""A combination of keys, as the settings write it and as X11 and Wayland name it."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence

from desktop_agent.core.errors import Problem

KeyCallback = Callable[[str, bool], None]  # what the keys are for, and whether they went down

BY_COMMAND = (
    "In the system's keyboard settings, bind `desktop-agent --quick-ask`, `--talk` or `--toggle`."
)

_Modifier = Qt.KeyboardModifier
_MODIFIERS = {
    "CTRL": _Modifier.ControlModifier,
    "ALT": _Modifier.AltModifier,
    "SHIFT": _Modifier.ShiftModifier,
    "LOGO": _Modifier.MetaModifier,
}
_FUNCTION_KEYS = {f"F{number}": f"F{number}" for number in range(1, 25)}
_KEYSYMS = {"Space": "space", "Return": "Return", "Pause": "Pause", **_FUNCTION_KEYS}


class KeyCombination(NamedTuple):
    text: str
    purpose: str
    modifiers: tuple[str, ...]
    keysym: str

    @classmethod
    def parse(cls, text: str, purpose: str) -> "KeyCombination":
        sequence = QKeySequence(text.title().replace("Super", "Meta"))
        combination = sequence[0]  # type: ignore[index]
        name = QKeySequence(combination.key()).toString()
        held = combination.keyboardModifiers()
        modifiers = tuple(word for word, modifier in _MODIFIERS.items() if held & modifier)
        plain = len(name) == 1 and name.isascii() and name.isalnum()
        if sequence.count() != 1 or not (plain or name in _KEYSYMS):
            raise Problem(
                f"“{text}” cannot be global keys. End them with a letter, a digit, Space, Return, "
                "Pause or an F key, as in Ctrl+Alt+Space."
            )
        if modifiers in ((), ("SHIFT",)) and name not in (*_FUNCTION_KEYS, "Pause"):
            raise Problem(f"“{text}” needs Ctrl, Alt or Meta too, or no program could type it.")
        return cls(text, purpose, modifiers, _KEYSYMS.get(name, name.lower()))

    @property
    def trigger(self) -> str:
        return "+".join((*self.modifiers, self.keysym))
