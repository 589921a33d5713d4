"""What a behaviour receives."""

from dataclasses import dataclass, field

from bt_stretch.engine.runtime import Runtime
from bt_stretch.language.dialogue import Dialogue
from bt_stretch.memory.memory import Memory
from bt_stretch.navigation.bearings import Bearings
from bt_stretch.navigation.search import Search
from bt_stretch.perception.interfaces import Perception
from bt_stretch.robot.robot import Robot


@dataclass
class Context(Runtime):
    """The robot and its senses, with `now()`, `sleep(seconds)` and `background(work)`. Never the world's truth."""

    robot: Robot
    perception: Perception
    memory: Memory
    seed: int = 0
    dialogue: Dialogue = field(default_factory=Dialogue)
    search: Search = field(default_factory=Search)  # a new one for each run
    bearings: Bearings = field(default_factory=Bearings)
