"""A recorded walk as the path of a body: evenly sampled, and without the sway of the head."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats

SWAY_SMOOTHING = 0.45  # s: leaves a quarter of the slowest sway (0.55 Hz), and none of a walker's
LEEWAY = 0.085  # m: smoothing cuts a corner by no more than this
POLISH = 0.12  # s: takes out the jitter that the leeway lets back in
FACING_SMOOTHING = 0.25  # s
SETTING_OUT = 0.5  # m: a walker first faces the point where it has come this far


class Path(NamedTuple):
    recorded: Floats  # (ticks, 2) m, interpolated
    places: Floats  # (ticks, 2) m
    ahead: Floats  # (ticks, 2) m: the places a little later
    first_facing: float


def smooth(values: Floats, sigma: float) -> Floats:
    """A Gaussian filter along the first axis, `sigma` in samples. Ends are mirrored so as to keep their trend."""
    reach = int(3 * sigma) + 1
    if len(values) < 3:
        return values
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    columns = np.pad(values.reshape(len(values), -1), ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(c, kernel / kernel.sum(), "valid") for c in columns.T]).reshape(
        values.shape
    )


def body_path(times: Floats, positions: Floats, ticks: Floats, dt: float, foresight: float) -> Path:
    """`ticks` are the times to sample, `dt` apart."""
    recorded = np.column_stack([np.interp(ticks, times, column) for column in positions.T])
    shift = smooth(recorded, SWAY_SMOOTHING / dt) - recorded
    shift /= (1 + (np.hypot(*shift.T) / LEEWAY) ** 4)[:, None] ** 0.25
    places = smooth(recorded + shift, POLISH / dt)

    later, last = np.arange(len(ticks)) + foresight / dt, len(ticks) - 1
    ahead = np.column_stack([np.interp(later, np.arange(len(ticks)), column) for column in places.T])
    ahead += np.maximum(later - last, 0)[:, None] * (places[last] - places[max(last - 1, 0)])
    way = places - places[0]
    x, y = way[np.minimum(np.hypot(*way.T), SETTING_OUT).argmax()]
    return Path(recorded, places, ahead, float(np.arctan2(y, x)))


def recorded_facing(times: Floats, facing: Floats, ticks: Floats, dt: float) -> Floats:
    known = np.isfinite(facing)
    return smooth(np.interp(ticks, times[known], np.unwrap(facing[known])), FACING_SMOOTHING / dt)
