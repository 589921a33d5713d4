"""From `FILE.py:NAME` to the object that it names. This runs the file, so only its user may name one."""

import hashlib
import inspect
import sys
from pathlib import Path
from types import ModuleType

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.functions import blaming


def read_python(content: bytes, path: str, name: str) -> object:
    """Without a name, the file itself is the model. A class, or a function without arguments, is called for it."""
    module = ModuleType(f"bt_stretch_model_{hashlib.sha256(content).hexdigest()[:16]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses and pickle look for it there
    folder = str(Path(path).resolve().parent)
    sys.path.append(folder)  # it may import its neighbours
    try:
        with blaming(path):
            exec(compile(content, path, "exec"), vars(module))
            model = _named(module, path, name)
            return model() if inspect.isclass(model) or inspect.isfunction(model) else model
    finally:
        sys.path.remove(folder)


def _named(module: ModuleType, path: str, name: str) -> object:
    if not name and hasattr(module, "step"):
        return module
    if name in vars(module):
        return getattr(module, name)
    problem = f"it defines no '{name}'" if name else f"name a model in it, as in {Path(path).name}:NAME"
    models = [key for key, value in vars(module).items() if key[0] != "_" and _may_be_a_model(value, module)]
    raise BadInput(f"{path}: {problem}{suggest(name, models)}")


def _may_be_a_model(value: object, module: ModuleType) -> bool:
    if inspect.isfunction(value) and value.__module__ == module.__name__:
        return all(each.default is not each.empty for each in inspect.signature(value).parameters.values())
    return hasattr(value, "step") and hasattr(value, "actions")
