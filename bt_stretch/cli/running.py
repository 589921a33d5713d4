"""What the commands that run trees have in common."""

import functools
import inspect
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bt_stretch.cli import common
from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.language.redaction import Redactor
from bt_stretch.running.options import Options

if TYPE_CHECKING:
    from bt_stretch.frontends.inbox import Inbox
    from bt_stretch.running.report import Report
    from bt_stretch.running.single_run import SingleRun

EXIT_STATUS = {"success": 0, "failure": common.FAILED, "interrupted": common.INTERRUPTED}
_FLAGS = {
    "world": common.World,
    "assets": common.Assets,
    "seed": common.Seed,
    "person": common.Person,
    "robot_condition": common.RobotCondition,
    "start": common.Start,
    "speed": common.Speed,
    "holding": common.Holding,
    "perception": common.Perception,
    "device": common.Device,
    "map": common.Map,
    "robot_ip": common.RobotIp,
    "robot_port": common.RobotPort,
    "max_speed": Annotated[float, Option(metavar="M/S", help="The base's top speed.")],
    "max_turn": Annotated[float, Option(metavar="RAD/S", help="The base's top turning speed.")],
    "llm": Annotated[
        str, Option(metavar="NAME", help="rules (offline, and no LLM), openai:MODEL, gemini:MODEL or local:MODEL.")
    ],
    "llm_url": Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server, for openai:MODEL.")],
    "llm_timeout": Annotated[float, Option(metavar="SECONDS", help="For each reply of a server, retries included.")],
    "max_calls": Annotated[int | None, Option(min=0, metavar="N", help="Call the model at most this often.")],
    "max_tokens": Annotated[int | None, Option(min=0, metavar="N", help="Call it no more once it has used these.")],
    "yes": Annotated[bool, Option("--yes", "-y", help="Run a model's fragments on a robot without asking.")],
    "answer": common.Answer,
    "record": Annotated[Path | None, Option(metavar="DIR", help="Record into this new folder, for `replay`.")],
    "rerun": common.Rerun,
    "save_rerun": common.SaveRerun,
}


@dataclass(frozen=True)
class Sources:
    """Where requests come from, beside the arguments and the keyboard."""

    voice: Annotated[bool, Option("--voice", help="Press Enter, and speak.")] = False
    audio: Annotated[list[Path] | None, Option(metavar="FILE", help="A spoken request.")] = None
    whisper: Annotated[str, Option(metavar="MODEL", help="For --voice and --audio.")] = "openai/whisper-base"
    discord: Annotated[bool, Option("--discord", "-D", help="Be a Discord bot, with DISCORD_TOKEN.")] = False
    discord_channel: Annotated[
        list[int] | None, Option(metavar="ID", envvar="DISCORD_CHANNELS", help="A channel to listen in.")
    ] = None
    discord_user: Annotated[
        list[int] | None, Option(metavar="ID", envvar="DISCORD_USERS", help="Someone to obey there.")
    ] = None


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared flags, which reach it as its parameters `options` and, if it has one, `sources`."""
    declared = inspect.signature(command).parameters
    sources = Sources.__annotations__ if "sources" in declared else {}

    @functools.wraps(command)
    def invoke(**given: Any) -> None:
        if sources:
            given["sources"] = Sources(**{name: given.pop(name) for name in sources})
        options = Options(command=command.__name__, **{name: given.pop(name) for name in _FLAGS})
        command(options=options, **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [p.replace(kind=keyword) for name, p in declared.items() if name not in ("options", "sources")]
    for owner, flags in ((Sources, sources), (Options, _FLAGS)):
        parameters += [inspect.Parameter(n, keyword, default=getattr(owner, n), annotation=f) for n, f in flags.items()]
    vars(invoke)["__signature__"] = inspect.Signature(parameters)
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


def check_dry_run(dry_run: bool, tree: str) -> None:
    if dry_run and tree != "chat":
        raise BadInput("--dry-run holds back only fragments, not the other steps of a tree; leave out --tree")


def hear_through(single_run: "SingleRun", inbox: "Inbox") -> None:
    """The yes to a plan, and the answers to the robot's questions, come from this inbox."""
    from bt_stretch.frontends.terminal import is_typed

    def approve(cancelled: threading.Event) -> bool:
        question = "Run this plan on the robot? Answer yes or no."
        notify = inbox.current.reply if inbox.current and inbox.current.sender else common.tell
        return inbox.wait_for_yes(
            cancelled, lambda: notify(question), scripted=notify is common.tell and not is_typed()
        )

    dialogue = single_run.ctx.dialogue
    dialogue.listen, inbox.open_question = inbox.listen, lambda: dialogue.question
    if dialogue.approve:
        dialogue.approve = approve


def announce(single_run: "SingleRun", options: Options) -> None:
    if options.robot_ip:
        common.tell(f"Running on the robot at {options.robot_ip}.")
    else:
        common.tell(f"Running in the simulator: world {options.world}, seed {options.seed}, person {options.person}.")
    if options.robot_ip and options.holding and (options.holding != "none") != single_run.ctx.robot.is_holding:
        common.warn(f"warning: --holding says {options.holding}, but the gripper measures otherwise")
    for what, path in (("Recording into", options.record), ("Saving the Rerun view as", options.save_rerun)):
        if path:
            common.tell(f"{what} {path}")


def raise_or_show_error(report: "Report") -> None:
    if isinstance(report.error, Unavailable):
        raise report.error
    if report.error:
        common.warn(*Redactor()("".join(traceback.format_exception(report.error))).splitlines())
