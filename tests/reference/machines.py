"""The stages that run the graph."""

import numpy as np

from .moving import on_track
from .tools import (
    AIR, CHANGED_STATE, HANG, MANTLE, RAGDOLL, ROOT, SEAT, SEATED, angle, col, ease, mix, xy, xyz,
)  # fmt: skip


def senses(w, a, t):
    """The search for ledges is not repeated: `t.ledge` is the engine's, and `false_ledges` judges it."""
    size, height, z = a.size * w.stature, a.size * w.height, a.position[:, 2]
    flying, rise, asked = t.mode.movement == AIR, a.velocity[:, 2], a.triggers > 0
    rim = [xy(a.position) + 0.9 * w.radius * size * way for way in (0, 1, -1, 1j, -1j)]
    headroom = (np.min([w.ground.above(at, z + 0.35 * height) for at in rim], axis=0) - z) / height
    near = (t.ledge.found > 0) & (asked | (abs(xy(t.ledge.edge - a.position)) < 0.6 * size))
    landing_speed = np.sqrt(rise**2 + 2 * w.gravity * np.maximum(z - t.floor, 0))
    t.signals = {
        "speed": abs(xy(a.velocity)), "vertical_speed": rise, "wanted_speed": abs(t.intent), "gait": t.gait,
        "stamina": a.stamina, "stepping": a.stepping, "turn_rate": abs(a.turn_rate), "stance": a.stance,
        "rotation": a.rotation, "overlay": a.overlay * t.mode.upper_body, "seated": a.has(SEATED),
        "grounded": t.grounded, "sideways": t.sideways, "submerged": a.action.submerged / size,
        "impact": a.action.impact * (flying & t.grounded),
        "time_to_land": flying * (rise + landing_speed) / w.gravity,
        "jumps_left": w.jumps - flying * np.maximum(a.action.jumps, 1),
        "face_up": a.action.face_up * (t.mode.movement == RAGDOLL),
        "headroom": np.where((t.mode.capsule < 1) | asked | t.settling, np.minimum(headroom, 100), 100),
        "ledge": near * (t.ledge.edge[:, 2] - z) / size, "room": t.ledge.room, "vault": t.ledge.vault,
    }  # fmt: skip
    t.false_ledges = (t.ledge.found > 0) & ~_is_ledge(w, a, t.ledge)


def _is_ledge(w, a, ledge):
    """An edge within reach, wide enough for both hands, with a floor at its landing and room to stand."""
    size, edge, z, way = a.size * w.stature, xy(ledge.edge), ledge.edge[:, 2], ledge.edge - a.position
    good = (way[:, 2] > w.step_height * size) & (way[:, 2] < w.highest * size + 1e-4)
    good &= (abs(xy(way)) < (w.radius + w.reach) * size + 1e-4) & (abs(abs(ledge.inward) - 1) < 1e-4)
    for hand in (edge + 0.26j * side * size * ledge.inward for side in (-1, 0, 1)):
        top, before = (w.ground.below(hand + off * ledge.inward, z + 0.3)[0] for off in (0.03, -0.05))
        good &= (abs(top - z) <= 0.05 * size) & (before <= z - 0.3)
    at, floor = xy(ledge.landing), ledge.landing[:, 2]
    stands = abs(w.ground.below(at, floor + 0.1)[0] - floor) < 1e-4
    stands &= w.ground.above(at, floor + 0.15 * size) > z + 1.75 * size
    return good & (stands | (ledge.room == 0)) & ((floor < z - 0.3) | (ledge.vault == 0))


def _run(w, layer, machine, a, t):
    machine.time = np.minimum(machine.time + t.dt, 3600)
    bits, going = {name: 1 << k for k, name in enumerate(w.graph.triggers)}, np.ones(len(a), bool)
    for _ in range(4):
        before, waiting, going = machine.state.astype(int), going, np.zeros(len(a), bool)
        values = t.signals | {name: a.triggers.astype(int) & bit > 0 for name, bit in bits.items()}
        values |= {None: 0.0, "time": machine.time, "remaining": layer.duration[before] - machine.time}
        for state in np.unique(before[waiting]):
            for guard, target, blend in layer.states[state].transitions:
                for tests in guard:
                    taken = waiting & ~going & (before == state)
                    for variable, other, low, high in tests:
                        value = 1.0 * values[variable] - values[other]
                        taken &= (low <= value) & (value <= high)
                    if taken.any():
                        machine.put(taken, state=target, time=0, blend=blend)
                        a.triggers -= taken * sum(
                            {bits.get(test.variable, 0) for test in tests if test.low > 0}
                        )
                        going |= taken


