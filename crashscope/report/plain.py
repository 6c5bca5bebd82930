"""Keeps a stranger's text from acting on a terminal or hiding part of itself."""


def printable(text: str) -> str:
    """Writes control characters, line breaks and direction overrides as their escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
