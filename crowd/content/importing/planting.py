"""Making the feet of a cycle keep exact pace with the ground while they are down."""

import numpy as np

from ...arrays import Bools, Floats
from ..skeleton import Skeleton
from .analysis import runs
from .motion import Motion, leg_joints, leg_length
from .reach import reach, shortfall


def plant(
    skeleton: Skeleton, stride: Motion, velocity: Floats, contacts: Bools, *, fit_speed: bool
) -> tuple[Motion, Floats]:
    """The in-place `stride` without slip, and its velocity (3,): with `fit_speed`, the one of least change.

    Each leg has one stretch of `contacts`. The foot's lower point is held still and on the floor through it,
    and the correction fades across the swing.
    """
    legs, frames, length = leg_joints(skeleton), len(contacts) - 1, leg_length(skeleton)
    feet = skeleton.to_world(stride.rotations, stride.pelvis)[0][:, legs[:, 2:]]
    heights = feet[..., 2] - skeleton.rest[legs[:, 2:], 2]
    floor = np.array([0.0, 0.0, np.quantile(heights.min(axis=2)[contacts], 0.3)])
    stride, feet, heights = stride.moved(-floor), feet - floor, heights - floor[2]

    heel_up = heights[..., 0] - heights[..., 1]
    on_toe = np.clip(0.5 + (heel_up[1:] + heel_up[:-1]) / (0.04 * length), 0, 1)[..., None]
    steps = np.diff(feet, axis=0) * [1, 1, 0]
    steps = steps[:, :, 0] * (1 - on_toe) + steps[:, :, 1] * on_toe
    if fit_speed and (held := contacts[1:] & contacts[:-1]).any():
        fit = -steps[held].mean(axis=0) @ velocity / (velocity @ velocity) / stride.frame_time
        velocity = velocity * np.clip(fit, 0.6, 1.5)

    offsets = np.zeros((frames, len(legs), 3))
    for leg in range(len(legs)):
        start, end = runs(contacts[:-1, leg], cyclic=True)[0]
        stance, swing = np.arange(start, end) % frames, np.arange(end, start + frames) % frames
        slips = steps[stance[:-1], leg] + velocity * stride.frame_time
        drift = np.concatenate([np.zeros((1, 3)), np.cumsum(slips, axis=0)])
        offsets[stance, leg] = drift.mean(axis=0) - drift
        offsets[stance, leg, 2] = -heights[stance, leg].min(axis=1)
        t = np.linspace(0, 1, len(swing) + 2)[1:-1, None]
        eased = t * t * (3 - 2 * t)
        offsets[swing, leg] = offsets[stance[-1], leg] * (1 - eased) + offsets[stance[0], leg] * eased
        clear = 0.025 * length * np.sin(np.pi * t[:, 0]) - heights[swing, leg].min(axis=1)
        offsets[swing, leg, 2] = np.maximum(offsets[swing, leg, 2], clear)
    ankles = feet[:, :, 0] + offsets[np.arange(frames + 1) % frames]
    sink = _smooth_cover((shortfall(skeleton, stride, ankles) * contacts).max(axis=1)[:-1])
    stride = stride.moved(-np.append(sink, sink[0])[:, None] * [0, 0, 1])
    return reach(skeleton, stride, ankles), velocity


def _smooth_cover(values: Floats) -> Floats:
    """A smooth periodic curve that is nowhere below `values`."""
    shifts = np.arange(-(len(values) // 10), len(values) // 10 + 1)
    widened = np.max([np.roll(values, shift) for shift in shifts], axis=0)
    weights = np.hanning(len(shifts) + 2)[1:-1]
    return np.average([np.roll(widened, shift) for shift in shifts], axis=0, weights=weights)
