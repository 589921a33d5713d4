"""One episode in the words of despot-online-executor: `observation,state` in, `action,state,reward,total` out."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.agent import Agent
from bt_stretch.pomdp.functions import blaming
from bt_stretch.pomdp.generative import GenerativeModel
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.search import Cancellation

USUAL_ENDS = ("GlobalSuccess", "GlobalFail")
STEPS_TRIED = 1000  # of a generative model, to find one that leads to the state that was sent
_INPUT = re.compile(r"\s*(-?[0-9]{1,18})?\s*,\s*(-?[0-9]{1,18})?\s*")


class Executor(ABC):
    def __init__(self, agent: Agent, seed: int) -> None:
        self.agent = agent
        self._dice = np.random.default_rng([seed, 2])

    def begin(self, cancellation: Cancellation) -> str:
        self.agent.reset()
        self._state = self._draw_start()
        self._observed, self._observation, self._total, self.ended = 0, 0, 0.0, False
        self._action = self.agent.model.actions.number(self.agent.act(cancellation))
        return f"{self._action},{self._name(self._state)},0,0"

    def parse(self, message: str) -> tuple[int | None, int | None]:
        """The observation and the state. Both are checked before either has any effect."""
        if not (match := _INPUT.fullmatch(message if message.strip() else ",")):
            raise BadInput(f"expected two whole numbers, 'observation,state', with -1 for absent, not {message[:40]!r}")
        signal, state = (int(field or -1) for field in match.groups())
        if signal != -1:
            self.agent.model.observation(signal)
        return None if signal == -1 else signal, None if state == -1 else self._value(state)

    def reward(self, value: int, signal: int | None) -> str:
        """Charged to the last action sent, and discounted once for each observation so far."""
        self._state, reward, self.ended = self._arrive(value, self._observation if signal is None else signal)
        self._total += self.agent.model.discount**self._observed * reward
        return f"-1,{self._name(self._state)},{reward:g},{self._total:g}"

    def decide(self, signal: int, cancellation: Cancellation) -> tuple[str, bool]:
        """The next action, and whether the observation was possible."""
        possible = self.agent.receive(signal)
        self._observed, self._observation = self._observed + 1, signal
        self._action = self.agent.model.actions.number(self.agent.act(cancellation))
        return f"{self._action},{self._name(self.agent.likeliest_state)},0,0", possible

    @abstractmethod
    def _draw_start(self) -> Any: ...

    @abstractmethod
    def _value(self, sent: int) -> int:
        """A state on the wire, checked."""

    @abstractmethod
    def _arrive(self, value: int, observation: int) -> tuple[Any, float, bool]:
        """The whole state, the reward for getting there, and whether the episode has ended."""

    @abstractmethod
    def _name(self, state: Any) -> str: ...


class _OfTables(Executor):
    """A state on the wire is a value of the first state variable; any others keep their draw from the start."""

    def __init__(self, agent: Agent, model: Model, terminal: Sequence[str], seed: int) -> None:
        super().__init__(agent, seed)
        self._model, self._first = model, model.states.variables[0]
        self._own_ends = not terminal
        self._ends = {self._first.number(name) for name in terminal or set(USUAL_ENDS) & set(self._first.values)}

    def _draw_start(self) -> int:
        return self._model.dynamics.sample(0, self._model.actions.size, int(self._dice.integers(2**63)))[0]

    def _value(self, sent: int) -> int:
        return self._first.number(sent)

    def _arrive(self, value: int, observation: int) -> tuple[int, float, bool]:
        model, stride = self._model, self._model.states.strides[0]
        state = value * stride + self._state % stride
        seen = observation if model.observations.variables else 0
        reward = model.dynamics.reward(self._state, self._action, state, seen)
        is_terminal = self._own_ends and bool(model.dynamics.terminal(np.array([state]))[0])
        return state, reward, value in self._ends or is_terminal

    def _name(self, state: int) -> str:
        first, *others = zip(self._model.states.variables, self._model.states.values(state), strict=True)
        return ", ".join([first[1], *(f"{variable.name}:{value}" for variable, value in others)])


class _OfPython(Executor):
    """Such a model tells a reward only by stepping. If no step leads to the state that was sent, their mean is used."""

    def __init__(self, agent: Agent, model: GenerativeModel, terminal: Sequence[str], seed: int) -> None:
        super().__init__(agent, seed)
        self._model, self._ends = model, set(terminal)

    def _draw_start(self) -> Any:
        return self._model.starts(self._dice.random(1)).item(0)

    def _value(self, sent: int) -> int:
        if not self._model.has_whole_states:
            raise BadInput("this model's states are not numbers, so send -1 as the state")
        self._model.name_of(sent)
        return sent

    def _arrive(self, value: int, observation: int) -> tuple[int, float, bool]:
        step = self._model.functions.step
        with blaming(self._model.where):
            tried = [step(self._state, self._action, random) for random in self._dice.random(STEPS_TRIED).tolist()]
        fitting = [outcome for outcome in tried if outcome[0] == value]
        reward = float(np.mean([reward for _, _, reward, _ in fitting or tried]))
        if self._ends:
            return value, reward, bool(self._ends & {str(value), self._name(value)})
        return value, reward, any(has_ended for _, _, _, has_ended in fitting)

    def _name(self, state: Any) -> str:
        return self._model.name_of(state).replace(",", ";")  # commas part the fields


def executor_for(agent: Agent, terminal: Sequence[str], seed: int) -> Executor:
    model = agent.model
    return (
        _OfTables(agent, model, terminal, seed) if isinstance(model, Model) else _OfPython(agent, model, terminal, seed)
    )
