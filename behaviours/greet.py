"""A worked example of a behaviour of your own. Try it:

bt-stretch run behaviours/visit.yaml --behaviours behaviours
"""

from typing import Annotated

from pydantic import Field

from bt_stretch import Context, Failed, Steps, Thing, behaviour


@behaviour
def greet(ctx: Context, person: Thing, within: Annotated[float, Field(gt=0, le=5)] = 2.0) -> Steps[float]:
    """Bow the head to someone nearby and say hello. The result is how far away they were."""
    distance = ctx.robot.pose.distance_to(person.x, person.y)
    if distance > within:
        raise Failed("too_far", f"the {person} is {distance:.1f} m away")
    for tilt in (-0.8, 0.0):
        with ctx.robot.move_joints(head_tilt=tilt) as motion:  # an interruption leaves the block and stops the head
            while not motion.done:
                yield "bowing"
    with ctx.robot.say("Hello!") as speech:
        while not speech.done:
            yield "speaking"
    return round(distance, 2)
