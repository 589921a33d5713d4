"""Carries facts along every success and failure path of a tree, and finds the needs that they break.

A fact is true, false, or absent from a state, which means unknown. There are few states, so each node is worked out
once for each state that can reach it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bt_stretch.engine.arguments import Reference, as_text
from bt_stretch.engine.contracts import CLAIMS, Condition
from bt_stretch.engine.subtree import TreeFile
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import Failed

State = frozenset[tuple[str, bool]]
Trail = tuple[str, ...]
Paths = dict[State, Trail]  # one way of getting to each state
SHOWN_STEPS = 8


class _NotLiteral(Exception):
    """The value is known only when the tree runs."""


@dataclass(frozen=True)
class _Need:
    calls: tuple[int, ...]  # the node, after the subtrees that it is in
    where: str
    word: str
    condition: Condition


@dataclass
class _Outcome:
    succeeds: Paths = field(default_factory=dict)
    fails: Paths = field(default_factory=dict)
    met: dict[_Need, dict[bool | None, Trail]] = field(default_factory=dict)  # how each need can be found
    touched: set[str] = field(default_factory=set)  # facts that may change meanwhile
    problems: set[str] = field(default_factory=set)


def broken_needs(call: Call, facts: Mapping[str, bool | None], *, strict: bool) -> list[str]:
    """Those that are broken on every path to them; with `strict`, those that may be broken on any."""
    start = frozenset((fact, value) for fact, value in facts.items() if value is not None)
    outcome = _Walker(facts.keys(), {}, strict).run(call, start)
    problems = sorted(outcome.problems)
    for need, found in outcome.met.items():
        condition = need.condition
        is_always_broken = found.keys() == {False}
        may_be_broken = False in found or (None in found and not condition.mend)
        if is_always_broken or (strict and may_be_broken):
            trail = found.get(False, found.get(None, ()))
            state = condition.contrary if False in found else "that is not known"
            path = f"on this path: {' → '.join(trail)} → {need.word}" if trail else "at the start"
            problems.append(f"{need.where}: {need.word} needs {condition.wanted}, but {state} {path}")
    return problems


class _Literals(Mapping[str, Any]):
    """A call's arguments, as far as they are known before the run."""

    def __init__(self, call: Call, params: Mapping[str, Any]) -> None:
        self._call, self._params = call, params

    def __getitem__(self, name: str) -> Any:
        port, value = self._call.word.written_ports[name], self._call.arguments.get(name)
        try:
            if value is not None or not port.required:
                return port.default if value is None else port.convert(value, self._look_up)
        except Failed:
            pass
        raise _NotLiteral

    def _look_up(self, reference: Reference) -> Any:
        if reference.name not in self._params:
            raise _NotLiteral
        return reference.follow(self._params[reference.name])

    def __contains__(self, name: object) -> bool:
        return name in self._call.word.written_ports

    def __iter__(self) -> Iterator[str]:
        return iter(self._call.word.written_ports)

    def __len__(self) -> int:
        return len(self._call.word.written_ports)

    def or_else(self, name: str, unknown: Any) -> Any:
        try:
            return self[name]
        except _NotLiteral:
            return unknown


def _without(paths: Paths, facts: Collection[str], step: str | None = None) -> Paths:
    steps = (step,) if step else ()
    return {frozenset(p for p in state if p[0] not in facts): trail + steps for state, trail in paths.items()}


def _with(paths: Paths, conditions: list[Condition]) -> Paths:
    known = {(condition.fact, condition.value) for condition in conditions if condition.value is not None}
    return {state | known: trail for state, trail in _without(paths, {c.fact for c in conditions}).items()}


