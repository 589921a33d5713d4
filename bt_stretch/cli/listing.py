"""bt-stretch list, and bt-stretch schema"""

import json as json_module
import textwrap
from typing import TYPE_CHECKING

from bt_stretch.cli import common
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.engine.ports import Port
    from bt_stretch.engine.syntax import Word

_HEADINGS = {"control": "Control words", "behaviour": "Behaviours", "instant": "Instant behaviours", "tree": "Trees"}


def list_nodes(behaviours: common.Behaviours = None, json: common.Json = False) -> None:
    """List the nodes that a tree can use."""
    from bt_stretch.engine.contracts import CLAIMS

    words = _words(behaviours)
    for kind, heading in _HEADINGS.items():
        if not json:
            print(f"{heading}\n")
        for word in (word for word in words if word.kind == kind):
            ports = {port.name: _describe(port) for port in word.ports.values()}
            ports |= {slot.name: "nodes" if slot.required else "nodes; optional" for slot in word.slots}
            ports |= {} if word.result is None else {"into": "a name for the result; optional"}
            if word.name in ("sequence", "fallback"):  # written as bare lists
                ports = {}
            claims = {part: names for part in CLAIMS if (names := word.claims(part))}
            if json:
                entry = {"name": word.name, "kind": kind, "summary": word.summary, "parameters": ports}
                common.print_json(entry | claims | {"llm": word.offer is not None})
                continue
            ports |= {f"({part})": ", ".join(names) for part, names in claims.items()}
            print(
                textwrap.fill(
                    printable(f"{word.name}: {word.summary}"), 110, initial_indent="  ", subsequent_indent="    "
                )
            )
            print("".join(f"      {name}: {printable(text)}\n" for name, text in ports.items()))


def schema(behaviours: common.Behaviours = None) -> None:
    """Print the JSON schema of tree files, for editors."""
    from bt_stretch.engine.params import TYPES
    from bt_stretch.engine.schema import tree_schema
    from bt_stretch.operations import PARAMETER_TYPES

    types = [*TYPES, *PARAMETER_TYPES]
    print(json_module.dumps(tree_schema(_words(behaviours), types), indent=1))


def _words(behaviours: common.Behaviours) -> list["Word"]:
    from bt_stretch.running.words import all_words, make_registry

    with common.stdout_kept_for(True):
        registry = make_registry(behaviours or [])
    return all_words(registry)


def _describe(port: "Port") -> str:
    if port.required:
        return port.expects()
    return f"{port.expects()}; {'optional' if port.default is None else f'default {port.default!r}'}"
