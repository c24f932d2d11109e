"""The work in MuJoCo: the blend in numpy, then `mj_kinematics` for one agent after another."""

import mujoco
import numpy as np

from .work import Blender, Played, Work


def play(work: Work) -> Played:
    spec, skeleton = mujoco.MjSpec(), work.skeleton
    bodies = {-1: spec.worldbody}
    for joint, (parent, offset) in enumerate(zip(skeleton.parents, skeleton.offsets, strict=True)):
        body = bodies[joint] = bodies[parent].add_body(pos=offset, mass=1, inertia=(1, 1, 1))
        body.add_joint(type=mujoco.mjtJoint.mjJNT_BALL if joint else mujoco.mjtJoint.mjJNT_FREE)
    model = spec.compile()
    data, blender = mujoco.MjData(model), Blender(work)
    local, placed = data.qpos, data.xpos[1:]  # depth first, as the human's joints are listed
    positions = np.empty((work.agents, *placed.shape))

    def advance(step: int) -> None:
        for agent, row in enumerate(blender.rows(step).astype(float)):
            local[:] = row
            mujoco.mj_kinematics(model, data)
            positions[agent] = placed

    return Played(mujoco.__version__, work.timed(advance), positions)
