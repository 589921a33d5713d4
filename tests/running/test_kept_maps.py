import json
import os
import resource
import shlex
import signal
import stat
import subprocess
import sys
import threading

import pytest

import bt_stretch
from bt_stretch import BadInput, Context, Steps, behaviour
from bt_stretch.memory.map_file import load_map
from bt_stretch.memory.memory import Memory
from bt_stretch.robot.kinematics import Pose

WORLD = "rooms: [{name: a, x: [0, 4], y: [0, 3]}]\nthings: [{kind: sofa, at: [0.5, 1.5]}]\nrobot: {at: [2.2, 1.2]}"
PLUGIN = """
import os, signal, sys, threading
from bt_stretch import Context, behaviour

@behaviour
def die(ctx: Context) -> None:
    os.kill(os.getpid(), signal.SIGKILL)

@behaviour
def signal_each_save(ctx: Context, number: int) -> None:
    def as_the_draft_is_opened(event, arguments):
        if event == "open" and str(arguments[0]).endswith(".part"):
            signal.pthread_kill(threading.main_thread().ident, number)

    sys.addaudithook(as_the_draft_is_opened)
    signal.raise_signal(signal.SIGINT)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "home.npz"


@pytest.fixture
def run(write, path):
    def run(steps, **options):
        return bt_stretch.run(write(f"do: {steps}"), **{"world": write(WORLD, "world.yaml"), "map": path} | options)

    return run


@pytest.fixture
def command(write, path):
    def command(steps):
        files = ["--world", write(WORLD, "world.yaml"), "--behaviours", write(PLUGIN, "plugin.py")]
        return ["run", write(f"do: {steps}", "command.yaml"), "--map", path, *files]

    return command


def labels_in(path):
    load_map(path, memory := Memory(Pose()))
    return {thing.label for thing in memory.objects.things()}


def hidden_beside(path):
    return [file.name for file in path.parent.glob(".*")]


def test_a_killed_run_keeps_what_it_saw_a_minute_ago_and_blocks_no_other(cli, command, run, path):
    assert cli(*command("[look_around, wait: 60, die]")).returncode == -signal.SIGKILL
    assert labels_in(path) == {"sofa"}
    path.with_name(".home.npz.123.part").write_text("what a kill in a save leaves")
    assert run("[recall: sofa]").status == "success"
    assert hidden_beside(path) == []


def test_a_run_killed_at_once_leaves_a_map_that_opens(cli, command, path):
    cli(*command("[die]"))
    assert labels_in(path) == set()


@pytest.mark.parametrize("second", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.slow
def test_a_second_signal_does_not_cut_the_save_short(cli, command, path, second):
    done = cli(*command(f"[look_around, signal_each_save: {second.value}, wait: 5]"), "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (130, "interrupted")
    assert labels_in(path) == {"sofa"}


def test_a_second_run_is_refused_at_its_start_by_any_name(command, run, path):
    link = path.with_name("link.npz")
    link.symlink_to(path)
    first = [sys.executable, "-m", "bt_stretch", *command("[wait: 600]"), "--speed", "1"]
    with subprocess.Popen(first, stdout=subprocess.PIPE) as running:
        try:
            running.stdout.readline()
            for name in (path, link):
                with pytest.raises(BadInput, match="another run is using this map"):
                    run("[wait: 0]", map=name)
        finally:
            running.kill()
    assert run("[wait: 0]", map=link).status == "success"
    assert link.is_symlink()


def test_a_run_that_is_refused_lets_go_of_the_map(run, path):
    with pytest.raises(BadInput, match="nowhere") as kept_alive:
        run("[wait: 0]", world="nowhere.yaml")
    assert (path.exists(), hidden_beside(path)) == (False, [])
    assert run("[wait: 0]").status == "success", kept_alive


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_map_keeps_its_permissions(run, path, mode):
    run("[wait: 0]")
    assert path.stat().st_mode == path.with_name("world.yaml").stat().st_mode  # as any new file's
    path.chmod(mode)
    before = path.stat().st_ino
    run("[wait: 0]")
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_ino != before) == (mode, True)


def test_a_map_that_has_not_changed_is_not_written_again_and_again(run, path):
    written = []

    @behaviour
    def note(ctx: Context) -> None:
        written.append(os.stat(path).st_mtime_ns)

    run("[note, wait: 100, note]", behaviours=[note])
    assert written[0] == written[1]


@pytest.mark.slow
def test_a_full_disk_warns_once_and_keeps_the_old_map(cli, command, run, path):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    run("[wait: 0]")
    done = cli(*command("[look_around, wait: 130, say: Done]"), preexec_fn=fill_the_disk)
    assert (done.stdout.count("the map was not saved"), "Success" in done.stdout) == (1, True)
    assert (done.returncode, "the map was not saved (File too large)" in done.stderr) == (3, True)
    assert (labels_in(path), hidden_beside(path)) == (set(), [])


def test_a_save_waits_for_the_job_that_an_interruption_left_behind(run, path):
    stop = threading.Event()

    @behaviour
    def forget_slowly(ctx: Context) -> Steps[None]:
        def work():
            with ctx.memory.lock:
                stop.set()
                threading.Event().wait(0.5)
                ctx.memory.forget(ctx.memory.objects.things()[0])

        yield from ctx.background(work)

    assert run("[look_around, forget_slowly]", behaviours=[forget_slowly], stop=stop).status == "interrupted"
    assert labels_in(path) == set()


@pytest.mark.slow
def test_replay_repeats_a_run_from_the_map_that_it_began_with(cli, command, tmp_path, path):
    arguments = command("[fallback: [recall: sofa, sequence: [look_around, fail: new_here]]]")
    first, second = (cli(*arguments, "--json", "--record", folder).stdout for folder in "ab")
    assert [json.loads(report)["reason"] for report in (first, second)] == ["new_here", ""]
    maps = {file: file.read_bytes() for file in tmp_path.rglob("*.npz")}
    for folder, report in (("a", first), ("b", second)):
        _, *again = shlex.split(cli("replay", folder).stdout.splitlines()[-1])
        assert cli(*again, "--json").stdout == report
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.npz")} == maps
    (tmp_path / "a/files/map/start.npz").unlink()  # as in recordings from before maps were copied
    assert f"no copy of {path}" in cli("replay", "a").stdout
