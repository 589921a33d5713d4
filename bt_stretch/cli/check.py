"""bt-stretch check"""

from typing import Annotated

import typer

from bt_stretch.cli import common
from bt_stretch.errors import BadInput
from bt_stretch.views.text import printable


def check(
    trees: Annotated[list[str], typer.Argument(metavar="TREE...", help="Tree files, or names of shipped trees.")],
    settings: common.Settings = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Check trees without running them."""
    from bt_stretch.running import words

    with common.stdout_kept_for(json):
        registry, arguments = words.make_registry(behaviours or []), common.arguments_from(settings)
    problems: list[str] = []
    for tree in trees:
        found: tuple[str, ...] = ()
        try:
            nodes = words.check(tree, registry, arguments).size
        except BadInput as error:
            found = error.problems
        if json:
            common.print_json({"tree": tree, "problems": found})
        elif not found:
            print(printable(f"{tree}: ok, {nodes} nodes"))
        problems += found
    if problems:
        raise BadInput(*problems)
