"""`crowd animate`: a trajectory file becomes a take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def animate(
    file: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"))],
    unit: str | None = None,
    fps: float | None = None,
    columns: str | None = None,
    geometry: str | None = None,
    character: Path | None = None,
    tuning: Path | None = None,
    rate: float = 30,
    seed: int = 0,
) -> None:
    """Give every walker in a trajectory file a body.

    Parameters
    ----------
    file
        Trajectories of an experiment or a simulation.
    output
        A take (.npz, .glb, .usdc, .bvh), keypoints (.json) or a picture (.png, .gif, .mp4).
    unit
        The file's unit of length, such as m or cm.
    fps
        The file's frame numbers per second.
    columns
        The columns of a table, as in frame,id,x,_,y.
    geometry
        The walkable area as WKT, a WKT file or a Vadere scenario.
    character
        A rig or a saved character, in place of the built-in human.
    tuning
        A TOML file that changes how agents move.
    rate
        Frames per second of the take.
    seed
        Chooses heights and manners.
    """
    import crowd

    crowd.Take.check_target(output)
    if output.exists() and file.exists() and output.samefile(file):
        raise ValueError(f"{output} is the input itself; choose another name for the output")
    tracks = crowd.read_trajectories(file, unit=unit, fps=fps, columns=columns, geometry=geometry)
    take = crowd.animate(tracks, rate=rate, character=character, tuning=tuning, seed=seed, progress=True)
    take.save(output)
    print(f"{take.report()}\nwrote {output}")
