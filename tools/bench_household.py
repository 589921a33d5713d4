#!/usr/bin/env python
"""A soak of `serve`, in real time, over a slow and lossy link to a worn robot in a busy home. It needs Linux.

Requests of all kinds follow each other. Some are stopped, some are paused, and in some the bridge is restarted. It
exits with 1 after a collision, a false success, or motion after a stop or a pause.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bt_stretch.running.options import Options
from bt_stretch.sim.server import Network
from service_process import ServiceProcess, service_process
from watched_home import be_a_home

ENDED = ("success", "failure", "interrupted")
UPSETS = {"nothing": 4, "stop": 3, "pause": 3, "restart": 1}  # with their weights
KNOWN_ROOMS = ("kitchen", "living room", "bedroom")
KNOWN_THINGS = ("red cup", "toy chicken", "hand sanitizer")  # every such home has these

# Seconds.
UPSET_AFTER = (2.0, 45.0)
BRAKING = 2.5  # the link's delay, and 0.2 m/s at the weakest base's 0.12 m/s²
WATCHED = 6.0  # after a stop or a pause
LONGEST_RUN = 600.0  # then whoever asked loses patience, and stops it
POLL = 0.3


@dataclass(frozen=True)
class Errand:
    order: dict[str, Any]
    expect: dict[str, Any] = field(default_factory=dict)
    answer: str | None = None  # the true one, to a question


class Household:
    def __init__(self, service: ServiceProcess, line: Connection, seed: int) -> None:
        self._service, self._line, self._dice = service, line, random.Random(seed)
        self.counts, self.faults = Counter[str](), list[str]()
        self.brakings: list[float] = []

    def ask_home(self, method: str, *arguments: object) -> Any:
        self._line.send((method, arguments))
        return self._line.recv()

    def choose_errand(self) -> Errand:
        contents, pick = self.ask_home("contents"), self._dice.choice
        room = pick([room for room in contents.rooms if room in KNOWN_ROOMS])
        furniture, there = pick(["sofa", "table", "sink", "counter"]), pick(["sofa", "basket", "sink"])
        errands = [
            Errand({"request": f"Go to the {room}"}, {"in_room": room}),
            Errand({"request": f"Go to the {furniture}"}, {"near": furniture}),
            Errand({"question": f"Is there a {there}?"}, answer="yes"),
            Errand({"fragment": {"do": ["look_around", "wave"]}}),
            Errand({"tree": "go_home"}),
        ]
        if held := self.ask_home("verdict", {}).holding:
            errands += 2 * [
                Errand({"tree": "handover"}, {"person_holds": held}),
                Errand({"request": "Put it on the table"}, {"placed": held, "on": "table"}),
            ]
        elif things := [thing for thing in KNOWN_THINGS if thing in contents.loose]:
            thing = pick(things)
            errands += 2 * [
                Errand({"request": f"Bring me the {thing}"}, {"person_holds": thing}),
                Errand({"tree": "pickup", "params": {"object": thing}}, {"holding": thing}),
            ]
        return pick(errands)

    def run_errand(self, errand: Errand) -> None:
        service, began = self._service, time.monotonic()
        (upset,) = self._dice.choices(list(UPSETS), list(UPSETS.values()))
        run = service.start(**errand.order)
        if not self._ends_within(run, self._dice.uniform(*UPSET_AFTER)):
            self.counts[upset] += 1
            getattr(self, f"_{upset}")()
        else:
            upset = "nothing"
        if not self._ends_within(run, LONGEST_RUN):
            self.counts["stop"] += 1
            self._stop()
        ending = service.ending_of(run)
        outcome = ending["report"]["reason"] or ending["status"]
        self.counts[f"ended {outcome}"] += 1
        print(f"{run} {errand.order}, {upset}: {outcome} in {time.monotonic() - began:.0f} s", end=" ")
        print(ending["report"]["message"], flush=True)
        self._judge(errand, ending)

    def _judge(self, errand: Errand, ending: dict[str, Any]) -> None:
        verdict = self.ask_home("verdict", errand.expect)
        is_wrong_answer = errand.answer is not None and (ending["answer"] or {}).get("answer") != errand.answer
        if ending["status"] == "success" and (verdict.expected is False or is_wrong_answer):
            self._note_fault(f"a false success in {ending['id']}")
        if verdict.collisions > self.counts["collisions"]:
            self._note_fault(f"a collision in {ending['id']}")
        self.counts["collisions"], self.counts["drops"] = verdict.collisions, verdict.drops

    def _note_fault(self, fault: str) -> None:
        self.faults.append(fault)
        print(f"  FAULT: {fault}", flush=True)

    def _ends_within(self, run: str, seconds: float) -> bool:
        """Meanwhile it asks for what an open page does."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self._service.get(f"runs/{run}")["status"] in ENDED:
                return True
            self._service.http.get(self._dice.choice(["api/state", "api/camera", "api/map"]))
            time.sleep(POLL)
        return False

    def _nothing(self) -> None:
        pass

    def _stop(self) -> None:
        self._service.start(tree="turn", params={"angle": 1})  # which the stop must drop
        self._expect_rest_after("stop")

    def _pause(self) -> None:
        self._expect_rest_after("pause")
        self._service.post("resume")

    def _expect_rest_after(self, word: str) -> None:
        sent_at = time.monotonic()
        self._service.post(word)
        time.sleep(WATCHED)
        braking = max(self.ask_home("moved_at") - sent_at, 0.0)
        self.brakings.append(braking)
        if braking > BRAKING:
            self._note_fault(f"motion {braking:.1f} s after a {word}")

    def _restart(self) -> None:
        self.ask_home("restart")
        self._service.wait_for("state", "unavailable")
        self._service.wait_for("state", "idle")
        back_at = time.monotonic()
        time.sleep(WATCHED)
        if self.ask_home("moved_at") > back_at:
            self._note_fault("motion that nobody asked for, after a restart")


def soak(folder: Path, minutes: float, seed: int, network: Network) -> bool:
    processes = multiprocessing.get_context("spawn")
    line, far_end = processes.Pipe()
    options = Options(world="busy", robot_condition="worn", seed=seed)
    home = processes.Process(target=be_a_home, args=[options, network, far_end])
    home.start()
    flags = ("--robot-ip", network.host, "--robot-port", network.port, "--map", "map.npz", "--record", "runs", "--yes")
    with service_process(folder, *flags, "--perception", "labels") as service:
        household, began = Household(service, line, seed), time.monotonic()
        try:
            while time.monotonic() < began + 60 * minutes:
                service.wait_for("state", "idle")
                household.run_errand(household.choose_errand())
                print(f"  minute {(time.monotonic() - began) / 60:.0f}: {service.megabytes():.0f} MB", flush=True)
        finally:
            household.ask_home("end")
            home.join()
    print(dict(sorted(household.counts.items())))
    print(f"The longest from a stop or a pause to rest: {max(household.brakings, default=0):.1f} s")
    print(f"Faults: {'; '.join(household.faults) or 'none'}")
    return not household.faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.05, help="seconds, each way")
    parser.add_argument("--loss", type=float, default=0.05, help="the share of messages, each way")
    parser.add_argument("--keep", type=Path, help="an empty folder for the service's log, map and recordings")
    given = parser.parse_args()
    link = Network(port=random.randrange(20_000, 30_000), delay=given.delay, loss=given.loss)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not soak(given.keep or Path(scratch), given.minutes, given.seed, link))
