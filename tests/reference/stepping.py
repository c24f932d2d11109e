"""The drivers, and the stages that place footprints."""

import numpy as np

from .tools import (
    AIR, FOLLOWED, FOOTSTEP, NOWHERE, PIVOTED, SEAT, STARTED, STOPPED, angle, approach, chase, cis, col,
    decay, dot, ease, limit, mix, ramp, soft, spring, wrap, xy, xyz,
)  # fmt: skip

DEGREE = np.pi / 180


def drivers(w, a, t):
    mode, root = t.mode, np.sqrt(a.size)
    pace, coming = abs(a.travel) / root, abs(a.intent) / root
    pace += 0.6 * np.clip(coming - pace, 0, 1.5)

    bearing = wrap(angle(a.intent) - a.facing)
    a.backward = abs(bearing) > np.where(a.backward, 100, 115) * DEGREE
    opened = np.clip(0.8 * wrap(bearing + np.pi * a.backward), -62 * DEGREE, 62 * DEGREE)
    turning = (a.rotation == 0) & (abs(wrap(a.facing_goal - a.facing)) > 0.3)
    goal = opened * ease(coming, 0.2, 0.7) * (mode.planted & ~turning)
    a.twist, a.twist_rate = spring(a.twist, a.twist_rate, goal, 0.28, t.easing)
    hips = cis(a.facing + a.twist)

    push = (xy(a.velocity) - a.travel) / 0.08 / hips
    lean = (
        push / np.maximum(abs(push), 1e-3) * w.curve("lean", abs(push)) * w.curve("stamina_lean", a.stamina)
    )
    goal = np.where(mode.movement == SEAT, a.wanted, lean * ((mode.movement <= AIR) & ~mode.align))
    a.lean, a.lean_rate = spring(a.lean, a.lean_rate, goal, 0.22, t.easing)
    aside = wrap(np.where(a.look == NOWHERE, a.facing_goal, a.look) - a.facing)
    goal = np.clip(aside, -75 * DEGREE, 75 * DEGREE) * ramp(abs(aside), np.pi, 2.4) + 1j * a.look_pitch
    a.gaze -= t.turned * (a.look != NOWHERE) * mode.upper_body * ramp(abs(aside), 2, 75 * DEGREE)
    a.gaze, a.gaze_rate = spring(a.gaze, a.gaze_rate, goal * mode.upper_body, 0.16, t.easing)
    a.tuck = approach(a.tuck, a.closeness, 0.4, t.easing)

    course, resting, moving = angle(a.travel), a.course == NOWHERE, abs(a.travel) > 0.2
    stopped = ~resting & (abs(a.travel) < 0.1) & (abs(a.intent) < 0.1)
    steady = abs(wrap(angle(a.intent) - course)) < 0.2
    pivoted = ~resting & moving & steady & (abs(wrap(course - a.course)) > 60 * DEGREE)
    a.put(resting & moving, course=course, events=a.events + STARTED)
    a.put(stopped, course=NOWHERE, events=a.events + STOPPED)
    a.put(pivoted, course=course, events=a.events + PIVOTED)

    slots, sums = [a.body.slots[k] for k in range(3)], 1e-9 * col([1, 0.8, 0.7, 0.35, 1]) * np.ones(len(a))
    for number, motion in enumerate(w.body.motions):
        if hasattr(motion, "rings"):
            speeds, *figures = np.transpose([
                (c.stride.speed, 1, 1 / c.duration, c.stride.duty, c.stride.lead, c.stride.width)
                for c, *_ in motion.rings
            ])  # fmt: skip
            weight = sum(slot.weight * (slot.motion == number) for slot in slots)
            sums += [weight * np.interp(pace, speeds, figure) for figure in figures]
    t.cadence, t.duty, t.lead, t.width = sums[1:] / sums[0]
    t.cyclic = sums[0] / (sum(slot.weight for slot in slots) + 1e-9)

    way, now = a.intent / cis(a.facing_goal + a.twist) / root, a.travel / hips / root
    sideways = np.minimum(abs(way.imag), abs(now.imag)) / np.maximum(pace, 1)
    t.cadence *= 1 + 0.5 * ramp(sideways, 0, 0.8) + 0.12 * ramp(np.maximum(way.real, now.real), -0.5, -1.5)
    t.cadence *= 1 + 0.25 * ramp(abs(a.turn_rate), 0.5, 4) * ramp(pace, 0.8, 0.2)
    t.cadence *= a.tempo / root / mix(1, w.curve("slope_angle", abs(a.grade)), ramp(pace, 3.5, 1))


