"""Functions of single numbers, on all lanes at once."""

from math import pi, tau
from typing import Any, TypeVar, overload

from llvmlite import ir

from .bridge import formula
from .values import FLOATS, INTEGERS, REGISTER, WIDTH, Bundle, Flat, Lanes, Mask, builder, call, register

Number = Lanes | float
Group = TypeVar("Group", bound=Bundle)


@formula
def splat(x: Number) -> Lanes:
    return Lanes(register(x))


@overload
def select(condition: Mask | bool, yes: Number, no: Number) -> Lanes: ...
@overload
def select(condition: Mask | bool, yes: Group, no: Group) -> Group: ...
@formula
def select(condition: Any, yes: Any, no: Any) -> Any:
    if isinstance(yes, Bundle):
        return type(yes)(*(select(condition, a, b) for a, b in zip(yes.parts, no.parts, strict=True)))
    return Lanes(builder().select(condition.value, register(yes), register(no)))


@formula
def flag(condition: Mask) -> Lanes:
    return select(condition, 1.0, 0.0)


@formula
def has_bit(bits: Lanes, bit: Number) -> Mask:
    """Whether a whole number holds the power of two `bit`."""
    both = builder().and_(*(builder().fptosi(register(x), INTEGERS) for x in (bits, bit)))
    return Mask(builder().icmp_signed("!=", both, INTEGERS(None)))


@formula
def minimum(a: Number, b: Number) -> Lanes:
    return select(splat(a) < b, a, b)


@formula
def maximum(a: Number, b: Number) -> Lanes:
    return select(splat(a) > b, a, b)


@formula
def clamp(x: Number, low: Number, high: Number) -> Lanes:
    return minimum(maximum(x, low), high)


@formula
def sqrt(x: Lanes) -> Lanes:
    return Lanes(call(f"llvm.sqrt.v{WIDTH}f32", FLOATS, x.value))


def _estimate(name: str, x: Lanes) -> Lanes:
    """AVX-512's quick guess, to 14 bits."""
    return Lanes(call(f"llvm.x86.avx512.{name}14.ps.512", FLOATS, x.value, x.value, ir.IntType(16)(-1)))


@formula
def reciprocal(x: Lanes) -> Lanes:
    """To 2e-7, for any x that is far from zero and from infinity. It does not queue for the divider."""
    if REGISTER < 16:
        return 1 / x
    guess = _estimate("rcp", x)
    return guess + guess * (1 - x * guess)


@formula
def inverse_sqrt(x: Lanes) -> Lanes:
    """Likewise."""
    if REGISTER < 16:
        return 1 / sqrt(x)
    guess = _estimate("rsqrt", x)
    return guess + 0.5 * guess * (1 - x * guess * guess)


@formula
def floor(x: Lanes) -> Lanes:
    return Lanes(call(f"llvm.floor.v{WIDTH}f32", FLOATS, x.value))


@formula
def copysign(x: Number, sign: Lanes) -> Lanes:
    return Lanes(call(f"llvm.copysign.v{WIDTH}f32", FLOATS, register(x), sign.value))


@formula
def fraction(x: Lanes) -> Lanes:
    """In [0, 1), also where a tiny negative number would round up to 1."""
    return minimum(x - floor(x), 1 - 2**-24)


@overload
def mix(a: Number, b: Number, share: Number) -> Lanes: ...
@overload
def mix(a: Group, b: Group, share: Number) -> Group: ...
@formula
def mix(a: Any, b: Any, share: Any) -> Any:
    return a + (b - a) * share


@formula
def ramp(x: Lanes, start: Number, end: Number) -> Lanes:
    """0 at `start`, 1 at `end`, and level outside."""
    return clamp((x - start) * (1 / (end - start)), 0.0, 1.0)


@formula
def ease(x: Lanes, start: Number, end: Number) -> Lanes:
    """A ramp with no corners."""
    t = ramp(x, start, end)
    return t * t * (3 - 2 * t)


@formula
def soft_positive(x: Lanes, width: Number) -> Lanes:
    """max(x, 0), with the corner rounded over `width` to either side."""
    inside = clamp(x + width, 0.0, 2 * width)
    return inside * inside / (4 * width) + maximum(x - width, 0.0)


@formula
def wrap(angle: Lanes) -> Lanes:
    """The same angle, in [-pi, pi)."""
    return angle - floor(angle * (1 / tau) + 0.5) * tau


def _series(x: Lanes, *coefficients: float) -> Lanes:
    """Terms are joined in pairs, by Estrin's scheme, so that few wait for each other."""
    terms = [splat(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


@formula
def half_heading(angle: Lanes) -> Flat:
    """Cosine and sine of half of the wrapped angle, by Taylor series, to 1e-7."""
    x = wrap(angle) * 0.5
    square = x * x
    cosine = _series(square, 1, -1 / 2, 1 / 24, -1 / 720, 1 / 40320, -1 / 3628800, 1 / 479001600)
    sine = _series(square, 1, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880, -1 / 39916800)
    return Flat(cosine, sine * x)


@formula
def heading(angle: Lanes) -> Flat:
    """The unit vector at an angle from +x."""
    half = half_heading(angle)
    return Flat(half.x * half.x - half.y * half.y, 2 * half.x * half.y)


@formula
def angle_of(v: Flat) -> Lanes:
    """atan2, to 1e-6, and 0 for a zero vector."""
    x, y = abs(v.x), abs(v.y)
    small, large = minimum(x, y), maximum(maximum(x, y), 1e-18)
    upper = small > large * 0.41421356  # measure from 45 degrees, where that is nearer
    t = select(upper, small - large, small) * reciprocal(select(upper, small + large, large))
    angle = t * _series(t * t, 1, -1 / 3, 1 / 5, -1 / 7, 1 / 9, -1 / 11) + select(upper, pi / 4, 0.0)
    angle = select(y > x, pi / 2 - angle, angle)
    return copysign(select(v.x < 0, pi - angle, angle), v.y)


@formula
def decay(x: Number) -> Lanes:
    """Close to exp(-x) for small x, and falling steadily to 0 for any larger one."""
    return reciprocal(_series(minimum(x, 1e9), 1, 1, 1 / 2, 1 / 6))


@formula
def snap(x: Lanes) -> Lanes:
    """Ends a decay at zero, before it reaches the slow denormal numbers."""
    return select(abs(x) < 1e-6, 0.0, x)


@overload
def approach(value: Lanes, goal: Number, lag: Number, dt: Number) -> Lanes: ...
@overload
def approach(value: Group, goal: Group, lag: Number, dt: Number) -> Group: ...
@formula
def approach(value: Any, goal: Any, lag: Any, dt: Any) -> Any:
    """A first-order filter with time constant `lag`."""
    gap = (value - goal) * decay(dt * (1 / splat(lag)))
    return goal + (type(gap)(*map(snap, gap.parts)) if isinstance(gap, Bundle) else snap(gap))


@formula
def spring(gap: Lanes, rate: Lanes, lag: Number, dt: Number) -> tuple[Lanes, Lanes]:
    """The next distance from its goal, and rate, of a critically damped spring that trails by `lag`."""
    omega = 2 / splat(lag)
    push, left = (rate + gap * omega) * dt, decay(omega * dt)
    return snap((gap + push) * left), snap((rate - push * omega) * left)
