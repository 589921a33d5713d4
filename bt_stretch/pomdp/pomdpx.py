"""The POMDPX reader."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, cast

import numpy as np
from lxml import etree
from lxml.etree import _Element as Element
from numpy.typing import NDArray

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.definition import Definition, check_discount, check_sizes
from bt_stretch.pomdp.diagrams import ANY, EACH, Entry, Factor
from bt_stretch.pomdp.numbers import NUMBER, not_a_number
from bt_stretch.pomdp.spaces import MOST_COMPARED, MOST_VALUES, Variable

LONGEST_HORIZON = 1000
MOST_SALVAGED = 20  # mistyped numbers in one file
_SECTIONS = (
    *("Description", "Discount", "Variable", "InitialStateBelief", "StateTransitionFunction", "ObsFunction"),
    *("RewardFunction", "Horizon", "HasTerminal", "TerminalState"),
)
_BEFORE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml[^>]*>)")
_ROOT_ATTRIBUTES = re.compile(rb"""(?<=<pomdpx)(?:\s+[^\s=<>]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))+""")


def read_pomdpx(content: bytes, is_utf8: bool, file: str) -> Definition:
    parser = etree.XMLParser(
        encoding="utf-8" if is_utf8 else None,
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
        huge_tree=True,  # one table may be over 10 MB; the file's size is already limited
    )
    if (declared := content.find(b"<!ENTITY")) >= 0:
        line = content.count(b"\n", 0, declared) + 1
        raise BadInput(f"{file}:{line}: XML entities are not allowed in a model")
    content = _ROOT_ATTRIBUTES.sub(_well_formed, content)
    try:
        root = etree.fromstring(_BEFORE_DECLARATION.sub(rb"\2\1", content), parser)  # as pasted after a blank line
    except etree.XMLSyntaxError as error:
        cut = "" if b"</pomdpx>" in content else "; is the file cut short?"
        raise BadInput(f"{file}:{error.lineno}: this is not well-formed XML: {error.msg}{cut}") from None
    return _Reader(file).definition(root)


def _well_formed(attributes: re.Match[bytes]) -> bytes:
    """POMDPXFiles.jl writes `xmlns:=`, which XML forbids. The root's attributes mean nothing here: keep only lines."""
    text = attributes[0]
    return b"\n" * text.count(b"\n") if re.search(rb"xmlns:\s*=", text) else text


