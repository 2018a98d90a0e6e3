"""What the library and its index keep of a document."""

from dataclasses import dataclass

Place = tuple[int, int]  # a passage's document and position
Near = tuple[Place, ...]  # the passages nearest in meaning to a question, best first


@dataclass(frozen=True, slots=True)
class Document:
    """The whole text of a source."""

    source: str
    name: str
    text: str
    tokens: int
    unread: str = ""

    @property
    def for_model(self) -> str:
        """The text, after a note on what is missing from it."""
        return f"{self.unread}\n{self.text}" if self.unread else self.text


@dataclass(frozen=True, slots=True)
class Record:
    """One version of one source, as the index knows it."""

    id: int
    tokens: int = 0
    lines: int = 0  # 0 unless the text is verbatim
    unread: str = ""
    error: str = ""  # why it was refused
    provisional: bool = False  # pictures were passed over that another reading may recognise


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of a document that a search can return. Joined in order, they are its text."""

    document: int
    position: int
    text: str
    tokens: int
    label: str = ""
    page: int = 0
    line: int = 0  # where it starts in the text
    header: str = ""
