"""A small host program, which other threads and processes can import and run."""

import hashlib

import numpy as np

import crowd


def gathering(seed):
    """Enough agents for the engine to use a second thread."""
    rng, people = np.random.default_rng(seed), crowd.Crowd(seed=seed, threads=2)
    people.spawn(rng.uniform(-30, 30, (1000, 2)))
    people.steer(rng.uniform(-2, 2, (1000, 2)))
    return people


def digest(people):
    found = hashlib.sha256()
    for _ in range(30):
        found.update(people.step(1 / 30).positions.tobytes())
    return found.hexdigest()


def run(seed):
    return digest(gathering(seed))
