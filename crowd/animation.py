"""The main job: recorded trajectories become walking people."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console
from rich.progress import Progress

from . import checks
from .arrays import Floats, Integers
from .baking import density, paths
from .baking.batch import Batch, bake
from .content.character import Character
from .files import PathLike
from .graph.graph import Graph
from .graph.tuning import Tuning
from .mapped import release, scratch
from .people import FORESIGHT, Crowd
from .take import Take
from .tracks import Tracks
from .world.terrain import Terrain

SLOWEST_TICKS = 24  # per second: a slower take is baked at a multiple of its rate
BATCH_WALKS = 1024
MOST_ROWS = 500_000_000
NEAR = 1000.0  # m: within this of (0, 0), that is the origin


def animate(
    tracks: Tracks,
    *,
    rate: float = 30,
    character: Character | PathLike | None = None,
    terrain: Terrain | None = None,
    graph: Graph | PathLike | None = None,
    tuning: Tuning | PathLike | None = None,
    origin: ArrayLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Take:
    """Give every walk in `tracks` a body, at `rate` frames per second.

    The other options are those of `Crowd`. By default the origin is (0, 0, 0), or near the tracks if they
    are far from there. `progress` shows a bar on stderr.
    """
    if not isinstance(tracks, Tracks):
        raise ValueError(f"tracks is a {type(tracks).__name__}; give the result of crowd.read_trajectories")
    rate = checks.number("rate", rate, low=0.1, high=1000, unit="frames per second")
    if origin is None:
        centre = (tracks.positions.min(axis=0) + tracks.positions.max(axis=0)) / 2
        origin = (*np.round(centre, -1), 0) if np.abs(centre).max() > NEAR else (0, 0, 0)
    model = Crowd(character=character, graph=graph, terrain=terrain, tuning=tuning, origin=origin, seed=seed)
    options = {name: getattr(model, name) for name in ("character", "graph", "terrain", "tuning", "origin")}
    options |= {"seed": seed, "threads": threads}

    start, walks = float(tracks.times.min()), tracks.walks()
    spans = np.array([tracks.times[[walk.start, walk.stop - 1]] for walk in walks]).reshape(-1, 2)
    first = np.ceil((spans[:, 0] - start) * rate - 1e-6).astype(np.int64)
    counts = np.floor((spans[:, 1] - start) * rate + 1e-6).astype(np.int64) + 1 - first
    order = np.argsort(first, kind="stable")
    order = order[counts[order] > 0]
    if not 0 < counts.sum() <= MOST_ROWS:
        raise ValueError(
            f"these tracks give {counts.sum():,} rows at {rate:g} frames per second, and a take has 1 to "
            f"{MOST_ROWS:,}; check their frame rate, and that somebody in them walks"
        )
    job = _Job(tracks, [walks[k] for k in order], first[order], counts[order], start, rate)
    return job.run(options, progress)


class _Job:
    """Arrays here are by walk, and a walk's rows are consecutive. `places` maps them to the take's."""

    def __init__(
        self, tracks: Tracks, walks: list[slice], first: Integers, counts: Integers, start: float, rate: float
    ) -> None:
        self.tracks, self.walks, self.first, self.counts, self.start, self.rate = (
            tracks,
            walks,
            first,
            counts,
            start,
            rate,
        )
        self.ticks_per_frame = math.ceil(SLOWEST_TICKS / rate)
        self.offsets = np.cumsum(counts) - counts
        self.owner = np.repeat(np.arange(len(walks)), counts)
        self.frames = np.arange(counts.sum()) + (first - self.offsets)[self.owner]
        self.order = np.argsort(self.frames, kind="stable")
        self.places = np.empty_like(self.order)
        self.places[self.order] = np.arange(len(self.order))
        self.recorded = np.empty((len(self.order), 2))
        for walk, offset, count in zip(walks, self.offsets, counts, strict=True):
            times = start + self.frames[offset : offset + count] / rate
            for axis in (0, 1):
                self.recorded[offset : offset + count, axis] = np.interp(
                    times, tracks.times[walk], tracks.positions[walk, axis]
                )
        self.sampled = np.flatnonzero(self.frames % max(round(rate / 3), 1) == 0)
        self.closeness = density.closeness(self.frames[self.sampled], self.recorded[self.sampled])

    def batch(self, chosen: Integers) -> Batch:
        tracks, per_frame = self.tracks, self.ticks_per_frame
        dt, lengths = 1 / (self.rate * per_frame), (self.counts[chosen] - 1) * per_frame + 1
        faced = tracks.facing is not None and all(
            np.isfinite(tracks.facing[self.walks[k]]).any() for k in chosen
        )
        found, facings, heights, closeness = [], [], [], []
        for k, length in zip(chosen, lengths, strict=True):
            walk, frames = self.walks[k], np.arange(length) / per_frame
            ticks = self.start + (self.first[k] + frames) / self.rate
            found.append(paths.body_path(tracks.times[walk], tracks.positions[walk], ticks, dt, FORESIGHT))
            if faced and tracks.facing is not None:
                facings.append(paths.recorded_facing(tracks.times[walk], tracks.facing[walk], ticks, dt))
            known = np.empty(0) if tracks.heights is None else tracks.heights[walk]
            heights.append(np.nanmedian(known) if np.isfinite(known).any() else np.nan)
            own = slice(*np.searchsorted(self.sampled, [self.offsets[k], self.offsets[k] + self.counts[k]]))
            seen = self.sampled[own] - self.offsets[k]
            closeness.append(np.interp(frames, seen, self.closeness[own]) if len(seen) else np.zeros(length))
        return Batch(
            ids=tracks.ids[[self.walks[k].start for k in chosen]],
            heights=np.array(heights),
            first_facings=np.array(
                [each[0] for each in facings] if faced else [path.first_facing for path in found]
            ),
            firsts=np.cumsum(lengths) - lengths,
            lengths=lengths,
            places=np.concatenate([path.places for path in found]),
            ahead=np.concatenate([path.ahead for path in found]),
            facings=np.concatenate(facings) if faced else None,
            closeness=np.concatenate(closeness),
        )

    def run(self, options: dict[str, Any], progress: bool) -> Take:
        character, origin, rows = options["character"], options["origin"], len(self.order)
        joints = len(character.skeleton.names)
        positions, rotations = (scratch((rows, joints, size), np.float32) for size in (3, 4))
        contacts = np.empty((rows, len(character.legs)), bool)
        ground: Floats = np.empty(rows, np.float32)
        with Progress(console=Console(stderr=True), transient=True, disable=not progress) as bar:
            task = bar.add_task("Animating", total=rows)
            for begin in range(0, len(self.walks), BATCH_WALKS):
                chosen = begin + np.argsort(-self.counts[begin : begin + BATCH_WALKS], kind="stable")
                offsets = self.offsets[chosen]
                for tick, pose, heights in bake(
                    self.batch(chosen), 1 / (self.rate * self.ticks_per_frame), options
                ):
                    frame, between = divmod(tick, self.ticks_per_frame)
                    if not between:
                        at = self.places[offsets[: len(pose)] + frame]
                        positions[at], rotations[at] = pose.positions, pose.rotations
                        contacts[at], ground[at] = pose.contacts, heights
                        bar.advance(task, len(pose))
                release(positions, rotations)
        ids = self.tracks.ids[[walk.start for walk in self.walks]]
        return Take(
            time=self.start + self.frames[self.order] / self.rate,
            id=ids[self.owner[self.order]],
            positions=positions,
            rotations=rotations,
            contacts=contacts,
            origin=origin,
            skeleton=character.skeleton,
            rate=self.rate,
            skin=character.skin,
            recorded=(self.recorded - origin[:2])[self.order],
            ground=ground,
            starts=(np.diff(self.owner, prepend=-1) > 0)[self.order],
            geometry=self.tracks.geometry,
        )
