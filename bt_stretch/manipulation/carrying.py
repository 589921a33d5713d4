"""Where the arm is kept while the robot drives, and the way there. What was standing is carried as it stood."""

import math
from collections.abc import Iterator

import numpy as np

from bt_stretch.manipulation.paths import MARGIN, Load, Stage, contacts, own_obstacle
from bt_stretch.memory.memory import Held
from bt_stretch.robot.kinematics import HIGHEST, MAST_AT, STEEP, STOWED, WRIST, Array, Joints, grasp_pose

ABOUT_LEVEL = 0.7  # radians
FOLDED_YAWS = (3.1, 2.95, 2.88)  # the gripper points back under the arm. The last leaves most room to the mast
FOLDED_FROM = 2.5
ALONG_THE_BASE = math.pi / 2  # the yaw at which a long thing that is held from above juts out least
MAST_ROOM = 0.05  # metres from the mast's middle to a load

# Metres of the lift.
LOWEST_TURN = 0.5  # at which the wrist can swing a load over the base
RISES = np.arange(0, 0.55, 0.05)  # that may be needed to pull the arm in over something
TURN_STEP = 0.12
MOST_COUNTED = 100  # contacts, in choosing the least bad way


def held_as_it_is(names: tuple[str, ...], joints: Joints) -> Held:
    """For what the robot has not measured. If the gripper is about level, or folded in, it counts as upright."""
    is_upright = abs(joints.wrist_pitch) < ABOUT_LEVEL or joints.wrist_yaw > FOLDED_FROM
    return Held(names, joints.wrist_pitch, is_upright=True) if is_upright else Held(names)


def load_of(held: Held | None) -> Load:
    held = held or Held(())
    return Load(held.radius, held.below, held.above)


def carrying_pose(held: Held | None, usual: Joints = STOWED) -> Joints:
    """Inside the base's footprint. `usual` is for a load that may be tipped."""
    if held is None:
        return usual
    if held.pitch < STEEP:
        return usual._replace(wrist_yaw=ALONG_THE_BASE)
    if not held.is_upright:
        return usual
    poses = [usual._replace(wrist_pitch=held.pitch, wrist_yaw=yaw) for yaw in FOLDED_YAWS]
    roomy = (pose for pose in poses if math.dist(grasp_pose(pose)[:2, 3], MAST_AT) > held.radius + MAST_ROOM)
    return next(roomy, poses[-1])


def turning_heights(preferred: float) -> Iterator[float]:
    """Of the lift, at which to try to turn the wrist: the nearest first, and higher before lower."""
    preferred = min(max(preferred, LOWEST_TURN), HIGHEST.lift)
    higher = np.arange(preferred, HIGHEST.lift + TURN_STEP - 0.01, TURN_STEP).clip(max=HIGHEST.lift)
    yield from higher.tolist()
    yield from np.arange(preferred - TURN_STEP, LOWEST_TURN - 0.01, -TURN_STEP).tolist()


def wrist_stages(now: Joints, to: Joints) -> list[Stage]:
    """A gripper that ends up pointing down does so first, and one that starts so does so last: it then sweeps least."""
    wrist = {name: getattr(to, name) for name in WRIST}
    if abs(to.wrist_yaw - now.wrist_yaw) < ALONG_THE_BASE / 2 or min(now.wrist_pitch, to.wrist_pitch) > STEEP:
        return [wrist]
    pitch = {"wrist_pitch": wrist.pop("wrist_pitch")}
    return [pitch, wrist] if to.wrist_pitch < now.wrist_pitch else [wrist, pitch]


def way_in(points: Array, now: Joints, arm: float, load: Load | None) -> list[Stage]:
    """To pull the arm in, first up if need be. If every way touches something, it is the one that touches least."""
    lifts = np.unique(np.minimum(now.lift + RISES, HIGHEST.lift)).tolist()
    paths = [[*([{"lift": lift}] if lift > now.lift else []), {"arm": arm}] for lift in lifts]
    paths = [path for path in paths if not own_obstacle(now, path, load)] or paths[-1:]
    clear = (path for path in paths if not contacts(points, now, path, load))
    return next(clear, None) or _least_bad(paths, points, now, load)


def way_to_fold(
    points: Array, now: Joints, to: Joints, load: Load | None, margin: float = MARGIN
) -> list[Stage] | None:
    """With the arm in. None if the wrist has room to turn at no height."""
    return next((way for way in _ways_to_fold(now, to) if not contacts(points, now, way, load, margin=margin)), None)


def least_bad_way_to_fold(points: Array, now: Joints, to: Joints, load: Load | None) -> list[Stage]:
    return _least_bad(_ways_to_fold(now, to), points, now, load)


def _ways_to_fold(now: Joints, to: Joints) -> list[list[Stage]]:
    wrist = wrist_stages(now, to)
    return [[{"lift": lift}, *wrist, {"lift": to.lift}] for lift in turning_heights(max(now.lift, to.lift))]


def _least_bad(paths: list[list[Stage]], points: Array, now: Joints, load: Load | None) -> list[Stage]:
    return min(paths, key=lambda path: contacts(points, now, path, load, enough=MOST_COUNTED))
