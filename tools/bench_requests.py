#!/usr/bin/env python
"""Scores any --llm on tools/requests.yaml: whether its fragments pass the checks, and whether the goal is reached.
Only the planning is the model's: a question in a fragment goes to the offline reasoner, so the model need not see.

With --replies FILE, a JSON file stands in for the model. It maps each case's number to its replies in order; the
prompts that it cannot answer yet are written to FILE.asked.json.
"""

import argparse
import contextlib
import functools
import json
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from bt_stretch.engine.events import Event, Mounted, NodeEnded
from bt_stretch.engine.loader import build
from bt_stretch.evaluation.processes import over_seeds
from bt_stretch.language.loading import load_model
from bt_stretch.language.models import Message, Model, ModelUnavailable, Reply
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.telemetry.events import Answered, Commanded, Planned

CASES = YAML(typ="safe").load(Path(__file__).with_name("requests.yaml"))
_load_once = functools.cache(load_model)


class Written(Model):
    def __init__(self, replies: list[str]) -> None:
        super().__init__()
        self._replies, self.unanswered = list(replies), list[str]()

    def complete(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> Reply:
        if not self._replies:
            self.unanswered = [message.text for message in messages]
            raise ModelUnavailable("no reply has been written for this")
        return Reply(self._replies.pop(0), 0)


def attempt(given: argparse.Namespace, replies: dict[str, list[str]] | None, number: int) -> dict[str, Any]:
    case, events = CASES[number], list[Event]()
    model = (
        _load_once(given.llm, given.llm_url, 600, None) if replies is None else Written(replies.get(str(number), []))
    )
    *earlier, call = (
        check("chat", make_registry(), python_arguments({"request": text}))
        for text in (*case.get("before", ()), case["request"])
    )
    single_run = SingleRun(call, Options(holding=case.get("holding"), answer=case.get("answers"), seed=number))
    fragments: list[int] = []

    def listen(time: float, event: Event) -> None:
        events.append(event)
        if isinstance(event, Mounted):
            fragments.append(event.nodes[0].id)
            single_run.ctx.dialogue.model = None
        elif isinstance(event, NodeEnded) and event.node in fragments:
            single_run.ctx.dialogue.model = model

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.closing(single_run):
        for request in earlier:
            single_run.stretch.perform(build(request), threading.Event())
        single_run.ctx.dialogue.model = model
        single_run.ctx.events.subscribe(listen)
        assert single_run.simulation
        judge, memory = single_run.simulation.judge, single_run.ctx.memory
        report = single_run.stretch.perform(build(call), threading.Event())
        judged = [judge.verdict(case[key], memory) for key in ("judge", "also") if key in case]
    assert report.sim
    words = {node.id: node.word for event in events if isinstance(event, Mounted) for node in event.nodes}
    ran = {words.get(event.node) for event in events if isinstance(event, NodeEnded) and event.status == "success"}
    plans = [event for event in events if isinstance(event, Planned) or getattr(event, "title", "") == "rejected"]
    moved = any(isinstance(event, Commanded) for event in events)
    answers = [event.answer["answer"].lower() for event in events if isinstance(event, Answered)]
    reached = (
        (not moved and bool(report.said) if case.get("still") else report.status == "success")
        and all(verdict.expected for verdict in judged)
        and ran.issuperset(case.get("ran", ()))
        and ("answer" not in case or any(answer.startswith(case["answer"]) for answer in answers))
    )
    valid_at_once = bool(plans) and isinstance(plans[0], Planned)
    return {
        "valid at once": valid_at_once,
        "valid after repair": any(isinstance(event, Planned) for event in plans),
        "goal at once": reached and len(plans) == 1,
        "goal after repair or retry": reached,
        "declined what could be done": not reached and report.reason in ("declined", "unclear"),
        "moved and missed the goal": moved and not reached,
        "asked": getattr(model, "unanswered", None),
        "note": f"{report.reason} {[event.fragment for event in plans if isinstance(event, Planned)]}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", default="rules")
    parser.add_argument("--llm-url")
    parser.add_argument("--replies", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", type=int, nargs="+", default=range(len(CASES)), help="the numbers of some cases")
    given = parser.parse_args()
    replies = json.loads(given.replies.read_text())["replies"] if given.replies else None
    results = dict(sorted(over_seeds(functools.partial(attempt, given, replies), given.only, given.jobs)))
    for number, result in results.items():
        if not result["goal after repair or retry"]:
            print(f"{number}: {CASES[number]['request']!r}: {result['note']:.300}")
    if asked := {number: result["asked"] for number, result in results.items() if result["asked"]}:
        given.replies.with_suffix(".asked.json").write_text(json.dumps(asked, indent=1, ensure_ascii=False))
    counts = Counter({key: sum(r[key] for r in results.values()) for key in list(results[given.only[0]])[:-2]})
    print(f"Of {len(results)} requests: {', '.join(f'{key} {count}' for key, count in counts.items())}")


if __name__ == "__main__":
    main()
