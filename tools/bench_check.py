#!/usr/bin/env python
"""How the CPU time of `check` grows with the number of variables, for several shapes of tree."""

import contextlib
import tempfile
import time
from pathlib import Path

from bt_stretch.errors import BadInput
from bt_stretch.running.words import check, make_registry

SIZES = (750, 3000)
SET = "odometer: {into: vN}"
SHAPES = {  # each part is a heading, and a line for every variable
    "set in turn": [("do:", f"- {SET}")],
    "set in fallbacks": [("do:", f"- fallback: [{SET}, {SET}]")],
    "set in one parallel": [("do:\n- parallel:", f"  - {SET}")],
    "parameters, each read": [("params:", "  vN: {default: 1}"), ("do:", "- turn: $vN")],
    "each misspelt": [("do:", f"- {SET}"), ("", "- say: $vNx")],
}


def seconds_to_check(parts: list[tuple[str, str]], size: int) -> float:
    lines = []
    for heading, line in parts:
        lines += [heading, *(line.replace("N", str(number)) for number in range(size))]
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "tree.yaml")
        tree.write_text("\n".join(lines))
        registry = make_registry()
        began = time.process_time()
        with contextlib.suppress(BadInput):
            check(tree, registry, {})
        return time.process_time() - began


def main() -> None:
    for name, parts in SHAPES.items():
        times = (f"{seconds_to_check(parts, size):.2f} s for {size:,}" for size in SIZES)
        print(f"{name}: {', '.join(times)}", flush=True)


if __name__ == "__main__":
    main()
