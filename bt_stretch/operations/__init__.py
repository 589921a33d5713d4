"""The built-in behaviours, a file for each family."""

from bt_stretch.operations import arm, basics, driving, gestures, gripper, handing, looking

FAMILIES = (basics, looking, driving, arm, gripper, handing, gestures)
