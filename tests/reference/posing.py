"""The stages that place joints: `p.places` from `p.root`, and `p.turns` in world axes."""

from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import comb

from .blending import additives, layering, sampling
from .dolls import first_turn, frames_of, masses, pelvis_of, segment_turns
from .stepping import room_to_pass
from .tools import (
    MANTLE, X, Y, Z, about, arc, cis, col, dot, ease, inner, mix, norm, ramp, soft, toward, unit, wrap, xy,
    xyz,
)  # fmt: skip


def _laid_on(slope):
    return arc(Z, xyz(-slope, 1))


def _hang(w, a, p):
    """Every joint's place follows from the rotations above it."""
    for k, parent in enumerate(w.skeleton.parents[1:], 1):
        offset = w.skeleton.rest[k] - w.skeleton.rest[parent]
        p.places[k] = p.places[parent] + p.turns[parent].apply(offset) * col(a.size)


def _sunk(w, a, pelvis):
    at, lowest = xy(pelvis), pelvis[:, 2] - 0.04 * a.size
    if not len(w.ground.walls):
        return np.clip(a.action.floor - lowest, 0, np.maximum(-a.action.offset[:, 2], 0))
    top = a.action.floor + 1.2 * a.size * w.stature * w.step_height
    level, _ = w.ground.below(at, top)
    gap = w.ground.from_wall(at, level + 0.03, level + 0.04)
    beyond, _ = w.ground.below(at - gap - 0.02 * unit(gap), top)
    level = level + np.maximum(beyond - level, 0) * ease(abs(gap), 0.28, 0)
    return np.maximum(level - lowest, 0) * (a.action.busy > 0) * (level <= top)


def kinematics(w, a, p):
    hips = _laid_on(a.action.tilt) * about(Z, a.facing + a.twist)
    aim = about(Z, a.facing + a.gaze.real) * about(-Y, a.gaze.imag)
    p.root, p.turns = a.position + a.action.offset, []
    for k, parent in enumerate(w.skeleton.parents):
        turn = (p.turns[parent] if k else hips) * Rotation.from_quat(p.local[:, k])
        if k in p.anchors:
            weight = norm(p.anchors[k])
            held = aim * Rotation.from_quat(p.anchors[k] + col(weight == 0))
            upright = ease(p.turns[0].apply(Z)[:, 2], -0.9, 0.65)
            turn = toward(
                turn, held, weight * upright * ease(np.cos((turn.inv() * held).magnitude() / 2), 0, 0.5)
            )
        p.turns.append(turn)
    p.places = np.tile(hips.apply(p.pelvis * col(a.size)), (len(p.turns), 1, 1))
    p.root = p.root + xyz(0, _sunk(w, a, p.root + p.places[0]))
    _hang(w, a, p)


def _bezier(points, s):
    k = np.arange(8)
    return inner(points, comb(7, k) * col(s) ** k * col(1 - s) ** (7 - k))


