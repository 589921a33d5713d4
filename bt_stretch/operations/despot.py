"""The `despot` node: a POMDP chooses which branch runs next."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from py_trees import composites, decorators
from py_trees.common import Access
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.checker import Binding, Checker, Known, either
from bt_stretch.engine.controls import CONTROL_WORDS
from bt_stretch.engine.nodes import Node, Scope
from bt_stretch.engine.ports import VariableName, ports_of
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.syntax import Call, Slot, Word
from bt_stretch.errors import BadInput, Failed, suggest
from bt_stretch.pomdp import Agent, Cancellation, Model, load_model
from bt_stretch.pomdp.files import locate
from bt_stretch.telemetry.events import Believed

_SWITCH = next(word for word in CONTROL_WORDS if word.name == "switch")
_SHOWN_STATES, _PLOTTED_STATES = 1000, 12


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


class DespotWord(Word):
    name = "despot"
    kind = "control"
    summary = (
        "Plan with a POMDP: run the branch of the best action, read the observation that it sets, update the belief, "
        "and plan again, until an action in `until` has run."
    )
    slots = (Slot("actions", "cases"),)

    def __init__(self) -> None:
        self.ports = {name: replace(port, fixed=True) for name, port in ports_of(_Settings, skip=0).items()}

    def build(self, call: Call, scope: Scope) -> Node:
        return _Despot(call, scope)

    def files(self, call: Call) -> dict[str, Path]:
        name = _settings(call).model
        return {name: locate(name, Path(call.where.file).parent)}

    def prepare(self, call: Call) -> None:
        model = _model(call, _settings(call))
        Agent(model, hide_observed=bool(model.observations.variables))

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
    return _Settings(**call.evaluate(lambda reference: None))


def _model(call: Call, settings: _Settings) -> Model:
    path = locate(settings.model, Path(call.where.file).parent)
    status = path.stat()
    return _load(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=8)
def _load(path: Path, version: tuple[int, int, int]) -> Model:
    """A model never changes, so every check and run of the same file can share its bounds."""
    return load_model(path)


def _mismatches(call: Call, settings: _Settings, model: Model) -> list[str]:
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
            model.signals.number(settings.on_failure)
    except BadInput as error:
        problems.append(f"{call.arguments['on_failure'].where}: {error}")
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
            hide_observed=bool(self._model.observations.variables),
        )

    def steps(self) -> Steps[None]:
        settings, cancellation = self._settings, Cancellation()
        self._episodes += 1
        agent = self._agent()  # a new one, since a cancelled search may still be winding up in the last
        signal: int | None = None

        def decide() -> tuple[bool, dict[str, float], str | None]:
            possible = signal is None or agent.receive(signal)
            action = None if agent.has_ended else agent.act(cancellation)
            return possible, agent.likeliest(_SHOWN_STATES), action

        try:
            for _ in range(settings.max_steps):
                note = self.feedback_message or "planning"
                possible, belief, action = yield from self.ctx.background(
                    decide, seconds=settings.seconds, message=note
                )
                self.write(settings.belief, belief)
                self.ctx.events.emit(Believed(self.number, dict(list(belief.items())[:_PLOTTED_STATES])))
                odds = ", ".join(f"{state} {chance:.0%}" for state, chance in list(belief.items())[:3])
                if action is None:
                    raise Failed("terminal", f"the model's episode ended before any action in 'until', at {odds}")
                self.unset(settings.observation)
                self._switch.action = action
                self.report(f"{action}: {odds}{'' if possible else ' (ignored an impossible observation)'}")
                failure = yield from self.attempt(self._switch)
                if failure and (action in settings.until or settings.on_failure is None):
                    raise failure
                if settings.until.get(action) == "success":
                    return
                if action in settings.until:
                    raise Failed(action, f"the planner chose {action}, believing {odds}")
                signal = self._signal(settings.on_failure if failure else self.variable(settings.observation))
            raise Failed("max_steps", f"no decision ended it within {settings.max_steps} steps")
        finally:
            cancellation.cancel()

    def _signal(self, observation: Any) -> int:
        try:
            return self._model.signals.number(
                str(observation).lower() if isinstance(observation, bool) else observation
            )
        except BadInput as error:
            raise Failed("bad_observation", str(error)) from None
