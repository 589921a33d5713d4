"""Text that is safe to show."""


def printable(text: object) -> str:
    """On one line, and with no escape sequence that a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def verdict_in_words(
    expected: bool | None, holding: str | None, person_holds: list[str], drops: int, collisions: int, metres: float
) -> str:
    outcome = {True: "as expected", False: "not as expected", None: "nothing was expected"}[expected]
    return (
        f"The judge: {outcome}. The robot holds {holding or 'nothing'} and the person holds "
        f"{', '.join(person_holds) or 'nothing'}. Drops {drops}, collisions {collisions}, driven {metres:g} m."
    )
