import os

from tests.support.desktop import session_bus
from tests.support.dialogs import clock, hub
from tests.support.window import server

__all__ = ["clock", "hub", "server", "session_bus"]

# To watch the tests on a real display, set QT_QPA_PLATFORM yourself (to "xcb", for example).
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
