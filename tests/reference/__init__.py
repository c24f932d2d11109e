"""Every stage of the engine once more, in plain float64 NumPy. Nothing here imports the engine.

A stage has the name of its kernel, and takes `w`, the `World`; `a`, the `Agents`, whose fields are those of
kernels/state.py; and `t`, a namespace for what the stages of one tick tell each other. Vectors in the ground
plane are complex numbers. tests/stages.py holds the kernels against it.
"""

from .falling import ragdoll
from .machines import entries, fading, senses, transitions
from .moving import arrive, climbing, momentum, movement, riding, rotation, support
from .posing import POSE, pose
from .seeing import visibility
from .stepping import drivers, footfalls, free_feet
from .tools import Agents
from .world import World

LOGIC = (
    movement, support, climbing, riding, momentum, rotation, senses, transitions, entries, fading, drivers,
    footfalls, free_feet, ragdoll,
)  # fmt: skip

__all__ = ["LOGIC", "POSE", "Agents", "World", "arrive", "pose", "visibility"]
