"""Forward kinematics, in world axes from the root. An overlay's mesh-space joints are held here."""

from .scene import Scene, Work
from .simd import (
    Flat, Quat, Vec, about, copysign, dot, formula, length, raised, rotate, select, some, unit, yaw,
)  # fmt: skip
from .state import Agent


@formula
def laid_on(slope: Flat) -> Quat:
    """The turn from level ground to a slope."""
    return unit(Quat(slope.y, -slope.x, 0.0, 1 + length(raised(slope, 1.0))))


def kinematics(scene: Scene, agent: Agent, work: Work) -> None:
    joints, placed = scene.rig.joints, work.joints
    hips = yaw(agent.facing + agent.twist)
    aim = yaw(agent.facing + agent.gaze.x) @ about(Vec(0.0, -1.0, 0.0), agent.gaze.y)
    work.root.position = agent.position
    if some(agent.action.busy > 0):
        hips = select(agent.action.busy > 0, laid_on(agent.action.tilt) @ hips, hips)
        work.root.position += agent.action.offset
    placed[0].position = rotate(hips, work.curves.pelvis * agent.size)
    placed[0].rotation = hips @ unit(work.local[0].rotation)
    for k in range(1, len(joints)):
        joint = joints[k]
        parent = placed[joint.parent]
        above = parent.rotation
        placed[k].position = parent.position + rotate(above, Vec(joint.x, joint.y, joint.z)) * agent.size
        if joint.local < 0:
            placed[k].rotation = above
            continue
        rotation = above @ unit(work.local[joint.local].rotation)
        if joint.anchor >= 0:
            held: Quat = aim @ work.anchors[joint.anchor].rotation  # as long as its weight
            weight = length(held)
            rotation = unit(
                rotation * (1 - weight) + held * select(weight > 0, copysign(1.0, dot(rotation, held)), 0.0)
            )
        placed[k].rotation = rotation
