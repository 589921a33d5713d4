"""The words that trees can use, and checking a tree against them."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from bt_stretch.engine.arguments import literal
from bt_stretch.engine.loader import check_file, check_guest
from bt_stretch.engine.registry import Names, Plugin, Registry
from bt_stretch.engine.source import Value, Where
from bt_stretch.engine.syntax import Call, Word
from bt_stretch.operations import FAMILIES, PARAMETER_TYPES
from bt_stretch.operations.conditions import CONDITIONS
from bt_stretch.operations.despot import DespotWord
from bt_stretch.operations.plan import PlanWord
from bt_stretch.running.bundle import SHIPPED
from bt_stretch.sim.staging import check_staging

PLUGIN_GROUP = "bt_stretch.behaviours"

# No user's file could take these names, so they stay ours. Never add to them: users may have taken any other.
_FIRST_RELEASE = """
    avert_gaze begin_question begin_search chat clarify close_gripper confirm_grasp decline despot driven_under eqa
    explore extract_keywords fail fallback fetch find for_each fully_explored fully_searched give_answer go_home
    go_to go_to_chosen go_to_frontier go_to_unsearched grasp guard handover has_looked_around is_empty is_holding
    is_settled list_clues list_objects locate look_around look_at mark_observations move_arm move_gripper move_head
    nod_head not odometer open_gripper parallel pick_and_place pickup place plan posture pre_grasp put_down quit
    reason recall recover repeat retrieve_images retry rotate_in_place say sense_hand sequence shake_head
    stand_to_grasp stand_to_place stow_arm switch take_ee_picture take_picture timeout turn wait wait_until_taken
    watch_for wave where_is
"""
NAMES = Names(
    reserved=frozenset(_FIRST_RELEASE.split()),
    became_trees=frozenset({"go_to", "go_home", "stand_to_grasp", "stand_to_place", "reason"}),
)


def make_registry(behaviours: Iterable[Plugin] = (), shipped: Path = SHIPPED) -> Registry:
    registry = Registry(shipped, CONDITIONS, PARAMETER_TYPES)
    for family in FAMILIES:
        registry.add(family)
    registry.add_word(DespotWord(), "bt_stretch")
    registry.add_word(PlanWord(registry), "bt_stretch")
    registry.seal(NAMES)
    registry.add_installed(PLUGIN_GROUP)
    for plugin in [behaviours] if isinstance(behaviours, str | Path) else behaviours:  # a str is iterable too
        registry.add(plugin)
    return registry


def all_words(registry: Registry) -> list[Word]:
    """The trees too, each of which is checked."""
    trees = sorted(path for name, path in registry.trees.items() if name not in registry.words)
    return [*registry.words.values(), *(check(path, registry, {}).word for path in trees)]


def python_arguments(params: Mapping[str, Any] | None) -> dict[str, Value]:
    return {name: literal(value, Where("params")) for name, value in (params or {}).items()}


def check(path: str | Path, registry: Registry, arguments: Mapping[str, Value]) -> Call:
    call = check_file(path, registry, arguments)
    check_staging(call)
    return call


def check_sent(
    text: str, path: Path, registry: Registry, arguments: Mapping[str, Value], vet: Callable[[Call], None]
) -> Call:
    call = check_guest(text, path, registry, arguments, vet)
    check_staging(call)
    return call
