"""Writes fitted rows into a model's own file. In both formats the last entry wins, so all else stays as typed."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import escape

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.definition import Definition
from bt_stretch.pomdp.diagrams import Factor
from bt_stretch.pomdp.files import is_xml, text_of
from bt_stretch.pomdp.learning import Array, Fit

FEWEST_VISITS = 0.05  # of a row, for it to be written
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_ENCODING = re.compile(r"""\A(\s*<\?xml[^>]*?encoding\s*=\s*["'])([^"']*)""")


def amended(content: bytes, definition: Definition, fit: Fit, note: str) -> bytes:
    text = text_of(content)
    if not is_xml(text):
        return _as_cassandra(text, definition, fit, note).encode()
    declared = _ENCODING.match(text)
    if declared and not declared[2].lower().startswith("utf"):
        text = content.decode(declared[2])
    return _as_pomdpx(_ENCODING.sub(r"\1UTF-8", text), fit, note).encode()


def _rows(factor: Factor, fit: Fit) -> Iterator[tuple[tuple[int, ...], str]]:
    """Those that the runs have told of, and that leave a choice."""
    table = fit.tables[factor]
    is_fitted = (fit.visits[factor] >= FEWEST_VISITS) & (np.count_nonzero(table, axis=-1) > 1)
    for parents in map(tuple, np.argwhere(is_fitted).tolist()):
        yield parents, _numbers(table[parents])


def _numbers(row: Array) -> str:
    return " ".join(f"{chance:.6g}" for chance in row)


def _as_cassandra(text: str, definition: Definition, fit: Fit, note: str) -> str:
    lines = [text.rstrip(), "", f"# {note}"]
    for keyword, (factor,) in (("T", definition.transitions), ("O", definition.sensing)):
        for parents, numbers in _rows(factor, fit):
            action, state = (variable.values[value] for variable, value in zip(factor.parents, parents, strict=True))
            lines += [f"{keyword}: {action} : {state}", numbers]
    return "\n".join(lines) + "\n"


def _as_pomdpx(text: str, fit: Fit, note: str) -> str:
    for factor in fit.tables:
        entries = []
        for parents, numbers in _rows(factor, fit):
            names = [escape(variable.values[value]) for variable, value in zip(factor.parents, parents, strict=True)]
            entries.append(
                f"<Entry><Instance>{' '.join([*names, '-'])}</Instance><ProbTable>{numbers}</ProbTable></Entry>"
            )
        if entries:
            end = _end_of_entries(text, factor)
            text = text[:end] + "".join(f"\n        {line}" for line in (f"<!-- {note} -->", *entries)) + text[end:]
    return text


def _end_of_entries(text: str, factor: Factor) -> int:
    """By text, since a parser would not give the file back as it was typed."""
    assert factor.variable
    bare = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    names_it = re.compile(rf"<(\w+:)?Var>\s*{re.escape(escape(factor.variable.name))}\s*</")
    for table in re.finditer(r"<(\w+:)?CondProb\b.*?</(\w+:)?CondProb\s*>", bare, re.DOTALL):
        if names_it.search(table[0]):
            return table.start() + [*re.finditer(r"</(\w+:)?Entry\s*>", table[0])][-1].end()
    raise BadInput(f"{factor.where}: the table of {factor.variable.name} is written in a form that cannot be added to")
