"""Keeping, comparing and logging values."""

import math
import operator
from typing import Any, Literal

from bt_stretch.context import Context
from bt_stretch.engine.arguments import as_text
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.errors import Failed
from bt_stretch.telemetry.events import Noted

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@behaviour
def set(ctx: Context, value: Any) -> Any:
    """The value, for `into` to keep."""
    return value


@behaviour(llm=True)
def compare(ctx: Context, left: Any, is_: Literal["==", "!=", "<", "<=", ">", ">="], right: Any) -> None:
    """Succeed if the comparison holds, and else fail with `untrue`. Text that spells a number counts as that number.
    Other text is equal whatever its case, and has no order."""
    one, other = _comparable(left), _comparable(right)
    if is_ not in ("==", "!=") and not (isinstance(one, float) and isinstance(other, float)):
        raise Failed(
            "bad_value", f"'{is_}' compares numbers, and not '{as_text(left):.60}' with '{as_text(right):.60}'"
        )
    if not _COMPARISONS[is_](one, other):
        raise Failed("untrue", f"{as_text(left):.60} {is_} {as_text(right):.60} does not hold")


@behaviour
def log(ctx: Context, text: str) -> None:
    """Write a line to the run's output and its recording, without speaking."""
    ctx.events.emit(Noted("log", text))


def _comparable(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        return value
    text = as_text(value).strip().casefold() if isinstance(value, str | bool) else value
    try:
        return float(text) if math.isfinite(float(text)) else text
    except (ValueError, OverflowError):
        return text
