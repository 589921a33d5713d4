"""Small random factored POMDPs, as POMDPX text and, by plain numpy indexing, as the dense arrays that it means."""

import itertools
from dataclasses import dataclass

import numpy as np


@dataclass
class Dense:
    text: str
    discount: float
    start: np.ndarray  # s
    moves: np.ndarray  # a s next
    senses: np.ndarray  # a next o
    rewards: np.ndarray  # a s next o
    visible: np.ndarray  # the value of the fully observed variable in each state; 0 if there is none

    def successors(self, belief, action):
        """Unnormalised, for each thing that the agent can see."""
        for observation, value in itertools.product(range(self.senses.shape[2]), set(self.visible)):
            after = (belief @ self.moves[action]) * self.senses[action, :, observation] * (self.visible == value)
            if after.sum() > 1e-12:
                yield observation, value, after

    def values(self, belief, steps):
        """Of each first action, by expectimax."""
        immediate = np.einsum("s,asn,ano,asno->a", belief, self.moves, self.senses, self.rewards)
        for action in range(len(immediate)) if steps > 1 else ():
            onward = (self.values(after, steps - 1).max() for _, _, after in self.successors(belief, action))
            immediate[action] += self.discount * sum(onward)
        return immediate


def random_model(seed, discount=0.9, horizon=None):
    dice = np.random.default_rng(seed)
    sizes = {name: int(dice.integers(1, 4)) for name in ("p", "q", "y", "z")} | {"a": 2, "b": int(dice.integers(1, 3))}
    sizes |= {"P": sizes["p"], "Q": sizes["q"]}
    prefix = dict(zip("pqPQyzab", "ssssooaa", strict=True))
    observed = bool(dice.integers(2))

    def function(variable, candidates):
        parents = [name for name in dice.permutation(list(candidates)) if dice.random() < 0.7]
        axes = parents + [variable] * bool(variable)
        array, entries = np.zeros([sizes[name] for name in axes]), []

        def put(tokens, numbers, text=None):
            shape = [sizes[n] if t == "-" else 1 for n, t in zip(axes, tokens, strict=True) if t in "*-"]
            array[tuple(slice(None) if t in "*-" else int(t[1:]) for t in tokens)] = np.reshape(numbers, shape)
            tag = "ProbTable" if variable else "ValueTable"
            text = text or " ".join(map(repr, np.ravel(numbers).tolist()))
            entries.append(f"<Entry><Instance>{' '.join(tokens)}</Instance><{tag}>{text}</{tag}></Entry>")

        for index in range(dice.integers(1, 6)):
            tokens = [
                dice.choice(["*", "-", f"{prefix[n]}{dice.integers(sizes[n])}"][: 3 if index else 2]) for n in parents
            ]
            shape, kind = [sizes[n] for n, t in zip(parents, tokens, strict=True) if t == "-"], dice.integers(4)
            if not variable:
                put(tokens, dice.integers(-5, 6, shape).astype(float))
            elif kind == 0:
                put([*tokens, "*"], np.zeros(shape))
                put([*tokens, f"{prefix[variable]}{dice.integers(sizes[variable])}"], np.ones(shape))
            elif kind == 1 and variable.isupper() and variable.lower() in parents:
                tokens = [
                    "-" if n == variable.lower() else t.replace("-", "*") for n, t in zip(parents, tokens, strict=True)
                ]
                put([*tokens, "-"], np.eye(sizes[variable]), "identity")
            else:
                put([*tokens, "-"], dice.dirichlet(np.full(sizes[variable], 0.7), shape))
        tag = "CondProb" if variable else "Func"
        head = f"<Var>{variable or 'r'}</Var><Parent>{' '.join(parents) or 'null'}</Parent>"
        return f"<{tag}>{head}<Parameter>{''.join(entries)}</Parameter></{tag}>\n", array, "".join(axes)

    def joint(functions, axes, combine=np.prod):
        ones = np.ones([sizes[name] for name in axes])
        return combine([np.einsum(f"{own},{axes}->{axes}", array, ones) for _, array, own in functions], axis=0)

    start = [function("p", ""), function("q", "p" * observed)]
    moves = [function("Q", "abpq" + "P" * observed), function("P", "abpq")]
    senses = [function("y", "abPQ"), function("z", "abPQ")]
    rewards = [function("", "abpqPQyz"), function("", "abpq")]
    count = {name: f"<NumValues>{size}</NumValues>" for name, size in sizes.items()}
    text = f"""<pomdpx version="1.0"><Discount>{discount}</Discount>{f"<Horizon>{horizon}</Horizon>" * bool(horizon)}
        <Variable><StateVar vnamePrev="p" vnameCurr="P" fullyObs="{int(observed)}">{count["p"]}</StateVar>
        <StateVar vnamePrev="q" vnameCurr="Q">{count["q"]}</StateVar><RewardVar vname="r"/>
        <ObsVar vname="y">{count["y"]}</ObsVar><ObsVar vname="z">{count["z"]}</ObsVar>
        <ActionVar vname="a">{count["a"]}</ActionVar><ActionVar vname="b">{count["b"]}</ActionVar></Variable>"""
    sections = ("InitialStateBelief", "StateTransitionFunction", "ObsFunction", "RewardFunction")
    for tag, functions in zip(sections, (start, moves, senses, rewards), strict=True):
        text += f"<{tag}>{''.join(function[0] for function in functions)}</{tag}>"
    states, actions = sizes["p"] * sizes["q"], sizes["a"] * sizes["b"]
    return Dense(
        text + "</pomdpx>",
        discount,
        joint(start, "pq").ravel(),
        joint(moves, "abpqPQ").reshape(actions, states, states),
        joint(senses, "abPQyz").reshape(actions, states, -1),
        joint(rewards, "abpqPQyz", np.sum).reshape(actions, states, states, -1),
        np.arange(states) // sizes["q"] * observed,
    )


def as_cassandra(dense, seed):
    """Each table in one of its three forms."""
    dice = np.random.default_rng(seed)
    actions, states, observations = dense.senses.shape
    lines = [
        f"states: {states}",
        f"discount : {dense.discount} # comment",
        "values: cost",
        f"observations: {observations}",
    ]
    lines += [f"actions:{actions}", "start:", " ".join(map(str, dense.start))]
    for letter, array in (("T", dense.moves), ("O", dense.senses), ("R", -dense.rewards)):
        lines.append(f"{letter}: {' : '.join('*' * array.ndim)} 0.25")
        for cell in np.ndindex(array.shape[: array.ndim - dice.integers(3)]):
            lines.append(f"{letter}:{' : '.join(map(str, cell))}\n{' '.join(map(str, array[cell].ravel()))}")
    return "\n".join(lines)
