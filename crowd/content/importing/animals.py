"""What an animal does in the states that it has no clips for, made from its own gaits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..character import Character, stature_of
from ..clip import BlendSpace, Clip, clips_of
from .actions import as_clip
from .borrowing import held_like, is_overlay, scaled_curves
from .motion import Motion, leg_joints, leg_length
from .reach import reach
from .repertoire import Repertoire

_CROUCH, _LYING = 0.15, 0.4  # how far the trunk sinks, as shares of its height
_IN_THE_AIR = ("jump", "leap", "fall", "flail", "brace", "let_go")
# Each of these goes from one depth, through another, to a third.
_DIPS = {
    "light_landing": (0, 0.08, 0), "heavy_landing": (0, 0.2, 0), "sink": (0, 0.25, _LYING),
    **dict.fromkeys(("rise", "get_up_front", "get_up_back"), (_LYING, 0.25, 0)),
}  # fmt: skip


def stand_ins(full: Repertoire, own: Mapping[str, Clip | BlendSpace]) -> dict[str, Clip | BlendSpace]:
    """Every built-in motion that is not among its `own`. Overlays change nothing."""
    skeleton, walk, run = full.skeleton, own["walk"], full.cycles["run_forward"]
    assert isinstance(walk, BlendSpace)
    idle, legs = clips_of(own["idle"])[0], leg_joints(skeleton)

    def lowered(clip: Clip, depth: np.ndarray | float) -> Clip:
        motion = Motion(clip.rotations, clip.pelvis, clip.duration)
        ankles = skeleton.to_world(clip.rotations, clip.pelvis)[0][:, legs[:, 2]]
        motion = reach(skeleton, motion.moved(-np.outer(depth, [0, 0, leg_length(skeleton)])), ankles)
        return replace(clip, rotations=motion.rotations, pelvis=motion.pelvis)

    def still(motion: Clip | Motion, frame: int, frames: int, duration: float) -> Motion:
        return Motion(motion.rotations[[frame] * frames], motion.pelvis[[frame] * frames], duration)

    feet = skeleton.to_world(run.motion.rotations, run.motion.pelvis)[0][:, legs[:, 3], 0]
    stretched = int((feet[:, 2:].sum(axis=1) - feet[:, :2].sum(axis=1)).argmax())
    paddling = as_clip(full.cycles["walk_forward"].motion, plants_feet=True)
    found: dict[str, Clip | BlendSpace] = {
        "crouch": BlendSpace(tuple(tuple(lowered(clip, _CROUCH) for clip in ring) for ring in walk.rings)),
        "crawl": BlendSpace(tuple((lowered(ring[0], _LYING),) for ring in walk.rings)),
        "crouch_idle": lowered(idle, _CROUCH),
        "ride": idle,
        **{name: held_like(name, skeleton, paddling) for name in ("tread_water", "breaststroke")},
    }
    for name, motion in Character.human().motions.items():
        if name in found or not isinstance(motion, Clip):
            continue
        frames = len(motion.pelvis)
        if is_overlay(motion):
            found[name] = as_clip(still(idle, 0, 2, motion.duration), loops=motion.loops)
        elif name in _DIPS:
            depth = np.interp(np.arange(frames), [0, 0.3 * frames, frames - 1], _DIPS[name])
            standing = as_clip(
                still(idle, 0, frames, motion.duration), loops=False, plants_feet=motion.plants_feet
            )
            found[name] = lowered(standing, depth)
        else:  # It flies in the longest pose of its run, and runs through a roll or a climb.
            strides = max(round(motion.duration / run.motion.duration), 1) * (name not in _IN_THE_AIR)
            at = (stretched + np.linspace(0, strides, frames) * (len(feet) - 1)) % (len(feet) - 1)
            curves = {k: v for k, v in scaled_curves(motion, stature_of(skeleton)).items() if k != "hand_ik"}
            poses = replace(run.motion.sampled(at), duration=motion.duration)
            found[name] = as_clip(poses, loops=motion.loops, plants_feet=True, curves=curves)
    return {name: motion for name, motion in found.items() if name not in own}
