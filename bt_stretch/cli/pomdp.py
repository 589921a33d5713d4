"""bt-stretch pomdp check, and bt-stretch pomdp eval"""

import functools
import statistics
from typing import TYPE_CHECKING, Annotated

import typer

from bt_stretch.cli import common, pomdp_learn, pomdp_serve, solver
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.pomdp.generative import GenerativeModel

app = typer.Typer(help="Check, simulate, fit and serve POMDP models.", no_args_is_help=True)


@app.command()
def check(
    model: solver.ModelArgument = None,
    model_option: solver.ModelOption = None,
    discount: solver.Discount = None,
    json: common.Json = False,
) -> None:
    """Read a model, and say what it holds."""
    from bt_stretch.pomdp import Model

    name = solver.named_model(model, model_option)
    loaded = solver.load(name, discount)
    if not isinstance(loaded, Model):
        _describe_python(name, loaded, json)
        return
    observations = loaded.observations.size if loaded.observations.variables else 0
    sizes = {"states": loaded.states.size, "actions": loaded.actions.size, "observations": observations}
    if json:
        common.print_json(
            {**sizes, "discount": loaded.discount, "horizon": loaded.horizon, "warnings": loaded.warnings}
        )
        return
    counts = ", ".join(f"{size:,} {what}" for what, size in sizes.items())
    print(printable(f"{name}: ok, {counts}, discount {loaded.discount:g}"))
    for space in (loaded.states, loaded.actions, loaded.observations):
        for variable in space.variables:
            values = " ".join(variable.values[:12]) + (f" … ({len(variable.values)})" if variable.values[12:] else "")
            print(printable(f"  {space.what} {variable.name}{' (observed)' if variable.observed else ''}: {values}"))


def _describe_python(name: str, model: "GenerativeModel", json: bool) -> None:
    functions = model.functions
    if json:
        sizes = {"states": None, "actions": model.actions.size, "observations": len(functions.observations) or None}
        facts = {"discount": model.discount, "horizon": None, "warnings": model.warnings, "compiled": model.is_compiled}
        common.print_json(sizes | facts)
        return
    given = [part for part in ("likelihood", "upper", "lower", "policy") if getattr(functions, part) is not None]
    lines = [
        f"{name}: ok, {model.actions.size:,} actions, discount {model.discount:g}",
        f"  actions: {' '.join(functions.actions[:12])}{' …' if functions.actions[12:] else ''}",
        f"  functions: {', '.join(['start', 'step', *given])}",
        "  It is compiled." if model.is_compiled else f"  It runs as plain Python, since {model.why_not_compiled}",
    ]
    print(*map(printable, lines), sep="\n")


@app.command("eval")
def evaluate(
    model: solver.ModelArgument = None,
    model_option: solver.ModelOption = None,
    runs: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="Episodes, from --seed on.")] = 1,
    steps: Annotated[
        int, typer.Option("-s", "--simlen", min=1, metavar="N", help="The most steps of an episode.")
    ] = 90,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Processes.")] = 1,
    cluster: common.Cluster = None,
    seconds: solver.Seconds = None,
    trials: solver.Trials = None,
    scenarios: solver.Scenarios = 500,
    depth: solver.Depth = 90,
    discount: solver.Discount = None,
    prune: solver.Prune = None,
    xi: solver.Xi = 0.95,
    lower: solver.Lower = "auto",
    upper: solver.Upper = "auto",
    seed: solver.Seed = 0,
    hide_observed: Annotated[bool, typer.Option("--hide-observed", help="Treat fullyObs variables as hidden.")] = False,
    json: common.Json = False,
) -> None:
    """Play the solver against a model, and report the discounted reward."""
    from bt_stretch.cli.progress import gather
    from bt_stretch.pomdp.episodes import Episode, play_file
    from bt_stretch.pomdp.files import located, read_file

    name = solver.named_model(model, model_option)
    solver.load(name, discount)
    settings = {"seconds": seconds, "trials": trials, "scenarios": scenarios, "depth": depth, "prune": prune, "xi": xi}
    bounds = {"lower": solver.our_bound("-l", lower), "upper": solver.our_bound("-u", upper)}
    options = {**settings, **bounds, "hide_observed": hide_observed}
    work = functools.partial(play_file, read_file(name), located(name), discount, options, steps)
    played: dict[int, Episode] = {}
    status = gather(work, range(seed, seed + runs), jobs, cluster, played.__setitem__)
    episodes = [played[number] for number in sorted(played)]
    if not episodes:
        raise typer.Exit(status)
    rewards, searching = [episode.reward for episode in episodes], sum(episode.search_seconds for episode in episodes)
    summary = {
        "runs": len(episodes),
        "mean": statistics.fmean(rewards),
        "stderr": statistics.stdev(rewards) / len(rewards) ** 0.5 if len(rewards) > 1 else 0.0,
        "mean_steps": statistics.fmean(episode.steps for episode in episodes),
        "particle_steps_per_second": round(sum(episode.particle_steps for episode in episodes) / (searching or 1)),
        "longest_step_seconds": max(episode.longest_step_seconds for episode in episodes),
    }
    if json:
        common.print_json(summary | {"rewards": rewards})
    else:
        spread = " ± {stderr:.2g} (standard error)" if len(rewards) > 1 else ""
        reward = "Discounted reward {mean:.4g}" + spread + "; episodes {runs}, of {mean_steps:.1f} steps on average"
        speed = (
            "{particle_steps_per_second:,} particle steps a second; the longest step took {longest_step_seconds:.4f} s"
        )
        print(reward.format(**summary), speed.format(**summary), sep="\n")
    raise typer.Exit(status)


app.command("learn")(pomdp_learn.learn)
app.command("serve", context_settings={"ignore_unknown_options": True})(pomdp_serve.serve)
