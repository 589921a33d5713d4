"""Loops over many particles of a generative model. They run as they are, or compiled by numba."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bt_stretch.pomdp.functions import Functions


class Batches(NamedTuple):
    """Each fills its last argument, or its last three."""

    start: Callable[..., None]
    advance: Callable[..., None]


def batches_of(functions: Functions) -> Batches:
    start, step, likelihood = functions.start, functions.step, functions.likelihood

    def start_all(randoms: Any, states: Any) -> None:
        for index in range(len(randoms)):
            states[index] = start(randoms[index])

    def advance_all(
        states: Any, action: int, randoms: Any, is_seen: bool, observation: Any, after: Any, fits: Any, ended: Any
    ) -> None:
        for index in range(len(states)):
            state, seen, _, has_ended = step(states[index], action, randoms[index])
            after[index], ended[index] = state, has_ended
            if not is_seen:
                fits[index] = 1.0
            elif likelihood is None:
                fits[index] = seen == observation
            else:
                fits[index] = likelihood(observation, action, state)

    return Batches(start_all, advance_all)
