"""One episode in the words of despot-online-executor: `observation,state` in, `action,state,reward,total` out."""

import re
from collections.abc import Sequence

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.agent import Agent
from bt_stretch.pomdp.search import Cancellation

USUAL_ENDS = ("GlobalSuccess", "GlobalFail")
_INPUT = re.compile(r"\s*(-?[0-9]{1,18})?\s*,\s*(-?[0-9]{1,18})?\s*")


class Executor:
    """A state on the wire is a value of the first state variable; any others keep their draw from the start."""

    def __init__(self, agent: Agent, terminal: Sequence[str], seed: int) -> None:
        self.agent, self._model = agent, agent.model
        self._first = self._model.states.variables[0]
        self._own_ends = not terminal
        self._ends = {self._first.number(name) for name in terminal or set(USUAL_ENDS) & set(self._first.values)}
        self._dice = np.random.default_rng([seed, 2])

    def begin(self, cancellation: Cancellation) -> str:
        self.agent.reset()
        self._state = self._model.dynamics.sample(0, self._model.actions.size, int(self._dice.integers(2**63)))[0]
        self._observed, self._observation, self._total, self.ended = 0, 0, 0.0, False
        self._action = self._model.actions.number(self.agent.act(cancellation))
        return f"{self._action},{self._name(self._state)},0,0"

    def parse(self, message: str) -> tuple[int | None, int | None]:
        """The observation and the state. Both are checked before either has any effect."""
        if not (match := _INPUT.fullmatch(message if message.strip() else ",")):
            raise BadInput(f"expected two whole numbers, 'observation,state', with -1 for absent, not {message[:40]!r}")
        signal, state = (int(field or -1) for field in match.groups())
        return None if signal == -1 else self._model.signals.number(
            signal
        ), None if state == -1 else self._first.number(state)

    def reward(self, value: int, signal: int | None) -> str:
        """Charged to the last action sent, and discounted once for each observation so far."""
        model, stride = self._model, self._model.states.strides[0]
        state = value * stride + self._state % stride
        observation = self._observation if signal is None or not model.observations.variables else signal
        reward = model.dynamics.reward(self._state, self._action, state, observation)
        self._state, self._total = state, self._total + model.discount**self._observed * reward
        self.ended = value in self._ends or (self._own_ends and bool(model.dynamics.terminal(np.array([state]))[0]))
        return f"-1,{self._name(state)},{reward:g},{self._total:g}"

    def decide(self, signal: int, cancellation: Cancellation) -> tuple[str, bool]:
        """The next action, and whether the observation was possible."""
        possible = self.agent.receive(signal)
        self._observed, self._observation = self._observed + 1, signal if self._model.observations.variables else 0
        self._action = self._model.actions.number(self.agent.act(cancellation))
        return f"{self._action},{self._name(self.agent.likeliest_state)},0,0", possible

    def _name(self, state: int) -> str:
        first, *others = zip(self._model.states.variables, self._model.states.values(state), strict=True)
        return ", ".join([first[1], *(f"{variable.name}:{value}" for variable, value in others)])
