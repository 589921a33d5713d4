#!/usr/bin/env python
"""How well `ask` answers in random homes, and with --travel how far it drives to find what is there."""

import argparse
import contextlib
import os
import tempfile
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from scipy import ndimage

from bt_stretch.engine.events import Event
from bt_stretch.engine.loader import build
from bt_stretch.evaluation.processes import over_seeds
from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Memory
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.viewpoints import Lead, close_leads, frontier_leads
from bt_stretch.questions import observations
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.telemetry.events import Answered
from home_questions import Asked, balanced_questions, questions_of_presence

STRATEGIES = {
    "clues": "the default",
    "no clues": "the same choice of area for the drive, blind to what has been seen",
    "nearest frontier": "to the nearest place within 1 m of the edge of the map",
    "nearest view": "to the nearest place that shows anything new, which takes many short steps",
}


def answers(options: Options, questions: dict[int, list[Asked]], seed: int, **budget: int) -> list[dict[str, Any]]:
    """One memory serves all of a home's questions."""
    calls = [
        check("eqa", make_registry(), python_arguments({"question": asked.text, **budget})) for asked in questions[seed]
    ]
    results: list[dict[str, Any]] = []

    def listen(time: float, event: Event) -> None:
        results[-1] |= event.answer if isinstance(event, Answered) else {}

    single_run = SingleRun(calls[0], replace(options, seed=seed))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.closing(single_run):
        single_run.ctx.events.subscribe(listen)
        for call in calls:
            results.append({"answer": "unknown", "confident": False})
            results[-1] |= single_run.stretch.perform(build(call), threading.Event()).as_dict() | {"result": None}
    return results


def accuracy(options: Options, seeds: range, jobs: int) -> None:
    questions, tally = balanced_questions(seeds, str(options.world)), Counter[tuple[str, str]]()
    for seed, results in over_seeds(partial(answers, options, questions), seeds, jobs):
        for asked, result in zip(questions[seed], results, strict=True):
            right = result["confident"] and asked.is_answered_by(result["answer"])
            outcome = "right" if right else "confidently wrong" if result["confident"] else "did not know"
            tally.update([(asked.kind, outcome), ("all", outcome)])
            tally["all", "collisions"] += result["sim"]["collisions"]
            if not right:
                print(
                    f"seed {seed}: {asked.text} {asked.truth}, not {result['answer']} {result['message']}", flush=True
                )
    everything = [asked for some in questions.values() for asked in some]
    for kind in sorted({asked.kind for asked in everything}):
        truths = Counter(asked.truth for asked in everything if asked.kind == kind)
        tally.update(
            {(kind, "commonest answer"): max(truths.values()), ("all", "commonest answer"): max(truths.values())}
        )
    for kind in sorted({kind for kind, _ in tally}):
        print(kind, {outcome: count for (other, outcome), count in sorted(tally.items()) if other == kind})


def nearest(planner: Planner, memory: Memory, search: Search, within: float) -> list[Lead]:
    leads, grid = frontier_leads(planner, memory, search), planner.grid
    edge = ndimage.binary_dilation(grid.open_unknown) & grid.known & ~ndimage.binary_dilation(grid.occupied)
    gaps = np.asarray(ndimage.distance_transform_edt(~edge)) * CELL
    leads = leads or close_leads(planner, memory, search)
    return sorted(leads, key=lambda lead: (max(gaps[grid.cells(lead.place)], within), lead.cost))[:1]


def drive(options: Options, case: tuple[str, int, Asked]) -> dict[str, Any]:
    strategy, seed, asked = case
    with contextlib.ExitStack() as stack:
        if strategy == "no clues":
            stack.enter_context(mock.patch.object(observations, "_beside", return_value={}))
        elif strategy != "clues":
            within = 1.0 if strategy == "nearest frontier" else np.inf
            stack.enter_context(mock.patch.object(observations, "frontier_leads", partial(nearest, within=within)))
            stack.enter_context(mock.patch.object(observations, "close_leads", return_value=[]))
        return answers(options, {seed: [asked]}, seed, rounds=1000)[0]


def travel(options: Options, seeds: range, jobs: int, strategies: list[str]) -> None:
    for strategy in strategies:
        cases = [(strategy, seed, asked) for seed, asked in questions_of_presence(seeds, 2, str(options.world))]
        results = [result for _, result in over_seeds(partial(drive, options), cases, jobs)]
        metres, seconds = (np.mean(v) for v in ([r["sim"]["metres"] for r in results], [r["seconds"] for r in results]))
        found = sum(result["answer"] == "yes" for result in results)
        print(f"{strategy}: {metres:.2f} m and {seconds:.0f} s a question; found {found} of {len(results)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--travel", nargs="*", choices=STRATEGIES, help="; ".join(map(": ".join, STRATEGIES.items())))
    parser.add_argument("--world", choices=("random", "furnished"), default="random")
    parser.add_argument("--perception")
    parser.add_argument("--llm", default="rules")
    parser.add_argument("--llm-url")
    given = parser.parse_args()
    options = Options(world=given.world, perception=given.perception, llm=given.llm, llm_url=given.llm_url)
    seeds = range(given.seed, given.seed + given.homes)
    if given.travel is None:
        accuracy(options, seeds, given.jobs)
    else:
        travel(options, seeds, given.jobs, given.travel or list(STRATEGIES))


if __name__ == "__main__":
    main()
