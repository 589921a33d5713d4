"""An agent against its own model."""

import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bt_stretch.pomdp.agent import Agent
from bt_stretch.pomdp.files import read_model
from bt_stretch.pomdp.functions import blaming
from bt_stretch.pomdp.generative import GenerativeModel
from bt_stretch.pomdp.model import Model


@dataclass
class Episode:
    reward: float = 0.0  # discounted
    steps: int = 0
    particle_steps: int = 0
    search_seconds: float = 0.0
    longest_step_seconds: float = 0.0  # a belief update and the search after it


class _TableWorld:
    def __init__(self, model: Model, dice: np.random.Generator, hide_observed: bool) -> None:
        self._model, self._dice, self._hides = model, dice, hide_observed
        self._state = 0
        self.step(model.actions.size)  # the action after the last draws a start

    def step(self, action: int) -> tuple[Any, float]:
        dynamics = self._model.dynamics
        self._state, observation, reward = dynamics.sample(self._state, action, int(self._dice.integers(2**63)))
        self.has_ended = bool(dynamics.terminal(np.array([self._state]))[0])
        values = zip(self._model.states.variables, self._model.states.digits(self._state), strict=True)
        self.visible = {variable.name: value for variable, value in values if variable.observed and not self._hides}
        return observation, reward


class _GenerativeWorld:
    visible = None

    def __init__(self, model: GenerativeModel, dice: np.random.Generator) -> None:
        self._functions, self._dice, self.has_ended = model.functions, dice, False
        with blaming(model.where):
            self._state = self._functions.start(dice.random())

    def step(self, action: int) -> tuple[Any, float]:
        with blaming(self._functions.where):
            result = self._functions.step(self._state, action, self._dice.random())
            self._state, observation, reward, self.has_ended = result
            return observation, float(reward)


def play(agent: Agent, seed: int, steps: int, hide_observed: bool = False) -> Episode:
    model, episode, dice = agent.model, Episode(), np.random.default_rng([seed, 1])
    world = _TableWorld(model, dice, hide_observed) if isinstance(model, Model) else _GenerativeWorld(model, dice)
    agent.reset(world.visible, seed=seed)
    began = time.perf_counter()
    while episode.steps < (model.horizon or steps) and not world.has_ended:
        action = model.actions.number(agent.act())
        episode.longest_step_seconds = max(episode.longest_step_seconds, time.perf_counter() - began)
        observation, reward = world.step(action)
        episode.reward += model.discount**episode.steps * reward
        episode.steps += 1
        episode.particle_steps += agent.effort.particle_steps
        episode.search_seconds += agent.effort.seconds
        began = time.perf_counter()
        agent.observe(observation, world.visible)
    return episode


def play_file(
    content: bytes, name: str, discount: float | None, settings: Mapping[str, Any], steps: int, seed: int
) -> Episode:
    """For a worker, which reads the model once. Its threads cannot share an agent."""
    return play(Agent(_read_once(content, name, discount), **settings), seed, steps, settings["hide_observed"])


_read_once = functools.lru_cache(maxsize=1)(read_model)
