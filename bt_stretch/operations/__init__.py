"""The built-in behaviours, a file for each family."""

from bt_stretch.memory.things import Thing
from bt_stretch.operations import (
    answering,
    arm,
    basics,
    deciding,
    driving,
    exploring,
    gestures,
    grasping,
    gripper,
    handing,
    identifying,
    looking,
    people,
    placing,
    plan,
    searching,
    travelling,
)
from bt_stretch.operations.steps import Place

FAMILIES = (
    basics,
    looking,
    searching,
    identifying,
    driving,
    exploring,
    travelling,
    people,
    arm,
    gripper,
    grasping,
    placing,
    handing,
    gestures,
    plan,
    answering,
    deciding,
)
PARAMETER_TYPES = {"thing": Thing, "thing_or_place": Thing | Place}  # that a tree's `params` can name
