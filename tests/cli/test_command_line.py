import json
import os
import pty
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from PIL import Image
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def test_run_keeps_standard_output_for_json(cli, write):
    plug_in = write("from bt_stretch import behaviour\nprint('a')\n@behaviour\ndef noisy(ctx): print('b')", "noisy.py")
    tree = write("params: {word: {type: str}}\ndo: [noisy, say: $word]\nreturns: $word")
    done = cli("run", tree, "--json", "--set", "word=1.50 $x: [y", "--behaviours", plug_in)
    report = json.loads(done.stdout)
    assert (done.returncode, report["said"], report["result"]) == (0, ["1.50 $x: [y"], "1.50 $x: [y")
    assert report["sim"] == {
        "expected": None,
        "closest_person": None,
        "tilt": None,
        "holding": None,
        "person_holds": [],
        "drops": 0,
        "collisions": 0,
        "metres": 0,
    }
    assert "simulator" in done.stderr


def test_a_failure_is_exit_1_with_its_reason_and_line(cli, write):
    done = cli("run", write('do:\n  - say: "\\e[2J"\n  - is_holding'))
    assert done.returncode == 1
    assert "empty_gripper, at" in done.stdout
    assert "tree.yaml:3" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_terminal_gets_the_live_tree(write):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "bt_stretch", "run", write("do: [nod_head, say: '[bold]hi']")]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "xterm", "NO_COLOR": "1"})
    shown = os.read(ours, 100_000).decode()
    assert "✓ nod_head" in shown
    assert "says: [bold]hi" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run missing.yaml", "missing.yaml: no such tree file"),
        ("run handovr", "did you mean 'handover'"),
        ("run handover --set reach=9", "from 0.1 to 0.52"),
        ("run find", "--set target=VALUE"),
        ("run handover --person atentive", "did you mean 'attentive'"),
        ("run handover --holding sofa", "could hold"),
        ("run handover --speed nan", "speed"),
        ("eval handover --world missing.yaml", "missing.yaml"),
        ("render handover -o no/where.dot", "No such file"),
    ],
)
@pytest.mark.slow
def test_bad_input_is_exit_2_and_a_cause(cli, arguments, cause):
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_check_reports_on_every_file(cli, write):
    done = cli("check", write("do: [nood]"), "trees/handover.yaml", "find", "explore")
    assert (done.returncode, done.stdout.count(": ok")) == (2, 3)


@pytest.mark.slow
def test_eval_counts_false_successes(cli, write):
    tree = write("sim: {holding: red cup, expect: {holding: red cup}}\ndo: [move_arm: {extension: 0.2}, open_gripper]")
    summary = json.loads(cli("eval", tree, "--runs", 3, "--seed", 7, "--jobs", 2, "--json").stdout)
    assert (summary["succeeded"], summary["false_successes"], summary["drops"]) == (0, 3, 3)
    assert summary["failed"] == {"false_success": [7, 8, 9]}
    assert summary["interval"] == pytest.approx([0, 0.5615], abs=1e-3)


@pytest.mark.slow
def test_a_plug_in_appears_in_the_listing_and_the_schema(cli):
    assert "greet: Bow the head" in cli("list", "--behaviours", ROOT / "behaviours").stdout
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema", "--behaviours", ROOT / "behaviours").stdout))
    for path in (*ROOT.glob("trees/*.yaml"), ROOT / "behaviours/visit.yaml"):
        validator.validate(YAML(typ="safe", pure=True).load(path))
    assert not validator.is_valid({"do": [{"move_arm": {"lift": 90}}]})
    assert not validator.is_valid({"do": ["nood"]})


def test_an_installed_plug_in_is_found(cli, write, tmp_path):
    write("from bt_stretch import behaviour\n@behaviour\ndef bow(ctx): pass", "extra.py")
    (tmp_path / "extra-1.dist-info").mkdir()
    write("Name: extra\nVersion: 1\n", "extra-1.dist-info/METADATA")
    write("[bt_stretch.behaviours]\nextra = extra\n", "extra-1.dist-info/entry_points.txt")
    assert cli("check", write("do: [bow]")).returncode == 0


@pytest.mark.slow
def test_render_works_without_graphviz(cli, tmp_path):
    assert "└─ stow_arm" in cli("render", "handover", env={"PATH": ""}).stdout
    assert cli("render", "handover", "-o", "tree.dot", env={"PATH": ""}).returncode == 0
    assert "install graphviz" in cli("render", "handover", "-o", "tree.png", env={"PATH": ""}).stderr


@needs_graphviz
def test_text_stays_text_in_a_drawing(cli, write, tmp_path):
    assert cli("render", write("""do: [say: '<b> "\\N" & }']"""), "-o", "tree.svg").returncode == 0
    assert "&lt;b&gt; &quot;\\N&quot; &amp; }" in (tmp_path / "tree.svg").read_text()


@needs_graphviz
def test_py_trees_can_draw_a_tree(tmp_path):
    command = [
        Path(sys.executable).with_name("py-trees-render"),
        "bt_stretch.load",
        "-k",
        '{"path": "trees/handover.yaml"}',
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert "open_gripper" in (tmp_path / "handover.svg").read_text()


def test_sim_show(cli, tmp_path):
    things = json.loads(cli("sim", "show", "--json", "-o", "home.png").stdout)["things"]
    cup = {"name": "red cup", "kind": "cup", "colour": "red", "room": "kitchen", "on": "table", "at": [6.1, 0.68, 0.74]}
    assert cup in things
    assert len(Image.open(tmp_path / "home.png").getcolors(10**6)) > 100


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize("arguments", ["list", "--help", "check handover", "run tree.yaml", "run tree.yaml --json"])
@pytest.mark.slow
def test_a_full_disk_on_standard_output_is_named(write, tmp_path, arguments):
    write("do: [wait: 1]")
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "bt_stretch", *arguments.split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    assert done.stderr.splitlines()[-1] == "standard output could not be written: No space left on device"


def test_a_disk_that_fills_during_a_run_halts_it(write, tmp_path):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    command = [sys.executable, "-m", "bt_stretch", "run", write("do: [repeat: {do: [turn: 0.2]}]")]
    with (tmp_path / "log").open("w") as log:
        done = subprocess.run(command, stdout=log, stderr=subprocess.PIPE, text=True, preexec_fn=fill_the_disk)
    assert (done.returncode, done.stderr) == (3, "standard output could not be written: File too large\n")
