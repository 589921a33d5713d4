"""The reader of Cassandra's .pomdp format."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.definition import Definition, check_discount, check_sizes
from bt_stretch.pomdp.diagrams import ANY, EACH, Entry, Factor
from bt_stretch.pomdp.numbers import NUMBER, not_a_number
from bt_stretch.pomdp.spaces import MOST_VALUES, Variable

MOST_ENTRIES = 2_000_000
_HEADERS = ("discount", "values", "states", "actions", "observations")
_KEYWORD = re.compile(r"(?<!\S)(discount|values|states|actions|observations|start(?:\s+(?:in|ex)clude)?|[TOR])\s*:")
_TABLE_WORDS = ("uniform", "identity", "reset")
_COMMENT = re.compile(r"#.*")


@dataclass(frozen=True)
class _Statement:
    where: str
    keyword: str
    body: str


def read_cassandra(text: str, file: str) -> Definition:
    header: dict[str, _Statement] = {}
    writes = []
    for statement in _statements(text, file):
        key = statement.keyword.split()[0]
        if key in "TOR":
            writes.append(statement)
        elif header.setdefault(key, statement) is not statement:
            raise BadInput(f"{statement.where}: '{key}' is given twice")
    if missing := [key for key in _HEADERS[2:] if key not in header]:
        raise BadInput(f"{file}:1: the file has no '{missing[0]}:' line")
    sign = header["values"].body.strip() if "values" in header else "reward"
    if sign not in ("reward", "cost"):
        raise BadInput(f"{header['values'].where}: 'values' must be reward or cost, not '{sign[:40]}'")
    before, action, seen = (_variable(header[key]) for key in _HEADERS[2:])
    check_sizes([len(before.values)], [], [len(action.values)], [len(seen.values)], header["actions"].where)
    after = Variable("next state", before.values)
    end = f"{file}:{text.count(chr(10)) + 1}"  # where a missing row would have been noticed
    factors = {
        "T": Factor(end, after, (action, before)),
        "O": Factor(end, seen, (action, after)),
        "R": Factor(end, None, (action, before, after, seen)),
    }
    start = _start(header.get("start", _Statement(file, "start", "uniform")), before)
    for statement in writes:
        factor = factors[statement.keyword]
        is_cost = sign == "cost" and factor.variable is None
        factor.entries.append(_entry(statement, factor, -1.0 if is_cost else 1.0, start))
    return Definition(
        file,
        _discount(header["discount"]) if "discount" in header else 1.0,
        (before,),
        (after,),
        (action,),
        (seen,),
        [Factor(start.where, before, (), [start])],
        [factors["T"]],
        [factors["O"]],
        [factors["R"]],
    )


def _statements(text: str, file: str) -> Iterator[_Statement]:
    text = _COMMENT.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    keyword, start, line = "", 0, 1
    for count, match in enumerate([*_keywords(text), None]):
        body = text[start : match.start() if match else None]
        if keyword:
            yield _Statement(f"{file}:{line}", keyword, body)
        elif body.strip():
            line += body[: len(body) - len(body.lstrip())].count("\n")
            raise BadInput(
                f"{file}:{line}: this is neither POMDPX nor a .pomdp file, which would start with 'discount:'"
            )
        if count > MOST_ENTRIES:
            raise BadInput(f"{file}:{line}: the model is too large to hold: it has over {MOST_ENTRIES:,} entries")
        if match:
            line += body.count("\n") + keyword.count("\n")
            keyword, start = match[1], match.end()


def _keywords(text: str) -> Iterator[re.Match[str]]:
    """A word that follows a colon is a value, as the action in `T: R : ...` is, unless it starts its line."""
    for match in _KEYWORD.finditer(text):
        if not text[max(0, match.start() - 40) : match.start()].rstrip(" \t").endswith(":"):
            yield match


def _discount(statement: _Statement) -> float:
    numbers = _numbers(statement.where, statement.body.split())
    if len(numbers) != 1:
        raise BadInput(f"{statement.where}: the discount must be one number")
    return check_discount(float(numbers[0]), statement.where)


def _variable(statement: _Statement) -> Variable:
    words, name = statement.body.split(), statement.keyword[:-1]
    counted = len(words) == 1 and words[0].isascii() and words[0].isdigit()
    size = float(words[0]) if counted else len(words)
    if size > MOST_VALUES:
        raise BadInput(f"{statement.where}: the model is too large to hold: it has over {MOST_VALUES:,} {name}s")
    for word, count in Counter(words).items():
        if count > 1 or word == "*" or ":" in word:
            hint = suggest(word.partition(":")[0], _HEADERS) if ":" in word else ""
            raise BadInput(
                f"{statement.where}: '{word}' cannot name {'two' if count > 1 else 'one of the'} {name}s{hint}"
            )
    if not size:
        raise BadInput(f"{statement.where}: a model needs at least one {name}")
    return Variable(name, tuple(map(str, range(int(size))) if counted else words))


def _start(statement: _Statement, states: Variable) -> Entry:
    words, where = statement.body.split(), statement.where
    if statement.keyword == "start":
        if words == ["uniform"]:
            return Entry(where, (ANY,), "uniform")
        is_vector = len(words) > 1 or len(states.values) == 1
        if is_vector and words and NUMBER.fullmatch(words[0]) and words != ["0"]:
            return Entry(where, (EACH,), _numbers(where, words))
    chosen = np.zeros(len(states.values), bool)
    chosen[[_number(where, states, word) for word in words]] = True
    chosen ^= statement.keyword.endswith("exclude")
    return Entry(where, (EACH,), chosen / max(chosen.sum(), 1))


def _entry(statement: _Statement, factor: Factor, sign: float, start: Entry) -> Entry:
    where, variables = statement.where, factor.axes
    *leading, last = (part.split() for part in statement.body.split(":"))
    if not _is_table(last, variables[len(leading) :]):
        leading, last = [*leading, last[:1]], last[1:]
    rest = len(variables) - len(leading)
    if any(len(part) != 1 for part in leading) or not leading or not 0 <= rest <= 2:
        form = " : ".join(variable.name for variable in variables)
        raise BadInput(f"{where}: write {statement.keyword}: {form}, or leave out the last one or two and give a table")
    pattern = [ANY if name == "*" else _number(where, v, name) for (name,), v in zip(leading, variables, strict=False)]
    if last == ["uniform"]:
        return Entry(where, (*pattern, *[ANY] * rest), "uniform")
    if last == ["reset"]:
        if statement.keyword != "T" or not rest:
            raise BadInput(f"{where}: 'reset' stands for a row of transitions, as in 'T: action : state reset'")
        # A mistake in those numbers is on the start's line.
        return Entry(start.where, (*pattern, *[ANY] * (rest - 1), *start.pattern), start.numbers)
    return Entry(
        where, (*pattern, *[EACH] * rest), "identity" if last == ["identity"] else sign * _numbers(where, last)
    )


def _is_table(words: list[str], unnamed: tuple[Variable, ...]) -> bool:
    """Whether the words after the last colon are the numbers alone, and do not begin with one more name."""
    if not unnamed or not words:
        return bool(words)
    first = words[0]
    is_name = first in unnamed[0].numbers
    if first in _TABLE_WORDS:
        return len(words) == 1 and not is_name
    if not NUMBER.fullmatch(first) or len(words) != math.prod(len(variable.values) for variable in unnamed):
        return False
    # In `T: a : s : 0 1` with two states both readings fit, and the standard one stands.
    cells_after_a_name = math.prod(len(variable.values) for variable in unnamed[1:])
    return not ((is_name or first.isdigit()) and len(words) - 1 == cells_after_a_name)


def _number(where: str, variable: Variable, word: str) -> int:
    try:
        return variable.number(word)
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None


def _numbers(where: str, words: list[str]) -> NDArray[np.float64]:
    if wrong := next((word for word in words if not NUMBER.fullmatch(word)), None):
        raise BadInput(f"{where}: {not_a_number(wrong)}")
    return np.array(words, float)
