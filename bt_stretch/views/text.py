"""Text that is safe to show."""


def printable(text: object) -> str:
    """On one line, and with no escape sequence that a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))
