import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from bt_stretch.testing import Bench

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever modules a worker has imported, so its examples would vary by schedule.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def own_config(tmp_path, monkeypatch):
    """No test reads or writes the calibrations or the past runs of whoever runs it."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def write(tmp_path):
    def write(content, name="tree.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def cli(tmp_path):
    def cli(*arguments, **options):
        command = [sys.executable, "-m", "bt_stretch", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=240, **options)

    return cli


@pytest.fixture
def data():
    """Files that others published, which this project may not ship."""
    if "BT_STRETCH_TEST_DATA" not in os.environ:
        pytest.skip("BT_STRETCH_TEST_DATA is not set")
    return Path(os.environ["BT_STRETCH_TEST_DATA"])
