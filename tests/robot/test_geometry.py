import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bt_stretch.robot.kinematics import HIGHEST, LOWEST, Joints, Pose, camera_pose, grasp_pose, head_toward
from bt_stretch.sim.motors import ACCELERATIONS, SPEEDS, Motors
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.simulation import load_world

JOINTS = st.builds(Joints, *(st.floats(low, high) for low, high in zip(LOWEST, HIGHEST, strict=True)))
POSES = st.builds(Pose, st.floats(1.5, 4), st.floats(1, 3), st.floats(-3.14, 3.14))


@pytest.fixture(scope="module")
def physics():
    return Physics(load_world("apartment", 0))


@pytest.mark.parametrize(
    ("lift", "arm", "pitch", "expected"),
    [
        (0, 0, 0, (-0.025, -0.416, 0.1)),
        (0.6, 0.01, -1.5, (-0.025, -0.152, 0.453)),
        (0.9, 0.2, 0.2, (-0.025, -0.616, 1.054)),
    ],
)
def test_the_grasp_centre_is_where_the_real_robot_has_it(lift, arm, pitch, expected):
    assert grasp_pose(Joints(lift, arm, wrist_pitch=pitch))[:3, 3] == pytest.approx(expected, abs=0.002)


@given(POSES, JOINTS)
def test_the_simulated_body_agrees_with_the_kinematics(physics, pose, joints):
    for name, value in (pose._asdict() | joints._asdict()).items():
        if name != "gripper" and not name.startswith("head_"):
            physics.data.joint(name).qpos = value
    physics.refresh()
    body, expected = physics.data.body("wrist_roll"), pose.matrix() @ grasp_pose(joints)
    assert np.column_stack([body.xmat.reshape(3, 3), body.xpos]) == pytest.approx(expected[:3], abs=1e-9)


@given(POSES, JOINTS)
def test_our_rays_agree_with_those_of_mujoco(physics, pose, joints):
    physics.data.joint("x").qpos = -5
    physics.refresh()
    frame = physics.scene().render(pose.matrix() @ camera_pose("head", joints), 12, 9, 11.0)
    for row, column in np.ndindex(frame.depth.shape):
        ray = frame.unproject(np.array(row), np.array(column), np.array(1.0)) - frame.pose[:3, 3]
        theirs = mujoco.mj_ray(physics.model, physics.data, frame.pose[:3, 3].copy(), ray, None, 1, -1, None)
        assert frame.depth[row, column] == pytest.approx(max(theirs, 0), abs=1e-3)


@given(POSES, st.floats(-3.8, 1.4), st.floats(0.5, 1.5))
def test_the_head_centres_its_target(pose, bearing, z):
    x, y = pose.to_world(2 * np.array([np.cos(bearing), np.sin(bearing)]))
    pan, tilt = head_toward(pose, x, y, z)
    seen = np.linalg.inv(pose.matrix() @ camera_pose("head", Joints(head_pan=pan, head_tilt=tilt))) @ (x, y, z, 1)
    assert np.abs(seen[:2] / seen[2]).max() < 0.02


@given(JOINTS, JOINTS)
def test_joints_arrive_within_their_speeds(start, target):
    motors = Motors(Pose(), start)
    motors.move_to(target)
    for _ in range(130):
        before = motors.velocities
        motors.advance(0.1)
        assert (np.abs(motors.velocities) <= np.add(SPEEDS, 1e-9)).all()
        assert (np.abs(np.subtract(motors.velocities, before)) <= np.multiply(ACCELERATIONS, 0.151)).all()
    assert motors.joints == target
