"""bt-stretch run"""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from bt_stretch.cli import common, running
from bt_stretch.running.options import Options
from bt_stretch.views.text import ending_in_words, printable

if TYPE_CHECKING:
    from bt_stretch.engine.events import Listener


@running.with_options
def run(
    options: Options,
    tree: common.Tree,
    settings: common.Settings = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Run a tree. Ctrl-C stops the robot."""
    from bt_stretch.engine.usage import words_used
    from bt_stretch.frontends import terminal
    from bt_stretch.frontends.inbox import Inbox
    from bt_stretch.operations.asking import ask_person
    from bt_stretch.running.single_run import SingleRun
    from bt_stretch.running.words import check, make_registry

    with common.stdout_kept_for(json):
        single_run = SingleRun(check(tree, make_registry(behaviours or []), common.arguments_from(settings)), options)
        running.announce(single_run, options)
        root = single_run.root.call
        asks_first = single_run.ctx.dialogue.approve is not None and "plan" in words_used(root)
        may_ask = any(getattr(call.word, "function", None) is ask_person for call in root.walk())  # ours, not a user's
        asks = asks_first or may_ask
        stop, pause = None, None
        if asks:
            inbox = Inbox(asks_first=asks_first, keeps_no=not asks_first)
            running.hear_through(single_run, inbox)
            inbox.add(tree)
            taken = inbox.take(0)
            stop, pause = taken and taken[1], inbox.pause
            terminal.read_lines(inbox, common.tell, takes_requests=False)
        with _view(live=sys.stdout.isatty() and not json and not asks) as listener:
            report = single_run.run(stop, [listener], pause)
    if json:
        common.print_json(report.as_dict())
    else:
        print(*map(printable, ending_in_words(report.as_dict())), sep="\n")
    running.raise_or_show_error(report)
    raise typer.Exit(running.EXIT_STATUS[report.status])


@contextlib.contextmanager
def _view(live: bool) -> Iterator["Listener"]:
    if not live:
        from bt_stretch.views.lines import Lines

        yield Lines(sys.stdout)
        return
    from rich.live import Live

    from bt_stretch.views.live import LiveTree

    tree = LiveTree()
    with Live(tree, refresh_per_second=8):
        yield tree
