"""The stages that give each joint its rotation from its parent, straight from the character's clips."""

from functools import cache

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from .tools import X, cis, col, ease, inner, product, ramp, unit, xyz
from .world import first_clip, played

CYCLE_FRAMES = 32
ANCHORS = {"chest": "spine", "head": "head", "left_shoulder": "left_arm", "right_shoulder": "right_arm"}
REGIONS = {
    "left_hip": "legs", "right_hip": "legs", "waist": "spine", "neck": "head", "left_clavicle": "left_arm",
    "right_clavicle": "right_arm", "left_fingers": "left_hand", "right_fingers": "right_hand",
}  # fmt: skip


def _frames(clip, values, cycle):
    """Cycles of a blend space are all played at one number of frames."""
    at = np.linspace(0, 1, len(clip.pelvis))
    values = np.full(len(at), values, float) if np.ndim(values) == 0 else values
    return make_interp_spline(at, values, 1)(np.linspace(0, 1, CYCLE_FRAMES + 1)) if cycle else values


def _rotations(clip, cycle):
    q = clip.rotations.copy()
    q[1:] *= col(np.cumprod(np.where(inner(q[1:], q[:-1]) < 0, -1, 1), axis=0))
    q = _frames(clip, q, cycle)
    return q * col(np.where(q[..., 3].mean(axis=0) < 0, -1, 1))


def _in_mesh(w, q):
    """Each joint's place and rotation in every frame. Quaternions keep their signs."""
    places, turns = [np.zeros((len(q), 3))], [q[:, 0]]
    for k, parent in enumerate(w.skeleton.parents[1:], 1):
        offset = w.skeleton.rest[k] - w.skeleton.rest[parent]
        places.append(places[parent] + Rotation.from_quat(turns[parent]).apply(offset))
        turns.append(product(turns[parent], q[:, k]))
    return places, turns


def _taps(a, machine, motions):
    """For each clip that shows: motion, clip, whether it is a cycle, agents, frames, and two weights."""
    slots, way = [machine.slots[k] for k in range(3)], a.travel / cis(a.facing + a.twist)
    total, pace = sum(slot.weight for slot in slots), abs(way) / np.sqrt(a.size)
    side = ramp(abs(way.imag) / (abs(way.real) + abs(way.imag) + 1e-6), 0.15, 0.85)
    back, left = way.real < 0, way.imag > 0
    directions = (1 - side) * ~back, side * left, (1 - side) * back, side * ~left
    for slot in slots:
        for number in np.unique(slot.motion[slot.weight > 0]).astype(int):
            motion, weight = motions[number], slot.weight / total * (slot.motion == number)
            if cycle := hasattr(motion, "rings"):
                speeds, at, shares = [ring[0].stride.speed for ring in motion.rings], a.phase, []
                for ring, hat in zip(motion.rings, np.eye(len(speeds)), strict=True):
                    each = (
                        np.interp(pace, speeds, hat)
                        * weight
                        * (directions if len(ring) > 1 else np.ones((1, 1)))
                    )
                    shares += zip(ring, each, strict=True)
            elif motion:
                at, shares = played(motion, slot.time), [(motion, weight)]
            for clip, share in shares if motion else ():
                if len(rows := np.flatnonzero(share)):
                    frames = CYCLE_FRAMES if cycle else len(clip.pelvis) - 1
                    frame = np.minimum(at[rows] * frames, frames - 1).astype(int)
                    later = at[rows] * frames - frame
                    yield number, clip, cycle, rows, frame, share[rows] * [1 - later, later]


def _between(values, frame, weights):
    return np.einsum("kn,kn...->n...", weights, values[np.array([frame, frame + 1])])


@cache
def _body_frames(w, clip, cycle):
    q = _rotations(clip, cycle)
    turns, swing = _in_mesh(w, q)[1], clip.stride
    toes = np.stack([Rotation.from_quat(turns[leg.ankle]).apply(X) for leg in w.legs], 1)
    soles = np.stack([Rotation.from_quat(turns[leg.ankle]).apply([0, 0, 1]) for leg in w.legs], 1)
    pitch = np.arctan2(toes[..., 2], soles[..., 2])
    progress, lift = (
        (swing.progress, swing.lift)
        if swing
        else ((0.1, 0.4, 0.7, 0.95), (0.03, 0.04, 0.03, 0.03, 0.03, 0.02))
    )
    return {
        "local": q,
        "pelvis": _frames(clip, clip.pelvis, cycle),
        "foot_ik": np.clip(
            _frames(clip, 0 if clip.plants_feet else clip.curves.get("foot_ik", 1), cycle), 0, 1
        ),
        "pitch": np.where(pitch >= 0.75 * np.pi, pitch - 2 * np.pi, pitch),
        "bezier": np.tile([[0, 0, *progress, 1, 1], [0, *lift, 0]], (len(q), 1, 1)),
    }


