"""Writes POMDPX, for the model generators."""

from collections.abc import Iterable, Mapping, Sequence

Entries = Iterable[tuple[str, object]]  # an instance, and its table


def table(variable: str, parents: str, entries: Entries) -> str:
    outer, inner = ("Func", "ValueTable") if variable == "reward" else ("CondProb", "ProbTable")
    rows = "".join(
        f"<Entry><Instance>{cell}</Instance><{inner}>{numbers}</{inner}></Entry>\n" for cell, numbers in entries
    )
    return f"<{outer}><Var>{variable}</Var><Parent>{parents}</Parent><Parameter>\n{rows}</Parameter></{outer}>\n"


def document(
    states: Mapping[str, Sequence[str]],
    actions: Sequence[str],
    observations: Sequence[str],
    start: Iterable[str],
    transitions: Iterable[str],
    sensing: str,
    rewards: str,
) -> str:
    """The first state variable is fully observed. After a step, `name` is `next_name`."""
    variables = [
        f'<StateVar vnamePrev="{name}" vnameCurr="next_{name}" fullyObs="{int(place == 0)}">'
        f"{_values(values)}</StateVar>\n"
        for place, (name, values) in enumerate(states.items())
    ]
    return f"""<pomdpx version="1.0">
<Discount>0.95</Discount>
<Variable>
{"".join(variables)}<ObsVar vname="sensor">{_values(observations)}</ObsVar>
<ActionVar vname="action">{_values(actions)}</ActionVar>
<RewardVar vname="reward"/>
</Variable>
<InitialStateBelief>{"".join(start)}</InitialStateBelief>
<StateTransitionFunction>{"".join(transitions)}</StateTransitionFunction>
<ObsFunction>{sensing}</ObsFunction>
<RewardFunction>{rewards}</RewardFunction>
</pomdpx>"""


def _values(values: Sequence[str]) -> str:
    return f"<ValueEnum>{' '.join(values)}</ValueEnum>"
