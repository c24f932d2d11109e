"""Vectors and xyzw quaternions, on all lanes at once."""

from functools import reduce
from operator import add

from .bridge import formula
from .maths import Group, Number, half_heading, inverse_sqrt, maximum, minimum, sqrt
from .values import Flat, Lanes, Quat, Vec


@formula
def dot(a: Group, b: Group) -> Lanes:
    return reduce(add, (p * q for p, q in zip(a.parts, b.parts, strict=True)))


@formula
def length(v: Group) -> Lanes:
    return sqrt(dot(v, v))


@formula
def unit(v: Group) -> Group:
    """Of length 1; zero stays zero."""
    return v * inverse_sqrt(dot(v, v) + 1e-20)


@formula
def limit(v: Group, longest: Number) -> Group:
    return v * minimum(longest * inverse_sqrt(dot(v, v) + 1e-20), 1.0)


@formula
def raised(v: Flat, z: Number) -> Vec:
    return Vec(v.x, v.y, z)


@formula
def turn(v: Flat, by: Flat) -> Flat:
    """From the frame whose x axis is the unit vector `by` into the world's."""
    return Flat(v.x * by.x - v.y * by.y, v.x * by.y + v.y * by.x)


@formula
def turn_back(v: Flat, by: Flat) -> Flat:
    """From the world's frame into that whose x axis is the unit vector `by`."""
    return Flat(v.x * by.x + v.y * by.y, v.y * by.x - v.x * by.y)


@formula
def cross(a: Vec, b: Vec) -> Vec:
    return Vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@formula
def inverse(q: Quat) -> Quat:
    return Quat(-q.x, -q.y, -q.z, q.w)


@formula
def rotate(q: Quat, v: Vec) -> Vec:
    axis = Vec(q.x, q.y, q.z)
    twice = cross(axis, v + v)
    return v + twice * q.w + cross(axis, twice)


@formula
def yaw(angle: Lanes) -> Quat:
    half = half_heading(angle)
    return Quat(0.0, 0.0, half.y, half.x)


@formula
def about(axis: Vec, angle: Lanes) -> Quat:
    half = half_heading(angle)
    return Quat(axis.x * half.y, axis.y * half.y, axis.z * half.y, half.x)


@formula
def arc(a: Vec, b: Vec) -> Quat:
    """The shortest turn from direction `a` to direction `b`; no turn if they are exactly opposed."""
    axis = cross(a, b)
    return unit(Quat(axis.x, axis.y, axis.z, maximum(sqrt(dot(a, a) * dot(b, b)) + dot(a, b), 1e-7)))
