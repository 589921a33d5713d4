"""The solver's options, spelled as despot_pomdpx spells them."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bt_stretch.cli import common
from bt_stretch.errors import BadInput

if TYPE_CHECKING:
    from bt_stretch.pomdp import Model
    from bt_stretch.pomdp.generative import GenerativeModel

ModelArgument = Annotated[
    str | None, Argument(metavar="MODEL", help="A POMDPX or .pomdp file, FILE.py:NAME, or a shipped model.")
]
ModelOption = Annotated[str | None, Option("-m", "--model-params", metavar="MODEL", help="The same as MODEL.")]
Seconds = Annotated[
    float | None, Option("-t", "--timeout", metavar="SECONDS", help="For each step; 1 without --trials.")
]
Trials = Annotated[int | None, Option(metavar="N", help="Trials for each step. Alone, it makes a seed repeat.")]
Scenarios = Annotated[int, Option("-n", "--nparticles", metavar="N", help="Scenarios in the search.")]
Depth = Annotated[int, Option("-d", "--depth", metavar="N", help="Depth of the search.")]
Discount = Annotated[
    float | None, Option("-g", "--discount", metavar="X", help="For a model whose own discount is 1 or missing.")
]
Prune = Annotated[
    float | None, Option("-p", "--prune", metavar="X", help="Penalty for each node; chosen if not given.")
]
Xi = Annotated[float, Option(metavar="X", help="Share of the root's gap that a trial aims to leave.")]
Lower = Annotated[str, Option("-l", "--lbtype", metavar="NAME", help="Lower bound: auto, trivial, blind or rollout.")]
Upper = Annotated[str, Option("-u", "--ubtype", metavar="NAME", help="Upper bound: auto, trivial or mdp.")]
Seed = Annotated[int, Option("-r", "--seed", min=0, metavar="N", help="Seed of the first episode.")]


def named_model(argument: str | None, option: str | None, default: str | None = None) -> str:
    name = argument or option or default
    if name is None or (argument and option):
        raise BadInput("name one model, as MODEL or with -m")
    return name


def load(name: str, discount: float | None) -> "Model | GenerativeModel":
    from bt_stretch.pomdp import load_model

    model = load_model(name, discount=discount)
    common.warn(*(f"warning: {warning}" for warning in model.warnings))
    return model


def our_bound(flag: str, name: str) -> str:
    """Also takes despot_pomdpx's names."""
    if name.upper() in ("RANDOM", "GREEDY", "MAJORITY", "POMCP", "LOOKAHEAD"):
        common.warn(f"warning: '{flag} {name}' is not available; the automatic bound is used instead")
        return "auto"
    return {"default": "auto", "mode": "rollout"}.get(name.lower(), name.lower().rstrip("0123456789"))
