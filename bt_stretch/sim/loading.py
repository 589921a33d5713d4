"""A world from its name or its file."""

from importlib.util import find_spec
from pathlib import Path

from bt_stretch.engine.source import Fields, read_yaml
from bt_stretch.errors import BadInput, Unavailable, install_command, missing_extra, suggest
from bt_stretch.sim.busy_home import busy_home
from bt_stretch.sim.furnishing import furnished
from bt_stretch.sim.library import HOW_TO_GET, installed_models, own_folder
from bt_stretch.sim.random_home import random_home
from bt_stretch.sim.ros_world import is_ros_map, read_ros_world
from bt_stretch.sim.stocking import stocked
from bt_stretch.sim.sweet_home import read_sweet_home
from bt_stretch.sim.world import World
from bt_stretch.sim.world_file import world_from

WORLDS = Path(__file__).parent / "worlds"
GENERATED = ("random", "restless", "busy", "furnished")


def find_world(name: str | Path, seed: int, assets: str | Path | None = None) -> World:
    folder = own_folder(assets)
    shipped = {path.stem: path for path in WORLDS.glob("*.yaml")}
    if name == "furnished":
        return _furnished_home(seed, folder)
    if name == "busy":
        return busy_home(seed)
    if name in GENERATED:
        return random_home(seed, restless=name == "restless")
    path = shipped.get(str(name), Path(name))
    if not (path.suffix or path.is_file()):
        raise BadInput(f"{name}: no such world or file{suggest(str(name), [*shipped, *GENERATED])}")
    if path.suffix.lower() == ".sh3d":
        return _lived_in(read_sweet_home(path), path, seed, folder)
    document = read_yaml(path)
    if isinstance(document, Fields) and is_ros_map(document):
        return _lived_in(read_ros_world(path, document), path, seed, folder)
    return world_from(document, path.parent, folder)


def _furnished_home(seed: int, assets: Path | None) -> World:
    if not find_spec("trimesh"):
        raise missing_extra("trimesh", "homes")
    models = installed_models(assets)
    if not models:
        raise Unavailable(f"the world 'furnished' needs models, and none were found: {HOW_TO_GET}")
    world = furnished(random_home(seed), models, seed)
    if not any(model.kind == "table" for model in models):
        world.notes.append(f"there are no models of furniture: {HOW_TO_GET}")
    return world


def _lived_in(home: World, path: Path, seed: int, assets: Path | None) -> World:
    try:
        world = stocked(home, seed)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    models = installed_models(assets) if find_spec("trimesh") else []
    if not models:
        remedy = HOW_TO_GET if find_spec("trimesh") else f"run `{install_command('homes')}`, and {HOW_TO_GET}"
        world.notes.append(f"the person and the loose things are primitives; for models, {remedy}")
    return furnished(world, models, seed)
