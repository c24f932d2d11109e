"""Pictures of crowds. PyVista is loaded when one of these names is first used, and not before."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..staging.colors import Coloring
    from .actor import CrowdActor
    from .embedding import add_crowd
    from .ground import Ground
    from .scene import Scene
    from .strips import save_strip
    from .window import Viewer

__all__ = ["Coloring", "CrowdActor", "Ground", "Scene", "Viewer", "add_crowd", "save_strip"]

_HOMES = {
    "Coloring": ".staging.colors",
    "CrowdActor": "actor",
    "Ground": "ground",
    "Scene": "scene",
    "Viewer": "window",
    "add_crowd": "embedding",
    "save_strip": "strips",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
