"""Where a stereo depth camera gets no reading: at the edges of things, and on dark or shiny ones."""

import numpy as np

from bt_stretch.perception.masks import Mask
from bt_stretch.robot.link import Frame
from bt_stretch.sim.conditions import Holes

BLOTCHES_ACROSS = 80  # the picture's shorter side. Holes come in blotches, not in single pixels
EDGE = 0.05  # the step from one pixel to the next, as a share of the depth
DARK = 45  # of 255, in the brightest channel
SHINY = ("bottle", "sink", "fridge")  # glass and steel


def holes_in(frame: Frame, holes: Holes, dice: np.random.Generator) -> Mask:
    height, width = frame.depth.shape
    side = max(min(height, width) // BLOTCHES_ACROSS, 1)
    middles = np.s_[side // 2 :: side, side // 2 :: side]
    chance = np.where(frame.rgb[middles].max(axis=2) < DARK, holes.dark, 0.0)
    if frame.segments:
        is_shiny = np.isin([*frame.segments.labels, ""], SHINY)
        chance = np.maximum(chance, holes.shiny * is_shiny[frame.segments.index[middles]])
    luck = dice.random(chance.shape)

    def as_pixels(blotches: Mask) -> Mask:
        whole = np.pad(blotches, (0, 1), mode="edge")
        return whole.repeat(side, axis=0).repeat(side, axis=1)[:height, :width]

    return as_pixels(luck < chance) | (_edges(frame) & as_pixels(luck > 1 - holes.edges))


def _edges(frame: Frame) -> Mask:
    """The pixels on both sides of a step in depth."""
    depth, edges = frame.depth, np.zeros(frame.depth.shape, bool)
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        is_step = np.abs(depth[one] - depth[other]) > EDGE * depth[one]
        edges[one] |= is_step
        edges[other] |= is_step
    return edges
