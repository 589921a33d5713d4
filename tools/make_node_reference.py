#!/usr/bin/env python
"""Prints docs/nodes.md, from the registry."""

import json
import subprocess
import sys
from collections.abc import Iterator

from bt_stretch.engine.contracts import CLAIMS

HEADINGS = {"tree": "Trees", "behaviour": "Behaviours", "instant": "Instant behaviours", "control": "Control words"}


def lines() -> Iterator[str]:
    listing = subprocess.check_output([sys.executable, "-m", "bt_stretch", "list", "--json"], text=True)
    nodes = sorted(map(json.loads, listing.splitlines()), key=lambda node: node["name"])
    yield "# Nodes\n\n`tools/make_node_reference.py` writes this page."
    yield "`bt-stretch list` shows the same, with your own nodes."
    yield "A node marked LLM may appear in [fragments](language.md#what-a-fragment-may-do)."
    for kind, heading in HEADINGS.items():
        yield f"\n## {heading}\n\n| Node | Does | Parameters | Contract |\n|---|---|---|---|"
        for node in (node for node in nodes if node["kind"] == kind):
            parameters = "<br>".join(f"`{name}`: {text}" for name, text in node["parameters"].items())
            contract = [f"{part} {', '.join(node[part])}" for part in CLAIMS if part in node]
            contract += ["LLM"] if node["llm"] else []
            yield f"| `{node['name']}` | {node['summary']} | {parameters} | {'<br>'.join(contract)} |"


if __name__ == "__main__":
    print(*lines(), sep="\n")
