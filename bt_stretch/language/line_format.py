"""stretch_ai's replies, a call to a line, as the steps of a fragment."""

import re
from typing import Any

from bt_stretch.engine.arguments import escaped
from bt_stretch.errors import BadInput, suggest

_CALL = re.compile(r"(?:[-*•]|\d+[.)])?\s*(\w+)\s*\((.*)\)\s*;?")
_WITH_TEXT = ("say", "pickup", "place", "find")
_BARE = ("go_home", "wave", "nod_head", "shake_head", "avert_gaze", "take_picture", "take_ee_picture", "quit")
_NAMES = (*_WITH_TEXT, *_BARE, "hand_over", "handover", "explore", "end")


def is_line_format(text: str) -> bool:
    return any(_CALL.fullmatch(line.strip()) for line in text.splitlines())


def steps_from_lines(text: str) -> list[Any]:
    """Every line becomes a step or a problem."""
    steps: list[Any] = []
    problems, last = [], ""
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        try:
            call = _CALL.fullmatch(line)
            if line and not call:
                raise BadInput(f"'{line[:60]}' is not a call")
            if call and last in ("end", "quit") and call[1] != "end":
                raise BadInput(f"{call[1][:60]}() comes after {last}(), and would never run")
            if call:
                steps += _steps(call[1], call[2].strip())
                last = call[1]
        except BadInput as error:
            problems.append(f"line {number}: {error}")
    if problems or not steps:
        raise BadInput(*problems or ["the reply has no step; at least say something"])
    return steps


def _steps(name: str, argument: str) -> list[Any]:
    if len(argument) > 1 and argument[0] + argument[-1] in ('""', "''", "“”"):
        argument = argument[1:-1]
    if name not in _NAMES:
        raise BadInput(f"there is no call '{name[:60]}'{suggest(name, _NAMES)}")
    if name == "explore" and re.fullmatch(r"[0-9]{1,9}", argument):
        return [{"repeat": {"times": int(argument), "do": ["go_to_frontier", "look_around"]}}]
    if bool(argument.strip()) != (name in _WITH_TEXT):
        raise BadInput(f"{name}() takes {'a name or a text' if name in _WITH_TEXT else 'no such argument'}")
    text = escaped(argument)
    if name == "find":
        return [{"find": {"target": text, "into": "found"}}, {"go_to": "$found"}]
    if name == "end":
        return []
    if text:
        return [{name: text}]
    return ["handover" if name == "hand_over" else name]
