"""bt-stretch sim serve"""

import signal
import threading
from typing import Annotated

import typer

from bt_stretch.cli import common
from bt_stretch.errors import BadInput
from bt_stretch.views.text import verdict_in_words


def serve(
    tree: Annotated[
        str | None, typer.Option(metavar="FILE", help="Apply this tree's sim block, and judge by it.")
    ] = None,
    settings: common.Settings = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="To listen on. There is no authentication.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65532, metavar="N", help="The first of four.")] = 4401,
    delay: Annotated[float, typer.Option(metavar="SECONDS", help="Delay every message, each way.")] = 0.0,
    loss: Annotated[float, typer.Option(metavar="SHARE", help="Lose this share of the messages, each way.")] = 0.0,
    no_gripper_camera: Annotated[bool, typer.Option("--no-gripper-camera", help="As a robot without one.")] = False,
    world: common.World = "apartment",
    assets: common.Assets = None,
    seed: common.Seed = 0,
    person: common.Person = "attentive",
    robot_condition: common.RobotCondition = "typical",
    start: common.Start = None,
    holding: common.Holding = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Serve the simulator as a robot's bridge, traps included. SIGUSR1 presses or releases its run-stop."""
    from bt_stretch.running.options import Options
    from bt_stretch.running.wiring import make_simulation
    from bt_stretch.running.words import check, make_registry
    from bt_stretch.sim.server import BridgeServer, Network
    from bt_stretch.sim.staging import Staging, staging_for

    if not (0 <= delay <= 5 and 0 <= loss < 1):
        raise BadInput("--delay must be from 0 to 5 seconds, and --loss at least 0 and under 1")
    staging = Staging(None if holding == "none" else holding)
    if tree:
        with common.stdout_kept_for(json):
            staging = staging_for(
                check(tree, make_registry(behaviours or []), common.arguments_from(settings)), holding
            )
    options = Options(
        world=world, assets=assets, seed=seed, person=person, robot_condition=robot_condition, start=start
    )
    simulation = make_simulation(options, staging)
    common.warn(*simulation.physics.world.notes)
    # What the robot has seen is in the client's memory, where this judge cannot look.
    expect = {key: value for key, value in staging.expect.items() if key not in ("seen", "explored")}

    def judge() -> None:
        verdict = simulation.judge.verdict(expect, None)
        if json:
            common.print_json(verdict)
        else:
            common.tell(verdict_in_words(vars(verdict)))

    server = BridgeServer(simulation, Network(host, port, delay, loss), common.warn, judge, not no_gripper_camera)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    signal.signal(signal.SIGUSR1, lambda *_: setattr(server.bridge, "runstopped", not server.bridge.runstopped))
    common.warn(f"serving world {world} on {host}, ports {port} to {port + 3}; Ctrl-C ends it")
    server.run(stop)
    judge()
