"""The models that are installed, by kind: Sweet Home 3D's furniture libraries, and folders with an index."""

import os
import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from bt_stretch.errors import BadInput
from bt_stretch.sim.mesh import Y_UP, Mesh
from bt_stretch.sim.model_files import Warn, read_model
from bt_stretch.sim.sources import Archive, Folder
from bt_stretch.sim.sweet_home_xml import rotation_of

VARIABLE = "BT_STRETCH_ASSETS"
CATALOGUE, INDEX = "PluginFurnitureCatalog.properties", "index.json"
HOW_TO_GET = (
    "run `sudo apt install sweethome3d-furniture`, or put the .sh3f libraries from "
    "https://www.sweethome3d.com/importModels.jsp in a folder and name it with --assets"
)
# Catalogue ids, by library and kind. Catalogue names mislead, so these kinds are model-labelled from pictures.
_CHOSEN = {
    "Blend Swap CC-0": {
        "table": "oakTable",
        "counter": "lowerCabinet",
        "sink": "sinkCabinet",
        "sofa": "couch",
        "bed": "bed2",
        "cabinet": "drawersCabinet bedsideTable2",
        "wardrobe": "wardrobeWithSlidingDoors",
        "fridge": "largeFridge refrigerator",
        "chair": "antiqueChair chair",
        "plant": "augalas littlePlant",
        "cup": "plasticCup",
    },
    "Blend Swap CC-BY": {
        "counter": "kitchenLowerCabinet",
        "sink": "kitchenSink",
        "cabinet": "bedsideTable kitchenDrawersCabinet",
        "wardrobe": "wardrobe wardrobe2",
        "chair": "kitchenChair plaidChair",
        "plant": "yuccaPlant",
        "bottle": "beer_bottle",
        "cup": "coffee_cup",
    },
    "Kator Legaz": {"fridge": "fridge", "cup": "coffee-mug", "bottle": "red-wine-bottle-01"},
    "Scopia": {
        "table": "wooden_office_alder_table wooden_office_pear_table_rect",
        "sofa": "burlap_sofa leather_sofa rattanSofa",
        "bed": "bed1",
        "wardrobe": "wardrobe1",
        "chair": "chair3",
        "plant": "maceta",
        "box": "cardboard-box",
        "basket": "clothes-basket",
        "bottle": "wine_bottle",
    },
    "Reallusion": {"person": "female01 female02 female03 male01 male03 boyStanding girlStanding"},
}
KIND_OF_ID = {
    f"{library}#{name}": kind
    for library, kinds in _CHOSEN.items()
    for kind, names in kinds.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Model:
    kind: str
    place: Path  # a library or a folder
    file: str
    rotation: str = ""
    size: tuple[float, float, float] | None = None  # None if the file is in metres

    def load(self, warn: Warn) -> Mesh:
        if self.place.is_dir():
            mesh = read_model(Folder(self.place), self.file, warn)
        else:
            with closing(Archive(self.place)) as archive:
                mesh = read_model(archive, self.file, lambda flaw: None)  # which its user could not mend
        return mesh.moved(Y_UP @ rotation_of(self.rotation)).standing(self.size)


class _Listed(BaseModel):
    file: str
    kind: str = Field(min_length=1)


def own_folder(assets: str | Path | None) -> Path | None:
    named = assets or os.environ.get(VARIABLE)
    if named and not Path(named).is_dir():
        raise BadInput(f"{named}: no such folder of models ({'--assets' if assets else VARIABLE})")
    return Path(named) if named else None


def installed_models(assets: str | Path | None) -> list[Model]:
    """In the user's folder and the system's. A library that is in both counts once."""
    system = platformdirs.site_data_dir("sweethome3d", multipath=True).split(os.pathsep)
    own = own_folder(assets)
    folders = [*(Path(folder, "furniture") for folder in system), *([own] if own else [])]
    libraries = {path.name: path for folder in folders for path in folder.glob("*.sh3f")}
    models = [model for name in sorted(libraries) for model in _catalogued(libraries[name])]
    return models + (_indexed(own) if own and (own / INDEX).exists() else [])


def _catalogued(library: Path) -> list[Model]:
    with closing(Archive(library)) as archive:
        try:
            text = archive.read(CATALOGUE).decode("latin-1")
            values = {(key, number): value.strip() for key, number, value in re.findall(r"(?m)^(\w+)#(\d+)=(.*)", text)}
            chosen = [
                (number, KIND_OF_ID[value])
                for (key, number), value in values.items()
                if key == "id" and value in KIND_OF_ID
            ]
            models = []
            for number, kind in chosen:
                depth, width, height = (float(values[key, number]) / 100 for key in ("depth", "width", "height"))
                file, rotation = values["model", number].lstrip("/"), values.get(("modelRotation", number), "")
                models.append(Model(kind, library, file, rotation, (depth, width, height)))
        except (BadInput, KeyError, ValueError) as error:
            raise BadInput(f"{library}: its catalogue cannot be read: {error}") from None
    return models


def _indexed(folder: Path) -> list[Model]:
    try:
        listed = TypeAdapter(list[_Listed]).validate_json(Folder(folder).read(INDEX).decode("utf-8-sig", "replace"))
    except ValidationError:
        raise BadInput(f'{folder / INDEX}: it must be a list such as [{{"file": "mug.glb", "kind": "cup"}}]') from None
    return [Model(entry.kind, folder, entry.file) for entry in listed]
