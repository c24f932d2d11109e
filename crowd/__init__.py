"""Batched crowd animation: gaits, layering and planted feet for a hundred thousand agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .animation import animate
    from .content.character import Character
    from .content.clip import BlendSpace, Clip, Stride
    from .first_person import FirstPerson
    from .graph.graph import Graph
    from .graph.tuning import Tuning
    from .io.animation import read_animation
    from .io.trajectories import TrajectoryWarning, read_trajectories
    from .lab import Lab
    from .net.replica import Replica
    from .net.sender import Sender
    from .people import Crowd
    from .results import Events, Pose
    from .take import Take
    from .tracks import Tracks
    from .world.camera import Camera
    from .world.detail import Detail
    from .world.terrain import Terrain

# Each name is imported when it is first used, so that `import crowd` costs nothing.
_HOMES = {
    "BlendSpace": "content.clip",
    "Camera": "world.camera",
    "Character": "content.character",
    "Clip": "content.clip",
    "Crowd": "people",
    "Detail": "world.detail",
    "Events": "results",
    "FirstPerson": "first_person",
    "Graph": "graph.graph",
    "Lab": "lab",
    "Pose": "results",
    "Replica": "net.replica",
    "Sender": "net.sender",
    "Stride": "content.clip",
    "Take": "take",
    "Terrain": "world.terrain",
    "Tracks": "tracks",
    "TrajectoryWarning": "io.trajectories",
    "Tuning": "graph.tuning",
    "animate": "animation",
    "read_animation": "io.animation",
    "read_trajectories": "io.trajectories",
}
__all__ = [
    "BlendSpace",
    "Camera",
    "Character",
    "Clip",
    "Crowd",
    "Detail",
    "Events",
    "FirstPerson",
    "Graph",
    "Lab",
    "Pose",
    "Replica",
    "Sender",
    "Stride",
    "Take",
    "Terrain",
    "Tracks",
    "TrajectoryWarning",
    "Tuning",
    "animate",
    "read_animation",
    "read_trajectories",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crowd' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
