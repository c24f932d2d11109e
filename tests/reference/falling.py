"""A tick of a ragdoll."""

import numpy as np

from .dolls import POINTS, first_turn, frames_of, masses, pelvis_of, segment_turns
from .posing import pose
from .tools import RAGDOLL, X, Y, Z, angle, cis, col, decay, inner, limit, mix, norm, ramp, unit, xy, xyz

GIVING = (0.2, 0.2, 0.7, 0.7, 0.45, 0.8, 0, -0.7, 0.15, -0.7, 0, -0.8, 0, -0.8)


def _capture(w, a, dt, grounded):
    second, doll = a.action.limp_ticks == 1, a.doll
    a.put(second, position=a.position + a.velocity * dt)
    p = pose(w, a)
    for k, point in enumerate(w.doll.points):
        mass, up = doll.masses[k], p.turns[point.joint].apply(Z * col(point.up * a.size))
        place = p.root + p.places[point.joint] + up - a.position
        giving = xyz(cis(a.facing) * GIVING[k] * (norm(a.action.impulse) == 0), 0)
        velocity = a.velocity + limit((place - mass.velocity) / dt, 12) + giving
        mass.velocity = place  # where it waits for the second tick
        mass.put(second, velocity=velocity, place=place, first=place)
    gained = masses(a, "velocity").mean(axis=0) - a.velocity - a.action.offset_rate * col(grounded)
    for k in range(POINTS):
        doll.masses[k].velocity -= gained * col(second)
    for k, turn in enumerate(p.turns):
        doll.first[k].put(second, rotation=turn.as_quat())
    for k in range(2):
        doll.frames[k].put(second, rotation=[0, 0, 0, 1])
    doll.put(second, age=0, calm=0)
    a.action.put(second, limp=1)
    a.action.limp_ticks += 1


def _past_walls(w, a, places, moves, dt):
    radius, free = np.ravel([point.radius * a.size for point in w.doll.points]), xy(moves.reshape(-1, 3))
    at = (a.position + places).reshape(-1, 3)
    move = w.ground.slide(at, free, 0.02 - 0.2 * radius, radius, radius, radius > 0)
    return limit(move, abs(free) + 0.3 * dt)


def _surroundings(w, a, places, velocities, dt):
    """The velocities that walls and water leave, and a point and the normal of each mass's ground."""
    radius = np.ravel([point.radius * a.size for point in w.doll.points])
    at, velocity = (a.position + places).reshape(-1, 3), velocities.reshape(-1, 3)
    move = _past_walls(w, a, places, velocities * dt, dt)
    z, slope = w.ground.below(xy(at) + move, at[:, 2] + 0.03)
    normal, wet = unit(xyz(-limit(slope, 2), 1)), col(ramp(w.ground.water(at), -0.1, 0.1))
    touch = xyz(xy(at) + move, np.minimum(z + radius / normal[:, 2], at[:, 2] + abs(move) + 0.6 * dt))
    velocity = (xyz(move / dt, velocity[:, 2]) + Z * 1.1 * w.gravity * wet * dt) * decay(4 * wet * dt)
    return (
        velocity.reshape(places.shape),
        touch.reshape(places.shape) - a.position,
        normal.reshape(places.shape),
    )


def _constrain(w, a, turns, first, p, most):
    trunk = [turns[0] * first_turn(a, 0), turns[1] * first_turn(a, w.roles["chest"])]
    for cone in w.doll.cones:
        limb = w.doll.limbs[cone.limb]
        axis, way = trunk[limb.frame].apply([cone.x, cone.y, cone.z]), p[limb.middle] - p[limb.root]
        middle, lever = trunk[limb.frame].apply(X - Z), p[4] - p[limb.root]
        outward = unit(way * col(inner(way, middle)) - middle * col(inner(way, way)))
        push = outward * col(np.clip(0.1 * (inner(way, axis) - cone.most * norm(way)), 0, most))
        counter = np.cross(np.cross(way, push), lever) / col(inner(lever, lever) + 0.01 * inner(way, way))
        p[[limb.root, limb.middle, 4]] += [push - counter, -push, counter]
    for k, limb in enumerate(w.doll.limbs):
        three = [limb.root, limb.middle, limb.middle + 1]
        hinge = (turns[3 + 2 * k] * first_turn(a, w.doll.points[limb.root].joint)).apply(Y)
        upper, lower = np.diff(p[three], axis=0)
        bent = limb.bend * unit(np.cross(hinge, upper))
        lacking = np.maximum(0.15 * norm(lower) - inner(lower, bent), 0)
        push = limit((bent * col(lacking / 2) - hinge * col(limb.stiffness * inner(lower, hinge))) / 6, most)
        p[three] += [push, -2 * push, push]
    for link in 2 * w.doll.links:
        way = p[link.b] - p[link.a]
        error = norm(way) - norm(first[link.b] - first[link.a])
        if link.longest:
            error = 0.3 * (norm(way) - np.clip(norm(way), link.shortest * a.size, link.longest * a.size))
            error = np.clip(error, -most, most) if max(link.a, link.b) > 5 else error
        pull = unit(way) * col(error / 2)
        p[[link.a, link.b]] += [pull, -pull]


