"""The routes and the MCP tools that programs may rely on. Lines may be added to public.txt, and never changed.

`python tests/service/test_surface.py` prints today's lines.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

pytest.importorskip("mcp")
HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "tools"))  # when it is run as a program

from bt_stretch.frontends.mcp_tools import tools_for  # noqa: E402
from service_process import service_process  # noqa: E402

pytestmark = pytest.mark.slow
WORLD = ("--world", HERE.absolute() / "room.yaml")


def keys(name, schema):
    for key in schema.get("properties", ()):
        yield f"{name} {key}{' required' * (key in schema.get('required', ()))}"


def surface(service):
    description = service.http.get("openapi.json").json()
    for path, methods in description["paths"].items():
        for method, route in methods.items():
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path} {parameter['name']}" for parameter in route.get("parameters", ()))
    for name, schema in description["components"]["schemas"].items():
        yield from keys(f"body {name}", schema)
    for tool in tools_for(service.get("nodes")):
        yield f"tool {tool.name}"
        yield from keys(f"tool {tool.name}", tool.input_schema)


def test_the_routes_and_the_tools_are_the_pinned_ones(tmp_path):
    with service_process(tmp_path, *WORLD) as service:
        assert sorted(surface(service)) == (HERE / "public.txt").read_text().splitlines()


def test_a_past_run_of_version_1_opens_whole(tmp_path):
    (stored,) = shutil.copytree(HERE.parent / "fixtures/past-runs-1", tmp_path / "runs").glob("*.json")
    with service_process(tmp_path, *WORLD, "--record", "runs") as service:
        assert service.get("runs") == [json.loads(stored.read_text())["run"]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, service_process(Path(folder), *WORLD) as running:
        print(*sorted(surface(running)), sep="\n")
