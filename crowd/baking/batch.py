"""Bakes a batch of walks side by side. Agents do not affect each other, so all can start at once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ids, Integers
from ..people import Crowd
from ..results import Pose

CLOSENESS_EVERY = 8  # ticks


class Batch(NamedTuple):
    """Walks, longest first. Rows are ticks: those of walk k begin at `firsts[k]`."""

    ids: Ids  # (walks,)
    heights: Floats  # (walks,) m, or NaN
    first_facings: Floats  # (walks,)
    firsts: Integers  # (walks,)
    lengths: Integers  # (walks,)
    places: Floats  # (rows, 2 or 3) m
    ahead: Floats  # (rows, 2) m
    facings: Floats | None  # (rows,) rad
    closeness: Floats  # (rows,)


def bake(batch: Batch, dt: float, options: dict[str, Any]) -> Iterator[tuple[int, Pose, Floats]]:
    """For each tick: its number, the poses of the walks that still last, in order, and the ground below."""
    people = Crowd(**options)
    second = np.minimum(batch.firsts + 1, batch.firsts + batch.lengths - 1)
    velocity = (batch.places[second, :2] - batch.places[batch.firsts, :2]) / dt
    people.spawn(batch.places[batch.firsts], facing=batch.first_facings, velocity=np.clip(velocity, -12, 12))
    people._vary(None, batch.ids, batch.heights / people.character.skeleton.height)
    for tick in range(batch.lengths[0]):
        lasting = np.count_nonzero(batch.lengths > tick)
        if lasting < len(people):
            people.despawn(np.arange(lasting, len(people)))
        rows = batch.firsts[:lasting] + tick
        if tick % CLOSENESS_EVERY == 0:
            people.request(closeness=batch.closeness[rows])
        facing = None if batch.facings is None else batch.facings[rows]
        people.follow(batch.places[rows], facing=facing, ahead=batch.ahead[rows])
        yield tick, people.step(dt if tick else 0.0), people.state.position[:, 2]