def room_to_pass(point, other, ahead, side, size):
    gap = (point - other) / ahead / size
    lacking = np.minimum(soft(0.115 - side * gap.imag, 0.03), 0.18)
    return 1j * ahead * side * size * lacking * ease(abs(gap.real), 0.7, 0)


def _place(w, a, t, leg, wait, lead, wanted):
    size = a.size * w.stature
    way, velocity = chase(xy(a.velocity), a.intent, t.acceleration, wait)
    further, velocity = chase(velocity, a.intent, t.acceleration, lead)
    way += limit(further, abs(a.travel) * lead + 0.2 * size)
    steered = wanted & ~a.has(FOLLOWED)
    way = w.ground.slide(a.position, way, size * w.step_height, 1.15 * size, size * w.radius, steered)
    most = abs(wrap(a.facing_goal - a.facing)) + 0.3 * abs(a.travel)
    yaw = a.facing + a.twist + np.clip(a.turn_rate * np.minimum(wait + lead, 0.3), -most, most)
    wider = np.minimum(0.24 * abs((velocity / cis(yaw)).imag) / t.cadence, 0.1 * a.size)
    own = a.size * (leg.ball[0] + 1j * leg.ball[1] * w.stance_width * t.width) + 1j * leg.side * wider
    return xy(a.position) + way + own * cis(yaw), yaw + leg.side * w.toe_out


def _best_footing(w, a, point, ahead, top):
    """Rates every candidate, where the engine stops as soon as it can."""
    shifts, shares = 0.025 * np.array(sorted(range(9, -10, -1), key=abs)), np.arange(1, 5) / 4
    point, ahead, top, level = map(col, (point, ahead, top, a.position[:, 2]))
    places = np.hstack([point + ahead * shifts, mix(point, col(xy(a.position)), shares)])
    z, slope = w.ground.below(places, top)
    cost = np.r_[abs(shifts), 0.4 + 0.1 * shares] + 4 * np.maximum(
        abs(z - level) - (top - level) / 2 - 0.1, 0
    )
    heel, tip = np.maximum(w.heel * col(a.size), -0.195), np.minimum(w.tip * col(a.size), 0.065)
    for along, hanging in ((heel - 0.03, 0.02), (0.75 * heel, 0.3), (tip / 2, 0.3), (tip + 0.03, 0.02)):
        above = w.ground.below(places + ahead * along, top + 0.3)[0] - z - dot(slope, ahead) * along
        cost += (above > 0.012) + hanging * (above < -0.03)
    return places[np.arange(len(a)), cost.argmin(axis=1)]


def _ground_at(w, a, point, yaw, wanted):
    size, level = a.size * w.stature, a.position[:, 2]
    up = size * w.step_height + 0.6 * abs(point - xy(a.position))
    if w.ground.rough:
        point[wanted] = _best_footing(
            w, a.only(wanted), point[wanted], cis(yaw[wanted]), (level + up)[wanted]
        )
    z, slope = w.ground.below(point, level + up)
    return xyz(point, np.where(abs(z - level) > up + 0.3 * size, level, z)), limit(slope, w.tilt)


def _hurdles(w, a, foot):
    way, ahead = np.linspace(foot.start.point, foot.goal.point, 11)[1:-1], cis(foot.goal.yaw)
    sole = ahead * a.size * np.reshape([w.heel, w.tip], (2, 1, 1))
    ground, _ = w.ground.below(xy(way) + sole, way[..., 2] + 0.4 * a.size)
    above = (ground - way[..., 2] - dot(foot.goal.slope, sole)).max(axis=0, initial=0)
    return above[:7].max(axis=0) + 1j * above[2:].max(axis=0)


