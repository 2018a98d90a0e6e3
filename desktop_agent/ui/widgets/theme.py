"""The look of the app: colours, fonts and the style sheet, light or dark."""

import tomllib
from dataclasses import asdict, dataclass
from functools import cache
from string import Template
from typing import Literal

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication

from desktop_agent.core.resources import resource

Mode = Literal["system", "light", "dark"]

UI_FAMILIES = ("Inter", "Segoe UI Variable Text", "Segoe UI")
MONO_FAMILIES = ("JetBrains Mono", "SF Mono", "Menlo", "Cascadia Mono", "DejaVu Sans Mono")


@dataclass(frozen=True, slots=True)
class Colors:
    """Colours as "#rrggbb". Each `_soft` colour is a background for the colour of its name."""

    window: str
    sidebar: str
    surface: str  # cards, fields and menus
    raised: str  # bubbles, chips and plain buttons
    hover: str
    border: str
    outline: str  # a stronger border, for what can be operated
    text: str
    muted: str
    faint: str  # only for what is disabled or decorative
    accent: str
    accent_hover: str
    accent_soft: str
    on_accent: str
    danger: str  # also removed lines
    danger_soft: str
    success: str  # also added lines
    success_soft: str
    warning: str
    warning_soft: str
    code: str  # behind code and output
    selection: str  # behind selected text
    syntax_keyword: str
    syntax_string: str
    syntax_number: str
    syntax_name: str
    syntax_type: str


class _Theme(QObject):
    changed = Signal()

    mode: Mode | None = None
    scheme = "light"


_theme = _Theme()
changed = _theme.changed


def colors() -> Colors:
    return _color_schemes()[_theme.scheme]


def color(role: str) -> QColor:
    return _color(getattr(colors(), role))


@cache
def _color(name: str) -> QColor:
    return QColor(name)


def apply(app: QApplication, mode: Mode) -> None:
    """Apply the theme to the whole app. In "system" mode it keeps following the system."""
    hints = app.styleHints()
    if _theme.mode is None:
        app.setStyle("Fusion")
        app.setFont(ui_font())
        hints.colorSchemeChanged.connect(
            lambda: _apply_style(app) if _theme.mode == "system" else None
        )
    _theme.mode = mode
    # Title bars and native dialogs go by this.
    schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
    hints.setColorScheme(schemes.get(mode, Qt.ColorScheme.Unknown))
    _apply_style(app)


def style_sheet(*names: str) -> str:
    """These files of resources/themes, with the current colours filled in."""
    sheet = "".join(resource(f"themes/{name}.qss").read_text("utf-8") for name in names)
    return Template(sheet).substitute(asdict(colors()), icons=resource("icons").as_posix())


def ui_font(pixels: int = 13, weight: QFont.Weight = QFont.Weight.Normal) -> QFont:
    font = _font(UI_FAMILIES, QFontDatabase.SystemFont.GeneralFont, pixels)
    font.setWeight(weight)
    return font


def mono_font(pixels: int = 13) -> QFont:
    font = _font(MONO_FAMILIES, QFontDatabase.SystemFont.FixedFont, pixels)
    font.setStyleHint(QFont.StyleHint.Monospace)
    return font


def _font(wanted: tuple[str, ...], system: QFontDatabase.SystemFont, pixels: int) -> QFont:
    font = QFont(_family(wanted, system))
    font.setPixelSize(pixels)
    # Full hinting snaps each letter to whole pixels, which spaces words unevenly.
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    return font


@cache
def _family(wanted: tuple[str, ...], system: QFontDatabase.SystemFont) -> str:
    installed = (name for name in wanted if QFontDatabase.hasFamily(name))
    return next(installed, None) or QFontDatabase.systemFont(system).family()


@cache
def _color_schemes() -> dict[str, Colors]:
    data = tomllib.loads(resource("themes/colors.toml").read_text("utf-8"))
    return {scheme: Colors(**values) for scheme, values in data.items()}


def _apply_style(app: QApplication) -> None:
    system = "dark" if app.styleHints().colorScheme() == Qt.ColorScheme.Dark else "light"
    _theme.scheme = _theme.mode if _theme.mode in ("light", "dark") else system
    app.setPalette(_palette(colors()))
    app.setStyleSheet(style_sheet("window", "desktop"))
    changed.emit()


def _palette(scheme: Colors) -> QPalette:
    role = QPalette.ColorRole
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)
    palette = QPalette(QColor(scheme.raised), QColor(scheme.window))
    for color, roles in (
        (scheme.text, texts),
        (scheme.surface, (role.Base, role.ToolTipBase)),
        (scheme.sidebar, (role.AlternateBase,)),
        (scheme.muted, (role.PlaceholderText,)),
        (scheme.selection, (role.Highlight,)),
        (scheme.accent, (role.Accent, role.Link, role.LinkVisited)),
        (scheme.border, (role.Light, role.Midlight, role.Mid)),
        (scheme.outline, (role.Dark, role.Shadow)),
    ):
        for each in roles:
            palette.setColor(each, QColor(color))
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(scheme.faint))
    return palette