class _Walker:
    """For one use of one tree file."""

    def __init__(self, facts: Collection[str], params: Mapping[str, Any], strict: bool) -> None:
        self._facts, self._params, self._strict = facts, params, strict
        self._outcomes: dict[tuple[int, State], _Outcome] = {}
        self._inside: dict[int, _Walker] = {}

    def run(self, call: Call, state: State) -> _Outcome:
        """A control word is followed by the method `_on_<word>`, if there is one."""
        if (id(call), state) not in self._outcomes:
            out = self._outcomes[id(call), state] = _Outcome()
            rule: Callable[[Call, Paths, _Outcome], None] = self._leaf
            if call.word.kind == "control":
                rule = getattr(self, f"_on_{call.word.name}", self._any_order)
            rule(call, {state: ()}, out)
        return self._outcomes[id(call), state]

    def _step(self, call: Call, paths: Paths, out: _Outcome, within: tuple[int, ...] = ()) -> tuple[Paths, Paths]:
        """The ends of a child from each of these states. What it needs and touches is added to `out`."""
        ends: tuple[Paths, Paths] = ({}, {})
        for state, before in paths.items():
            outcome = self.run(call, state)
            for mine, theirs in zip(ends, (outcome.succeeds, outcome.fails), strict=True):
                for end, trail in theirs.items():
                    mine.setdefault(end, _joined(before, trail))
            for need, found in outcome.met.items():
                site = _Need((*within, *need.calls), need.where, need.word, need.condition) if within else need
                for value, trail in found.items():
                    out.met.setdefault(site, {}).setdefault(value, _joined(before, trail))
            out.touched |= outcome.touched
            out.problems |= outcome.problems
        return ends

    def _leaf(self, call: Call, start: Paths, out: _Outcome) -> None:
        word, arguments = call.word, _Literals(call, self._params)
        declared = self._declared(call, arguments, out)
        ready = start  # with its needs met, since it does not begin otherwise
        for condition in declared.get("needs", ()):
            value = dict(next(iter(start))).get(condition.fact)
            found = None if value is None else value == condition.value
            out.met[_Need((id(call),), str(call.where), word.name, condition)] = {found: ()}
            ready = _with(ready, [condition])
            if not found:
                out.fails |= _without(start, [condition.fact] if condition.mend else [], f"{call.label} fails")
        if isinstance(word, TreeFile) and not (self._strict and "brings" in declared):
            inside = self._inside.setdefault(id(call), _Walker(self._facts, arguments, self._strict))
            succeeds, fails = inside._step(word.body, ready, out, (id(call),))
            if "brings" not in declared:
                out.succeeds, out.fails = succeeds, out.fails | fails
                return
        brings = declared.get("brings")
        if word.is_instant(call):
            touched = set[str]()
        elif brings is None:  # it does not say, so it may change anything
            touched = set(self._facts)
        else:
            touched = {condition.fact for condition in brings}
        out.touched = touched
        out.fails |= _with(_without(ready, touched, f"{call.label} fails"), declared.get("leaves", []))
        if not word.always_fails:
            out.succeeds = _with(_without(ready, touched, call.label), brings or [])

    def _declared(self, call: Call, arguments: _Literals, out: _Outcome) -> dict[str, list[Condition]]:
        """The parts of the word's contract that are written, and do not depend on a variable."""
        word = call.word
        declared: dict[str, list[Condition]] = {}
        for part in CLAIMS:
            try:
                if word.contract and getattr(word.contract, part) is not None:
                    declared[part] = word.contract.conditions(part, arguments)
            except _NotLiteral:
                if part == "needs" and self._strict:
                    out.problems.add(f"{call.where}: what {word.name} needs depends on a variable; write the value out")
        return declared

    def _on_sequence(self, call: Call, start: Paths, out: _Outcome) -> None:
        for child in call.children:
            start, fails = self._step(child, start, out)
            out.fails = fails | out.fails
        out.succeeds = start

    _on_again_after_pause = _on_sequence

    def _on_fallback(self, call: Call, start: Paths, out: _Outcome) -> None:
        for index, child in enumerate(call.children):
            met = dict(out.met)
            succeeds, start = self._step(child, start, out)
            out.succeeds = succeeds | out.succeeds
            if index and not self._strict:  # it may never be tried
                out.met = met
        out.fails = start

    def _on_round_robin(self, call: Call, start: Paths, out: _Outcome) -> None:
        """Any branch may come first, or after the failure of any other."""
        for _ in call.children:
            for child in call.children:
                succeeds, fails = self._step(child, start, out)
                out.succeeds, out.fails = succeeds | out.succeeds, fails | out.fails
            if out.fails.keys() <= start.keys():
                break
            start = out.fails | start

    def _on_not(self, call: Call, start: Paths, out: _Outcome) -> None:
        out.fails, out.succeeds = self._step(call.children[0], start, out)

    def _on_recover(self, call: Call, start: Paths, out: _Outcome) -> None:
        out.succeeds, fails = self._step(call.slots["do"][0], start, out)
        recovered, not_recovered = self._step(call.slots["on_failure"][0], fails, out)
        out.fails = not_recovered | recovered
        if "when" in call.arguments:  # other reasons pass straight up
            out.fails = fails | out.fails

    def _on_switch(self, call: Call, start: Paths, out: _Outcome) -> None:
        on, cases = _Literals(call, self._params).or_else("on", None), call.children
        if on is not None:
            cases = [case for case in call.slots["cases"] if case.title == as_text(on)] or call.slots.get("default", [])
        out.fails = dict(start)
        for case in cases:
            succeeds, fails = self._step(case, start, out)
            out.succeeds, out.fails = succeeds | out.succeeds, fails | out.fails

    def _on_timeout(self, call: Call, start: Paths, out: _Outcome) -> None:
        self._on_sequence(call, start, out)
        out.fails = _without(start, out.touched, f"{call.label} interrupts") | out.fails

    _on_guard = _on_timeout

    def _on_parallel(self, call: Call, start: Paths, out: _Outcome) -> None:
        branches = [self.run(child, next(iter(start))) for child in call.children]
        ends, shared = start, set[str]()
        touching = Counter(fact for branch in branches for fact in branch.touched)
        for child, branch in zip(call.children, branches, strict=True):
            others = set(touching - Counter(branch.touched))
            shared |= others & branch.touched
            self._step(child, start, out)
            ends = self._step(child, ends, _Outcome())[0]
            for need in (need for need in branch.met if need.condition.fact in others):
                del out.met[need]
                if self._strict:
                    wanted = need.condition.wanted
                    out.problems.add(f"{need.where}: {need.word} needs {wanted}, which a parallel branch may change")
        out.fails = _without(start, out.touched, "parallel fails")
        waits_for_all = _Literals(call, self._params).or_else("wait_for", "any") == "all"
        out.succeeds = _without(ends, shared) if waits_for_all else _without(start, out.touched, "parallel")

    def _on_retry(self, call: Call, start: Paths, out: _Outcome) -> None:
        for _ in self._rounds(_Literals(call, self._params).or_else("times", None)):
            succeeds, start = self._step(call.children[0], start, out)
            out.succeeds, out.fails = succeeds | out.succeeds, start | out.fails

    def _on_repeat(self, call: Call, start: Paths, out: _Outcome) -> None:
        for _ in self._rounds(_Literals(call, self._params).or_else("times", None)):
            for until in call.slots.get("until", ()):
                succeeds, start = self._step(until, start, out)
                out.succeeds = succeeds | out.succeeds
            start, fails = self._step(call.slots["do"][0], start, out)
            succeeds, last = self._step(call.slots["until"][0], start, out) if "until" in call.slots else (start, {})
            out.succeeds, out.fails = succeeds | out.succeeds, fails | last | out.fails

    def _on_for_each(self, call: Call, start: Paths, out: _Outcome) -> None:
        items = _Literals(call, self._params).or_else("items", None)
        out.succeeds, out.fails = {} if items else dict(start), dict(start)
        for _ in self._rounds(None if items is None else len(items)):
            start, fails = self._step(call.children[0], start, out)
            out.succeeds, out.fails = start | out.succeeds, fails | out.fails

    def _any_order(self, call: Call, start: Paths, out: _Outcome) -> None:
        """For a word that chooses among its children, or finds its own."""
        out.touched = set(self._facts)
        out.succeeds = out.fails = _without(start, self._facts, call.word.name)
        for child in call.children:
            self._step(child, out.succeeds, out)

    def _rounds(self, times: int | None) -> range:
        """No state is first reached later than there are states."""
        states: int = 3 ** len(self._facts)
        return range(states if times is None else min(times, states))


def _joined(before: Trail, after: Trail) -> Trail:
    trail = before + after
    return trail if len(trail) <= SHOWN_STEPS else ("…", *trail[1 - SHOWN_STEPS :])