def foot_targets(w, a, p):
    p.feet, size, hips = [SimpleNamespace() for _ in w.legs], a.size * w.stature, a.facing + a.twist
    for k, f in enumerate(p.feet):
        foot, s, early, late = a.feet[k], a.feet[k].swing, a.feet[k].hurdle.real, a.feet[k].hurdle.imag
        delayed = ramp(s, 0.16 * ramp(early, 0, 0.1), 1 - 0.2 * ramp(late, 0, 0.1))
        hump = mix(early, late, ease(s, 0.35, 0.65)) * ease(s, 0, 0.33) * ease(s, 1, 0.7)
        f.lift = hump + _bezier(p.bezier[:, 1], s) * a.size * (1 - ramp(hump, 0, 0.1) / 2)
        f.swing, progress = s, _bezier(p.bezier[:, 0], delayed)
        f.base, f.yaw = (
            mix(foot.start.point, foot.goal.point, col(progress)),
            mix(foot.start.yaw, foot.goal.yaw, progress),
        )
        f.ground = _laid_on(mix(foot.start.slope, foot.goal.slope, progress)) * about(Z, f.yaw)
    level = np.mean([f.base[:, 2] for f in p.feet], axis=0) - a.position[:, 2]
    p.root = p.root + xyz(0, level * p.foot_ik * ease(a.action.aloft, 1, 0) * (1 - a.action.free))
    effort = np.minimum(
        12 * abs(a.lean) + 1.5 * abs(a.grade) + ramp(abs(a.travel) / np.sqrt(size), 1.4, 3), 1
    )

    for k, (leg, f) in enumerate(zip(w.legs, p.feet, strict=True)):
        span, pitch, lever = (
            a.size * (norm(leg.thigh) + norm(leg.shin)),
            p.pitch[:, k],
            leg.lever * col(a.size),
        )
        f.longest, f.give = span * mix(0.998, 0.984, effort), span * mix(0.016, 0.035, effort)
        around = room_to_pass(xy(f.base), xy(p.feet[1 - k].base), cis(hips), leg.side, size)
        around *= ease(f.swing, 0, 0.5) * ease(f.swing, 1, 0.5) / 2
        edge = a.feet[k].hurdle.imag + 0.3 * abs(a.feet[k].goal.point - a.feet[k].start.point)[:, 2]
        pitch = pitch - w.ground.rough * np.maximum(pitch, 0) * ramp(edge, 0, 0.03)
        rocked = about(-Y, soft(pitch, 0.001 + f.swing * (1 - f.swing)))
        ball = rocked.apply([-w.heel, 0, leg.ball[2]]) + w.heel * X
        ball = f.base + xyz(around, f.lift) + f.ground.apply(ball * col(a.size)) - p.root
        to_hip = p.places[leg.hip] - ball - (f.ground * about(-Y, pitch)).apply(lever)
        short = soft(norm(to_hip) - f.longest, f.give) * ease(dot(xy(to_hip), cis(f.yaw)) / a.size, 0.05, 0.3)
        pitch = pitch - np.minimum(short / np.maximum(-lever[:, 0], 0.05), 0.6 * ramp(pitch, -1.3, -0.3))
        f.foot = f.ground * about(-Y, pitch)
        f.toe = f.ground * about(
            -Y, np.maximum(pitch, -0.7 * np.clip(f.lift / (a.size * w.tip + 0.01), 0, 2))
        )
        f.ankle, f.turn = ball + f.foot.apply(lever), wrap(f.yaw - hips)


def _corner(a, b, opposite):
    """Of a triangle, between the sides `a` and `b`."""
    return np.arccos(np.clip((a**2 + b**2 - opposite**2) / (2 * a * b), -1, 1))


