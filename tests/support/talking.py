"""The talk key, and the speech models for an app under test."""

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support.audio import MODELS


@pytest.fixture(autouse=True)
def models(home):
    MODELS.mkdir(parents=True, exist_ok=True)
    (home / "models").mkdir()
    (home / "models" / "speech").symlink_to(MODELS)


def key_down(window):
    QTest.keyPress(window.editor, Qt.Key.Key_Space, Qt.KeyboardModifier.ControlModifier)


def key_up(window):
    space(window, QEvent.Type.KeyRelease)


def space(window, kind, *, repeat=False):
    """As the window system reports it. QTest would run a nested loop for that."""
    event = QKeyEvent(kind, Qt.Key.Key_Space, Qt.KeyboardModifier.NoModifier, " ", repeat)
    QApplication.sendEvent(window.windowHandle(), event)