def _fall(w, a, dt, grounded):
    doll, h, frames, first, p = a.doll, dt / 4, frames_of(a), masses(a, "first"), masses(a, "place")
    v = masses(a, "velocity") + [point.kick * a.action.impulse for point in w.doll.points]
    doll.put(norm(a.action.impulse) > 0, age=0)
    a.put(norm(a.action.impulse) > 0, refused=0)
    a.action.impulse = 0
    high = ramp(p[[0, 1, 5], :, 2].max(axis=0) / (a.size * w.stature), 0.26, 0.4)
    way = unit(xy(p[5] - (p[7] + p[9]) / 2) + xy(p[0] - p[1]) * np.copysign(1, a.posture))
    pull = xyz(way * 9 * dt * high * ramp(doll.age, 0.3, 0.6) * ramp(doll.age, 6, 5) * grounded, 0)
    v[2:6], v[6:10] = v[2:6] + pull, v[6:10] - pull
    (v, ground, normal), start = _surroundings(w, a, p, v, dt), p
    for _ in range(4):
        before, energy = p, (inner(v, v) / 2 + w.gravity * p[..., 2]).sum(axis=0)
        v = v.mean(axis=0) + limit(v - v.mean(axis=0), 8) * col(decay(h * (1.5 + 3 * ramp(doll.age, 1, 3))))
        p = p + (v - Z * w.gravity * h) * h
        turns = segment_turns(w, a, frames, first, p)
        frames = turns[:2]
        _constrain(w, a, turns, first, p, 400 * h * h)
        depth, slid = np.maximum(inner(ground - p, normal), 0), np.cross(normal, np.cross(p - before, normal))
        p += normal * col(depth) - limit(slid, 0.8 * depth)
        v = limit((p - before) / h, 60)
        spare, kinetic = energy - w.gravity * p[..., 2].sum(axis=0), inner(v, v).sum(axis=0) / 2
        falling = xyz(0 * spare, np.minimum(v[..., 2].mean(axis=0), 0))
        share = np.clip(spare / np.maximum(kinetic, 1e-9), 0.7 * ramp(doll.age, 8, 5), 1)
        v = mix(falling, v, col(np.sqrt(share)))
    p = start * (1, 1, 0) + xyz(_past_walls(w, a, start, p - start, dt), p[..., 2].ravel()).reshape(p.shape)

    pelvis, turn = pelvis_of(w, a, frames[0], p)
    one = np.ones(len(a))
    way = w.ground.slide(a.position + pelvis * Z, xy(pelvis), 0 * one, 0.2 * one, 0.06 * one, one > 0)
    at, p = a.position + xyz(way, pelvis[:, 2]), p + xyz(way - xy(pelvis), 0)
    root = xyz(xy(at), np.maximum(w.ground.below(xy(at), at[:, 2] + 0.1)[0], at[:, 2] - a.size * w.stature))
    for k in range(POINTS):
        doll.masses[k].put(True, place=p[k] + a.position - root, velocity=v[k])
    for k in range(2):
        doll.frames[k].rotation = frames[k].as_quat()
    doll.age += dt
    fastest = np.where(doll.age > 9, norm(v.mean(axis=0)), norm(v).max(axis=0))
    doll.calm = (doll.calm + dt) * (fastest < 0.15 * (1 + 4 * ramp(doll.age, 4, 10)))
    belly, headward = turn.apply(X), turn.apply(Z)
    a.action.face_up = belly[:, 2] > 0
    facing = angle(xy(headward) * (1 - 2 * a.action.face_up) + xy(belly) * np.maximum(headward[:, 2], 0))
    a.put(True, position=root, velocity=v.mean(axis=0) * col(doll.calm < 0.5))
    a.put(True, facing=facing, facing_goal=facing, turn_rate=0)


def ragdoll(w, a, t):
    limp, begun = t.mode.movement == RAGDOLL, a.action.limp_ticks == 2
    a.action.put(~limp & (a.refused > 0), impulse=0)
    awake = (norm(a.action.impulse) > 0) | (a.doll.calm < 0.5)
    if (rows := limp & ~begun).any() and not t.settling:
        _capture(w, some := a.only(rows), t.dt, t.grounded[rows])
        a.values[rows] = some.values
    if (rows := limp & begun & awake).any() and not t.settling:
        _fall(w, some := a.only(rows), t.dt, t.grounded[rows])
        a.values[rows] = some.values
