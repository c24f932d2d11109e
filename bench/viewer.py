"""The viewer's own CPU work for a frame, against the engine's step: `python -m crowd.bench.viewer`.

Mesa is told to draw nothing, so that the time is what a machine with a GPU would spend on its CPU.
"""

import os
import time

import numpy as np

import crowd
from crowd.scenes.reference import RATE, ReferenceScene

AGENTS = 10_000
FRAMES = 240
VIEWS = {  # eye, at
    "all in view": ((0, -300, 220), (0, -10, 0)),
    "from a roof": ((0, -125, 25), (0, -60, 0)),
    "in the street": ((0, -100, 4), (0, -85, 1.5)),
}


def measure(eye: tuple[float, ...], at: tuple[float, ...], threads: int = 1) -> tuple[int, float, float]:
    """Agents posed, and the median seconds of a step and of the viewer's frame."""
    from crowd.viewer import Viewer

    scene, times = ReferenceScene(AGENTS, threads=threads), []
    camera = crowd.Camera(eye=eye, at=at, fov_deg=40)
    with Viewer(scene.people, camera=camera, off_screen=True, panels=True) as viewer:
        viewer._session.stage.actor.triangles = 2e7
        for _ in range(FRAMES):
            scene.steer()
            started = time.perf_counter()
            pose = scene.people.step(1 / RATE, viewer.camera)
            stepped = time.perf_counter()
            viewer.update(pose)
            viewer._session.prepare(repose=False)
            viewer.plotter.render_window.Render()
            times.append((stepped - started, time.perf_counter() - stepped))
    step, frame = np.median(times[FRAMES // 4 :], axis=0)
    return int(pose.posed.sum()), step, frame


def main() -> None:
    os.environ["GALLIUM_NOOP"] = "1"
    print(f"{AGENTS:,} agents, one thread")
    print(f"{'view':14}{'posed':>7}{'step, ms':>10}{'viewer, ms':>12}{'ratio':>7}")
    for name, view in VIEWS.items():
        posed, step, frame = measure(*view)
        print(f"{name:14}{posed:7}{1e3 * step:10.2f}{1e3 * frame:12.2f}{frame / step:7.2f}")


if __name__ == "__main__":
    main()
