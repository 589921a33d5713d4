"""bt-stretch sim"""

from pathlib import Path
from typing import Annotated

import typer

from bt_stretch.cli import common, sim_serve
from bt_stretch.errors import BadInput
from bt_stretch.sim.conditions import traits_for
from bt_stretch.views.text import printable

app = typer.Typer(help="The simulator on its own.", no_args_is_help=True)


@app.command()
def show(
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="PICTURE", help="A .png or .jpg file.")
    ] = None,
    view: Annotated[
        bool, typer.Option("--view", help="Draw what the head camera sees, and not the home from above.")
    ] = False,
    world: common.World = "apartment",
    assets: common.Assets = None,
    seed: common.Seed = 0,
    person: common.Person = "attentive",
    robot_condition: common.RobotCondition = "typical",
    json: common.Json = False,
) -> None:
    """Describe a world, and draw it."""
    from PIL import Image

    from bt_stretch.sim.picture import cut_away, picture
    from bt_stretch.sim.simulation import Simulation, load_world

    if output:
        common.require_picture_name(output)
    if view and not output:
        raise BadInput("--view needs a picture to draw in: add -o PICTURE")
    home = load_world(world, seed, person, assets)
    common.warn(*home.notes)
    traits = traits_for(robot_condition, seed)
    rows = [(item.name, item.kind, item.colour, item.on, item.pose, item.bottom) for item in home.items]
    rows += [(resident.name, "person", resident.colour, None, resident.pose, 0.0) for resident in home.people]
    things = [
        {
            "name": name,
            "kind": kind,
            "colour": colour,
            "room": home.room_at(x, y),
            "on": on,
            "at": [round(x, 2), round(y, 2), round(z, 2)],
        }
        for name, kind, colour, on, (x, y, _), z in rows
    ]
    if json:
        common.print_json(
            {
                "things": things,
                "rooms": home.rooms,
                "doors": home.doors,
                "robot": home.robot._asdict(),
                "notes": home.notes,
            }
        )
    for room in () if json else home.rooms:
        print(printable(f"{room.name}: x {room.x[0]:g} to {room.x[1]:g}, y {room.y[0]:g} to {room.y[1]:g}"))
        if home.room_at(home.robot.x, home.robot.y) == room.name:
            print(f"  the robot, at [{home.robot.x:g}, {home.robot.y:g}]")
        for thing in (thing for thing in things if thing["room"] == room.name):
            on = f" on the {thing['on']}" if thing["on"] else ""
            print(printable(f"  {thing['name']} ({thing['colour']} {thing['kind']}){on}, at {thing['at']}"))
    if output:
        simulation = Simulation(home if view else cut_away(home), seed, person, None, traits=traits)
        image = Image.fromarray(simulation.aim("head", full_size=True)().rgb) if view else picture(simulation.physics)
        with common.writing(output):
            image.save(output)


app.command("serve")(sim_serve.serve)
