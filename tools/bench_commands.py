#!/usr/bin/env python
"""What `--llm rules` makes of commands that people gave to house robots: a table with the columns sentence and frames.

It prints each act, to be read against its sentence, and the count for the odd rows and for the even ones.
"""

import argparse
import csv
import json
from pathlib import Path

from bt_stretch.language import rules
from bt_stretch.language.dialogue import Situation
from bt_stretch.perception.words import HOUSEHOLD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    rows = list(csv.DictReader(parser.parse_args().table.read_text().splitlines(), delimiter="\t"))
    for title, half in (("odd", rows[::2]), ("even", rows[1::2])):
        acted = 0
        for row in half:
            steps = rules.steps_for(row["sentence"], Situation(None, True, (), HOUSEHOLD), {})
            if "decline" not in steps[0]:
                acted += 1
                print(f"{row['sentence']} [{row['frames']}]: {json.dumps(steps[1:])}")
        print(f"It acts on {acted} of the {len(half)} {title} rows")


if __name__ == "__main__":
    main()
