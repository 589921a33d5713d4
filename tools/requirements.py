#!/usr/bin/env python3
"""Prints what pyproject.toml requires, a line each, for `pip install -r`. It needs nothing installed."""

import argparse
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

SETTINGS = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
EXTRAS = SETTINGS["project"]["optional-dependencies"]
OWN_EXTRAS = re.compile(r"bt-stretch\[(.*)\]")


def of_extras(names: str) -> Iterator[str]:
    for name in filter(None, map(str.strip, names.split(","))):
        if name not in EXTRAS:
            raise SystemExit(f"there is no extra '{name}'; choose from {', '.join(EXTRAS)}")
        for requirement in EXTRAS[name]:
            included = OWN_EXTRAS.fullmatch(requirement)
            yield from of_extras(included[1]) if included else [requirement]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="?", default="", metavar="EXTRA,...")
    parser.add_argument("--lowest", action="store_true", help="pin the lowest versions, the build's own too")
    arguments = parser.parse_args()
    requirements = [*SETTINGS["project"]["dependencies"], *of_extras(arguments.extras)]
    if arguments.lowest:
        requirements += SETTINGS["build-system"]["requires"]
        requirements = [requirement.replace(">=", "==") for requirement in requirements]
    print(*dict.fromkeys(requirements), sep="\n")


if __name__ == "__main__":
    main()
