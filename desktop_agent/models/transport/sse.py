"""A parser of server-sent events, which takes a whole network read at a time."""


class EventParser:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._after_cr = False

    @property
    def buffered(self) -> int:
        """Bytes of an event that has not ended yet."""
        return len(self._buffer)

    def feed(self, read: bytes) -> list[str]:
        """The data of each event that these bytes complete."""
        lines = read.removeprefix(b"\n") if self._after_cr else read
        self._after_cr = read.endswith(b"\r")
        unseen = max(0, len(self._buffer) - 1)
        self._buffer += lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (end := self._buffer.rfind(b"\n\n", unseen)) < 0:
            return []
        whole = self._buffer[:end].decode("utf-8-sig", errors="replace")
        del self._buffer[: end + 2]
        return [data for event in whole.split("\n\n") if (data := _data(event))]


def _data(event: str) -> str:
    if "\n" not in event:  # as nearly all are
        return event[5:].strip() if event.startswith("data:") else ""
    return "\n".join(filter(None, map(_data, event.split("\n"))))


class LineParser(EventParser):
    """The same for a stream in which each line is an event, as Ollama's is."""

    def feed(self, read: bytes) -> list[str]:
        self._buffer += read
        end = self._buffer.rfind(b"\n", len(self._buffer) - len(read)) + 1
        whole = self._buffer[:end].decode(errors="replace")
        del self._buffer[:end]
        return [line for line in whole.split("\n") if line.strip()]
