"""Tracks for `crowd demo`: two streams meet in a corridor, and a social-force model sorts them out."""

import numpy as np

import crowd

LENGTH, WIDTH = 22.0, 5.0  # m
RATE = 10  # samples per second


def corridor(people: int = 140, seconds: float = 24.0, seed: int = 0) -> crowd.Tracks:
    random = np.random.default_rng(seed)
    way = np.where(np.arange(people) % 2, 1.0, -1.0)
    behind = np.arange(people) * 0.36 - 0.35 * LENGTH
    places = np.column_stack([-way * (LENGTH / 2 + behind), random.uniform(-2, 2, people)])
    wanted = np.column_stack([way * random.normal(1.3, 0.15, people), np.zeros(people)])
    velocity, frames, dt = wanted.copy(), [], 0.25 / RATE
    for tick in range(-4 * 2 * RATE, round(4 * seconds * RATE)):
        # People keep clear of where others are about to be, and pass on the right.
        gap, closing = places[:, None] - places, velocity[:, None] - velocity
        until = np.clip(-(gap * closing).sum(axis=2) / ((closing**2).sum(axis=2) + 1e-3), 0, 2.0)[..., None]
        soon = gap + closing * until + 0.08 * np.sign(closing[..., ::-1]) * (0, -1) * (until > 0)
        distance = np.linalg.norm(soon, axis=2, keepdims=True) + 1e-9
        push = (soon / distance * 3.5 * np.exp((0.5 - distance) / 0.15) / (1 + 3 * until)).sum(axis=1)
        push[:, 1] -= np.sign(places[:, 1]) * 3 * np.exp((np.abs(places[:, 1]) + 0.4 - WIDTH / 2) / 0.12)
        push *= np.minimum(1, 4 / (np.linalg.norm(push, axis=1, keepdims=True) + 1e-9))
        velocity += ((wanted - velocity) / 0.5 + push) * dt
        places += velocity * dt
        if tick >= 0 and tick % 4 == 0:
            frames.append(np.where(np.abs(places[:, :1]) < LENGTH / 2, places, np.nan))
    return crowd.Tracks.from_arrays(np.arange(people), np.arange(len(frames)) / RATE, np.array(frames))
