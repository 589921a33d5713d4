"""bt-stretch render"""

import shutil
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from bt_stretch.cli import common
from bt_stretch.errors import BadInput

PICTURES = (".png", ".svg", ".pdf")


def render(
    tree: common.Tree,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="A .png, .svg, .pdf, .dot or .txt file.")
    ] = None,
    settings: common.Settings = None,
    behaviours: common.Behaviours = None,
    depth: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Open subtrees only N deep; 0 shows this file alone.")
    ] = None,
) -> None:
    """Draw a tree, as text or into a file."""
    from bt_stretch.engine.loader import build
    from bt_stretch.engine.runner import outline
    from bt_stretch.running.words import check, make_registry
    from bt_stretch.views.drawing import as_graph, as_text, folded

    nodes = list(outline(build(check(tree, make_registry(behaviours or []), common.arguments_from(settings)))))
    if depth is not None:
        nodes = folded(nodes, depth)
    if output is None:
        print(as_text(nodes))
        return
    suffix = output.suffix.lower()
    if suffix not in (*PICTURES, ".dot", ".txt"):
        raise BadInput(f"{output}: the name must end in {', '.join(PICTURES)}, .dot or .txt")
    content = (as_text(nodes) + "\n" if suffix == ".txt" else as_graph(nodes).to_string()).encode()
    if suffix in PICTURES:
        if not shutil.which("dot"):
            raise BadInput(
                "pictures need Graphviz (apt install graphviz, or brew install graphviz); .dot and .txt do not"
            )
        drawn = subprocess.run(["dot", f"-T{suffix[1:]}"], input=content, capture_output=True, check=False)
        if drawn.returncode:
            raise BadInput(f"Graphviz could not draw it: {drawn.stderr.decode(errors='replace').strip()}")
        content = drawn.stdout
    with common.writing(output):
        output.write_bytes(content)
