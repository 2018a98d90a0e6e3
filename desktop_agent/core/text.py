"""Small helpers for text that people and models read."""


def clip(text: str, most: int) -> str:
    """Keep the head and the tail, and say how much is gone from between them."""
    if len(text) <= most:
        return text
    half = max(most // 2, 1)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def headline(text: str, most: int = 60) -> str:
    """The start of a text as one short line."""
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most else f"{line[:most].rsplit(' ', 1)[0]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def well_formed(text: str) -> str:
    """Without lone surrogates, which odd file names bring and no server or database takes."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()
