"""Gives every library the same work, checks its joint positions against ours, and times it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np

from .work import Played, Work

MOST_AGENTS = 10_000  # beyond that, an object for each bone takes too long to build
ROUNDING = 2e-5  # m: float32 angles and clocks, through a chain of ten joints
SLERP = 5e-3  # m: slerp and a normalised sum part by 4 mm at most between these clips


class Library(NamedTuple):
    name: str
    module: str
    install: str
    tolerance: float = ROUNDING


OURS = Library("crowdgait", "with_crowdgait", "")
PEERS = (
    Library("MuJoCo", "with_mujoco", "pip install mujoco"),
    Library("upc-pymotion", "with_pymotion", "pip install upc-pymotion"),
    Library("three.js", "with_three", "install Node.js, then npm install three in this folder", SLERP),
    Library("Panda3D", "with_panda3d", "pip install panda3d"),
)


@dataclass(frozen=True)
class Result:
    """One library at one size of crowd, on one thread."""

    library: str
    version: str
    agents: int
    ns_per_agent: float  # in the fastest step
    times_ours: float
    error_m: float  # the greatest distance of a joint from ours, after the last step
    agrees: bool


class Comparison(NamedTuple):
    results: list[Result]
    left_out: dict[str, str]  # a library's name -> why, and the cure


def play(library: Library, work: Work) -> Played:
    """Raises ModuleNotFoundError if the library is not installed."""
    return import_module(f".{library.module}", __package__).play(work)


def compare(sizes: Iterable[int], peers: Sequence[Library] = PEERS, *, steps: int = 0) -> Comparison:
    """Ours comes first at each size. Without `steps`, a small crowd takes more of them than a large one."""
    results, left_out = [], {}
    for agents in sorted({min(size, MOST_AGENTS) for size in sizes}):
        work = Work.of(agents, steps or int(np.clip(60_000 // agents, 10, 60)))
        ours = play(OURS, work)
        results.append(_judged(OURS, ours, ours))
        for peer in peers:
            try:
                results.append(_judged(peer, play(peer, work), ours))
            except ModuleNotFoundError:
                left_out[peer.name] = f"is not installed: {peer.install}"
            except (ImportError, OSError) as error:
                left_out[peer.name] = f"does not run here: {error}"
    return Comparison(results, left_out)


def _judged(library: Library, played: Played, ours: Played) -> Result:
    agents, fastest = len(ours.positions), min(played.seconds)
    error = float(np.linalg.norm(played.positions - ours.positions, axis=-1).max())
    return Result(
        library=library.name,
        version=played.version,
        agents=agents,
        ns_per_agent=fastest / agents * 1e9,
        times_ours=fastest / min(ours.seconds),
        error_m=error,
        agrees=error <= library.tolerance,
    )
