"""Made-up tracks, and ways to look at the takes that they give."""

import numpy as np

import crowd

FIELDS = ("time", "id", "positions", "rotations", "contacts", "recorded", "ground", "starts")


def strolls(count, seconds=6.0, *, fps=10, spread=4.0, faced=False):
    """People who set out at different times on curves through one place, where they come close."""
    rng, columns = np.random.default_rng(5), []
    for name in range(count):
        age = np.arange(int(fps * seconds * rng.uniform(0.3, 1))) / fps
        heading = rng.uniform(0, 6.3) + rng.uniform(-0.5, 0.5) * age
        way = np.cumsum(np.exp(1j * heading), axis=0) * rng.uniform(0.2, 1.6) / fps
        points = way - way.mean() + rng.normal(0, 0.8) + 1j * rng.normal(0, 0.8)
        points[len(age) // 2 :] += 0.4 * (name % 5 == 0)  # a change of lane
        facing = np.where((name % 3 > 0) & (age < 3), heading + 0.3, np.nan)
        columns.append((np.full(len(age), name), 7 + rng.uniform(0, spread) + age, points, facing))
    ids, times, points, facing = (np.concatenate(column) for column in zip(*columns, strict=True))
    positions = np.column_stack([points.real, points.imag])
    return crowd.Tracks(ids, times, positions, facing=facing if faced else None)


def one_walk(path, seconds, *, fps=25, name=1, **columns):
    """`path` gives coordinates from times."""
    times = np.arange(round(seconds * fps) + 1) / fps
    positions = np.column_stack(np.broadcast_arrays(*path(times), times)[:-1])
    columns = {key: value(times) if callable(value) else value for key, value in columns.items()}
    return crowd.Tracks(np.full(len(times), name), times, positions, **columns)


def same_bits(a, b):
    return all(getattr(a, name).tobytes() == getattr(b, name).tobytes() for name in FIELDS)


def bodies(take, judge):
    """The first row and the judge's body of each unbroken walk."""
    order = np.argsort(take.id, kind="stable")
    for rows in np.split(order, np.flatnonzero(take.starts[order])[1:]):
        yield rows[0], judge.body_of(take.positions[rows], take.skeleton.roles)


def slide(take, judge):
    """The judge's slide over all walks, each weighted by its length."""
    found = [
        (judge.slide(body), np.linalg.norm(np.diff(body["pelvis"][:, :2], axis=0), axis=1).sum())
        for _, body in bodies(take, judge)
        if len(body["pelvis"]) > 1
    ]
    return np.average([share for share, _ in found], weights=[length for _, length in found])


def joints(take, *roles):
    """(rows, roles, 3) in the source's coordinates."""
    return take.positions[:, [take.skeleton.roles[role] for role in roles]] + take.origin


def feet(take):
    """The points of the feet, and which of them are planted."""
    points = joints(take, "left_ankle", "left_toe", "right_ankle", "right_toe")
    return points, np.repeat(take.contacts, 2, axis=1)


def facing(take):
    left, right = joints(take, "left_shoulder", "right_shoulder").swapaxes(0, 1)
    return np.arctan2(*(left - right)[:, 1::-1].T) - np.pi / 2
