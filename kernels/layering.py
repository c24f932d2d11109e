"""Lays the overlay over the body, joint by joint.

With mask weight w, additive share a, overlay pose O and neutral pose N, a rotation M becomes
(1 - w) M + w (1 - a) O + w a M N^-1 O. That is linear in what the bank stores, so masks fade with their clips.
"""

from .scene import ANCHORS, Scene, Work
from .simd import Quat
from .state import Agent

ANCHOR_COUNT = len(ANCHORS)


def layering(scene: Scene, agent: Agent, work: Work) -> None:
    if work.overlaid and scene.layering:
        for k in range(len(scene.rig.layered)):
            local, change = work.local[scene.rig.layered[k]], work.changes[k]
            local.rotation += local.rotation @ change.moving + change.held
    else:
        for k in range(ANCHOR_COUNT):
            work.anchors[k].rotation = Quat(0.0, 0.0, 0.0, 0.0)
