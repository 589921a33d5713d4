"""bt-stretch ask"""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bt_stretch.cli import common, running
from bt_stretch.running.options import Options
from bt_stretch.views.text import ending_in_words

if TYPE_CHECKING:
    from bt_stretch.engine.events import Event
    from bt_stretch.running.report import Report


@running.with_options
def ask(
    options: Options,
    sources: running.Sources,
    questions: Annotated[list[str] | None, typer.Argument(metavar="QUESTION", help="With none, it asks.")] = None,
    no_scan: Annotated[
        bool, Option("-N", "--not-rotate-in-place", "--not_rotate_in_place", help="Do not turn around at the start.")
    ] = False,
    stamped: Annotated[
        bool, Option("--SR", "--save_rerun", help="Save the Rerun view under the date and time.")
    ] = False,
    tree: Annotated[str, Option(metavar="FILE", help="Your own form of the tree `eqa`.")] = "eqa",
    settings: common.Settings = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Have the robot answer questions about the home, by going to look. --set rounds=N and metres=X limit each."""
    from bt_stretch.cli.conversation import Conversation
    from bt_stretch.running.words import check, make_registry
    from bt_stretch.telemetry.events import Answered

    given = [*(settings or []), "question=…", *(["scan=false"] if no_scan else [])]
    with common.stdout_kept_for(json):
        call = check(tree, make_registry(behaviours or []), common.arguments_from(given))
    if stamped and options.save_rerun is None:
        options = replace(options, save_rerun=Path(f"ask-{datetime.datetime.now():%Y%m%d-%H%M%S}.rrd").absolute())

    def summarise(text: str, report: "Report", events: list["Event"]) -> dict[str, Any]:
        unanswered = {"question": text, "answer": "unknown", "confident": False, "rounds": 0, "evidence": []}
        answer = next((event.answer for event in events if isinstance(event, Answered)), unanswered)
        return answer | {key: value for key, value in report.as_dict().items() if key != "result"}

    raise typer.Exit(
        Conversation(call, "question", (Answered,), summarise, _in_words).hold(options, sources, questions or [], json)
    )


def _in_words(summary: Mapping[str, Any]) -> Iterator[str]:
    from bt_stretch.questions.evidence import caption

    if not summary.get("search"):
        yield next(ending_in_words({**summary, "result": None}))
        return
    search = summary["search"]
    beyond = "and there is more to explore" if search["more_to_explore"] else "and I can reach nothing beyond"
    yield (
        f"Answer: {summary['answer']}. Of the {search['mapped_m2']:g} m² that I have mapped, "
        f"{search['unsearched_m2']:g} were not seen from close by, {beyond}."
    )
    yield from (f"  {item['picture'] or 'Not saved'}: {caption(item)}" for item in summary["evidence"])
    cost = f"; {summary['calls']} calls to the model, {summary['tokens']:,} tokens" if summary["calls"] else ""
    yield f"  Rounds: {summary['rounds']}, in {summary['seconds']:g} s{cost}."
