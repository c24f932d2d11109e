"""Agents by the names of their fields, and the small maths that the stages share."""

import numpy as np
from scipy.spatial.transform import Rotation

GROUND, AIR, ROOT, SWIM, MANTLE, HANG, RAGDOLL, SEAT = range(8)
FOLLOWED, FORESEEN, FACED, SEATED = 1, 2, 4, 8
STARTED, STOPPED, PIVOTED, CHANGED_STATE, LANDED, FOOTSTEP = 1, 2, 4, 8, 16, 32
NOWHERE = 100.0
X, Y, Z = np.eye(3)


class Agents:
    """A row for each agent. `a.feet[0].goal.point` is a copy; assignment and `put` write."""

    def __init__(self, values, columns, prefix=""):
        self.__dict__.update(values=values, columns=columns, prefix=prefix)

    def __len__(self):
        return len(self.values)

    def __getattr__(self, name):
        if self.prefix + name not in self.columns:
            return Agents(self.values, self.columns, f"{self.prefix}{name}.")
        part = self.values[:, self.columns[self.prefix + name]]
        return {1: lambda: part[:, 0].copy(), 2: lambda: xy(part)}.get(part.shape[1], part.copy)()

    def __getitem__(self, index):
        return getattr(self, str(index))

    def __setattr__(self, name, value):
        self.put(True, **{name: value})

    def put(self, mask, **values):
        for name, value in values.items():
            part = self.values[:, self.columns[self.prefix + name]]
            if part.shape[1] == 2:
                value = np.stack([np.real(value), np.imag(value)], -1)
            np.copyto(part, col(value) if part.shape[1] == 1 else value, where=col(mask))

    def only(self, mask):
        return Agents(self.values[mask], self.columns)

    def has(self, control):
        return self.control.astype(int) & control > 0


def col(x):
    return np.asarray(x)[..., None]


def xy(v):
    return v[..., 0] + 1j * v[..., 1]


def xyz(flat, z):
    return np.stack(np.broadcast_arrays(np.real(flat), np.imag(flat), z), -1)


def norm(v):
    return np.linalg.norm(v, axis=-1)


def inner(a, b):
    return (a * b).sum(-1)


def dot(a, b):
    return (a * np.conj(b)).real


def unit(v):
    return v / np.maximum(abs(v) if np.iscomplexobj(v) else col(norm(v)), 1e-10)


def limit(v, most):
    if np.iscomplexobj(v):
        return unit(v) * np.minimum(abs(v), most)
    return unit(v) * col(np.minimum(norm(v), most))


def cis(angle):
    return np.exp(1j * angle)


def angle(v):
    return np.angle(v + 0.0)  # without the sign of a zero


def wrap(x):
    return (x + np.pi) % (2 * np.pi) - np.pi


def mix(a, b, share):
    return a + (b - a) * share


def ramp(x, start, end):
    return np.clip((x - start) / (end - start), 0, 1)


def ease(x, start=0.0, end=1.0):
    return 3 * ramp(x, start, end) ** 2 - 2 * ramp(x, start, end) ** 3


def soft(x, width):
    return np.where(abs(x) < width, (x + width) ** 2 / (4 * width), np.maximum(x, 0))


def decay(x):
    """The engine's filters are defined by this. With exp(-x), the quickest would be millimetres off."""
    return 1 / (1 + x + x**2 / 2 + x**3 / 6)


def snap(x):
    if np.iscomplexobj(x):
        return snap(x.real) + 1j * snap(x.imag)
    return np.where(abs(x) < 1e-6, 0, x)


def approach(value, goal, lag, dt):
    return goal + snap((value - goal) * decay(dt / lag))


def spring(value, rate, goal, lag, dt):
    """Critically damped. The next value and rate."""
    omega, gap = 2 / lag, value - goal
    slope, left = rate + omega * gap, decay(omega * dt)
    return goal + snap((gap + slope * dt) * left), snap((rate - omega * slope * dt) * left)


def chase(velocity, wanted, acceleration, time):
    """The way made and the velocity reached, accelerating evenly until the velocity is the wanted one."""
    push, spent = (
        unit(wanted - velocity) * acceleration,
        np.minimum(abs(wanted - velocity) / acceleration, time),
    )
    reached = velocity + push * spent
    return velocity * spent + push * spent**2 / 2 + reached * (time - spent), reached


def about(axis, angles):
    return Rotation.from_rotvec(axis * col(angles))


def arc(a, b):
    axis = np.cross(a, b)
    return about(unit(axis), np.arctan2(norm(axis), inner(a, b)))


def toward(a, b, share):
    """Quaternions are blended along the chord."""
    p, q = a.as_quat(), b.as_quat()
    return Rotation.from_quat(mix(p, q * col(np.where(inner(p, q) < 0, -1, 1)), col(share)))


def product(p, q):
    """Of xyzw quaternions of any length."""
    vector = p[..., 3:] * q[..., :3] + q[..., 3:] * p[..., :3] + np.cross(p[..., :3], q[..., :3])
    return np.concatenate([vector, col(p[..., 3] * q[..., 3] - inner(p[..., :3], q[..., :3]))], -1)
