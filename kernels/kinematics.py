"""Forward kinematics, in world axes from the root. Joints that an overlay holds in mesh space are held here."""

from .scene import Scene, Work
from .simd import Quat, Vec, about, copysign, dot, length, rotate, select, unit, yaw
from .state import Agent


def kinematics(scene: Scene, agent: Agent, work: Work) -> None:
    joints, placed = scene.rig.joints, work.joints
    hips = yaw(agent.facing + agent.twist)
    aim = yaw(agent.facing + agent.gaze.x) @ about(Vec(0.0, -1.0, 0.0), agent.gaze.y)
    work.root.position = agent.position
    placed[0].position = rotate(hips, work.curves.pelvis * agent.size)
    placed[0].rotation = hips @ unit(work.local[0].rotation)
    for k in range(1, len(joints)):
        joint = joints[k]
        parent = placed[joint.parent]
        above = parent.rotation
        placed[k].position = parent.position + rotate(above, Vec(joint.x, joint.y, joint.z)) * agent.size
        rotation = above @ unit(work.local[k].rotation)
        if joint.anchor >= 0:
            held: Quat = aim @ work.anchors[joint.anchor].rotation  # as long as its weight
            weight = length(held)
            rotation = unit(
                rotation * (1 - weight) + held * select(weight > 0, copysign(1.0, dot(rotation, held)), 0.0)
            )
        placed[k].rotation = rotation
