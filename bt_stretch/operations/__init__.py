"""The built-in behaviours, a file for each family."""

from bt_stretch.operations import (
    answering,
    arm,
    basics,
    driving,
    gestures,
    grasping,
    gripper,
    handing,
    looking,
    placing,
    plan,
    searching,
)
from bt_stretch.perception.loading import Role

FAMILIES = (basics, looking, searching, driving, arm, gripper, grasping, placing, handing, gestures, plan, answering)

# The words for which a model is loaded, before the first tick.
NEEDS: dict[Role, tuple[str, ...]] = {
    "detector": (
        *("look_around", "look_at", "rotate_in_place", "go_to", "go_home", "go_to_frontier", "go_to_unsearched"),
        *("sense_hand", "locate", "stand_to_grasp", "confirm_grasp", "stand_to_place", "put_down"),
    ),
    "encoder": ("locate", "retrieve_images"),
    "captioner": ("list_objects", "list_clues", "extract_keywords"),
}
