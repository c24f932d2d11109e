"""Lays clips out in banks: a frame to a row, so that blending is a weighted sum of rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Floats
from ..content import quaternions
from ..content.character import LEG_PARTS, Character
from ..content.clip import CYCLE_FRAMES, BlendSpace, Clip, Stride
from ..content.regions import anchor_weights, joint_weights
from ..kernels.scene import ANCHORS
from ..kernels.simd import aligned, padded
from ..kernels.tables import Motion, Ring

Playable = Clip | BlendSpace


def _clips(motion: Playable) -> list[Clip]:
    return [motion] if isinstance(motion, Clip) else [clip for ring in motion.rings for clip in ring]


def _frames(motion: Playable) -> int:
    return len(motion.pelvis) - 1 if isinstance(motion, Clip) else CYCLE_FRAMES


def _resampled(values: Floats, frames: int) -> Floats:
    if len(values) == frames + 1:
        return values
    at = np.linspace(0, len(values) - 1, frames + 1)
    before = np.minimum(at.astype(int), len(values) - 2)
    later = (at - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - later) + values[before + 1] * later


def _rotations(clip: Clip, frames: int) -> Floats:
    """With signs that let any two clips be added up."""
    rotations = _resampled(quaternions.continuous(clip.rotations), frames)
    return rotations * np.where(rotations[..., 3:].mean(axis=0) < 0, -1.0, 1.0)


def _curve(clip: Clip, value: object, frames: int) -> Floats:
    return _resampled(np.broadcast_to(np.asarray(value, float), len(clip.pelvis)), frames)


def _world(character: Character, rotations: Floats, joint: int) -> Floats:
    found = rotations[:, joint]
    while (joint := character.skeleton.parents[joint]) >= 0:
        found = quaternions.multiply(rotations[:, joint], found)
    return found


def _pitch(foot: Floats) -> Floats:
    """Toes up, from a rotation that may have tipped the foot beyond the vertical."""
    x, y, z, w = foot.T
    return (np.arctan2(2 * (x * z - w * y), 1 - 2 * (x * x + y * y)) + 1.25 * np.pi) % (
        2 * np.pi
    ) - 1.25 * np.pi


def _body_rows(character: Character, motion: Playable) -> Floats:
    frames, clips, skeleton = _frames(motion), _clips(motion), character.skeleton
    rotations = np.concatenate([_rotations(clip, frames) for clip in clips])
    pitches = []
    for leg in character.legs:
        chain = [skeleton.roles[f"{leg}_{part}"] for part in LEG_PARTS]
        pitches.append(_pitch(_world(character, rotations, chain[2])))
        joint = chain[-1]
        while (joint := skeleton.parents[joint]) != chain[0]:
            if joint not in chain:  # IK takes each bone of a leg to be rigid
                rotations[:, joint] = quaternions.IDENTITY
    curves = []
    for clip in clips:
        stride = clip.stride or Stride()
        foot_ik = _curve(clip, 0.0 if clip.plants_feet else clip.curves.get("foot_ik", 1.0), frames)
        swing = np.broadcast_to(stride.progress + stride.lift, (frames + 1, 10))
        curves.append(np.column_stack([_resampled(clip.pelvis, frames), np.clip(foot_ik, 0, 1), swing]))
    return np.column_stack([rotations.reshape(len(rotations), -1), np.concatenate(curves), *pitches])


def _overlay_rows(
    character: Character, motion: Playable, layers: Mapping[str, float], neutral: Floats
) -> Floats:
    """(rows, anchors + 2 joints, 4), as `kernels.layering` reads them."""
    frames, skeleton, rows = _frames(motion), character.skeleton, []
    for clip in _clips(motion):
        curves = {name: _curve(clip, value, frames) for name, value in {**clip.curves, **layers}.items()}
        held = quaternions.unit(_rotations(clip, frames))
        weight, additive = (values[..., None] for values in joint_weights(skeleton, curves, frames + 1))
        change = quaternions.multiply(quaternions.inverse(neutral), held)
        moving = weight * (additive * change - quaternions.IDENTITY)
        anchors = np.zeros((frames + 1, len(ANCHORS), 4))
        for k, role in enumerate(ANCHORS):
            if role in skeleton.roles:
                share = anchor_weights(role, curves, frames + 1)
                anchors[:, k] = _world(character, held, skeleton.roles[role]) * share[:, None]
        changes = np.stack([moving, weight * (1 - additive) * held], axis=2).reshape(frames + 1, -1, 4)
        rows.append(np.concatenate([anchors, changes], axis=1))
    return np.concatenate(rows)


def _pack(
    motions: Sequence[Playable], blocks: Sequence[Floats], width: int
) -> tuple[list[Motion], Floats, int]:
    width, table, row = padded(width), [], 0
    bank = aligned(sum(map(len, blocks)) * width).reshape(-1, width)
    for motion, block in zip(motions, blocks, strict=True):
        bank[row : row + len(block), : block.shape[1]] = np.where(np.abs(block) < 1e-12, 0, block)
        first, rings = _clips(motion)[0], []
        if isinstance(motion, BlendSpace):
            for ring, s in zip(motion.rings, motion.strides, strict=True):
                rings.append(
                    Ring(speed=s.speed, cadence=1 / ring[0].duration, duty=s.duty, lead=s.lead, width=s.width)
                )
        directions = len(motion.rings[0]) if isinstance(motion, BlendSpace) else 1
        table.append(
            Motion(
                row=row, frames=_frames(motion), duration=first.duration, loops=int(first.loops),
                directions=directions, rings=rings,
            )
        )  # fmt: skip
        row += len(block)
    return table, bank, width


def body_bank(character: Character, motions: Sequence[Playable]) -> tuple[list[Motion], Floats, int]:
    blocks = [_body_rows(character, motion) for motion in motions]
    return _pack(motions, blocks, blocks[0].shape[1])


def overlay_bank(
    character: Character, overlays: Sequence[tuple[Playable, Mapping[str, float]]], neutral: Playable
) -> tuple[list[Motion], Floats, int, list[int]]:
    """Also the joints that some overlay changes; rows hold only those. Motion 0 changes nothing."""
    reference = quaternions.unit(_rotations(_clips(neutral)[0], _frames(neutral)).mean(axis=0))
    blocks = [_overlay_rows(character, motion, layers, reference) for motion, layers in overlays]
    anchors, joints = len(ANCHORS), range(len(character.skeleton.names))
    layered = [j for j in joints if any(block[:, anchors + 2 * j :][:, :2].any() for block in blocks)]
    kept = [*range(anchors), *(anchors + 2 * joint + k for joint in layered for k in (0, 1))]
    blocks = [block[:, kept].reshape(len(block), -1) for block in blocks]
    table, bank, width = _pack([motion for motion, _ in overlays], blocks, 4 * len(kept))
    return (
        [Motion(row=-1, frames=1, duration=1, loops=1, directions=1, rings=[]), *table],
        bank,
        width,
        layered,
    )
