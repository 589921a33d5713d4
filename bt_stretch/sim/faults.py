"""What goes wrong with a simulated robot as time passes: by chance, as its condition has it, or when a test says."""

import math
import random

from bt_stretch.robot.kinematics import CameraName, Pose
from bt_stretch.sim.conditions import Traits
from bt_stretch.sim.motors import Motors
from bt_stretch.sim.slam import Slam

CAMERAS: tuple[CameraName, ...] = ("head", "gripper")
CAMERA_STALL = (2.0, 5.0)  # seconds
LATE_LIDAR_AGE, LATE_LIDAR_LASTS = 2.5, 5.0  # seconds
FRICTION_SETTLES_WITHIN = 2.0  # seconds after a move


class Faults:
    def __init__(self, traits: Traits, seed: int) -> None:
        self.friction = [0.0, 0.0]  # added to the efforts of the lift and the arm
        self.wrist_is_dead = False
        self.slam = Slam(traits, seed)
        self._traits = traits
        self._dice = random.Random(f"faults {seed}")
        self._time = 0.0
        self._stalls: dict[CameraName, tuple[float, float]] = {}  # when each began, and when it ends
        self._lidar_delay, self._lidar_recovers_at = 0.0, 0.0
        self._friction_settles_at = [math.inf, math.inf]

    # For tests.

    def jump_pose(self, x: float = 0.0, y: float = 0.0, heading: float = 0.0) -> None:
        """SLAM corrects itself by this much. The robot does not move."""
        self.slam.jump(Pose(x, y, heading))

    def stall_camera(self, camera: CameraName = "head", seconds: float = math.inf) -> None:
        """The camera goes on giving its last picture."""
        self._stalls[camera] = (self._time, self._time + seconds)

    def delay_lidar(self, age: float = LATE_LIDAR_AGE, seconds: float = math.inf) -> None:
        """Scans come `age` seconds late."""
        self._lidar_delay, self._lidar_recovers_at = age, self._time + seconds

    def step_effort(self, lift: float = 0.0, arm: float = 0.0) -> None:
        """The efforts change by so many percent, and stay there. Below zero reads as a lift or a pull."""
        self.friction = [self.friction[0] + lift, self.friction[1] + arm]

    def drop_wrist(self) -> None:
        """The wrist's servos leave their bus: they take no command, and their readings stand still."""
        self.wrist_is_dead = True

    # For the driver.

    @property
    def lidar_delay(self) -> float:
        """Seconds beyond this robot's usual."""
        return self._lidar_delay if self._time < self._lidar_recovers_at else 0.0

    def stalled_for(self, camera: CameraName) -> float:
        """Seconds; 0 for a camera that works."""
        began, ends = self._stalls.get(camera, (0.0, 0.0))
        return self._time - began if self._time < ends else 0.0

    def advance(self, seconds: float, motors: Motors) -> None:
        if self._happens(self._traits.camera_stalls_every, seconds):
            self.stall_camera(self._dice.choice(CAMERAS), self._dice.uniform(*CAMERA_STALL))
        if self._happens(self._traits.lidar_is_late_every, seconds):
            self.delay_lidar(LATE_LIDAR_AGE, LATE_LIDAR_LASTS)
        self._time += seconds
        self._rub(seconds, (motors.velocities.lift, motors.velocities.arm))

    def _happens(self, every: float, seconds: float) -> bool:
        return self._dice.random() < seconds / every

    def _rub(self, seconds: float, speeds: tuple[float, float]) -> None:
        """A joint's friction takes a new value soon after each move, and on a worn robot now and then at rest."""
        for joint, speed in enumerate(speeds):
            if speed and self._traits.friction:
                self.friction[joint] = 0.0
                self._friction_settles_at[joint] = self._time + self._dice.uniform(0, FRICTION_SETTLES_WITHIN)
            elif self._time >= self._friction_settles_at[joint]:
                self._friction_settles_at[joint] = math.inf
                self._step_friction(joint)
        if self._happens(self._traits.friction_steps_every, seconds):
            self._step_friction(self._dice.randrange(2))

    def _step_friction(self, joint: int) -> None:
        most = self._traits.friction
        step = self._dice.uniform(-most, most)
        if abs(self.friction[joint] + step) > most:  # it is bounded, so then it gives way in the other direction
            step = -step
        self.friction[joint] += step
