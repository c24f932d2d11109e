"""The work in upc-pymotion: the blend in numpy, then its batched kinematics on quaternions."""

from importlib.metadata import version

import numpy as np
from pymotion.ops.skeleton import fk_quat

from .work import Blender, Played, Work


def play(work: Work) -> Played:
    blender, offsets = Blender(work), work.skeleton.offsets.astype(np.float32)
    positions = np.empty(0)

    def advance(step: int) -> None:
        nonlocal positions
        rows = blender.rows(step)
        turns = rows[:, 3:].reshape(work.agents, -1, 4)
        positions, _ = fk_quat(turns, rows[:, :3], offsets, work.skeleton.parents)

    seconds = work.timed(advance)
    return Played(version("upc-pymotion"), seconds, positions)
