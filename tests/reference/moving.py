"""The stages that move and turn the root."""

import numpy as np

from .tools import (
    AIR, FACED, FOLLOWED, FORESEEN, GROUND, HANG, LANDED, MANTLE, NOWHERE, RAGDOLL, ROOT, SEAT, SEATED, SWIM,
    Z, angle, approach, chase, cis, col, decay, dot, ease, limit, mix, norm, ramp, spring, unit, wrap, xy,
    xyz,
)  # fmt: skip


def arrive(w, a):
    """What a step of no length does before it settles agents. Returns those that it settles."""
    hopped = np.where(a.astray > 0, a.astray > 10, abs(xy(a.target - a.position)) > 1)
    hopped &= a.has(FOLLOWED) & (a.action.movement <= SWIM)
    arriving, (z, _) = hopped | (a.fresh == 2), w.ground.below(xy(a.target), a.target[:, 2] + w.step_height)
    a.put(arriving, position=xyz(xy(a.target), z), velocity=xyz(a.wanted * a.has(FORESEEN), 0))
    facing = np.select(
        [a.has(FACED), abs(xy(a.velocity)) > 0.1], [a.target_facing, angle(a.wanted)], a.facing
    )
    a.put(arriving, facing=facing, facing_goal=facing, turn_rate=0, astray=0)
    a.stepping = abs(xy(a.velocity)) > 0.1
    return arriving | (a.fresh > 0)


def movement(w, a, t):
    dt, size, velocity, mode = t.dt, a.size * w.stature, xy(a.velocity), w.mode(a)
    midway, kind = velocity + (velocity - a.travel) * dt / 2 / 0.08, mode.movement
    top, acceleration, braking = np.zeros((3, len(a)))
    for name, model in w.tuning.models.items():
        (walk, run, sprint), here = model.speeds, mode.model == name
        sprint = np.maximum(sprint * w.curve("stamina_sprint", a.stamina), run)
        top += here * np.select([a.gait == 1, a.gait == 2], [walk, run], sprint)
        acceleration += here * np.interp(w.gait(a, midway), *model.acceleration)
        braking += here * np.interp(w.gait(a, midway), *model.braking)
    velocity = limit(velocity, abs(a.travel) + 1.5 + 0.16 * acceleration) if dt else velocity
    t.mode, t.top, t.position, t.velocity = mode, top, a.position, a.velocity
    way, astray = a.path - xy(a.position), np.where(kind >= MANTLE, 1e-3, a.astray)
    astray = astray + dt * ((astray > 0) & (kind == GROUND))
    astray, onward = astray * a.has(FOLLOWED), (xy(a.target) - a.path) / t.remaining if dt else 0
    a.put(a.has(FOLLOWED), path=xy(a.target) - onward * (t.remaining - dt))
    back = (astray > 0) & (kind == GROUND) & (abs(way) < 0.02 + 0.2 * ramp(astray, 6, 9))
    chasing = unit(way) * np.minimum(4 * abs(way), 2.4 * np.sqrt(abs(way))) + onward
    wish, a.astray = np.where(astray > 0, chasing, a.wanted), astray * ~back
    followed = (kind <= SWIM) & a.has(FOLLOWED) & (astray == 0)
    steered = (kind <= SWIM) & ~followed

    def along_walls(move, wanted):
        low = size * w.step_height * np.where(kind == AIR, 0.4, 1)
        high = np.maximum(a.size * w.height * mode.capsule, 1.2 * low)
        return w.ground.slide(a.position, move, low, high, size * w.radius, wanted)

    wading = ramp(a.action.submerged / size, 0.2, 1.2) * (kind != SWIM)
    wanted = limit(wish, np.minimum(top, 1 / mix(1 / top, 1 / 0.9, wading))) * mode.steering
    wanted = limit(along_walls(0.45 * wanted, ~a.has(FOLLOWED) & (kind == GROUND)) / 0.45, abs(wanted))
    wanted = np.where((kind == AIR) & (abs(wanted) < 0.01), velocity, wanted)
    wanted = np.where(
        kind == ROOT, cis(a.facing) * a.size * w.track(a, "speed", a.body.time + dt / 2), wanted
    )

    stopping, slack = abs(wanted) < 0.01, w.curve("stamina_stop", a.stamina)
    stop = braking * w.curve("stop_deceleration", (a.released + dt / 2) / slack) / slack
    released = np.minimum(a.released + dt, 60)
    aligned = dot(unit(wanted), cis(a.facing + a.turn_rate * dt / 2))
    acceleration *= np.where(a.rotation == 0, mix(0.3, 1, ease(aligned, -0.4, 0.8)), 1)
    slowing = ease(dot(unit(wanted - velocity), midway), 0, -0.3)
    t.acceleration = np.where(stopping, stop, mix(acceleration, braking, slowing))
    free, velocity = chase(velocity, wanted, t.acceleration, dt)

    move = limit(along_walls(free, steered), abs(free) + 1.5 * t.easing)
    away = unit(move - free) * (abs(move - free) > 1e-6)
    into = np.maximum(-dot(velocity, away), 0)
    given = xy(a.target - a.position) / t.remaining if dt else xy(a.velocity)
    move, given = np.where(followed, given * dt, move), limit(given, abs(a.travel) + 8) if dt else given
    velocity = np.where(followed, given, velocity + away * into)
    a.released = released * np.where(followed, (abs(given) < 0.01) & (abs(a.wanted) > 0.1), stopping)
    t.intent = np.where(followed, np.where(a.has(FORESEEN) & (a.released < 0.6), a.wanted, given), wanted)
    t.sudden, move = (steered & (into > 0.5)) | back, np.where(back, a.path - xy(a.position), move)
    move, a.remainder = move + a.remainder * (steered & ~back), 0 * move
    a.put(kind <= SWIM, position=a.position + xyz(move, 0), velocity=xyz(velocity, a.velocity[:, 2]))


