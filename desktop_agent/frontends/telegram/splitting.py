"""Text in pieces that fit a Telegram message."""

from collections.abc import Iterator

from desktop_agent.core.text import well_formed

LONGEST = 4096  # UTF-16 units


def ending(text: str, most: int = LONGEST) -> str:
    """All of it if that fits, else its end."""
    tail = well_formed(text[-most - 1 :]).encode("utf-16-le")
    return (
        well_formed(text)
        if len(tail) <= 2 * most
        else f"…{tail[2 - 2 * most :].decode('utf-16-le', 'ignore')}"
    )


def pieces(text: str, most: int = LONGEST) -> Iterator[str]:
    """Cut after a paragraph, line or word if one ends in the second half, else anywhere."""
    text, start = well_formed(text), 0
    while start < len(text):
        window = text[start : start + most].encode("utf-16-le")[: 2 * most]
        piece = window.decode("utf-16-le", "ignore")  # which drops half a character at the end
        if start + len(piece) < len(text):
            gaps = (piece.rfind(gap, len(piece) // 2) for gap in ("\n\n", "\n", " "))
            piece = piece[: next((at + 1 for at in gaps if at >= 0), None)]
        start += len(piece)
        if piece.strip():  # Telegram refuses a blank message
            yield piece
