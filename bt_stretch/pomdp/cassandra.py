"""The reader of Cassandra's .pomdp format."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.definition import Definition, check_discount, check_sizes
from bt_stretch.pomdp.diagrams import ANY, EACH, MOST_ROWS, Entry, Factor
from bt_stretch.pomdp.numbers import NUMBER, not_a_number
from bt_stretch.pomdp.spaces import MOST_VALUES, Variable

_HEADERS = ("discount", "values", "states", "actions", "observations")
_KEYWORD = re.compile(r"(?<!\S)(discount|values|states|actions|observations|start(?:\s+(?:in|ex)clude)?|[TOR])\s*:")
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
    if missing := [key for key in _HEADERS if key not in header and key != "values"]:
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
    for statement in writes:
        factor = factors[statement.keyword]
        factor.entries.append(_entry(statement, factor, -1.0 if sign == "cost" and factor.variable is None else 1.0))
    discount = _numbers(header["discount"].where, header["discount"].body.split())
    if len(discount) != 1:
        raise BadInput(f"{header['discount'].where}: the discount must be one number")
    start = _start(header.get("start", _Statement(file, "start", "uniform")), before)
    return Definition(
        file,
        check_discount(float(discount[0]), header["discount"].where),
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
        if count > MOST_ROWS:
            raise BadInput(f"{file}:{line}: the model is too large to hold: it has over {MOST_ROWS:,} entries")
        if match:
            line += body.count("\n") + keyword.count("\n")
            keyword, start = match[1], match.end()


def _keywords(text: str) -> Iterator[re.Match[str]]:
    """A word that follows a colon is a value, as the action in `T: R : ...` is, unless it starts its line."""
    for match in _KEYWORD.finditer(text):
        if not text[max(0, match.start() - 40) : match.start()].rstrip(" \t").endswith(":"):
            yield match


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


def _entry(statement: _Statement, factor: Factor, sign: float) -> Entry:
    where, variables = statement.where, [*factor.parents, *([factor.variable] if factor.variable else [])]
    *leading, last = (part.split() for part in statement.body.split(":"))
    if any(len(part) != 1 for part in leading) or not last or not len(variables) - 3 <= len(leading) < len(variables):
        form = " : ".join(variable.name for variable in variables)
        raise BadInput(f"{where}: write {statement.keyword}: {form}, or leave out the last one or two and give a table")
    names, words = [part[0] for part in (*leading, last)], last[1:]
    pattern = [ANY if name == "*" else _number(where, v, name) for name, v in zip(names, variables, strict=False)]
    rest = len(variables) - len(pattern)
    if words == ["uniform"]:
        return Entry(where, (*pattern, *[ANY] * rest), "uniform")
    return Entry(
        where, (*pattern, *[EACH] * rest), "identity" if words == ["identity"] else sign * _numbers(where, words)
    )


def _number(where: str, variable: Variable, word: str) -> int:
    try:
        return variable.number(word)
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None


def _numbers(where: str, words: list[str]) -> NDArray[np.float64]:
    if wrong := next((word for word in words if not NUMBER.fullmatch(word)), None):
        raise BadInput(f"{where}: {not_a_number(wrong)}")
    return np.array(words, float)