def support(w, a, t):
    dt, kind, step = t.dt, t.mode.movement, a.size * w.stature * w.step_height
    at, z, velocity, rise = xy(a.position), a.position[:, 2], xy(a.velocity), a.velocity[:, 2]
    told = a.has(FOLLOWED) & (a.target[:, 2] < 1e8) & (kind == GROUND)
    floor, t.slope = w.ground.below(at, np.where(told, a.target[:, 2], z) + step)
    along, t.floor = dot(t.slope, velocity), floor

    dropping = (kind == ROOT) & (z - floor > 0.02) & (rise < np.minimum(along, 0) - 0.5)
    near = (z - floor <= step + 2 * abs(at - xy(t.position))) & ~dropping
    held = np.isin(kind, (GROUND, ROOT)) & (near | a.has(FOLLOWED) | t.settling)
    a.put(kind == GROUND, velocity=xyz(velocity, 0))
    a.put(held, position=xyz(at, floor), velocity=xyz(velocity, along))
    t.sudden |= held & ~t.mode.planted & (abs(floor - z - along * dt) > 0.02)

    flying, head = (kind == AIR) | ((kind == ROOT) & ~held), a.size * w.height
    later = np.maximum(rise - w.gravity * dt, -55)
    to, highest = z + (rise + later) / 2 * dt, w.ground.above(at, z + head / 2) - head
    bumped, landed = flying & (later > 0) & (to > highest), flying & (to <= floor) & (later < along)
    to = np.maximum(np.where(bumped, np.maximum(highest, z), to), floor)
    a.put(flying, position=xyz(at, to), velocity=xyz(velocity, later * ~(bumped | landed)))
    a.action.put(landed, impact=np.maximum(-later, 0))
    a.events += LANDED * (landed & (rise != 0))
    t.sudden |= bumped | landed

    depth = w.ground.water(a.position)
    to, later = spring(z, rise, z + (depth > -50) * (depth - 1.32 * a.size * w.stature), 0.6, dt)
    a.put(kind == SWIM, position=xyz(at, np.maximum(to, floor)), velocity=xyz(velocity, later * (to > floor)))
    t.grounded = np.select([flying, kind == SWIM], [landed, to < floor + 0.05], held | (z - floor < 0.05))
    sunk = np.maximum(w.ground.water(a.position) - 1.32 * a.size * w.stature, 0)
    a.position = a.position + xyz(0, sunk * (kind <= SWIM) * t.settling)
    a.action.submerged = np.maximum(w.ground.water(a.position), 0)


