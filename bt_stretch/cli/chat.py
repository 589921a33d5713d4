"""bt-stretch chat"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bt_stretch.cli import common, running
from bt_stretch.running.options import Options
from bt_stretch.views.text import ending_in_words

if TYPE_CHECKING:
    from bt_stretch.engine.events import Event
    from bt_stretch.running.report import Report


@running.with_options
def chat(
    options: Options,
    sources: running.Sources,
    requests: Annotated[list[str] | None, typer.Argument(metavar="REQUEST", help="With none, it asks.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show each fragment.")] = False,
    show_prompt: Annotated[bool, typer.Option("--show-prompt", help="Print what a model is told, and end.")] = False,
    tree: Annotated[str, typer.Option(metavar="FILE", help="Your own form of the tree `chat`.")] = "chat",
    settings: common.Settings = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Command the robot in words. Type stop, or press Ctrl-C, to stop it."""
    from bt_stretch.cli.conversation import Conversation
    from bt_stretch.language.rules import NO_LLM
    from bt_stretch.running.words import check, make_registry
    from bt_stretch.telemetry.events import Planned

    running.check_dry_run(dry_run, tree)
    with common.stdout_kept_for(json):
        registry = make_registry(behaviours or [])
        call = check(tree, registry, common.arguments_from([*(settings or []), "request=…"]))
    if show_prompt:
        _show_prompt(registry.words["plan"], requests or [], options, json)
        return
    if options.llm == "rules":
        common.warn(f"{NO_LLM} --llm names one.")

    def summarise(text: str, report: "Report", events: list["Event"]) -> dict[str, Any]:
        fragment = next((event.fragment for event in reversed(events) if isinstance(event, Planned)), None)
        return {"request": text, "fragment": fragment, "dry_run": dry_run, **report.as_dict()}

    conversation = Conversation(call, "request", (Planned,), summarise, _in_words)
    raise typer.Exit(conversation.hold(replace(options, dry_run=dry_run), sources, requests or [], json))


def _in_words(summary: Mapping[str, Any]) -> Iterator[str]:
    shown_only = summary["dry_run"] and summary["status"] == "success"
    return iter(["That was a dry run; nothing has moved."]) if shown_only else ending_in_words(summary)


def _show_prompt(plan: Any, requests: list[str], options: Options, json: bool) -> None:
    from bt_stretch.language import prompt
    from bt_stretch.language.dialogue import Situation

    held = None if options.holding in (None, "none") else (str(options.holding),)
    situation = Situation(held, stowed=True, seen=(), vocabulary=())
    system = prompt.system_prompt(plan.vocabulary)
    asked = [prompt.request_prompt(text, situation) for text in requests]
    if json:
        common.print_json({"system": system, "requests": asked, "schema": prompt.fragment_schema(plan.vocabulary)})
    else:
        common.tell(*system.splitlines(), "", *asked or [prompt.request_prompt("…", situation)])