def foot_ik(w, a, p):
    needs, turns = [], p.turns
    for leg, f in zip(w.legs, p.feet, strict=True):
        way = p.places[leg.hip] - f.ankle
        highest = np.sqrt(np.maximum(f.longest**2 - abs(xy(way)) ** 2, f.longest**2 / 2))
        needs.append(soft(way[:, 2] - highest, f.give) * (1 - ease(f.swing, 0, 0.4) * ease(f.swing, 1, 0.55)))
    drop = np.minimum(np.linalg.norm(needs, 4, axis=0), a.size * w.stature * w.pelvis_drop)
    drop *= p.foot_ik * ease(a.action.aloft, 1, 0)
    p.root = p.root - xyz(0, drop)

    for leg, f in zip(w.legs, p.feet, strict=True):
        lowest = np.minimum(p.places[leg.ankle, :, 2] - a.size * leg.lever[2], p.places[leg.toe, :, 2])
        lift = a.action.floor - p.root[:, 2] - lowest + a.size * leg.ball[2]
        lift = np.clip(lift, 0, np.maximum(-a.action.offset[:, 2], 0.3 * (a.action.movement == MANTLE)))
        weight = np.maximum(p.foot_ik, ramp(lift, 0, 0.01))
        own = np.where(a.action.busy, p.foot_ik / np.maximum(weight, 1e-6), 1)
        way = mix(p.places[leg.ankle] + xyz(0, lift), f.ankle + xyz(0, drop), col(own)) - p.places[leg.hip]

        thigh, shin = norm(leg.thigh), norm(leg.shin)
        way[:, 2] -= p.foot_ik * soft(way[:, 2] + 0.28 * (thigh + shin) * a.size, 0.05)
        leaving = ramp(a.action.aloft, 0, 0.3) * a.action.free * p.foot_ik
        excess = soft(norm(way) - f.longest + 0.02 * leaving, f.give * (1.5 + 2.5 * leaving))
        span = norm(way) - excess * np.maximum(4 * f.swing * (1 - f.swing), leaving)
        span = np.maximum(span / a.size, abs(thigh - shin) + 0.15 * (thigh + shin))
        span -= soft(span - 0.9985 * (thigh + shin), 0.001 * (thigh + shin))
        plane = about(Z, f.turn * own / 2) * turns[leg.hip] * arc(-Z, leg.thigh)
        midway = plane.apply(-Z) - 2 * Z * col(p.foot_ik)
        plane = arc(midway, way) * arc(plane.apply(-Z), midway) * plane
        goals = {
            leg.hip: plane * about(-Y, _corner(span, thigh, shin)) * arc(leg.thigh, -Z),
            leg.knee: plane * about(Y, _corner(span, shin, thigh)) * arc(leg.shin, -Z),
            leg.ankle: toward(turns[leg.ankle], f.foot, own),
            leg.toe: toward(turns[leg.toe], f.toe, own),
        }
        for joint, goal in goals.items():
            turns[joint] = toward(turns[joint], goal, weight)
    _hang(w, a, p)


def _depth(a, point, radius):
    floor = a.action.floor + dot(a.action.tilt, xy(point - a.position))
    depth = np.clip(floor + radius * a.size - point[:, 2], 0, 0.25)
    return depth * ramp(a.action.limp, 0, 0.1) * ramp(point[:, 2] - floor, -0.4, -0.2)


def _turn_below(w, p, joint, turn):
    for k in w.skeleton.below(joint):
        p.turns[k] = turn * p.turns[k]


def _through_rest(a, b, share):
    return Rotation.from_quat(mix(a.as_quat(canonical=True), b.as_quat(canonical=True), col(share)))


