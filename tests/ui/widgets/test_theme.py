import pytest
from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QIcon
from PySide6.QtWidgets import QToolButton

from desktop_agent.core.resources import resource
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.icons import icon


@pytest.fixture(autouse=True)
def light_again(qapp):
    yield
    theme.apply(qapp, "light")


def luminance(name):
    parts = QColor(name).getRgbF()[:3]
    red, green, blue = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def solid_colors(pixmap):
    image = pixmap.toImage()
    pixels = (image.pixelColor(x, y) for x in range(image.width()) for y in range(image.height()))
    return {pixel.name() for pixel in pixels if pixel.alpha() == 255}


@pytest.mark.parametrize("mode", ["light", "dark"])
def test_text_has_aa_contrast_on_its_backgrounds(qapp, mode):
    theme.apply(qapp, mode)
    signals = ("accent", "danger", "success", "warning")
    grounds = ("window", "sidebar", "surface", "raised", "hover", "code")
    pairs = [(ink, ground) for ink in ("text", "muted", *signals) for ground in grounds]
    pairs += [(ink, f"{signal}_soft") for signal in signals for ink in (signal, "text", "muted")]
    pairs += [
        (f"syntax_{kind}", "code") for kind in ("keyword", "string", "number", "name", "type")
    ]
    pairs += [("on_accent", "accent"), ("on_accent", "accent_hover"), ("text", "selection")]
    for pair in pairs:
        darker, lighter = sorted(luminance(getattr(theme.colors(), role)) for role in pair)
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def test_a_change_of_mode_reaches_the_palette_and_is_announced(qapp, qtbot):
    with qtbot.waitSignal(theme.changed):
        theme.apply(qapp, "dark")
    assert qapp.palette().window().color().name() == theme.colors().window
    assert luminance(theme.colors().window) < 0.1


def test_an_icon_already_on_a_button_follows_the_theme(qapp, qtbot):
    button = QToolButton()
    qtbot.addWidget(button)
    button.setIcon(icon("plus", "accent"))
    for mode in ("light", "dark"):
        theme.apply(qapp, mode)
        assert solid_colors(button.icon().pixmap(24)) == {theme.colors().accent}
    assert solid_colors(button.icon().pixmap(24, QIcon.Mode.Disabled)) == {theme.colors().faint}


def test_every_icon_is_drawn_at_the_screens_resolution():
    for path in resource("icons").glob("*.svg"):
        pixmap = icon(path.stem).pixmap(QSize(16, 16), 2.0)
        assert (pixmap.width(), pixmap.devicePixelRatio()) == (32, 2)
        assert solid_colors(pixmap), path.name
