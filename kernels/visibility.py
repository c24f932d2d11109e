"""Decides who is posed: those whose bounding sphere some camera can see."""

from .compiling import inline
from .scene import Scene
from .simd import Vec, bits, dot, mask_of
from .state import Agent

BOUND = 0.85  # the sphere's radius, in body heights: room for a stride, raised arms and a shadow's start


@inline
def visible(scene: Scene, agent: Agent) -> int:
    """One bit for each lane."""
    height, seen = agent.size * scene.rig.height, mask_of(0 if len(scene.eyes) else -1)
    centre = agent.position + Vec(0.0, 0.0, 0.5 * height)
    for e in range(len(scene.eyes)):
        inside, planes = mask_of(-1), scene.eyes[e].planes
        for k in range(len(planes)):
            plane = planes[k]
            inside &= dot(centre, Vec(plane.x, plane.y, plane.z)) + BOUND * height > plane.offset
        seen |= inside
    return bits(seen)
