"""The built-in human, put together."""

import numpy as np

from ..character import Character
from ..clip import BlendSpace, Clip
from ..quaternions import vectors
from ..skin import Skin
from .cycles import TOE_OUT, blend_space, gait_tables
from .puppet import STANDING, Arm, Figure, Leg, pose, turned
from .rig import HEEL, TIP, human_skeleton


def _idle() -> Clip:
    """Three breaths, while the weight moves to one leg, rests there, and moves to the other."""
    t = np.linspace(0, 2 * np.pi, 73)
    breath, weight, glance = np.sin(3 * t), np.tanh(2 * np.sin(t)), np.sin(2 * t + 1) * np.sin(t)
    arm = Arm(swing=1 + 0.7 * breath, spread=6.5 + 0.4 * breath, shrug=0.8 * breath)
    figure = Figure(
        place=vectors(0.012 + 0.004 * np.sin(2 * t), 0.022 * weight, STANDING - 0.002 * weight**2),
        pelvis=turned(roll=1.8 * weight, yaw=1.5 * weight),
        chest=turned(roll=-0.9 * weight, pitch=1 - 0.8 * breath),
        head=turned(pitch=2 + 0.5 * breath, yaw=4 * glance),
        arms=(arm, arm),
        legs=(Leg(yaw=TOE_OUT), Leg(yaw=TOE_OUT)),
    )
    return Clip(*pose(figure), 12.0)


def _rifle() -> Clip:
    right = Arm(wrist=(0.17, 0.12, 1.17), curl=70)
    left = Arm(wrist=(0.37, 0.0, 1.16), curl=60, palm=-60)
    rotations, pelvis = pose(Figure(arms=(left, right)))
    return Clip(np.stack([rotations] * 2), np.stack([pelvis] * 2), 1.0, curves={"arms": 1, "hands": 1})


def _skin() -> Skin:
    from .body import human_skin

    return human_skin()


def human_character() -> Character:
    motions: dict[str, Clip | BlendSpace] = {
        name: blend_space(table) for name, table in gait_tables().items()
    }
    motions |= {"idle": _idle(), "rifle": _rifle()}
    skeleton = human_skeleton()
    ball = skeleton.rest[skeleton.roles["left_toe"], 0]
    return Character(skeleton, motions, name="human", make_skin=_skin, sole=(HEEL - ball, TIP - ball))
