"""Reads a combination of keys as the settings write it."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import KeyCombination

_Modifier = Qt.KeyboardModifier
_MODIFIERS = {
    "CTRL": _Modifier.ControlModifier,
    "ALT": _Modifier.AltModifier,
    "SHIFT": _Modifier.ShiftModifier,
    "LOGO": _Modifier.MetaModifier,
}
_FUNCTION_KEYS = {f"F{number}": f"F{number}" for number in range(1, 25)}
_KEYSYMS = {"Space": "space", "Return": "Return", "Pause": "Pause", **_FUNCTION_KEYS}


def parse_keys(text: str, purpose: str) -> KeyCombination:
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
    return KeyCombination(text, purpose, modifiers, _KEYSYMS.get(name, name.lower()))
