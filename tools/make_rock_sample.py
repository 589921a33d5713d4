"""Prints RockSample(n, k) (Smith and Simmons, 2004) as POMDPX, with the rocks placed by a seed."""

import argparse
import itertools
import math
import random

from pomdpx_text import document, table

MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}
HALF_EFFICIENCY_DISTANCE = 20


def rock_sample(size: int, count: int, seed: int = 0) -> str:
    cells = {(x, y): f"x{x}y{y}" for x, y in itertools.product(range(size), repeat=2)}
    start = (0, size // 2)
    places = random.Random(seed).sample([cell for cell in cells if cell != start], count)
    rocks = [f"rock{number}" for number in range(count)]

    def each_value_of(rock: int | None) -> str:
        return " ".join("-" if other == rock else "*" for other in range(count))

    moves: list[tuple[str, object]] = [("* - -", "identity")]
    rewards: list[tuple[str, object]] = []
    for (x, y), cell in cells.items():
        ends = {action: cells.get((x + dx, y + dy), "exit") for action, (dx, dy) in MOVES.items()}
        for action, end in (ends | {"sample": cell if (x, y) in places else "exit"}).items():
            moves += [(f"{action} {cell} *", 0), (f"{action} {cell} {end}", 1)]
            if end == "exit":
                rewards.append((f"{action} {cell} {each_value_of(None)}", 10 if action == "east" else -100))
    readings: list[tuple[str, object]] = [(f"* * {each_value_of(None)} -", "1 0")]
    transitions = [table("next_rover", "action rover", moves)]
    for number, (rock, place) in enumerate(zip(rocks, places, strict=True)):
        rewards.append((f"sample {cells[place]} {each_value_of(number)}", "-10 10"))
        changes = [("* * - -", "identity"), (f"sample {cells[place]} * -", "1 0")]
        transitions.append(table(f"next_{rock}", f"action rover {rock}", changes))
        for here, cell in cells.items():
            right = round((1 + 2 ** (-math.dist(here, place) / HALF_EFFICIENCY_DISTANCE)) / 2, 6)
            readings.append(
                (f"check{number} {cell} {each_value_of(number)} -", f"{right} {1 - right:f} {1 - right:f} {right}")
            )
    return document(
        {"rover": [*cells.values(), "exit"]} | {rock: ["bad", "good"] for rock in rocks},
        [*MOVES, "sample", *(f"check{number}" for number in range(count))],
        ["bad", "good"],
        [table("rover", "null", [(cells[start], 1)]), *(table(rock, "null", [("-", "uniform")]) for rock in rocks)],
        transitions,
        table("sensor", " ".join(["action next_rover", *(f"next_{rock}" for rock in rocks)]), readings),
        table("reward", " ".join(["action rover", *rocks]), rewards),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", type=int, help="the side of the grid")
    parser.add_argument("k", type=int, help="the number of rocks")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.n < 1 or not 0 <= arguments.k < arguments.n**2:
        parser.error("the rocks and the rover must fit on the grid")
    print(rock_sample(arguments.n, arguments.k, arguments.seed))
