"""From a text file to an `.npz` take: time per row, and how time and memory grow with the duration.

Run it as `python -m crowd.bench.baking`. It exits with 1 if a limit is passed.
"""

import ctypes
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import crowd

from . import yardstick

FPS = 25
REPEATS = 4
SAMPLES = (200_000, 2_000_000)
# People present at a time, and the seconds that each stays; None is from start to end.
SCENES: dict[str, tuple[int, float | None]] = {"corridor": (50, 10.0), "square": (500, None)}
MOST_YARDSTICKS, MOST_GROWTH, MOST_MEMORY_GROWTH = 5.0, 1.3, 1.5


class Cost(NamedTuple):
    rows: int
    seconds: float  # to read, bake and write
    system: float  # of those, in the operating system: a virtual machine can be slow to grow its file cache
    yardstick: float  # s per agent, timed between the bakes
    memory: int  # bytes: the peak of resident memory while baking and writing, above that before


def write_scene(path: Path, scene: str, samples: int) -> None:
    """Walkers with swaying heads at 0.6 to 1.6 m/s on wide arcs, as Jülich text."""
    present, stay = SCENES[scene]
    length = samples // present if stay is None else round(stay * FPS)
    rng, walks = np.random.default_rng(0), samples // length
    name, age = np.mgrid[:walks, :length]
    speed, radius, phase = rng.uniform((0.6, 1, 0), (1.6, 1.5, 2 * np.pi), (walks, 3)).T[..., None]
    radius = radius * np.sqrt(present)
    points = (radius + 0.04 * np.sin(5 * age / FPS + phase)) * np.exp(
        1j * (phase + speed * age / FPS / radius)
    )
    frame = age if stay is None else age + name * length // present
    table = np.column_stack([column.ravel() for column in (name, frame, points.real, points.imag)])
    np.savetxt(path, table, "%d %d %.4f %.4f", header=f"framerate: {FPS} fps\nid frame x/m y/m")


def bake(source: Path, target: Path) -> int:
    """The whole job on one thread. Returns the rows that it wrote."""
    return len(crowd.animate(crowd.read_trajectories(source), output=target, threads=1))


def _resident(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def _memory(source: Path, target: Path) -> int:
    tracks = crowd.read_trajectories(source)
    getattr(ctypes.CDLL(None), "malloc_trim", lambda keep: None)(0)  # or the reader's leavings would be used
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident("VmRSS")
    crowd.animate(tracks, output=target, threads=1).report()
    return _resident("VmHWM") - before


def _cost(source: Path, target: Path) -> Cost:
    crowd.animate(crowd.Tracks.from_arrays([0, 0], [0, 1], [(0, 0), (1, 0)]))  # loads the kernels
    memory = _memory(source, target) if sys.platform == "linux" else 0
    units, times = [yardstick.ns_per_agent()], []
    for _ in range(REPEATS):
        target.unlink(missing_ok=True)
        started, before = time.perf_counter(), os.times().system
        rows = bake(source, target)
        times.append((time.perf_counter() - started, os.times().system - before))
        units.append(yardstick.ns_per_agent())
    return Cost(rows, *min(times), 1e-9 * min(units), memory)


def measure(scene: str, samples: int) -> Cost:
    """In a new process. The time is the best of several, as the yardstick's is."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "tracks.txt"), Path(folder, "take.npz")
        write_scene(source, scene, samples)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_cost, source, target).result()


def main() -> int:
    passed = True
    print("scene        samples       rows  µs/sample  in system  µs/row  yardsticks  working MB")
    for scene in SCENES:
        short, long = costs = [measure(scene, samples) for samples in SAMPLES]
        for samples, (rows, seconds, system, unit, memory) in zip(SAMPLES, costs, strict=True):
            print(
                f"{scene:10}{samples:10,}{rows:11,}{seconds / samples * 1e6:11.2f}"
                f"{system / samples * 1e6:11.2f}{seconds / rows * 1e6:8.2f}"
                f"{seconds / rows / unit:12.2f}{memory / 1e6:12.0f}"
            )
            passed &= seconds / rows <= MOST_YARDSTICKS * unit
        growth = long.seconds / SAMPLES[1] / (short.seconds / SAMPLES[0])
        memory_growth = long.memory / max(short.memory, 1)
        print(f"  ten times as long: {growth:.2f} times the time per sample, {memory_growth:.2f} the memory")
        passed &= 1 / MOST_GROWTH <= growth <= MOST_GROWTH and memory_growth <= MOST_MEMORY_GROWTH
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
