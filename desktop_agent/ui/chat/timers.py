"""A timer that sends events to an object, and stops with it."""

from PySide6.QtCore import QBasicTimer, QObject


def timer_of(owner: QObject) -> QBasicTimer:
    """A bare one outlives its object in Python, and then crashes the process as it fires."""
    timer = QBasicTimer()
    owner.destroyed.connect(lambda: timer.stop())  # noqa: PLW0108 (it must not get the object)
    return timer
