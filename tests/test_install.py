"""What an install says when it cannot go on, and the commands that messages give."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "my clone"
    shutil.copytree(ROOT / "tools", folder / "tools")
    for name in ("setup.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    return folder


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def refusal(clone, **variables):
    environment = os.environ | {"PYTHON": sys.executable} | variables
    done = subprocess.run([clone / "tools/demo"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def test_an_old_or_missing_python(clone, tmp_path):
    old = script(tmp_path / "old", f'exec "{sys.executable}" -c "import sys; sys.version_info = (3, 10, 12); $2"')
    for python in (old, tmp_path / "absent"):
        assert "Python 3.11 or later" in refusal(clone, PYTHON=str(python))
    assert not (clone / ".venv").exists()


def test_a_missing_compiler(clone):
    assert "needs a C compiler, and 'absent-cc'" in refusal(clone, CC="absent-cc -pthread")


def test_windows(clone, tmp_path):
    script(tmp_path / "bin/uname", "echo MINGW64_NT-10.0-22631")
    assert "wsl --install" in refusal(clone, PATH=f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("fault", ["moved", "its Python has gone"])
def test_a_stale_environment(clone, fault):
    made_in = "/somewhere/else" if fault == "moved" else clone
    script(clone / ".venv/bin/pip", f'exec "{made_in}/.venv/bin/python" -m pip "$@"')
    script(clone / ".venv/bin/python", f'exec "{sys.executable}" "$@"' if fault == "moved" else "exit 127")
    assert "remove it" in refusal(clone)


def test_extras_that_include_others_never_ask_an_index_for_us():
    def listed(*arguments):
        return subprocess.check_output([sys.executable, ROOT / "tools/requirements.py", *arguments], text=True)

    assert "bt-stretch" not in listed("dev-all")
    assert set(listed().split()) < set(listed("models").split()) < set(listed("dev-all").split())
    assert ">=" not in listed("--lowest")


@pytest.mark.parametrize(
    ("origin", "target"),
    [
        ({"url": ROOT.as_uri(), "dir_info": {}}, f"bt-stretch[rerun] @ {ROOT.as_uri()}"),
        (
            {"url": "https://example.org/bt.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "bt-stretch[rerun] @ git+https://example.org/bt.git@abc",
        ),
        (
            {"url": ROOT.as_uri(), "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            f"bt-stretch[rerun] @ git+{ROOT.as_uri().replace('file://', 'file://localhost')}@abc",
        ),
        ({"url": (ROOT / "gone.whl").as_uri(), "archive_info": {}}, ".[rerun],"),
        ({}, ".[rerun],"),
    ],
    ids=["folder", "git", "local git", "deleted", "unrecorded"],
)
def test_an_installed_copy_names_where_it_came_from(tmp_path, origin, target):
    for folder in ("bt_stretch", "bt_stretch-0.1.0.dist-info"):
        (tmp_path / folder).mkdir()
    for name in ("__init__.py", "errors.py"):
        shutil.copy(ROOT / "bt_stretch" / name, tmp_path / "bt_stretch")
    (tmp_path / "bt_stretch-0.1.0.dist-info/direct_url.json").write_text(json.dumps(origin))
    program = "from bt_stretch.errors import install_command; print(install_command('rerun'))"
    command = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert shlex.split(command)[:5] == [sys.executable, "-m", "pip", "install", target]
