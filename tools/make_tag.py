"""Prints Tag (Pineau, Gordon and Thrun, 2003) as POMDPX: catch someone who runs away unseen."""

from collections import Counter

from pomdpx_text import document, table

Cell = tuple[int, int]
MOVES = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
CELLS = {(x, y): f"x{x}y{y}" for y in range(5) for x in range(10) if y < 2 or 5 <= x <= 7}


def moved(cell: Cell, dx: int, dy: int) -> str:
    return CELLS.get((cell[0] + dx, cell[1] + dy), CELLS[cell])


def flight(robot: Cell, target: Cell) -> Counter[str]:
    """In fifths: one to stay, and two for each axis, split between both ways if the robot is level."""
    fifths = Counter([CELLS[target]])
    for axis in (0, 1):
        away = (target[axis] > robot[axis]) - (target[axis] < robot[axis])
        fifths.update(moved(target, step * (1 - axis), step * axis) for step in ((away, away) if away else (1, -1)))
    return fifths


def tag() -> str:
    names = list(CELLS.values())
    steps = MOVES | {"tag": (0, 0)}
    drives: list[tuple[str, object]] = [
        (f"{action} {name} * {moved(cell, *step)}", 1) for cell, name in CELLS.items() for action, step in steps.items()
    ]
    drives.append(("* - caught -", "identity"))  # so that the episode ends
    flights: list[tuple[str, object]] = [("* * caught caught", 1)]
    for robot, here in CELLS.items():
        for target, there in CELLS.items():
            flights += [(f"* {here} {there} {end}", fifths / 5) for end, fifths in flight(robot, target).items()]
        flights += [(f"tag {here} {here} *", 0), (f"tag {here} {here} caught", 1)]
    return document(
        {"robot": names, "target": [*names, "caught"]},
        list(steps),
        ["nobody", "here"],
        [table("robot", "null", [("-", "uniform")]), table("target", "null", [("*", 1 / len(names)), ("caught", 0)])],
        [table("next_robot", "action robot target", drives), table("next_target", "action robot target", flights)],
        table("sensor", "next_robot next_target", [("* * -", "1 0"), *((f"{name} {name} -", "0 1") for name in names)]),
        table(
            "reward",
            "action robot target",
            [("* * *", -1), ("tag * *", -10), *((f"tag {name} {name}", 10) for name in names), ("* * caught", 0)],
        ),
    )


if __name__ == "__main__":
    print(tag())
