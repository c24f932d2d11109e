"""How a ragdoll's points give its segments their rotations."""

import numpy as np
from scipy.spatial.transform import Rotation

from .tools import arc, col

POINTS, SPINE, HEAD = 14, 4, 5  # before them: the hips, and the shoulders


def masses(a, name):
    """(points, agents, 3)."""
    return np.array([getattr(a.doll.masses[k], name) for k in range(POINTS)])


def frames_of(a):
    return [Rotation.from_quat(a.doll.frames[k].rotation) for k in range(2)]


def first_turn(a, joint):
    return Rotation.from_quat(a.doll.first[joint].rotation)


def segment_turns(w, a, frames, first, now):
    """Since the body went limp: pelvis, chest, head, and two for each limb."""

    def onto(turn, vector):
        return arc(turn.apply(vector(first)), vector(now)) * turn

    def trunk(turn, left, right):
        turn = onto(turn, lambda p: p[SPINE] - (p[left] + p[right]) / 2)
        return onto(turn, lambda p: np.cross(p[left] - p[right], p[SPINE] - p[left]))

    def swing(turn, top, end, joint, midway):
        midway = first_turn(a, joint).apply(midway)
        return arc(turn.apply(midway), now[end] - now[top]) * turn * arc(first[end] - first[top], midway)

    turns = [trunk(frames[0], 0, 1), trunk(frames[1], 2, 3)]
    turns.append(onto(turns[1], lambda p: p[HEAD] - (p[2] + p[3]) / 2))
    for limb in w.doll.limbs:
        trunk_joint, joint = w.roles["chest" if limb.frame else "pelvis"], w.doll.points[limb.root].joint
        turns.append(swing(turns[limb.frame], limb.root, limb.middle, trunk_joint, [0.7, 0, -0.7]))
        turns.append(swing(turns[-1], limb.middle, limb.middle + 1, joint, [-0.87 * limb.bend, 0, -0.5]))
    return turns


def pelvis_of(w, a, frame, places):
    """Its place from the root, and its rotation."""
    turn, hips = frame * first_turn(a, 0), w.skeleton.rest[[leg.hip for leg in w.legs]].mean(axis=0)
    return places[:2].mean(axis=0) - turn.apply(col(a.size) * (hips - w.skeleton.rest[0])), turn