def limp(w, a, p):
    rows = np.flatnonzero(a.action.limp)
    if not len(rows):
        return
    some, roles, own = a.only(rows), w.roles, [turn[rows] for turn in p.turns]
    places, share = masses(some, "place"), ease(some.action.limp)
    segments = segment_turns(w, some, frames_of(some), masses(some, "first"), places)
    tops = ["pelvis", "spine", "neck", "left_hip", "left_knee", "right_hip", "right_knee"]
    tops += ["left_shoulder", "left_elbow", "right_shoulder", "right_elbow"]
    carriers = {joint: segments[k] for k, role in enumerate(tops) for joint in w.skeleton.below(roles[role])}
    fallen = [carriers[k] * first_turn(some, k) for k in range(len(own))]
    pelvis, turn = pelvis_of(w, some, segments[0], places)
    p.places[0, rows] = mix(p.places[0, rows], pelvis + some.position - p.root[rows], col(share))
    facing = about(Z, some.facing)
    p.turns[0][rows] = facing * _through_rest(facing.inv() * own[0], facing.inv() * turn, share)
    for k, parent in enumerate(w.skeleton.parents[1:], 1):
        local = fallen[parent].inv() * fallen[k]
        if k in [leg.ankle for leg in w.legs]:
            pointed = ramp(fallen[parent].apply(Z)[:, 2], 0.9, 0.4) * ease(some.doll.age, 0, 0.5)
            local = _through_rest(local, about(Y, np.full(len(rows), 0.7)), pointed)
        p.turns[k][rows] = p.turns[parent][rows] * _through_rest(own[parent].inv() * own[k], local, share)
    _hang(w, a, p)
    limbs = ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
    joints = [
        roles["spine"],
        roles["head"],
        *(roles[f"{side}_{part}"] for side in ("left", "right") for part in limbs),
    ]
    under = [
        a.action.floor + dot(a.action.tilt, xy(at - a.position)) - at[:, 2]
        for at in p.places[joints + [leg.toe for leg in w.legs]] + p.root
    ]
    deepest = np.maximum(np.max(under, axis=0), 0)
    rise = np.where(deepest > 0.04, deepest - 0.02, deepest**2 / 0.08)
    p.root = p.root + xyz(0 * rise, rise * ease(a.action.limp, 1, 0.85) * ease(a.action.limp, 0, 0.15))
    for leg in w.legs:
        foot = p.places[leg.toe] - p.places[leg.ankle]
        depth = _depth(a, p.root + p.places[leg.toe], leg.ball[2]) * ease(abs(xy(foot)) / norm(foot), 0, 0.7)
        z = np.where(
            depth > 0, np.minimum(foot[:, 2] + depth, np.maximum(foot[:, 2], 0.7 * norm(foot))), foot[:, 2]
        )
        level = unit(xy(foot)) * np.sqrt(np.maximum(inner(foot, foot) - z**2, 0))
        _turn_below(w, p, leg.ankle, arc(foot, xyz(level, z)))
    _hang(w, a, p)


def _move_wrist(w, a, p, side, shift):
    joints = [w.roles[f"{side}_{part}"] for part in ("shoulder", "elbow", "wrist")]
    (upper, lower), moving = np.diff(p.places[joints], axis=0), col(norm(shift) > 1e-5)
    before, length = upper + lower, norm(upper) + norm(lower)
    span = np.clip(
        norm(before + shift), np.minimum(0.3 * length, norm(before)), np.maximum(0.99 * length, norm(before))
    )
    axis, opening = unit(before + shift), col(_corner(span, norm(upper), norm(lower)))
    outward = arc(before, axis).apply(unit(np.cross(before, np.cross(upper, before))))
    elbow = col(norm(upper)) * (axis * np.cos(opening) + outward * np.sin(opening))
    for joint, bone, goal in ((joints[0], upper, elbow), (joints[1], lower, axis * col(span) - elbow)):
        p.turns[joint] = arc(bone, np.where(moving, goal, bone)) * p.turns[joint]
    _hang(w, a, p)


def hand_ik(w, a, p):
    kept, alive = col(ease(p.fade, 1, 0)), col(1 - a.action.limp)
    left, right = w.roles["left_wrist"], w.roles["right_wrist"]
    for side, wrist in (("left", left), ("right", right)):
        sunk = _depth(a, p.root + p.places[wrist], 0.05)
        _move_wrist(w, a, p, side, (a.action.grip * alive + xyz(0, sunk)) * kept)
    held, weight = p.turns[right].apply(p.grip[:, :3]) * col(a.size), p.grip[:, 3:]
    _move_wrist(w, a, p, "left", (held + (p.places[right] - p.places[left]) * weight) * weight * kept * alive)


def output(w, a, p):
    p.positions = (p.root + p.places).swapaxes(0, 1)
    p.rotations = np.stack([turn.as_quat() for turn in p.turns], 1)
    p.contacts = np.column_stack(
        [(a.feet[k].swing >= 1) & (a.action.aloft < 0.5) for k in range(len(w.legs))]
    )


POSE = (sampling, additives, layering, kinematics, foot_targets, foot_ik, limp, hand_ik, output)


def pose(w, a, *, fade=0.0, without=()):
    p = SimpleNamespace(fade=fade)
    for stage in POSE:
        if stage.__name__ not in without:
            stage(w, a, p)
    return p
