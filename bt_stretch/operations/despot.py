"""The `despot` node: a POMDP chooses which branch runs next."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from py_trees import composites, decorators
from py_trees.common import Access
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.arguments import references
from bt_stretch.engine.checker import Binding, Checker, Known, either
from bt_stretch.engine.controls import CONTROL_WORDS
from bt_stretch.engine.foresight import broken_needs
from bt_stretch.engine.nodes import Node, Scope
from bt_stretch.engine.ports import VariableName, ports_of
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.syntax import Call, Slot, Word
from bt_stretch.errors import BadInput, Failed, suggest
from bt_stretch.operations.conditions import facts_of
from bt_stretch.pomdp import Agent, Cancellation, Model, load_model
from bt_stretch.pomdp.files import locate, located, split_name
from bt_stretch.pomdp.generative import GenerativeModel
from bt_stretch.telemetry.events import Believed, odds_in_words

_SWITCH = next(word for word in CONTROL_WORDS if word.name == "switch")
_SHOWN_STATES, _PLOTTED = 1000, 12


@dataclass(frozen=True)
class _Settings:
    model: str
    observation: VariableName
    until: dict[str, Literal["success", "failure"]]
    max_steps: Annotated[int, Field(ge=1)] = 100
    on_failure: str | None = None
    belief: VariableName = "belief"
    seconds: Annotated[float, Field(gt=0, le=600, description="for each decision")] = 0.1
    trials: Annotated[int, Field(ge=1, le=10**9, description="for each decision, in simulation")] = 500
    scenarios: Annotated[int, Field(ge=1, le=5000)] = 500
    start: dict[str, float] | None = None  # the one key that may be a variable


class _Decision(NamedTuple):
    was_possible: bool  # the observation before it
    belief: dict[str, float]
    action: str | None  # None if the model's episode has ended
    values: dict[str, tuple[float, float]]


class DespotWord(Word):
    name = "despot"
    kind = "control"
    summary = (
        "Plan with a POMDP: run the branch of the best action, read the observation that it sets, update the belief, "
        "and plan again, until an action in `until` has run."
    )
    slots = (Slot("actions", "cases"),)

    def __init__(self) -> None:
        ports = ports_of(_Settings, skip=0)
        self.ports = {name: replace(port, fixed=name != "start") for name, port in ports.items()}

    def build(self, call: Call, scope: Scope) -> Node:
        return _Despot(call, scope)

    def files(self, call: Call) -> dict[str, Path]:
        name = _settings(call).model
        return {split_name(name)[0]: locate(name, Path(call.where.file).parent)}

    def prepare(self, call: Call) -> None:
        model = _model(call, _settings(call))
        Agent(model, hide_observed=model.needs_hiding)

    def flow(self, call: Call, known: Known, checker: Checker) -> Known | None:
        try:
            settings = _settings(call)
        except Failed:  # the checker has already said why
            return known
        try:
            checker.problems += _mismatches(call, settings, _model(call, settings))
        except BadInput as error:
            checker.problems += [f"{call.arguments['model'].where}: {problem}" for problem in error.problems]
        if settings.observation == settings.belief:
            checker.problems.append(f"{call.where}: 'observation' and 'belief' must be different variables")
        checker.assign(call, settings.observation, Binding(), known)
        inside = dict(checker.assign(call, settings.belief, Binding(dict[str, float]), known))
        inside.pop(settings.observation, None)
        endings = []
        for branch in call.children:
            after = checker.check(branch, inside)
            if branch.title not in settings.until and after is not None and settings.observation not in after:
                checker.problems.append(
                    f"{branch.where}: '{branch.title}' must set the observation with 'into: {settings.observation}', "
                    "or be listed in 'until'"
                )
            endings.append(after if settings.until.get(branch.title) == "success" else None)
        return either(endings)


def _settings(call: Call) -> _Settings:
    """But for `start`, which is read when the node starts."""
    fixed = {name: value for name, value in call.arguments.items() if name != "start"}
    return _Settings(**replace(call, arguments=fixed).evaluate(lambda reference: None))


def _model(call: Call, settings: _Settings) -> Model | GenerativeModel:
    folder = Path(call.where.file).parent
    status = locate(settings.model, folder).stat()
    return _load(located(settings.model, folder), (status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=8)
def _load(path: str, version: tuple[int, int, int]) -> Model | GenerativeModel:
    """A model never changes, so every check and run of the same file can share its bounds."""
    return load_model(path)


def _mismatches(call: Call, settings: _Settings, model: Model | GenerativeModel) -> list[str]:
    actions = [model.actions.name(number) for number in range(model.actions.size)]
    branches = [branch.title for branch in call.children]
    named = [(branch.where, branch.title) for branch in call.children]
    named += [(call.arguments["until"].where, action) for action in settings.until]
    problems = [
        f"{at}: the model has no action '{name}'{suggest(name, actions)}" for at, name in named if name not in actions
    ]
    problems += [
        f"{call.where}: 'actions' has no branch for the action '{name}'" for name in actions if name not in branches
    ]
    try:
        if settings.on_failure is not None:
            model.observation(settings.on_failure)
    except BadInput as error:
        problems.append(f"{call.arguments['on_failure'].where}: {error}")
    start = call.arguments.get("start")
    if start is not None and not any(references(start)):
        try:
            Agent(model, hide_observed=model.needs_hiding).belief = call.evaluate(lambda reference: None)["start"]
        except BadInput as error:
            problems.append(f"{start.where}: {error}")
        except Failed:  # the checker has already said why
            pass
    return problems


class _Chosen(Node, composites.Composite):
    def __init__(self, call: Call, scope: Scope) -> None:
        super().__init__(call, scope)
        self.action = ""
        self._branches = {branch.title: scope.build(branch) for branch in call.children}
        self.adopt(list(self._branches.values()))

    def steps(self) -> Steps[None]:
        yield from self.run_child(self._branches[self.action])


class _Despot(Node, decorators.Decorator):
    ctx: Context

    def __init__(self, call: Call, scope: Scope) -> None:
        super().__init__(call, scope)
        self._settings = _settings(call)
        self._model = _model(call, self._settings)
        self._episodes = 0
        self._legal_by_facts: dict[frozenset[tuple[str, bool]], list[str] | None] = {}
        self.decorated = self._switch = _Chosen(Call(_SWITCH, call.where, slots={"cases": call.children}), scope)
        self.adopt([self._switch])
        for variable in (self._settings.observation, self._settings.belief):
            self.declare(scope.key(variable), Access.WRITE)

    def setup(self, **kwargs: Any) -> None:
        super().setup(**kwargs)
        self._episodes = 0
        self._agent()  # works out the bounds before anything moves

    def _agent(self) -> Agent:
        settings, virtual = self._settings, self.ctx.clock.virtual
        return Agent(
            self._model,
            seconds=None if virtual else settings.seconds,
            trials=settings.trials if virtual else None,
            scenarios=settings.scenarios,
            seed=hash((self.ctx.seed, self.number, self._episodes)) % 2**63,
            hide_observed=self._model.needs_hiding,
        )

    def steps(self) -> Steps[None]:
        settings, cancellation = self._settings, Cancellation()
        self._episodes += 1
        agent = self._agent()  # a new one, since a cancelled search may still be winding up in the last
        self._set_start(agent)
        signal = None
        try:
            for _ in range(settings.max_steps):
                decide = functools.partial(_decide, agent, signal, self._legal_actions(), cancellation)
                note = self.feedback_message or "planning"
                decision = yield from self.ctx.background(decide, seconds=settings.seconds, message=note)
                action, odds = decision.action, self._show(decision)
                if action is None:
                    raise Failed("terminal", f"the model's episode ended before any action in 'until', at {odds}")
                self.unset(settings.observation)
                self._switch.action = action
                failure = yield from self.attempt(self._switch)
                if failure and (action in settings.until or settings.on_failure is None):
                    raise failure
                if settings.until.get(action) == "success":
                    return
                if action in settings.until:
                    raise Failed(action, f"the planner chose {action}, believing {odds}")
                if failure:
                    self.write(settings.observation, settings.on_failure)
                signal = self._signal(self.variable(settings.observation))
            raise Failed("max_steps", f"no decision ended it within {settings.max_steps} steps")
        finally:
            cancellation.cancel()

    def _set_start(self, agent: Agent) -> None:
        if (start := self.call.evaluate(self.read).get("start")) is not None:
            try:
                agent.belief = start
            except BadInput as error:
                raise Failed("bad_value", f"start: {error}") from None

    def _legal_actions(self) -> list[str] | None:
        facts = facts_of(self.ctx)
        key = frozenset(facts.items())
        if key not in self._legal_by_facts:  # a branch may be a large tree
            self._legal_by_facts[key] = _legal_actions(self.call.children, set(self._settings.until), facts)
        return self._legal_by_facts[key]

    def _show(self, decision: _Decision) -> str:
        """Return the belief in words."""
        self.write(self._settings.belief, decision.belief)
        belief = dict(list(decision.belief.items())[:_PLOTTED])
        values = dict(list(decision.values.items())[:_PLOTTED])
        self.ctx.events.emit(Believed(self.number, belief, values))
        odds = odds_in_words(belief)
        if decision.action is not None:
            remark = "" if decision.was_possible else " (ignored an impossible observation)"
            self.report(f"{decision.action}: {odds}{remark}")
        return odds

    def _signal(self, observation: Any) -> Any:
        try:
            return self._model.observation(observation)
        except BadInput as error:
            raise Failed("bad_observation", str(error)) from None


def _legal_actions(branches: list[Call], endings: set[str], facts: dict[str, bool]) -> list[str] | None:
    """Those whose branches' needs are met. If none of them observes, the planner could only guess an ending; so then
    nothing is ruled out, and a branch that is chosen fails with its need."""
    legal = [branch.title for branch in branches if not broken_needs(branch, facts, strict=False)]
    observing = {branch.title for branch in branches} - endings
    is_blind = bool(observing) and observing.isdisjoint(legal)
    return None if is_blind or not legal else legal


def _decide(agent: Agent, signal: Any, legal: list[str] | None, cancellation: Cancellation) -> _Decision:
    try:
        was_possible = signal is None or agent.receive(signal)
        action = None if agent.has_ended else agent.act(cancellation, legal=legal)
        return _Decision(was_possible, agent.likeliest(_SHOWN_STATES), action, agent.values if action else {})
    except BadInput as error:  # a model in Python has raised
        raise Failed("bad_model", str(error)) from None
