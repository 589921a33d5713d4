#!/usr/bin/env python
"""The CPU time that the detector takes in a whole `fetch`, in furnished homes.

It is compared with the plainest use of its open-vocabulary model: OWL-ViT in 32 bits, at its own picture size, on every
frame that the robot maps. That model does the same work on any picture, so it is timed on the run's first few.
"""

import argparse
import contextlib
import statistics
import time
from typing import Any
from unittest import mock

import torch
import transformers

from bt_stretch.memory.attention import Attention
from bt_stretch.perception.settings import PRESETS
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments

TIMED_FRAMES = 5


def plain_seconds(pictures: list[Any]) -> float:
    """For one picture, with the words embedded beforehand."""
    name = PRESETS["cpu"].detector.model
    processor = transformers.AutoProcessor.from_pretrained(name)
    model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(name).eval()
    seconds = []
    for picture in pictures:
        start = time.process_time()
        with torch.inference_mode():
            grid = model.image_embedder(pixel_values=processor(images=picture, return_tensors="pt").pixel_values)[0]
            model.box_predictor(grid.flatten(1, 2), grid)
        seconds.append(time.process_time() - start)
    return statistics.median(seconds)


def measure(seed: int) -> None:
    call = check("fetch", make_registry(), python_arguments({"object": "red cup"}))
    run = SingleRun(call, Options(world="furnished", seed=seed, perception="cpu"))
    detect, study = run.ctx.perception.detector.detect, Attention.study
    spent: list[float] = []
    pictures: list[Any] = []

    def timed_detect(*arguments: Any) -> Any:
        start = time.process_time()  # the simulator waits meanwhile, so all of this time is the detector's
        found = detect(*arguments)
        spent.append(time.process_time() - start)
        return found

    def counted_study(attention: Attention, view: Any) -> Any:
        pictures.append(view.frame.rgb if len(pictures) < TIMED_FRAMES else None)
        return study(attention, view)

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(run.ctx.perception.detector, "detect", timed_detect))
        patches.enter_context(mock.patch.object(Attention, "study", counted_study))
        report = run.run()
    plain = len(pictures) * plain_seconds(pictures[:TIMED_FRAMES])
    print(
        f"seed {seed}, {report.status}: {sum(spent):.0f} s for {len(spent)} of {len(pictures)} frames, "
        f"against {plain:.0f} s: {sum(spent) / plain:.2f}. {report.reason or ''} {report.sim}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=1)
    given = parser.parse_args()
    for each in range(given.seed, given.seed + given.runs):
        measure(each)
