"""Stills and films of a take, drawn without a window."""

import warnings
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..files import PathLike, check_writable, replacing
from ..take import Take
from .colors import Coloring, outfits, unpack
from .framing import View, check_size, framing
from .opengl import INSTALL, graphics, require_opengl
from .reel import Reel

if TYPE_CHECKING:
    from .ground import Surface

_SIZES = {".png": (1280, 720), ".gif": (640, 360), ".mp4": (1280, 720)}
_GIF_SECONDS = 6.0
_GIF_RATE = 15.0  # frames per second, roughly
_SOFTWARE_TRIANGLES = 2e6  # per frame: a second or two of work


def save_picture(
    take: Take,
    path: PathLike,
    *,
    terrain: "Surface | None" = None,
    camera: Any = None,
    time: float | None = None,
    duration: float | None = None,
    size: tuple[int, int] | None = None,
    color: Literal["id", "speed"] = "id",
    progress: bool = False,
) -> None:
    """Draw a take as a `.png`, `.gif` or `.mp4`.

    A `.png` shows `time` [s], by default the busiest frame. A film starts at `time` and lasts `duration`
    [s]; by default a `.gif` has six seconds around the busiest frame, and an `.mp4` the whole take.
    Without a `camera`, one is aimed at the thick of the crowd. `size` [pixels] overrides the camera's.
    Without OpenGL, a `.png` is a plan of the paths, with a warning, and a film raises OSError.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in _SIZES:
        raise ValueError(f"cannot tell a picture format from the name {path}; end it in .png, .gif or .mp4")
    check_writable(path)
    if color not in ("id", "speed"):
        raise ValueError(f"color is {color!r}; a take can be coloured by 'id' or 'speed'")
    size = check_size(size if size is not None else _SIZES[suffix] if camera is None else camera.size)
    reel = Reel(take)
    frames = _choose_frames(reel, suffix, time, duration)
    if suffix == ".mp4":
        if find_spec("av") is None:
            raise ImportError("writing .mp4 needs the package av: pip install av")
        size = size[0] + size[0] % 2, size[1] + size[1] % 2  # H.264 stores colour for pairs of pixels.
    if suffix == ".png" and not graphics().opengl:
        warnings.warn(
            f"no OpenGL works here, so {path} is a plain plot; to see bodies, {INSTALL}", stacklevel=2
        )
        with replacing(path) as draft:
            _plot(reel, frames[0], size, draft)
        return
    require_opengl(f"writing {suffix}")

    if camera is None:
        roots = np.concatenate([reel.pose(frame).positions[:, 0] for frame in _spread(frames)])
        most = 250 * len(_spread(frames))
        view = framing(roots, take.skeleton.height, size[0] / size[1], most=most)
    else:
        view = View(np.subtract(camera.eye, take.origin), np.subtract(camera.at, take.origin), camera.fov_deg)
    with (
        replacing(path) as draft,
        closing(_draw(reel, frames, terrain, view, size, color, progress)) as images,
    ):
        {".png": _write_png, ".gif": _write_gif, ".mp4": _write_mp4}[suffix](
            images, take.rate / frames.step, draft
        )


def _choose_frames(reel: Reel, suffix: str, time: float | None, duration: float | None) -> range:
    if duration is not None and not 0 < duration < np.inf:
        raise ValueError(f"duration is {duration}; give a positive number of seconds")
    if suffix == ".png" and duration is not None:
        raise ValueError("a .png has no duration; leave it out, or write a .gif or an .mp4")
    rate = reel.take.rate
    default = {".png": 1, ".gif": round(_GIF_SECONDS * rate), ".mp4": reel.count}[suffix]
    count = max(1, default if duration is None else round(duration * rate))
    first = (
        max(0, min(reel.busiest() - count // 2, reel.count - count)) if time is None else reel.frame_at(time)
    )
    step = max(1, round(rate / _GIF_RATE)) if suffix == ".gif" else 1
    return range(first, min(first + count, reel.count), step)


def _spread(frames: range) -> range:
    return frames[:: -(-len(frames) // 8)]


def _draw(
    reel: Reel,
    frames: range,
    terrain: "Surface | None",
    view: View,
    size: tuple[int, int],
    color: str,
    progress: bool,
) -> Generator[Any, None, None]:
    from rich.console import Console
    from rich.progress import track

    from .stage import Stage

    limits = 0.0, 1.0
    if color == "speed":  # One scale for the whole film, up to the next half m/s.
        speeds = np.nan_to_num(np.concatenate([[0.0], *(reel.speeds(frame) for frame in _spread(frames))]))
        limits = 0.0, max(0.5, np.ceil(2 * np.percentile(speeds, 99)) / 2)
    with closing(Stage(reel.take.skeleton, reel.take.skin, reel.ground(terrain), size)) as stage:
        stage.look(view)
        if graphics().software:
            stage.actor.triangles = _SOFTWARE_TRIANGLES
        quiet = not progress or len(frames) == 1
        for frame in track(frames, "Drawing", console=Console(stderr=True), transient=True, disable=quiet):
            coloring = None
            if color == "speed":
                coloring = Coloring.by_value(reel.speeds(frame), title="speed, m/s", limits=limits)
            stage.actor.update(reel.pose(frame), coloring=coloring)
            yield stage.image()


def _write_png(images: Iterator[Any], rate: float, path: Path) -> None:
    from PIL import Image

    Image.fromarray(next(images)).save(path)


def _write_gif(images: Iterator[Any], rate: float, path: Path) -> None:
    from PIL import Image

    pictures = [Image.fromarray(image) for image in images]
    # One palette and no dithering, so that what stands still is stored once.
    samples = np.concatenate([np.asarray(pictures[frame]) for frame in _spread(range(len(pictures)))])
    palette = Image.fromarray(samples).quantize(255, Image.Quantize.FASTOCTREE, kmeans=2)
    first, *others = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    delays = 10 * np.diff(np.round(np.arange(len(pictures) + 1) * 100 / rate))  # GIF counts hundredths.
    first.save(
        path, save_all=True, append_images=others, loop=0, duration=delays.tolist() if others else delays[0]
    )


def _write_mp4(images: Iterator[Any], rate: float, path: Path) -> None:
    import av

    with av.open(str(path), "w", options={"movflags": "faststart"}) as film:
        stream = film.add_stream(
            "libx264", rate=Fraction(rate).limit_denominator(1001), options={"crf": "20"}
        )
        stream.pix_fmt = "yuv420p"
        for index, image in enumerate(images):
            if index == 0:
                stream.height, stream.width = image.shape[:2]
            film.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        film.mux(stream.encode())


def _plot(reel: Reel, frame: int, size: tuple[int, int], path: Path) -> None:
    """The paths from above, and where everybody is in one frame."""
    from matplotlib.figure import Figure

    take, pose = reel.take, reel.pose(frame)
    figure = Figure(figsize=(8, 8 * size[1] / size[0]), dpi=size[0] / 8, layout="constrained")
    axes = figure.subplots()
    every = np.random.default_rng(0).integers(len(take), size=min(len(take), 50_000))
    trail = take.positions[np.sort(every), 0, :2] + take.origin[:2]
    axes.plot(*trail.T, ".", color="0.8", markersize=1, zorder=0)
    now = pose.positions[:, 0, :2] + take.origin[:2]
    axes.scatter(
        now[:, 0], now[:, 1], c=unpack(outfits(pose.ids)[:, 2]), s=20, edgecolors="0.2", linewidths=0.4
    )
    axes.set(xlabel="x, m", ylabel="y, m", title=f"{len(pose.ids)} agents at {reel.time(frame):.2f} s")
    axes.set_aspect("equal", adjustable="datalim")
    figure.savefig(path)
