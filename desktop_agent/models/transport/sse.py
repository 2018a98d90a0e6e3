"""Server-sent events, split a whole read at a time."""


class Events:
    def __init__(self) -> None:
        self._held = bytearray()
        self._after_cr = False

    @property
    def held(self) -> int:
        """Bytes of an event that has not ended yet."""
        return len(self._held)

    def feed(self, read: bytes) -> list[str]:
        """The data of each event that these bytes complete."""
        lines = read.removeprefix(b"\n") if self._after_cr else read
        self._after_cr = read.endswith(b"\r")
        unseen = max(0, len(self._held) - 1)
        self._held += lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (end := self._held.rfind(b"\n\n", unseen)) < 0:
            return []
        whole = self._held[:end].decode("utf-8-sig", errors="replace")
        del self._held[: end + 2]
        return [data for event in whole.split("\n\n") if (data := _data(event))]


def _data(event: str) -> str:
    if "\n" not in event:  # as nearly all are
        return event[5:].strip() if event.startswith("data:") else ""
    return "\n".join(filter(None, map(_data, event.split("\n"))))
