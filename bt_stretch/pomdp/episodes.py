"""An agent against its own model."""

import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bt_stretch.pomdp.agent import Agent
from bt_stretch.pomdp.files import read_model


@dataclass
class Episode:
    reward: float = 0.0  # discounted
    steps: int = 0
    particle_steps: int = 0
    search_seconds: float = 0.0
    longest_step_seconds: float = 0.0  # a belief update and the search after it


def play(agent: Agent, seed: int, steps: int, hide_observed: bool = False) -> Episode:
    model, episode = agent.model, Episode()
    dice = np.random.default_rng([seed, 1])

    def visible(state: int) -> dict[str, int]:
        values = zip(model.states.variables, model.states.digits(state), strict=True)
        return {variable.name: value for variable, value in values if variable.observed and not hide_observed}

    state, _, _ = model.dynamics.sample(0, model.actions.size, int(dice.integers(2**63)))
    agent.reset(visible(state), seed=seed)
    began = time.perf_counter()
    while episode.steps < (model.horizon or steps) and not model.dynamics.terminal(np.array([state]))[0]:
        action = model.actions.number(agent.act())
        episode.longest_step_seconds = max(episode.longest_step_seconds, time.perf_counter() - began)
        state, observation, reward = model.dynamics.sample(state, action, int(dice.integers(2**63)))
        episode.reward += model.discount**episode.steps * reward
        episode.steps += 1
        episode.particle_steps += agent.effort.particle_steps
        episode.search_seconds += agent.effort.seconds
        began = time.perf_counter()
        agent.observe(observation, visible(state))
    return episode


def play_file(
    content: bytes, name: str, discount: float | None, settings: Mapping[str, Any], steps: int, seed: int
) -> Episode:
    """For a worker, which reads the model once. Its threads cannot share an agent."""
    return play(Agent(_read_once(content, name, discount), **settings), seed, steps, settings["hide_observed"])


_read_once = functools.lru_cache(maxsize=1)(read_model)
