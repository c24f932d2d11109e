"""Samples and blends clips, with the joints of one agent in the lanes, then turns agents into the lanes."""

from .compiling import inline, routine
from .movement import natural
from .scene import Scene, Work
from .simd import (
    WIDTH, Flat, Floats, Lanes, Quat, bits, clamp, flag, floor, fraction, heading, lane, length, load,
    lowest, minimum, rows_to_lanes, select, splat, store, turn_back,
)  # fmt: skip
from .state import SLOTS, Agent, Machine
from .tables import Layer


@routine
def _add(layer: Layer, work: Work, todo: int) -> None:
    """Add what `work.pick` names to the rows of the lanes in `todo`."""
    bank, width, rows, pick = layer.bank, layer.width, work.rows, work.pick
    while todo:
        k, todo = lowest(todo), todo & (todo - 1)
        first, second = int(lane(pick.first, k)) * width, int(lane(pick.second, k)) * width
        a, b = splat(lane(pick.weights.x, k)), splat(lane(pick.weights.y, k))
        c, d = splat(lane(pick.weights.z, k)), splat(lane(pick.weights.w, k))
        for at in range(0, width, WIDTH):
            near = load(bank, first + at) * a + load(bank, first + width + at) * b
            far = load(bank, second + at) * c + load(bank, second + width + at) * d
            store(rows, k * width + at, load(rows, k * width + at) + near + far)


@routine
def _blend(
    layer: Layer, machine: Machine, agent: Agent, work: Work, pace: Lanes, way: Flat, tile_out: Floats
) -> int:
    """Whether anything was sampled. If not, the tile is left as it was."""
    total, sampled = splat(0.0), 0
    for k in range(SLOTS):
        total += machine.slots[k].weight
    sideways = abs(way.y) / (abs(way.x) + abs(way.y) + 1e-6)
    sideways = select(sideways < 1e-3, 0.0, sideways)

    for k in range(SLOTS):
        slot = machine.slots[k]
        todo = bits(slot.weight > 0)
        while todo:
            index = lane(slot.motion, lowest(todo))
            here, motion = bits(slot.motion == index) & todo, layer.motions[int(index)]
            todo &= ~here
            if motion.row < 0:
                continue
            if not sampled:
                for at in range(0, WIDTH * layer.width, WIDTH):
                    store(work.rows, at, splat(0.0))
                sampled = 1

            rings, ring = motion.rings, splat(0.0)
            for r in range(1, len(rings)):
                ring += clamp(
                    (pace - rings[r - 1].speed) * (1 / (rings[r].speed - rings[r - 1].speed)), 0.0, 1.0
                )
            played = slot.time * (1 / motion.duration)
            played = agent.phase if len(rings) else fraction(played) if motion.loops else minimum(played, 1.0)
            frame = minimum(floor(played * motion.frames), motion.frames - 1)
            later, slower = played * motion.frames - frame, floor(ring)
            faster, clip = ring - slower, motion.frames + 1
            row, weight = motion.row + slower * (motion.directions * clip) + frame, slot.weight / total
            shares = Quat(
                (1 - faster) * (1 - later), (1 - faster) * later, faster * (1 - later), faster * later
            )
            row += flag(frame >= motion.seam)
            step = select(faster > 0, motion.directions * clip, 0.0)

            pick, aside = work.pick, splat(0.0)
            if motion.directions > 1:
                aside = sideways
                pick.first = row + select(way.y > 0, clip, 3 * clip)
                pick.second, pick.weights = pick.first + step, shares * (weight * aside)
                _add(layer, work, here & bits(aside > 0))
                row += select(way.x < 0, 2 * clip, 0.0)
            pick.first, pick.second, pick.weights = row, row + step, shares * (weight * (1 - aside))
            _add(layer, work, here)

    if sampled:
        for column in range(0, layer.width, WIDTH):
            rows_to_lanes(work.rows, layer.width, column, tile_out)
    return sampled


@inline
def _travel(agent: Agent) -> tuple[Lanes, Flat]:
    way = turn_back(agent.travel, heading(agent.facing + agent.twist))
    return natural(length(way), agent.size), way


def sampling(scene: Scene, agent: Agent, work: Work) -> None:
    pace, way = _travel(agent)
    _blend(scene.body, agent.body, agent, work, pace, way, work.sampled)
    work.overlaid = _blend(scene.upper, agent.upper, agent, work, pace, way, work.overlay)