def on_track(w, a, time):
    forward, up = w.track(a, "root_forward", time), w.track(a, "root_up", time)
    return a.action.ledge + xyz(cis(a.action.ledge_yaw) * forward, up) * col(a.size)


def climbing(w, a, t):
    t.sideways = np.zeros(len(a))
    if t.settling:
        return
    action, size, hanging = a.action, a.size * w.stature, t.mode.movement == HANG
    inward, edge = cis(action.ledge_yaw), action.ledge[:, 2]
    left = 1j * inward
    wanted = np.clip(dot(a.wanted, left), -t.top, t.top)
    way = left * np.copysign(1, wanted)
    hand = xy(action.ledge) + way * 1.3 * 0.26 * size
    top, before = (w.ground.below(hand + inward * off, edge + 0.3)[0] for off in (0.03, -0.25))
    start = a.position - xyz(0.1 * inward, 0)
    passed = w.ground.slide(start, 0.2 * way, 0.3 * size, 2.2 * size, 0.25 * size, hanging)
    goes_on = (abs(top - edge) < 0.05) & (before < top - 0.3) & (abs(passed - 0.2 * way) < 0.01)
    t.sideways = wanted * (hanging & goes_on & ~a.has(FOLLOWED))
    speed = approach(dot(xy(a.velocity), left) * (action.movement == HANG), t.sideways, 0.12, t.dt)
    action.put(hanging, ledge=action.ledge + xyz(left * speed * t.dt, 0))

    time, error = a.body.time + t.dt, action.start_error
    exact, warp, arrival = on_track(w, a, time), w.track(a, "warp_start", time), w.track(a, "warp_end", time)
    backed = inward * np.maximum(dot(xy(error), inward), 0) * warp * ease(time, 0, 0.25) * ~hanging
    place = exact + error * col(np.where(hanging, decay(5 * time), warp)) - xyz(backed, 0)
    place += (action.landing - on_track(w, a, 1e6)) * col(arrival)
    start = (on_track(w, a, 0) + error)[:, 2]
    lowest = np.minimum.reduce([start, np.where(arrival > 0, action.landing[:, 2], start), t.floor])
    place[:, 2] = np.maximum(place[:, 2], lowest)
    a.put(t.mode.climbing, velocity=(place - a.position) / t.dt, position=place)
    action.put(t.mode.climbing, grip=(exact - place - action.offset) * col(w.track(a, "hand_ik", time)))
    t.grounded = np.where(t.mode.climbing, place[:, 2] - t.floor < 0.1, t.grounded)
    t.intent = t.intent * ~t.mode.climbing


def riding(w, a, t):
    if not t.settling:
        seated, velocity = (t.mode.movement == SEAT) & a.has(SEATED), (a.target - a.position) / t.remaining
        felt = limit(velocity, np.minimum(abs(a.travel) + 8, 100))
        a.put(seated, position=a.position + velocity * t.dt, velocity=felt)
        a.put(seated & (a.action.movement != SEAT), position=a.target, velocity=0)
        t.intent = np.where(seated, xy(a.velocity), t.intent)


