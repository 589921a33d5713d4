"""What the `despot` nodes of a recording chose and observed."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bt_stretch.engine.events import Event, NodeEnded, NodeInfo, NodeStarted, RunStarted, VariableSet
from bt_stretch.telemetry.events import Believed, odds_in_words
from bt_stretch.views.entries import Dropped
from bt_stretch.views.statuses import Statuses

SHOWN_ACTIONS = 4


class Decision(NamedTuple):
    action: str
    values_set: list[Any]  # by its branch, in order; the observation is among them


def episodes(events: Iterable[tuple[float, Event]]) -> Iterator[list[Decision]]:
    """One for each time that such a node ran. Where events are missing, it ends there."""
    tree, running = Statuses(), dict[int, list[Decision]]()
    for _, event in events:
        tree.take(event)
        match event:
            case RunStarted() | Dropped():
                yield from running.values()
                running = {}
            case NodeStarted(node) if node in tree.nodes:
                path = tree.path_to(node)
                if path[-1].word == "despot":
                    running[node] = []
                elif _is_branch(path) and path[-3].id in running:
                    running[path[-3].id].append(Decision(path[-1].label, []))
            case VariableSet(node, _, value) if node in tree.nodes:
                for above in tree.path_to(node):
                    if running.get(above.id):
                        running[above.id][-1].values_set.append(value)
            case NodeEnded(node) if node in running:
                yield running.pop(node)
    yield from running.values()


def _is_branch(path: list[NodeInfo]) -> bool:
    """The node decorates a switch, whose children are its branches."""
    return len(path) > 2 and path[-3].word == "despot"


def in_words(event: Believed) -> str:
    best = list(event.values.items())[:SHOWN_ACTIONS]
    worths = [f"{action} {lower:.3g} to {upper:.3g}" for action, (lower, upper) in best]
    return f"believing {odds_in_words(event.belief)}" + (f"; worth: {', '.join(worths)}" if worths else "")
