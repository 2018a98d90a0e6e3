from tests.support.desktop import session_bus
from tests.support.window import server

__all__ = ["server", "session_bus"]