def momentum(w, a, t):
    action, mode, kind = a.action, t.mode, t.mode.movement
    gap = t.position + t.velocity * t.dt - a.position
    entered = (kind != action.movement) | ((kind >= MANTLE) & (a.body.time == 0))
    sudden = (entered | t.sudden) & (kind != RAGDOLL) & (norm(gap) < 2.5) & (not t.settling)
    lag = col(mix(0.14, 0.36, ramp(norm(action.offset), 0.25, 0.8)))
    offset, rate = spring(action.offset, action.offset_rate, 0, lag, t.easing)
    action.put(~sudden, offset=offset, offset_rate=rate)
    kick = limit(t.velocity - a.velocity, 12)
    action.put(sudden, offset=action.offset + gap, offset_rate=action.offset_rate + kick)

    action.tilt = approach(action.tilt, limit(t.slope, 1) * (mode.align & t.grounded), 0.15, t.easing)
    action.put(~mode.climbing, grip=approach(action.grip, 0 * Z, 0.1, t.easing))
    action.aloft = np.clip(action.aloft + np.where(mode.planted, -1, 1) * t.easing / 0.15, 0, 1)
    action.put(kind != RAGDOLL, limp=np.maximum(action.limp - t.dt / 0.8, 0))
    floor = np.where((kind == MANTLE) & ~entered, np.minimum(t.floor, action.floor), t.floor)
    action.put(mode.busy | t.sudden, floor=floor)
    action.free, action.movement, action.jumps = ~mode.planted, kind, action.jumps * (kind == AIR)
    left = [action.offset, action.offset_rate, abs(action.tilt), action.grip, action.aloft, action.limp]
    action.busy = np.column_stack([*left, kind, mode.align]).any(axis=1)

    a.travel = approach(a.travel, xy(a.velocity), 0.08, t.easing)
    a.intent = approach(a.intent, t.intent, 0.1, t.easing)
    t.gait = w.gait(a, a.travel)
    a.stamina = np.clip(
        a.stamina + t.dt * np.where(t.gait > 2, -w.drain, w.recovery * ramp(t.gait, 2, 1)), 0, 1
    )


def rotation(w, a, t):
    dt, followed, aiming, steering = t.dt, a.has(FOLLOWED), a.rotation == 2, t.mode.steering
    _, soon = chase(xy(a.velocity), a.wanted, t.acceleration, mix(0.5, 10, ease(abs(a.travel), 2.6, 1.6)))
    off, speed = wrap(angle(np.where(followed, a.intent, soon)) - a.facing_goal), abs(a.intent)
    trust = speed * mix(1.5 - 1.2 * ease(abs(off), 1.2, 2.2), 8, ease(speed, 0.15, 0.8))
    goal = wrap(a.facing_goal + off * np.where(followed, 1 - decay(trust * dt), abs(a.wanted) > 0.01))
    a.put(steering, facing_goal=np.where((a.rotation > 0) & (a.look != NOWHERE), a.look, goal))

    gap = wrap(a.facing - a.facing_goal + 0.09) - 0.09
    _, rate = spring(gap, a.turn_rate, 0, np.where(aiming, 0.12, 0.2), dt)
    fastest = w.curve("rotation_rate", t.gait) * np.where(aiming | ~steering, 1.5, 1)
    rate = a.turn_rate + np.clip(np.clip(rate, -fastest, fastest) - a.turn_rate, -30 * dt, 30 * dt)
    facing = a.facing
    a.facing, a.turn_rate = wrap(facing + (rate + a.turn_rate) / 2 * dt), rate
    if dt:
        rate = np.clip(wrap(a.target_facing - facing) / t.remaining, -4 * np.pi, 4 * np.pi)
        faced = (a.has(FACED) & steering) | (t.mode.movement == SEAT)
        a.put(faced, facing=wrap(facing + rate * dt), turn_rate=rate, facing_goal=a.target_facing)
    t.turned = wrap(a.facing - facing)
