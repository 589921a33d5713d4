"""Text that is safe to show."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

_DEEPEST = 50  # levels of a value that has to be mended


def printable(text: object) -> str:
    """On one line, and with no escape sequence that a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def as_json(data: Any) -> str:
    """Whatever JSON has no form for becomes text."""
    try:
        return _to_json(data)
    except ValueError:  # a cycle, or half a surrogate pair
        return _to_json(_mended(data, ()))


def _to_json(data: Any) -> str:
    from pydantic_core import to_json  # not for --help

    def plainly(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") and getattr(value, "size", 0) <= 10_000 else str(value)

    return to_json(data, inf_nan_mode="null", bytes_mode="base64", fallback=plainly).decode()


def _mended(value: Any, holders: tuple[int, ...]) -> Any:
    """The same shape, which readers rely on, with text in place of only the parts that JSON cannot hold."""
    if id(value) in holders or len(holders) > _DEEPEST:
        return "…"
    holders = (*holders, id(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {_encodable(key): _mended(item, holders) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_mended(item, holders) for item in value]
    try:
        _to_json(value)
    except ValueError:
        return _encodable(value)
    return value


def _encodable(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()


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
    closest = sim.get("closest_person")  # older recordings lack it
    among_people = "" if closest is None else f", never nearer to a person than {closest:g} m"
    leaned = "" if sim.get("tilt") is None else f" What it held leaned by up to {sim['tilt']:g}°."
    return (
        f"The judge: {outcome}. The robot holds {sim['holding'] or 'nothing'} and the person holds "
        f"{', '.join(sim['person_holds']) or 'nothing'}. Drops {sim['drops']}, collisions {sim['collisions']}, "
        f"driven {sim['metres']:g} m{among_people}.{leaned}"
    )
