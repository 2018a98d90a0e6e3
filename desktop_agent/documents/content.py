"""The text of a document, as a reader returns it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Section:
    """A page, slide or sheet, or the whole of a document that has none."""

    text: str
    label: str = ""  # "page 3", "sheet Budget"
    page: int = 0
    header: str = ""  # of a table: repeated above a passage from further down

    @property
    def labelled_text(self) -> str:
        """The text under its label, such as [page 3], with no broken characters."""
        text = f"[{self.label}]\n{self.text.strip()}\n\n" if self.label else self.text
        return text.encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class Content:
    """All that was read of a document, with a note on what was not."""

    sections: list[Section]
    unread: str = ""  # sentences on what could not be read or may be misread, and why
    verbatim: bool = False  # the lines of the text are the lines of the file
    error: str = ""  # why all of it was refused
    provisional: bool = False  # pictures were passed over that another reading may recognise
    needs_scripts: bool = False  # it is a web page that is all but empty without them

    @property
    def text(self) -> str:
        return "".join(section.labelled_text for section in self.sections)

    @property
    def size(self) -> int:
        return sum(len(section.text) for section in self.sections)
