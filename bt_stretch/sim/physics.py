"""The truth of a simulated home: where everything is, and what touches what."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.conditions import Offset
from bt_stretch.sim.drawing import Drawing, Posed
from bt_stretch.sim.mesh import Mesh
from bt_stretch.sim.model import DETAIL, SHELF_AT, TIMESTEP, UNSEEN, build_model, yaw_quaternion
from bt_stretch.sim.scene import Scene
from bt_stretch.sim.world import UNNAMED, Item, World

_SHAPES = {mujoco.mjtGeom.mjGEOM_BOX: 0, mujoco.mjtGeom.mjGEOM_SPHERE: 1, mujoco.mjtGeom.mjGEOM_CYLINDER: 2}
# For each of those shapes, which of MuJoCo's three sizes are its half extents in x, y and z.
_SIZE_COLUMNS = np.array([(0, 1, 2), (0, 0, 0), (0, 0, 1)])
_VISIBLE_MOVE = 5e-4  # metres
_CONTACT_CHECKS = 4  # in each step


class Physics:
    def __init__(self, world: World, arm_offset: Offset = (0.0, 0.0, 0.0)) -> None:
        self.world = world
        self.model: Any = build_model(world, arm_offset)
        self.data: Any = mujoco.MjData(self.model)
        self.time = 0.0
        model = self.model
        self.items: dict[int, Item] = {model.body(f"item {n}").id: item for n, item in enumerate(world.items)}
        self.people: list[int] = [model.body(f"person {n}").id for n in range(len(world.people))]
        self.fingers: tuple[int, int] = (model.body("left_finger").id, model.body("right_finger").id)
        self.wrist: int = model.body("wrist_roll").id
        self.robot_bodies = set(np.flatnonzero(model.body_rootid == model.body("robot").id).tolist())
        self.touching: set[tuple[int, int]] = set()  # pairs of bodies at the end of the last step, both ways round
        self.touched: set[tuple[int, int]] = set()  # at any time during it
        self._seen = seen = np.flatnonzero(model.geom_group != UNSEEN)
        self._shapes = np.array([_SHAPES[mujoco.mjtGeom(kind)] for kind in model.geom_type[seen]], np.int32)
        columns = _SIZE_COLUMNS[self._shapes]
        self._sizes = np.take_along_axis(model.geom_size[seen], columns, axis=1)
        owners = self._owners_of_bodies()
        self._owners = owners[model.geom_bodyid[seen]]
        self._labels = (*(item.kind for item in world.items), *("person" for _ in self.people))
        meshes = self._meshes_of_bodies()
        self._drawn = list(meshes)
        self._drawing = Drawing(list(meshes.values()), owners[self._drawn].tolist()) if meshes else None
        can_move = (model.body_weldid != 0) | (model.body_mocapid >= 0)
        self._moving = np.flatnonzero(can_move[model.geom_bodyid])
        self._scene_at = np.zeros((len(self._moving), 3))
        self._scene: Scene | None = None

    def _owners_of_bodies(self) -> NDArray[np.int16]:
        """Each body's number among the labels, or -1 for what no detector names."""
        model = self.model
        owners = np.full(model.nbody, -1, np.int16)
        owners[[*self.items, *self.people]] = np.arange(len(self.items) + len(self.people))
        for index, person in enumerate(self.people):
            owners[[model.body(f"hand {index}").id, model.body(f"forearm {index}").id]] = owners[person]
        owners[[body for body, item in self.items.items() if item.kind == UNNAMED]] = -1
        return owners

    def _meshes_of_bodies(self) -> dict[int, Mesh]:
        world, bodies = self.world, [*self.items, *self.people]
        forms = [item.form for item in world.items] + [person.form for person in world.people]
        meshes = {body: form.mesh for body, form in zip(bodies, forms, strict=True) if form and form.mesh}
        if world.building:
            meshes[0] = world.building.mesh  # MuJoCo's body for the world itself
        return meshes

    def step(self, seconds: float) -> None:
        self.touched = set()
        for _ in range(_CONTACT_CHECKS):
            mujoco.mj_step(self.model, self.data, round(seconds / TIMESTEP / _CONTACT_CHECKS))
            pairs = self.model.geom_bodyid[self.data.contact.geom].tolist()
            self.touching = {(a, b) for a, b in pairs} | {(b, a) for a, b in pairs}
            self.touched |= self.touching
        self.time += seconds

    def refresh(self) -> None:
        """After moving something by hand."""
        mujoco.mj_forward(self.model, self.data)

    def scene(self) -> Scene:
        """The same object for as long as nothing moves visibly."""
        model, data, seen = self.model, self.data, self._seen
        if self._scene is None or np.abs(data.geom_xpos[self._moving] - self._scene_at).max() > _VISIBLE_MOVE:
            self._scene_at = data.geom_xpos[self._moving]
            shapes = (self._shapes, self._sizes, data.geom_xpos[seen], data.geom_xmat[seen].reshape(-1, 3, 3))
            colours, solid = model.geom_rgba[seen, :3] * 255.0, model.geom_group[seen] != DETAIL
            self._scene = Scene(*shapes, colours, self._owners, self._labels, self._meshes(), solid)
        return self._scene

    def _meshes(self) -> Posed | None:
        if self._drawing is None:
            return None
        poses = np.tile(np.eye(4), (len(self._drawn), 1, 1))
        poses[:, :3, :3] = self.data.xmat[self._drawn].reshape(-1, 3, 3)
        poses[:, :3, 3] = self.data.xpos[self._drawn]
        return Posed(self._drawing, poses)

    def centre(self, body: int) -> Array:
        return np.array(self.data.xipos[body])

    def mass(self, body: int) -> float:
        return float(self.model.body_mass[body])

    def gripped(self) -> int | None:
        """The item that both fingers touch."""
        left, right = self.fingers
        on_left = (body for finger, body in sorted(self.touching) if finger == left and body in self.items)
        return next((body for body in on_left if (right, body) in self.touching), None)

    def put(self, body: int, position: Iterable[float], rotation: Array) -> None:
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, rotation.flatten())
        self.data.joint(self.model.body_jntadr[body]).qpos[:] = (*position, *quaternion)

    def out_of_sight(self, number: int) -> tuple[float, float, float]:
        """A place for an item on the shelf for what has left the home."""
        return SHELF_AT[0] + number * 0.5, SHELF_AT[1], SHELF_AT[2] + 0.001

    def stand(self, person: int, pose: Pose) -> None:
        index = self.model.body_mocapid[self.people[person]]
        self.data.mocap_pos[index], self.data.mocap_quat[index] = (pose.x, pose.y, 0.0), yaw_quaternion(pose.heading)


