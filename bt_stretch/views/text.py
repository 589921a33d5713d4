"""Text that is safe to show."""

from collections.abc import Iterator, Mapping
from typing import Any


def printable(text: object) -> str:
    """On one line, and with no escape sequence that a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def as_json(data: Any) -> str:
    """Whatever JSON has no form for becomes text."""
    from pydantic_core import PydanticSerializationError, to_json  # not for --help

    def plainly(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") and getattr(value, "size", 0) <= 10_000 else str(value)

    try:
        return to_json(data, inf_nan_mode="null", bytes_mode="base64", fallback=plainly).decode()
    except PydanticSerializationError:  # a cycle, or half a surrogate pair
        if isinstance(data, dict):
            return "{" + ",".join(f"{as_json(str(key))}:{as_json(_flat(value))}" for key, value in data.items()) + "}"
        return to_json(printable(data)).decode()


def _flat(value: Any) -> Any:
    return value if not isinstance(value, dict) or all(not isinstance(v, dict) for v in value.values()) else str(value)


def ending_in_words(report: Mapping[str, Any]) -> Iterator[str]:
    """From a report as `--json` prints it."""
    place = f", at {report['where']}" if report["where"] else ""
    cause = f": {report['message']} ({report['reason']}{place})" if report["reason"] not in ("", "interrupted") else ""
    yield f"{report['status'].capitalize()} after {report['seconds']:g} s{cause}"
    if report["result"] is not None:
        yield f"Result: {report['result']!r}"
    if report.get("sim"):
        yield verdict_in_words(report["sim"])


def verdict_in_words(sim: Mapping[str, Any]) -> str:
    outcome = {True: "as expected", False: "not as expected", None: "nothing was expected"}[sim["expected"]]
    return (
        f"The judge: {outcome}. The robot holds {sim['holding'] or 'nothing'} and the person holds "
        f"{', '.join(sim['person_holds']) or 'nothing'}. Drops {sim['drops']}, collisions {sim['collisions']}, "
        f"driven {sim['metres']:g} m."
    )