def sampling(w, a, p):
    for _, clip, cycle, rows, frame, weights in _taps(a, a.body, w.body.motions):
        for name, values in _body_frames(w, clip, cycle).items():
            found = _between(values, frame, weights)
            if name == "local" and values[0, 0, 3] * values[-1, 0, 3] < -0.5:  # a somersault
                found[:, 0] *= np.sign(values[frame, 0, 3:])
            vars(p).setdefault(name, np.zeros((len(a), *values.shape[1:])))[rows] += found


def additives(w, a, p):
    p.foot_ik *= ease(p.fade, 1, 0)
    sink = (0.4 * abs(a.lean) + 0.05 * abs(a.grade)) * p.foot_ik * (1 - a.action.aloft)
    p.pelvis += xyz(0.1 * (a.lean + 1.2 * abs(a.grade)), -sink) * p.pelvis[:, 2:]
    afoot = ease(a.action.aloft, 1, 0)
    for role in ("left_shoulder", "right_shoulder"):
        p.local[:, w.roles[role], 1] *= (1 + 0.22 * a.arm_swing * afoot) * (1 - 0.6 * a.tuck * afoot)
    drivers = {
        "lean_forward": a.lean.real, "lean_left": a.lean.imag, "twist": a.twist, "look_yaw": a.gaze.real,
        "look_pitch": a.gaze.imag, "closeness": a.tuck * afoot, "posture": a.posture * afoot,
        "slope": np.maximum(a.grade, -0.3 * a.grade),
    }  # fmt: skip
    gibbs = np.zeros_like(p.local) + np.array([0, 0, 0, 1])
    for driver, joint, turn in w.graph.additives:
        gibbs[:, w.roles[joint.place[-1]], :3] += np.outer(drivers[driver], turn) / 2
    p.local = product(gibbs, p.local)


@cache
def _overlay_frames(w, number, clip, cycle):
    curves, held = {**clip.curves, **w.upper.layers[number]}, unit(_rotations(clip, cycle))

    def curve(region, kind=""):
        pair = region.partition("_")[2] + "s"
        return col(np.clip(_frames(clip, curves.get(region + kind, curves.get(pair + kind, 0)), cycle), 0, 1))

    regions, tops = ["pelvis"], {w.roles[role]: region for role, region in REGIONS.items()}
    for k, parent in enumerate(w.skeleton.parents[1:], 1):
        regions.append(tops.get(k, regions[parent]))
    mask, additive = (np.stack([curve(region, kind) for region in regions], 1) for kind in ("", "_additive"))
    idle = w.body.motions[0]
    neutral = unit(_rotations(first_clip(idle), hasattr(idle, "rings")).mean(axis=0))
    (places, turns), left, right = _in_mesh(w, held), w.roles["left_wrist"], w.roles["right_wrist"]
    grip = Rotation.from_quat(turns[right]).apply(places[left] - places[right], inverse=True)
    return {
        "mask": mask,
        "held": mask * (1 - additive) * held,
        "added": mask * additive * product(neutral * (-1, -1, -1, 1), held),
        "anchors": np.stack(
            [turns[w.roles[k]] * curve(v) * curve(v, "_mesh") for k, v in ANCHORS.items()], 1
        ),
        "grip": np.column_stack([grip, np.ones(len(grip))]) * curve("hand_ik"),
    }


def layering(w, a, p):
    sums = {name: np.zeros_like(p.local) for name in ("mask", "held", "added")}
    sums |= {"anchors": np.zeros((len(a), len(ANCHORS), 4)), "grip": np.zeros((len(a), 4))}
    for number, clip, cycle, rows, frame, weights in _taps(a, a.upper, w.upper.motions):
        for name, values in _overlay_frames(w, number, clip, cycle).items():
            sums[name][rows] += _between(values, frame, weights)
    p.local = (1 - sums["mask"]) * p.local + sums["held"] + product(p.local, sums["added"])
    p.anchors = {w.roles[role]: sums["anchors"][:, k] for k, role in enumerate(ANCHORS)}
    p.grip = sums["grip"]
