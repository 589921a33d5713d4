"""The built-in behaviours, a file for each family."""

from bt_stretch.memory.things import Thing
from bt_stretch.operations import (
    answering,
    arm,
    asking,
    basics,
    deciding,
    driving,
    exploring,
    gathering,
    gestures,
    grasping,
    gripper,
    handing,
    identifying,
    looking,
    patrolling,
    people,
    places,
    placing,
    plan,
    searching,
    travelling,
    values,
)
from bt_stretch.operations.steps import Place

FAMILIES = (
    basics,
    values,
    asking,
    looking,
    searching,
    identifying,
    gathering,
    driving,
    exploring,
    travelling,
    places,
    patrolling,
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
PARAMETER_TYPES = {  # that a tree's `params` can name
    "thing": Thing,
    "thing_or_place": Thing | Place,
    "name_or_thing": str | Thing,
    "destination": places.PlaceName | Thing | Place,
}
