"""Vector registers as Python values: arithmetic on them emits one instruction for all lanes.

These values exist only while numba compiles. In a kernel, the same names serve as type annotations.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from llvmlite import binding, ir
from numba import config
from numba.core import cgutils

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS_AVX2 = "+avx2" in _FEATURES or config.CPU_NAME == "x86-64-v3"
REGISTER = 16 if "+avx512f" in _FEATURES else 8 if _HAS_AVX2 else 4  # floats
# Narrower registers go in pairs, which hides their latency: with AVX2 that is a fifth faster.
WIDTH = min(2 * REGISTER, 16)

FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
BITS = ir.VectorType(ir.IntType(1), WIDTH)

_builders: list[Any] = []  # numba compiles under one global lock


@contextmanager
def emitting(into: Any) -> Iterator[None]:
    """Send the instructions of the enclosed arithmetic to an LLVM builder."""
    _builders.append(into)
    try:
        yield
    finally:
        _builders.pop()


def builder() -> Any:
    return _builders[-1]


def call(name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder().call(cgutils.get_or_insert_function(builder().module, kind, name), arguments)


def broadcast(scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    first = builder().insert_element(empty, scalar, ir.IntType(32)(0))
    return builder().shuffle_vector(first, first, ir.Constant(INTEGERS, None))


def register(x: Lanes | float) -> Any:
    return x.value if isinstance(x, Lanes) else ir.Constant(FLOATS, [float(x)] * WIDTH)


class Mask:
    """One truth value per lane."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __and__(self, other: Mask | bool) -> Mask:
        assert isinstance(other, Mask)  # numba's booleans arrive broadcast
        return Mask(builder().and_(self.value, other.value))

    def __or__(self, other: Mask | bool) -> Mask:
        assert isinstance(other, Mask)
        return Mask(builder().or_(self.value, other.value))

    def __invert__(self) -> Mask:
        return Mask(builder().xor(self.value, ir.Constant(BITS, [1] * WIDTH)))

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot branch one by one; use select() or some()")


def _arithmetic(instruction: str, a: Lanes | float, b: Lanes | float) -> Lanes:
    if isinstance(b, Bundle):
        return NotImplemented
    return Lanes(getattr(builder(), instruction)(register(a), register(b), flags=("contract",)))


def _compare(relation: str, a: Lanes, b: Lanes | float) -> Mask:
    return Mask(builder().fcmp_ordered(relation, a.value, register(b)))


class Lanes:
    """One float32 per lane. Small whole numbers and flags are kept in it too, exactly."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __add__(self, other: Lanes | float) -> Lanes:
        return _arithmetic("fadd", self, other)

    def __radd__(self, other: float) -> Lanes:
        return _arithmetic("fadd", other, self)

    def __sub__(self, other: Lanes | float) -> Lanes:
        return _arithmetic("fsub", self, other)

    def __rsub__(self, other: float) -> Lanes:
        return _arithmetic("fsub", other, self)

    def __mul__(self, other: Lanes | float) -> Lanes:
        return _arithmetic("fmul", self, other)

    def __rmul__(self, other: float) -> Lanes:
        return _arithmetic("fmul", other, self)

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return _arithmetic("fdiv", self, other)

    def __rtruediv__(self, other: float) -> Lanes:
        return _arithmetic("fdiv", other, self)

    def __neg__(self) -> Lanes:
        return Lanes(builder().fneg(self.value))

    def __abs__(self) -> Lanes:
        return Lanes(call(f"llvm.fabs.v{WIDTH}f32", FLOATS, self.value))

    def __lt__(self, other: Lanes | float) -> Mask:
        return _compare("<", self, other)

    def __le__(self, other: Lanes | float) -> Mask:
        return _compare("<=", self, other)

    def __gt__(self, other: Lanes | float) -> Mask:
        return _compare(">", self, other)

    def __ge__(self, other: Lanes | float) -> Mask:
        return _compare(">=", self, other)

    def __eq__(self, other: Lanes | float) -> Mask:  # type: ignore[override]
        return _compare("==", self, other)

    def __ne__(self, other: Lanes | float) -> Mask:  # type: ignore[override]
        return _compare("!=", self, other)


class Bundle:
    """Several `Lanes` that add, subtract and scale together."""

    COMPONENTS: ClassVar[str]

    def __init__(self, *parts: Lanes | float) -> None:
        self.parts = tuple(Lanes(register(part)) for part in parts)
        self.__dict__.update(zip(self.COMPONENTS, self.parts, strict=True))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(self.parts, other.parts, strict=True)))

    def __sub__(self, other: Self) -> Self:
        return type(self)(*(a - b for a, b in zip(self.parts, other.parts, strict=True)))

    def __mul__(self, factor: Lanes | float) -> Self:
        return type(self)(*(a * factor for a in self.parts))

    def __neg__(self) -> Self:
        return type(self)(*(-a for a in self.parts))


class Flat(Bundle):
    """A vector in the ground plane."""

    COMPONENTS = "xy"
    x: Lanes
    y: Lanes


class Vec(Bundle):
    COMPONENTS = "xyz"
    x: Lanes
    y: Lanes
    z: Lanes

    @property
    def xy(self) -> Flat:
        return Flat(self.x, self.y)


class Quat(Bundle):
    COMPONENTS = "xyzw"
    x: Lanes
    y: Lanes
    z: Lanes
    w: Lanes

    def __matmul__(self, b: Quat) -> Quat:
        """The rotation `b`, then this one."""
        x, y, z, w = self.parts
        return Quat(
            w * b.x + x * b.w + y * b.z - z * b.y,
            w * b.y - x * b.z + y * b.w + z * b.x,
            w * b.z + x * b.y - y * b.x + z * b.w,
            w * b.w - x * b.x - y * b.y - z * b.z,
        )