def _aim(w, a, t, k, wait, lifted):
    leg, foot, start, goal = w.legs[k], a.feet[k], a.feet[k].start, a.feet[k].goal
    swinging = (foot.swing < 1) & t.mode.planted
    point, yaw = _place(w, a, t, leg, wait, t.lead / t.cadence, swinging)
    ahead = cis(yaw - leg.side * w.toe_out)
    around = room_to_pass(point, xy(a.feet[1 - k].goal.point), ahead, leg.side, a.size * w.stature)
    edges = ramp(foot.hurdle.real + foot.hurdle.imag, 0, 0.03)
    committed = ~lifted * mix(ease(foot.swing, 0.5, 1), ease(foot.swing, 0.2, 0.55), edges)
    hips = wrap(a.facing + a.twist - start.yaw)
    turn = hips + np.clip(wrap(yaw - start.yaw - hips), -65 * DEGREE, 65 * DEGREE)
    yaw = mix(start.yaw + turn, goal.yaw, committed)
    point = mix(point + around, xy(goal.point), committed)
    place, slope = _ground_at(w, a, point.copy(), yaw, swinging)
    kept = ~lifted * decay(t.dt / 0.07 / (1 - 0.6 * committed))
    goal.put(swinging, point=mix(place, goal.point, col(kept)), yaw=mix(yaw, goal.yaw, kept))
    goal.put(swinging, slope=mix(slope, goal.slope, kept))
    if w.ground.rough:
        foot.put(swinging, hurdle=mix(_hurdles(w, a, foot), foot.hurdle, kept))
        foot.put(
            swinging, detour=np.maximum(foot.detour * ~lifted, 1.5 * abs(xy(place) - point) + abs(around))
        )


def _settle(w, a, t):
    moving, everyone = abs(a.travel) > 0.16, np.ones(len(a), bool)
    a.phase, a.stepping = np.where(moving, a.phase, t.duty), moving
    for k, leg in enumerate(w.legs):
        foot, own = a.feet[k], (a.phase - leg.phase) % 1
        swinging, (point, yaw) = moving & (own > t.duty), _place(w, a, t, leg, 0, 0, everyone)
        foot.lift_off, foot.hurdle, foot.detour = t.duty, 0, 0
        foot.swing = np.where(swinging, np.minimum((own - t.duty) / (1 - t.duty), 0.999), 1)
        for cycles, footprint in ((swinging - 1, foot.start), (swinging, foot.goal)):
            moved = moving * a.travel * (cycles - own + t.lead) / t.cadence
            footprint.point, footprint.slope = _ground_at(w, a, point + moved, yaw, everyone)
            footprint.yaw = wrap(yaw)
        if w.ground.rough:
            foot.put(swinging, hurdle=_hurdles(w, a, foot))


