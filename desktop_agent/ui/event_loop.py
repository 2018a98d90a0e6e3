"""The asyncio loop that runs on Qt's."""

import qasync


class EventLoop(qasync.QEventLoop):  # type: ignore[misc]
    """qasync's loop, which by itself fails on the `context` that Python 3.15's sockets pass.

    It is ignored, so a socket's callbacks run as they do on earlier Pythons.
    """

    def _add_reader(self, *arguments: object, context: object = None) -> None:
        super()._add_reader(*arguments)

    def _add_writer(self, *arguments: object, context: object = None) -> None:
        super()._add_writer(*arguments)