class _Reader:
    def __init__(self, file: str) -> None:
        self._file = file
        self._warnings: list[str] = []

    def definition(self, root: Element) -> Definition:
        for entity in root.iter(etree.Entity):
            raise self._wrong(entity, "XML entities are not allowed in a model")
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        if root.tag != "pomdpx":
            raise self._wrong(root, f"the root element must be <pomdpx>, not <{root.tag}>")
        self._children(root, _SECTIONS)
        model = self._variables(self._one(root, "Variable"))
        if root.find("Discount") is not None:
            discount = self._one(root, "Discount")
            model.discount = check_discount(self._number(discount), self._where(discount))
        before, after, actions, observations = model.before, model.after, model.actions, model.observations
        if root.find("InitialStateBelief") is None and all(variable.observed for variable in before):
            uniform = [Entry(self._where(root), (ANY,), "uniform")]
            model.start = [Factor(self._where(root), variable, (), uniform) for variable in before]
        else:
            model.start = self._probabilities(self._one(root, "InitialStateBelief"), before, before)
        context = (*actions, *before, *after)
        model.transitions = self._probabilities(self._one(root, "StateTransitionFunction"), after, context)
        if observations or root.find("ObsFunction") is not None:
            model.sensing = self._probabilities(self._one(root, "ObsFunction"), observations, (*context, *observations))
        functions = self._children(self._one(root, "RewardFunction"), ["Func"])
        model.rewards = [self._factor(function, None, (*context, *observations)) for function in functions]
        self._extensions(root, model)
        model.warnings = self._warnings
        return model

    def _extensions(self, root: Element, model: Definition) -> None:
        if root.find("Horizon") is not None:
            horizon = self._number(element := self._one(root, "Horizon"))
            if not (1 <= horizon <= LONGEST_HORIZON and horizon.is_integer()):
                raise self._wrong(element, f"the horizon must be a whole number from 1 to {LONGEST_HORIZON}")
            model.horizon = int(horizon)
        model.has_terminal = (root.findtext("HasTerminal") or "true").strip().lower() == "true"
        for section in root.findall("TerminalState"):
            for table in self._children(section, ["Table"]):
                self._children(table, ["Vars", "Instance"])
                variables = self._named(self._one(table, "Vars"), model.after)
                rows = table.findall("Instance")
                entries = [Entry(self._where(row), self._pattern(row, variables, "*"), np.ones(1)) for row in rows]
                model.terminals.append(Factor(self._where(table), None, variables, entries))

    def _variables(self, section: Element) -> Definition:
        declared = self._children(section, ["StateVar", "ObsVar", "ActionVar", "RewardVar"])
        states, observations, actions = (
            [e for e in declared if e.tag == tag] for tag in ("StateVar", "ObsVar", "ActionVar")
        )
        if not states or not actions:
            raise self._wrong(section, "a model needs a <StateVar> and an <ActionVar>")
        observed = [element for element in states if self._is_observed(element)]

        def sizes(elements: list[Element]) -> list[int]:
            return [self._size(element) for element in elements]

        check_sizes(sizes(states), sizes(observed), sizes(actions), sizes(observations), self._where(section))
        names: set[str] = set()

        def variables(elements: list[Element], attribute: str, prefix: str) -> tuple[Variable, ...]:
            made = []
            for element in elements:
                name = element.get(attribute, "").strip()
                if not name or name in names:
                    raise self._wrong(element, f"<{element.tag}> needs a {attribute} that no other variable has")
                names.add(name)
                values = (element.findtext("ValueEnum") or "").split() or [
                    f"{prefix}{n}" for n in range(self._size(element))
                ]
                for value, count in Counter(values).items():
                    if count > 1 or value in ("*", "-"):
                        raise self._wrong(
                            element, f"{name} cannot have the value '{value}'{' twice' if count > 1 else ''}"
                        )
                made.append(Variable(name, tuple(values), element in observed))
            return tuple(made)

        before, after = variables(states, "vnamePrev", "s"), variables(states, "vnameCurr", "s")
        return Definition(
            self._file, 1.0, before, after, variables(actions, "vname", "a"), variables(observations, "vname", "o")
        )

    def _is_observed(self, element: Element) -> bool:
        flag = element.get("fullyObs", "false").strip().lower()
        if flag not in ("true", "1", "false", "0"):
            raise self._wrong(element, f"fullyObs must be true or false, not '{flag}'")
        return flag in ("true", "1")

    def _size(self, element: Element) -> int:
        children = self._children(element, ["ValueEnum", "NumValues"])
        if len(children) != 1:
            raise self._wrong(element, f"<{element.tag}> needs one <ValueEnum> or one <NumValues>")
        size = float(len(self._words(children[0]))) if children[0].tag == "ValueEnum" else self._number(children[0])
        if size > MOST_VALUES:
            raise self._wrong(
                children[0], f"the model is too large to hold: a variable has over {MOST_VALUES:,} values"
            )
        if size < 1 or not size.is_integer():
            raise self._wrong(children[0], f"a variable needs a whole number of values, at least 1, not {size:g}")
        return int(size)

    def _probabilities(
        self, section: Element, variables: tuple[Variable, ...], parents: Iterable[Variable]
    ) -> list[Factor]:
        factors: dict[Variable, Factor] = {}
        for element in self._children(section, ["CondProb"]):
            named = self._named(self._one(element, "Var"), variables)
            if len(named) != 1:
                raise self._wrong(
                    element, "<Var> must name one variable; write a joint table as a chain of conditional ones"
                )
            if named[0] in factors:
                raise self._wrong(element, f"{named[0].name} already has a table")
            factors[named[0]] = self._factor(element, named[0], parents)
        if missing := [variable.name for variable in variables if variable not in factors]:
            raise self._wrong(section, f"<{section.tag}> has no table for {', '.join(missing)}")
        return list(factors.values())

    def _factor(self, element: Element, variable: Variable | None, allowed: Iterable[Variable]) -> Factor:
        self._children(element, ["Var", "Parent", "Parameter"])
        parent, parameter = self._one(element, "Parent"), self._one(element, "Parameter")
        parents = () if self._words(parent) == ["null"] else self._named(parent, allowed)
        if (kind := parameter.get("type", "TBL").strip().upper()) != "TBL":
            what = "decision diagrams (type DD) are" if kind == "DD" else f"the type '{kind}' is"
            raise self._wrong(parameter, f"{what} not supported; write the function as a table (type TBL)")
        factor = Factor(self._where(element), variable, parents)
        for entry in self._children(parameter, ["Entry"]):
            self._children(entry, ["Instance", "ProbTable", "ValueTable"])
            tag = "ProbTable" if variable or entry.find("ProbTable") is not None else "ValueTable"
            table = self._one(entry, tag)
            pattern = self._pattern(self._one(entry, "Instance"), factor.axes, "*-")
            factor.entries.append(Entry(self._where(table), pattern, self._table(table)))
        return factor

    def _pattern(self, instance: Element, variables: tuple[Variable, ...], wildcards: str) -> tuple[int, ...]:
        tokens = self._words(instance)
        if len(tokens) != len(variables):
            names = " ".join(variable.name for variable in variables)
            raise self._wrong(instance, f"the instance has {len(tokens)} values and needs {len(variables)}: {names}")
        pattern = []
        for token, variable in zip(tokens, variables, strict=True):
            if token not in variable.numbers and token not in tuple(wildcards):
                raise self._wrong(
                    instance, f"{variable.name} has no value '{token}'{suggest(token, variable.values[:MOST_COMPARED])}"
                )
            pattern.append(variable.numbers.get(token, ANY if token == "*" else EACH))
        return tuple(pattern)

    def _table(self, element: Element) -> NDArray[np.float64] | Literal["identity", "uniform"]:
        words = self._words(element)
        if words in (["identity"], ["uniform"]):
            return "identity" if words == ["identity"] else "uniform"
        return np.array([float(word) if NUMBER.fullmatch(word) else self._salvage(element, word) for word in words])

    def _salvage(self, element: Element, word: str) -> float:
        """A published model has `0s` for 0. Only in probabilities, where the row's sum checks the guess."""
        text = element.text or ""
        line = cast(int, element.sourceline) + text.count("\n", 0, text.find(word))
        if element.tag != "ProbTable" or not NUMBER.fullmatch(word[:-1]) or not word[-1].isalpha():
            raise BadInput(f"{self._file}:{line}: {not_a_number(word)}")
        if len(self._warnings) >= MOST_SALVAGED:
            raise BadInput(f"{self._file}:{line}: {not_a_number(word)}, and over {MOST_SALVAGED} others are not")
        self._warnings.append(f"{self._file}:{line}: '{word}' is not a number; it is read as {word[:-1]}")
        return float(word[:-1])

    def _number(self, element: Element) -> float:
        if not NUMBER.fullmatch(text := " ".join(self._words(element))):
            raise self._wrong(element, f"<{element.tag}>: {not_a_number(text)}")
        return float(text)

    def _named(self, element: Element, allowed: Iterable[Variable]) -> tuple[Variable, ...]:
        names, known = self._words(element), {variable.name: variable for variable in allowed}
        for name, count in Counter(names).items():
            if name not in known:
                raise self._wrong(
                    element, f"'{name}' is not a variable that <{element.tag}> can name here{suggest(name, known)}"
                )
            if count > 1:
                raise self._wrong(element, f"<{element.tag}> names {name} twice")
        return tuple(known[name] for name in names)

    def _words(self, element: Element) -> list[str]:
        self._children(element, [])
        return (element.text or "").split()

    def _children(self, element: Element, allowed: Iterable[str]) -> list[Element]:
        for child in element:
            if child.tag not in allowed:
                raise self._wrong(
                    child, f"<{child.tag}> is not supported in <{element.tag}>{suggest(child.tag, allowed)}"
                )
        return list(element)

    def _one(self, element: Element, tag: str) -> Element:
        found = [child for child in element if child.tag == tag]
        if len(found) != 1:
            raise self._wrong(
                found[1] if found else element, f"<{element.tag}> needs one <{tag}>, and has {len(found)}"
            )
        return found[0]

    def _where(self, element: Element) -> str:
        return f"{self._file}:{element.sourceline}"

    def _wrong(self, element: Element, problem: str) -> BadInput:
        return BadInput(f"{self._where(element)}: {problem}")
