"""How hemmed in each person is."""

import numpy as np

from ..arrays import Floats, Integers

NEIGHBOURS = 3
TIGHT, FREE = 0.45, 0.85  # m: the mean distance to those, at about 5 and 1.5 people per square metre


def closeness(frames: Integers, places: Floats) -> Floats:
    """0 to 1 for each row, from the rows of the same frame."""
    from scipy.spatial import KDTree

    points = np.column_stack([places, frames * (4.0 * FREE)])
    distances, _ = KDTree(points, balanced_tree=False).query(
        points, NEIGHBOURS + 1, distance_upper_bound=2 * FREE
    )
    return np.interp(np.minimum(distances[:, 1:], 2 * FREE).mean(axis=1), (TIGHT, FREE), (1.0, 0.0))