def transitions(w, a, t):
    before = a.body.state
    _run(w, w.body, a.body, a, t)
    _run(w, w.upper, a.upper, a, t)
    a.put(a.body.state != before, previous_state=before, events=a.events + CHANGED_STATE)
    a.refused, a.triggers = a.triggers, 0


def entries(w, a, t):
    was, mode, action, ledge = t.mode, w.mode(a), a.action, t.ledge
    t.mode, kind, entered = mode, mode.movement, (a.body.time == 0) & mode.busy
    feet = [a.feet[k] for k in range(len(w.legs))]
    level = np.mean([mix(f.start.point[:, 2], f.goal.point[:, 2], ease(f.swing)) for f in feet], axis=0)
    lifted = entered & ~mode.planted & (action.free == 0) & (not t.settling)
    action.offset += xyz(0, lifted * (level - a.position[:, 2]) * ease(action.aloft, 1, 0))
    action.put(entered & (action.busy == 0), floor=t.floor)
    action.put(entered, free=~mode.planted, busy=1)

    launched = entered & (mode.launch > 0)
    rise = np.where(launched, mode.launch * np.sqrt(a.size * w.stature), a.velocity[:, 2])
    action.offset_rate += xyz(0, a.velocity[:, 2] - rise)
    action.jumps += launched
    let_go = entered & was.climbing & (kind == AIR) & ~launched
    a.velocity = xyz(xy(a.velocity), np.where(let_go, np.minimum(rise, 0), rise))

    way = np.where(abs(t.intent) > 0.2, t.intent, xy(a.velocity))
    a.put(entered & (kind == ROOT) & (was.movement != RAGDOLL) & (abs(way) > 0.2), facing_goal=angle(way))
    a.put(entered & (kind != SEAT) & (was.movement == SEAT) & a.has(SEATED), control=0, wanted=0)
    action.put(entered & (was.movement != RAGDOLL), limp_ticks=0)

    climbs = entered & mode.climbing
    found = climbs & (ledge.found > 0)
    invented = climbs & ~found & ~np.isin(action.movement, (MANTLE, HANG))
    action.put(found, ledge=ledge.edge, ledge_yaw=angle(ledge.inward), landing=ledge.landing)
    action.put(invented, ledge_yaw=a.facing)
    error = a.position - on_track(w, a, 0)
    action.put(invented, ledge=action.ledge + error)
    action.put(invented, landing=on_track(w, a, 1e6))
    action.put(climbs, start_error=error * col(~invented))
    a.put(climbs, facing_goal=action.ledge_yaw)


def _fade(layer, machine, a, t):
    state, slots, dt = machine.state.astype(int), [machine.slots[k] for k in range(3)], t.dt
    motion, period = layer.plays[state], (layer.duration * layer.loops)[state]

    def is_current(slot):  # two clocks that have run together agree to a rounding error
        return (
            (slot.weight > 0) & (slot.motion == motion) & ((period > 0) | (slot.time < machine.time + 1e-4))
        )

    for slot in slots:
        slot.put(t.settling, weight=0, rate=0)
        slot.time += dt * (slot.weight > 0)
    for slot in slots:
        begun = ~np.any([is_current(each) for each in slots], axis=0) & (slot.weight == 0)
        start = np.where(period > 0, period * (64 * a.posture % 1), machine.time)
        slot.put(begun, motion=motion, time=start, weight=1 if t.settling else 1e-6)
    waiting = ~np.any([is_current(slot) for slot in slots], axis=0)
    heaviest, push = (
        np.argmax([slot.weight for slot in slots], axis=0),
        4 / np.maximum(machine.blend, 1e-3) ** 2,
    )
    for k, slot in enumerate(slots):
        rising = is_current(slot) | (waiting & (heaviest == k))
        slot.time -= period * (is_current(slot) & (slot.time >= period))
        sign, gap = np.where(rising, 1, -1), abs(rising - slot.weight)
        rate = np.minimum(
            sign * slot.rate + push * dt, np.sqrt((push * dt / 2) ** 2 + 2 * push * gap) - push * dt / 2
        )
        slot.weight, slot.rate = np.clip(slot.weight + sign * rate * dt, 1e-6, 1 - 1e-6), sign * rate
        slot.put(((gap - rate * dt < 1e-4) & (rate >= 0)) | (gap == 0), weight=rising, rate=0)
    total = sum(slot.weight for slot in slots)
    for slot in slots:
        slot.weight /= total


def fading(w, a, t):
    _fade(w.body, a.body, a, t)
    _fade(w.upper, a.upper, a, t)
