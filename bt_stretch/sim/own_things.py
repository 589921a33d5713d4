"""The things of a world file: of our kinds, or of any kind that has a model or a size."""

from dataclasses import replace
from pathlib import Path

from bt_stretch.errors import BadInput, suggest
from bt_stretch.perception.colours import RGB
from bt_stretch.robot.kinematics import Pose
from bt_stretch.sim.catalogue import KINDS, Vector
from bt_stretch.sim.forms import block_form, form_of, mass_of
from bt_stretch.sim.mesh import Y_UP, Finish, Mesh
from bt_stretch.sim.model_files import MOST_IN_A_WORLD, read_model
from bt_stretch.sim.sources import Folder
from bt_stretch.sim.world import Form, Item

SHORTEST, LONGEST = 0.02, 5.0  # metres, of a model's longest side


class OwnThings:
    def __init__(self, folder: Path, assets: Path | None) -> None:
        self._folders = [Folder(path) for path in (folder, assets) if path]
        self._models: dict[str, Mesh] = {}
        self._triangles = 0
        self.notes: list[str] = []

    @property
    def files(self) -> list[str]:
        return self._folders[0].files_read

    def make(
        self,
        name: str,
        kind: str,
        colour: str | None,
        size: Vector | None,
        model: str | None,
        up: str,
        mass: float | None,
    ) -> Item:
        """It stands at the origin. A colour paints a model over, and a mass makes anything loose."""
        if model:
            mesh = self._mesh(model, size, up)
            if colour and colour != mesh.colour:
                mesh = mesh.finished(Finish(RGB[colour]))
            form = form_of(mesh, mass or mass_of(kind, mesh.size))
            return Item(name, kind, mesh.colour, Pose(), mesh.size, form=form)
        if kind in KINDS:
            item = Item(name, kind, colour or KINDS[kind].colour, Pose(), size or KINDS[kind].size)
            return replace(item, form=Form(tuple(item.parts), mass)) if mass else item
        if size is None:
            raise BadInput(f"a thing of the new kind '{kind}' needs a 'model' or a 'size'{suggest(kind, KINDS)}")
        return Item(name, kind, colour or "grey", Pose(), size, form=block_form(size, mass or mass_of(kind, size)))

    def _mesh(self, model: str, size: Vector | None, up: str) -> Mesh:
        if model not in self._models:
            folder = next((folder for folder in self._folders if folder.has(model)), self._folders[0])
            self._models[model] = read_model(folder, model, self.notes.append)
        mesh = self._models[model]
        self._triangles += len(mesh)
        if self._triangles > MOST_IN_A_WORLD:
            raise BadInput(f"the models have more than the limit of {MOST_IN_A_WORLD:,} triangles in all")
        mesh = (mesh.moved(Y_UP) if up == "y" else mesh).standing(size)
        if not SHORTEST - 1e-9 <= max(mesh.size) <= LONGEST + 1e-9:
            raise BadInput(f"'{model}' is {max(mesh.size):.3g} long, so it cannot be in metres; give it a 'size'")
        return mesh
