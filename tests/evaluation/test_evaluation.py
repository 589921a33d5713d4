import csv
import json
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from bt_stretch.pomdp.files import locate
from served import BESIDE, until

TREE = """
params: {mood: {type: str, default: calm}}
sim: {holding: red cup}
do:
  - listen
  - switch: {on: $mood, cases: {calm: [wait: 0]}, default: [fail: {reason: moody, message: $mood}]}
"""
LISTEN = """
do:
  - despot:
      model: MODEL
      observation: heard
      until: {open_left: success, open_right: failure}
      actions: {listen: [hear: {into: heard}], open_left: [wait: 1], open_right: [wait: 1]}
"""
PLUGIN = """
import random
from bt_stretch import behaviour

@behaviour
def hear(ctx) -> int:
    return random.Random(f"{ctx.seed} {ctx.now()}").randrange(2)
"""


@pytest.fixture
def task(write, tmp_path):
    model = shutil.copy(locate("tiger"), tmp_path / "my tiger.pomdpx")
    write(LISTEN.replace("MODEL", str(model)), "listen.yaml")
    write(TREE)
    write(BESIDE.read_text(), "home.yaml")
    write(PLUGIN, "plugin.py")
    return ["eval", "tree.yaml", "--world", "home.yaml", "--behaviours", "plugin.py"]


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler and two workers, each in a process and a folder of its own."""
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, processes = f"tcp://127.0.0.1:{port}", []
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--no-nanny", "--nthreads", "2"]
    try:
        for role in (["scheduler", "--port", str(port)], worker, worker):
            command = [sys.executable, "-m", "dask", *role, *local]
            processes.append(subprocess.Popen(command, cwd=tmp_path_factory.mktemp("node"), stderr=subprocess.DEVNULL))
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def start(tmp_path, *arguments):
    command = [sys.executable, "-m", "bt_stretch", *map(str, arguments), "--json"]
    return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
def test_values_are_compared_and_failures_are_kept(cli, task, tmp_path):
    result = cli(*task, "--runs", 4, "--compare", "mood=calm,=cmd|x", "--csv", "t.csv", "--record", "bad", "--json")
    calm, moody = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, calm["value"], moody["value"], moody["succeeded"]) == (0, "calm", "=cmd|x", 0)
    assert 0 < calm["succeeded"] == len(moody["failed"]["moody"]) < 4
    table = rows(tmp_path / "t.csv")
    assert [(row["value"], int(row["seed"])) for row in table] == [
        (v, n) for v in ("calm", "'=cmd|x") for n in range(4)
    ]
    assert {(row["message"], row["where"]) for row in table if row["reason"] == "moody"} == {("'=cmd|x", "tree.yaml:6")}
    assert len(list((tmp_path / "bad").iterdir())) == 8 - calm["succeeded"]
    story = cli("replay", f"bad/value-2-seed-{moody['failed']['moody'][0]}").stdout
    assert "(tree.yaml:6)" in story
    assert "--set 'mood==cmd|x' --world home.yaml --seed" in story


@pytest.mark.slow
def test_an_eval_that_gives_no_row_keeps_an_older_table(cli, write):
    table = write("older", "t.csv")
    result = cli("eval", write("do: [wait: 1]"), "--csv", table, "--cluster", "nonsense://")
    assert (result.returncode > 1, table.read_text()) == (True, "older")


@pytest.mark.parametrize(("tree", "share", "status"), [("wait", 1, 0), ("fail", 0.1, 1), ("wait", 95, 2)])
@pytest.mark.slow
def test_min_success_is_a_gate(cli, write, tree, share, status):
    assert cli("eval", write(f"do: [{tree}: 1]"), "--runs", 1, "--min-success", share).returncode == status


@pytest.mark.slow
def test_an_interrupted_eval_keeps_its_rows(task, tmp_path):
    process = start(tmp_path, *task, "--runs", 5000, "--jobs", 1, "--csv", "t.csv")
    until(lambda: len(rows(tmp_path / "t.csv")) >= 2)
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(output)["runs"]) == (130, len(rows(tmp_path / "t.csv")))


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_even_if_a_worker_is_killed(cli, task, cluster, tmp_path):
    address, processes = cluster
    solve = ["pomdp", "eval", "my tiger.pomdpx", "--trials", 20, "--runs", 12, "-s", 10, "--json"]
    here, there = (json.loads(cli(*solve, *where).stdout)["rewards"] for where in ([], ["--cluster", address]))
    assert here == there
    assert len(set(here)) > 1
    local = cli(*task, "--runs", 40, "--csv", "local.csv", "--json")
    process = start(tmp_path, *task, "--runs", 40, "--csv", "remote.csv", "--cluster", address)
    until(lambda: rows(tmp_path / "remote.csv"), 90)
    for name in ("tree.yaml", "listen.yaml", "home.yaml", "my tiger.pomdpx"):  # so the workers cannot be reading them
        (tmp_path / name).unlink()
    processes[1].kill()
    assert len(rows(tmp_path / "remote.csv")) < 40
    assert process.communicate(timeout=200)[0] == local.stdout
    assert rows(tmp_path / "remote.csv") == rows(tmp_path / "local.csv")


@pytest.mark.slow
def test_a_plugin_that_a_worker_lacks_is_named(cli, task, cluster, write):
    write(PLUGIN + "import os\nos.remove(__file__)", "plugin.py")
    result = cli(*task, "--cluster", cluster[0])
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "on the worker" in result.stderr
    assert "plugin.py: no such file" in result.stderr
