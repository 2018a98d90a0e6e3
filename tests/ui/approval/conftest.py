from tests.support.dialogs import server

__all__ = ["server"]