def _step(w, a, t):
    size, hips, speed, planted = a.size * w.stature, a.facing + a.twist, abs(a.travel), t.mode.planted
    feet, landings = [a.feet[k] for k in range(2)], np.array([leg.phase for leg in w.legs])
    soon, going, needs, strain = a.intent / cis(hips) / 4, limit(3 * a.travel, 1) / cis(hips), [], 0
    for leg, foot in zip(w.legs, feet, strict=True):
        standing = (foot.swing >= 1) & planted
        off = xy(foot.goal.point - a.position) / cis(hips) - a.size * xy(leg.ball * (1, w.stance_width, 0))
        askew = wrap(foot.goal.yaw - hips - leg.side * w.toe_out)
        foot.goal.yaw -= planted * (askew - np.clip(askew, -65 * DEGREE, 65 * DEGREE))
        trail = wrap(foot.start.yaw - hips)
        foot.start.yaw -= (planted & ~standing) * (trail - np.clip(trail, -85 * DEGREE, 85 * DEGREE))
        miss = np.hypot(0.6 * (off - soon).real, (off - soon).imag) / (size * w.tolerance + foot.detour)
        inner = np.clip(leg.side * (10 * soon.imag + a.turn_rate), -1, 1)
        needs.append(np.maximum(miss, abs(askew) / (22 * DEGREE)) * (1 + 0.3 * inner))
        behind = -dot(off, going) - (((a.phase - leg.phase) % 1 - t.lead) / t.cadence + t.dt) * speed
        strain = np.maximum(strain, standing * 0.45 * ramp(behind / size, 0.03, 0.25))

    airborne = np.any([foot.swing < 1 for foot in feet], axis=0)
    stepping = np.where(planted, np.max(needs, axis=0) > 1 - 0.15 * a.stepping, t.cyclic > 0)
    stepping |= airborne | (speed > 0.16) | (abs(a.intent) > 0.16)
    anew = landings[np.argmax(needs, axis=0)] + np.where(a.action.aloft > 0, 0.5, t.duty)
    phase, hurried = np.where(~airborne & (t.cyclic < 1e-3), anew % 1, a.phase), t.cadence * (1 + strain)
    rate = np.minimum(hurried, np.maximum((1 - t.duty) / 0.4 / np.sqrt(size), t.cadence))
    room = np.where(stepping, 1, np.maximum(t.duty - (phase - col(landings)) % 1, 0).min(axis=0))
    advance = np.minimum(np.where(airborne, rate, hurried) * t.dt, np.minimum(room, 0.15))

    for k, foot in enumerate(feet):
        before, standing = (phase - landings[k]) % 1, foot.swing >= 1
        before += ~standing & (before < foot.lift_off - 0.1)
        own = before + advance
        lifted, landed = (
            standing & planted & stepping & (own > t.duty) & (before < 0.9),
            ~standing & (own >= 1),
        )
        foot.goal.put(lifted, yaw=wrap(foot.goal.yaw))
        foot.start.put(lifted, point=foot.goal.point, yaw=foot.goal.yaw, slope=foot.goal.slope)
        foot.put(lifted, lift_off=np.maximum(before, t.duty))
        swing = np.minimum((own - foot.lift_off) / (1 - foot.lift_off), 0.9999)
        foot.swing = np.where(lifted | ~(standing | landed), swing, 1)
        a.events += (landed & planted) * (FOOTSTEP << k)
        _aim(w, a, t, k, (1 - own) / rate, lifted)
    a.phase, a.stepping = (phase + advance) % 1, stepping & planted


def footfalls(w, a, t):
    (_settle if t.settling else _step)(w, a, t)
    ways = np.array([a.feet[k].goal.point - a.feet[k].start.point for k in range(2)])
    grade = np.arctan2(ways[..., 2].sum(axis=0), 0.15 + abs(xy(ways)).sum(axis=0))
    a.grade = approach(a.grade, grade * ramp(abs(a.travel), 0, 0.3) * t.mode.planted, 0.3, t.easing)


def free_feet(w, a, t):
    action, free, seated, level = a.action, ~t.mode.planted, t.mode.movement == SEAT, a.position[:, 2]
    carried = a.velocity * t.dt * col(ease(action.aloft, -0.2, 1))
    share, step = (1 - decay(t.easing / 0.12)) * action.aloft, a.size * w.stature * w.step_height
    for k, leg in enumerate(w.legs):
        foot, goal = a.feet[k], a.feet[k].goal
        own = np.where(col(seated), action.stirrup * (1, leg.side, 1), col(a.size) * leg.ball * (1, 1, 0))
        place = a.position + xyz(xy(own) * cis(a.facing) + 0.06 * a.travel * ~seated, own[:, 2])
        turn = wrap(goal.yaw + wrap(a.facing + leg.side * w.toe_out - goal.yaw) * share) - goal.yaw
        along = carried * col((2 * foot.swing - 1) ** 2)
        for footprint in (foot.start, goal):
            point = place + limit(footprint.point + along - place, 6) * col(1 - share)
            slope = approach(footprint.slope, 0, 0.12, t.easing)
            footprint.put(free, point=point, yaw=footprint.yaw + turn, slope=slope)
        foot.put(free & (foot.swing >= 1), hurdle=0)

        z, slope = w.ground.below(xy(goal.point), level + step)
        z, kept = np.where(level - z > step, level, z), decay(t.dt / 0.025)
        goal.put(
            ~free & (action.aloft > 0) & (foot.swing >= 1),
            point=xyz(xy(goal.point), mix(z, goal.point[:, 2], kept)),
            slope=mix(limit(slope, w.tilt), goal.slope, kept),
        )
