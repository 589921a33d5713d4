"""The built-in behaviours, a file for each family."""

from bt_stretch.operations import arm, basics, driving, gestures, gripper, handing, looking

FAMILIES = (basics, looking, driving, arm, gripper, handing, gestures)

# A tree with any of these needs the detector, which is checked before the first tick.
PERCEIVING = ("look_around", "look_at", "rotate_in_place", "go_to", "go_home", "go_to_frontier", "sense_hand")