class Hand:
    """A person's hand. It acts on the world only through the force that it is given."""

    def __init__(self, physics: Physics, person: int) -> None:
        self._physics, self._person = physics, person
        body = physics.model.body(f"hand {person}")
        self._body = body.id
        self._dofs = slice(body.dofadr[0], body.dofadr[0] + 3)
        start = physics.model.jnt_qposadr[body.jntadr[0]]
        self.position: Array = physics.data.qpos[start : start + 3]  # a live view
        self.holds: int | None = None

    def hang_from(self, shoulder: Array) -> None:
        """Point the forearm, which only the cameras see."""
        data, index = self._physics.data, self._physics.model.body(f"forearm {self._person}").mocapid[0]
        data.mocap_pos[index] = self.position
        mujoco.mju_quatZ2Vec(data.mocap_quat[index], shoulder - self.position)

    def push(self, force: Array) -> None:
        self._physics.data.qfrc_applied[self._dofs] = force

    def grasp(self, body: int) -> None:
        model, data = self._physics.model, self._physics.data
        self.holds = body
        model.eq_data[self._weld(), :11] = (0, 0, 0, *(data.xpos[body] - data.xpos[self._body]), *data.xquat[body], 0.1)
        data.eq_active[self._weld()] = True

    def let_go(self) -> None:
        self._physics.data.eq_active[self._weld()] = False
        self.holds = None

    def _weld(self) -> int:
        return int(self._physics.model.equality(f"hand {self._person} {self._physics.model.body(self.holds).name}").id)
