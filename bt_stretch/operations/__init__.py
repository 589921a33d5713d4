"""The built-in behaviours, a file for each family."""

from bt_stretch.operations import arm, basics, driving, gestures, gripper, looking

FAMILIES = (basics, looking, driving, arm, gripper, gestures)
