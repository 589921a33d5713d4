"""bt-stretch pomdp learn"""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bt_stretch.cli import common
from bt_stretch.errors import BadInput
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.pomdp import Model
    from bt_stretch.pomdp.learning import Step
    from bt_stretch.views.decisions import Decision

HELD_OUT_EVERY = 5  # runs


def learn(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A POMDPX or .pomdp file, or a shipped model.")],
    recordings: Annotated[
        list[Path], typer.Argument(metavar="RECORDING...", help="What --record wrote, or folders of such.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The fitted model.")],
    prior_weight: Annotated[
        float, typer.Option(metavar="STEPS", help="How many steps each row of MODEL counts for.")
    ] = 10.0,
    json: common.Json = False,
) -> None:
    """Fit a model's transition and observation tables to what its `despot` nodes recorded."""
    from bt_stretch.pomdp import Model, files
    from bt_stretch.pomdp.amending import amended
    from bt_stretch.pomdp.learning import Learner

    if files.is_python(model):
        raise BadInput(f"{model}: a model in Python has no tables to fit")
    if not 0 < prior_weight < math.inf:
        raise BadInput("--prior-weight must be over 0")
    if output.exists() or not output.parent.is_dir():
        raise BadInput(f"{output}: name a new file, in a folder that exists; a model is never overwritten")
    content = files.read_file(model)
    definition = files.read_definition(content, files.located(model))
    recorded = list(_runs(Model(definition), recordings))
    learner = Learner(definition)
    runs = [learner.without_the_impossible(run) for run in recorded]
    observations = sum(step.signal is not None for run in runs for step in run)
    if not observations:
        raise BadInput(f"the recordings hold no step of a despot node with the actions and observations of {model}")
    held_out = runs[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY] or runs[1:][-1:]
    fit = learner.fit([run for run in runs if not any(run is other for other in held_out)], prior_weight)
    before, after = (learner.log_likelihood(tables, held_out) for tables in (learner.prior, fit.tables))
    fit = learner.fit(runs, prior_weight, fit)  # once it has been judged, the runs held out count too
    note = f"Fitted to {len(runs):,} recorded runs."
    try:
        output.write_bytes(amended(content, definition, fit, note))
    except OSError as error:
        raise BadInput(f"{output}: {error.strerror}") from None
    impossible = sum(step.signal is not None for run in recorded for step in run) - observations
    if json:
        sizes = {"runs": len(runs), "held_out_runs": len(held_out), "steps": observations, "impossible": impossible}
        likelihoods = {"before": before, "after": after} if held_out else None
        common.print_json(sizes | {"held_out_log_likelihood": likelihoods, "output": str(output)})
        return
    print(printable(f"Wrote {output}, from {observations:,} observations in {len(runs):,} runs."))
    if impossible:
        print(f"{impossible:,} more were left out, since the model holds them impossible.")
    if not held_out:
        print("One run is too few to hold any out, so nothing tells whether the fit is better.")
        return
    print(
        f"Log-likelihood of an observation, in the {len(held_out):,} runs held out: "
        f"{before:.4f} before, {after:.4f} after."
    )
    print("The fit explains them better." if after > before else "The fit is no better: record more runs.")


def _runs(model: "Model", recordings: list[Path]) -> Iterator[list["Step"]]:
    """Those of nodes with other actions are of another model."""
    from bt_stretch.views.decisions import episodes
    from bt_stretch.views.recording import HEADER, read_events, read_header

    inside = (sorted(path.parent for path in folder.glob(f"*/{HEADER}")) or [folder] for folder in recordings)
    for folder in dict.fromkeys(folder.resolve() for folders in inside for folder in folders):
        read_header(folder)
        for episode in filter(None, episodes(read_events(folder, with_pictures=False))):
            with contextlib.suppress(BadInput):
                yield [_step(model, decision) for decision in episode]


def _step(model: "Model", decision: "Decision") -> "Step":
    from bt_stretch.pomdp.learning import Step

    action = model.actions.number(decision.action)
    for value in reversed(decision.values_set):
        with contextlib.suppress(BadInput):
            return Step(action, model.observation(value))
    return Step(action, None)
