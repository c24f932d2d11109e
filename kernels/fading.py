"""Fades each machine's slots toward the motion of its state.

Weights accelerate and brake, so a fade that is interrupted has no corner. If every slot is busy, the new
motion waits for the first to fall free; the state itself never waits.
"""

from .compiling import routine
from .scene import Scene, Work
from .simd import (
    bits, clamp, floor, fraction, gather_pair, mask_of, maximum, minimum, select, splat, sqrt,
)  # fmt: skip
from .state import SLOTS, Agent, Machine
from .tables import Layer


@routine
def _fade(layer: Layer, machine: Machine, agent: Agent, work: Work) -> None:
    motion, period = gather_pair(layer.lookup, machine.state, 4, splat(0.0))  # a one-shot has no period
    playing = mask_of(0)
    for k in range(SLOTS):
        slot = machine.slots[k]
        slot.time += select(slot.weight > 0, work.dt, 0.0)
        if work.settling:
            slot.weight, slot.rate = 0.0, 0.0
        playing |= (slot.weight > 0) & (slot.motion == motion) & ((period > 0) | (slot.time <= machine.time))

    dt, push = work.dt, 4 / maximum(machine.blend * machine.blend, 1e-6)
    for k in range(SLOTS):
        slot = machine.slots[k]
        begun = ~playing & (slot.weight == 0)
        if bits(begun):
            playing |= begun
            start = select(period > 0, period * fraction(agent.posture * 64), machine.time)
            slot.motion, slot.time = select(begun, motion, slot.motion), select(begun, start, slot.time)
            slot.weight = select(begun, 1.0 if work.settling else 1e-6, slot.weight)
        if not bits(slot.weight > 0):
            continue
        rising = (slot.weight > 0) & (slot.motion == motion) & ((period > 0) | (slot.time <= machine.time))
        slot.time -= select(rising & (period > 0), floor(slot.time / period) * period, 0.0)
        sign = select(rising, 1.0, -1.0)
        gap, rate = select(rising, 1 - slot.weight, slot.weight), slot.rate * sign
        braking = sqrt(push * (0.25 * push * dt * dt + 2 * gap)) - 0.5 * push * dt
        rate = minimum(rate + push * dt, braking)
        done = (gap - rate * dt < 1e-4) & (rate >= 0)
        slot.weight = select(done, maximum(sign, 0.0), clamp(slot.weight + sign * rate * dt, 1e-6, 1.0))
        slot.rate = select(done, 0.0, sign * rate)


def fading(scene: Scene, agent: Agent, work: Work) -> None:
    _fade(scene.body, agent.body, agent, work)
    _fade(scene.upper, agent.upper, agent, work)
