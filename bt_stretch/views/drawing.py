"""A tree as text, or as a graph."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pydot

from bt_stretch.engine.events import NodeInfo
from bt_stretch.views.text import printable

_FILLS = {"tree": "#ffe2b8", "control": "#dbe9f7", "behaviour": "#e2f2dc", "instant": "#f3f3f3"}


def folded(nodes: Sequence[NodeInfo], depth: int) -> list[NodeInfo]:
    """Without what lies inside more than `depth` subtrees. A folded subtree ends in dots."""
    shown = []
    inside: dict[int | None, int] = {None: -1}  # how many subtrees the children of each node are in
    for node in nodes:
        inside[node.id] = inside[node.parent] + (node.kind == "tree")
        if inside[node.parent] <= depth:
            shown.append(replace(node, label=f"{node.label} …") if inside[node.id] > depth else node)
    return shown


def guides(nodes: Sequence[NodeInfo]) -> Iterator[str]:
    """The lines that go before each node of an outline."""
    last_child = {node.parent: node.id for node in nodes}
    indents: dict[int | None, str] = {}
    for node in nodes:
        if node.parent is None:
            guide, below = "", ""
        elif last_child[node.parent] == node.id:
            guide, below = "└─ ", "   "
        else:
            guide, below = "├─ ", "│  "
        yield indents.get(node.parent, "") + guide
        indents[node.id] = indents.get(node.parent, "") + below


def as_text(nodes: Sequence[NodeInfo]) -> str:
    return "\n".join(guide + printable(node.label) for guide, node in zip(guides(nodes), nodes, strict=True))


def as_graph(nodes: Sequence[NodeInfo]) -> pydot.Dot:
    """Parents on the left; the steps of each run from top to bottom."""
    graph = pydot.Dot("tree", graph_type="digraph", rankdir="LR", ordering="out", nodesep=0.1, ranksep=0.3, pad=0.15)
    graph.set_node_defaults(shape="box", style='"rounded,filled"', fontname="Helvetica", fontsize=11, height=0.28)
    graph.set_edge_defaults(color="#8a94a0", arrowhead="none", tailport="e", headport="w")
    for node in nodes:
        word, _, rest = printable(node.label).partition(" ")
        lines = [f"<b>{html.escape(word)}</b>", *map(html.escape, textwrap.wrap(rest, 26))]
        label = "<br/>".join(lines).replace("\\", "\\\\")  # a backslash would start one of Graphviz's own escapes
        graph.add_node(pydot.Node(f"node{node.id}", label=f"<{label}>", color="#8a94a0", fillcolor=_FILLS[node.kind]))
        if node.parent is not None:
            graph.add_edge(pydot.Edge(f"node{node.parent}", f"node{node.id}"))
    return graph
